"""The settings of one MNIST run."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import nn

from bbb import _checks as checks
from bbb.layers import Sampling
from bbb_experiments import published
from bbb_experiments.data import CHECKSUMS
from bbb_experiments.runs import BAYESIAN, MIXTURE, Arrays, Recipe

_BAYESIAN = BAYESIAN | {"neg_log_sigma1": 1.0, "sampling": "weights", "curve_samples": None}
METHODS: dict[str, dict[str, Any]] = {  # each one's own settings, with their defaults
    "sgd": {},
    "weight-decay": {"weight_decay": 0.01},
    "dropout": {"input_dropout": 0.2, "hidden_dropout": 0.5},
    "gaussian": _BAYESIAN,
    "mixture": _BAYESIAN | MIXTURE,
}


@dataclass(frozen=True, kw_only=True)
class Mnist(Recipe):
    """A classifier of MNIST. :class:`Recipe` has the rest of its settings.

    Attributes:
        method: "sgd" (the paper's name for no regulariser, under any optimiser), "weight-decay", "dropout", or Bayes by
            Backprop with the "gaussian" or the "mixture" prior.
        schedule: The learning rate stays "constant", or falls to zero along a "cosine".
        weight_decay: This times a weight is added to its gradient.
        sampling: "weights" or "local".
        test_samples: The draws that a prediction averages.
        curve_samples: The draws that score the learning curve, and so choose the epoch; None scores the mean weights.
        score_every: With n, the curve scores the first n epochs, every nth, and the last. None is ``curve_samples``,
            or every epoch if that is None too.
        train_size: Use only this many images of each of the three sets; None is all.
        test: Measure on the test set too. A search never does.
        images: "fashion-mnist", or a folder of images in MNIST's format; None is MNIST.
    """

    experiment: ClassVar[str] = "mnist"
    algorithm: ClassVar[int] = 1
    rank_by: ClassVar[str] = "val_error"

    method: str = "mixture"
    units: int = 400
    epochs: int = published.MNIST_EPOCHS
    batch_size: int = 128
    schedule: str = "cosine"
    weight_decay: float | None = None
    input_dropout: float | None = None
    hidden_dropout: float | None = None
    sampling: str | None = None
    test_samples: int = 10
    curve_samples: int | None = None
    score_every: int | None = None
    train_size: int | None = None
    test: bool = True
    images: str | None = None

    def check(self) -> None:
        checks.one_of("method", self.method, METHODS)
        self.fill_in(self.method, METHODS)
        super().check()
        checks.one_of("schedule", self.schedule, ("constant", "cosine"))
        self.check_each(checks.count, "epochs", "test_samples", "curve_samples", "score_every", "train_size")
        self.check_each(checks.non_negative, "weight_decay")
        self.check_each(checks.fraction, "input_dropout", "hidden_dropout")
        if 1 in (self.input_dropout, self.hidden_dropout):
            raise ValueError("input_dropout and hidden_dropout must be below 1, got 1.0")
        if type(self.test) is not bool:
            raise ValueError(f"test must be true or false, got {self.test!r}")
        if self.images is not None and type(self.images) is not str:
            raise ValueError(f"images must be mnist, fashion-mnist or a folder, got {self.images!r}")
        if self.images in ("mnist", ""):
            object.__setattr__(self, "images", None)
        if self.images in CHECKSUMS.keys() - {"fashion-mnist"}:
            raise ValueError(f"images={self.images!r} names another data set; for a folder, write ./{self.images}")
        if self.prior:
            checks.one_of("sampling", str(self.sampling), ("weights", "local"))

    @property
    def dataset(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.images or "mnist",)

    @property
    def row(self) -> str:
        """Its row in Table 1: the method, "local" for local reparameterisation, "scaled" for another objective."""
        if self.sampling == "local":
            return "local"
        grid = published.MNIST_GRID
        on_grid = all(getattr(self, name) in (None, *grid[name]) for name in ("pi", "neg_log_sigma1", "neg_log_sigma2"))
        return self.method if on_grid and self.kl_scale in (None, 1) else "scaled"

    @property
    def curve_spacing(self) -> int:
        """The learning curve has this many first epochs, and then one in this many."""
        return self.score_every or self.curve_samples or 1

    def scores(self, epoch: int) -> bool:
        """Whether the learning curve has a point at this epoch, counted from 1."""
        every = self.curve_spacing
        return epoch <= every or epoch % every == 0 or epoch == self.epochs

    def network(self) -> nn.Sequential:
        """The untrained network."""
        hidden = self.hidden_dropout or 0
        sampling: Sampling = "local" if self.sampling == "local" else "weights"
        return self.perceptron(784, 10, (self.input_dropout or 0, hidden, hidden), sampling)

    @property
    def chaotic(self) -> bool:
        """Whether a change in the first weights' last bit can move the first epoch's cost by a tenth or more."""
        return (self.method, self.optimizer) == ("sgd", "sgd") and self.lr > 2e-3

    def drift_tolerances(self) -> dict[str, float]:
        """Over a whole epoch, AVX2 and AVX-512 drift up to 0.002 apart at rates to 0.001, and 0.01 at higher ones."""
        return dict.fromkeys(("nll", "kl"), 5e-3 if self.lr <= 1e-3 else 3e-2)

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        """Errors are percentages. A name without ``last_`` is of the epoch that validation chose."""
        summary: dict[str, Any] = {"best_epoch": int(np.nanargmin(arrays["val_error"])) + 1}
        for epoch, prefix in ("best", ""), ("last", "last_"):
            summary[f"{prefix}val_error"] = 100 * float(arrays[f"{epoch}_val_wrong"].mean())
            summary[f"{prefix}val_nll"] = float(arrays[f"{epoch}_val_nll"])
            if "labels" in arrays:
                summary[f"{prefix}test_error"] = 100 * float(np.mean(arrays[f"{epoch}_predicted"] != arrays["labels"]))
                summary[f"{prefix}test_nll"] = -float(arrays[f"{epoch}_log_prob"].mean(dtype=float))
        summary["likelihood_cost"], summary["complexity_cost"] = float(arrays["nll"][-1]), float(arrays["kl"][-1])
        return {name: round(value, 6) for name, value in summary.items()}

    def relative_cost(self) -> float:
        weights = self.units * (784 + self.units + 10)
        per_weight = 6 if self.sampling == "local" else 0.3 + 1.2 * self.samples if self.samples else 1
        return weights * per_weight * self.epochs * (self.train_size or 50_000) / 1e9

    def shared_by_twins(self) -> tuple[str, ...]:
        """Local draws come from the device's own generator."""
        return () if self.sampling == "local" else super().shared_by_twins()
