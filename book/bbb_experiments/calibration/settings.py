"""One comparison of five ways to get probabilities from a classifier of MNIST."""

from dataclasses import dataclass
from typing import Any, Self

from bbb import _checks as checks
from bbb_experiments import mnist
from bbb_experiments.calibration import measures, outcomes
from bbb_experiments.config import check_scale
from bbb_experiments.errors import UserError
from bbb_experiments.mnist import Mnist
from bbb_experiments.runs import Arrays, Settings

ROLES = {"bayesian": ("mixture", "gaussian"), "dropout": ("dropout",), "sgd": ("sgd",)}  # the methods that fill each
SCALES: dict[str, dict[str, int]] = {"smoke": {"samples": 4, "rotated": 40}, "quick": {}, "paper": {"samples": 100}}


@dataclass(frozen=True, kw_only=True)
class Calibration(Settings):
    """The networks to judge, and how. Each network has its own seed; ``seed`` decides only the draws that predict.

    Attributes:
        bayesian: The run of Bayes by Backprop.
        dropout: The run whose dropout is left on, for Monte Carlo dropout.
        sgd: The plain network, which is also the one given a temperature, and the ensemble's first member.
        members: The size of the ensemble. Its members are ``sgd`` under successive seeds.
        samples: The draws of weights, or of dropout masks, that a prediction averages.
        rotated: How many test digits are rotated, at most. They are spaced evenly through the test set.
    """

    experiment = "calibration"
    algorithm = 1000 * Mnist.algorithm + 1  # a change to the training changes these numbers too
    dataset = ("mnist", "fashion-mnist")

    bayesian: Mnist
    dropout: Mnist
    sgd: Mnist
    members: int = 5
    samples: int = 30
    rotated: int = 1000

    def check(self) -> None:
        for role, methods in ROLES.items():
            network = getattr(self, role)
            if type(network) is not Mnist or network.images:
                raise ValueError(f"{role} must be the settings of an MNIST run, got {network!r}")
            checks.one_of(f"{role}.method", network.method, methods)
            if not network.test:
                raise ValueError(f"{role}.test must be true, or the run keeps no weights, got False")
        if len(set(sizes := [getattr(self, role).train_size for role in ROLES])) > 1:
            raise ValueError(f"{', '.join(ROLES)} must have the same train_size, got {sizes}")
        for name, value, least in (
            ("members", self.members, 2),
            ("samples", self.samples, 2),
            ("rotated", self.rotated, measures.GROUPS),
            ("train_size", self.sgd.train_size or measures.GROUPS, measures.GROUPS),
        ):
            if type(value) is not int or value < least:
                raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        if missing := [role for role in ROLES if role not in values]:
            raise UserError(f"calibration needs the setting {missing[0]!r}: the settings of an MNIST run")
        nested = {role: Mnist.from_dict(values[role]) for role in ROLES if isinstance(values[role], dict)}
        return super().from_dict(values | nested)

    @property
    def networks(self) -> list[Mnist]:
        """Every run that is judged: the Bayesian one, the one with dropout, and the ensemble's members."""
        return [self.bayesian, self.dropout, *(self.sgd.replace(seed=self.sgd.seed + n) for n in range(self.members))]

    def drift_tolerances(self) -> dict[str, float]:
        return self.sgd.drift_tolerances()

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        scores = {method: measures.score(seen) for method, seen in outcomes.by_method(arrays).items()}
        return scores | {"fitted_temperature": float(arrays["temperature"])}

    def relative_cost(self) -> float:
        return sum(network.relative_cost() for network in self.networks)

    def kernels(self) -> tuple[str, ...]:
        return self.bayesian.kernels()

    def shared_by_twins(self) -> tuple[str, ...]:
        return self.sgd.shared_by_twins()


def plan(scale: str) -> list[Calibration]:
    """One comparison, of networks of 400 units that Adam trains."""
    check_scale(scale)
    bayesian, dropout, sgd = (mnist.recipe(row, scale, units=400, seed=0) for row in ("mixture", "dropout", "sgd"))
    return [Calibration(bayesian=bayesian, dropout=dropout, sgd=sgd, **SCALES[scale])]
