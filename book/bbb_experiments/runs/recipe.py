"""The settings that MNIST and the bandit share: the optimiser, the prior and the first values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Literal

import torch
from torch import nn

import bbb
from bbb import _checks as checks
from bbb.layers import Sampling
from bbb_experiments.runs.settings import Settings

OPTIMIZERS = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}
BAYESIAN_SETTINGS = ("pi", "neg_log_sigma1", "neg_log_sigma2", "init_sigma", "kl_shares", "kl_scale")
# The defaults of every Bayesian method's own settings, and those that the mixture prior adds.
BAYESIAN = {"init_sigma": 0.02, "samples": 1, "kl_shares": "uniform", "kl_scale": 1.0, "rho_lr": None}
MIXTURE = {"pi": 0.5, "neg_log_sigma2": 6.0, "closed_form": None}


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """How a perceptron with two hidden layers is trained. A setting that its method does not have stays None.

    Attributes:
        units: The width of both hidden layers.
        optimizer: "adam", or "sgd" for plain gradient descent.
        lr: The learning rate, for a loss that is summed over the batch.
        rho_lr: The learning rate of every ``rho``; None is ``lr``.
        beta2: How much of its mean squared gradient Adam keeps at each step; None is torch's 0.999.
        init_mu_std: The spread of the first weights or means; None is 1 / sqrt(a layer's inputs).
        init_sigma: The first standard deviation of every weight.
        pi: The slab's share of the scale mixture.
        neg_log_sigma1: -ln of the standard deviation of the slab, or of the Gaussian prior.
        neg_log_sigma2: -ln of the standard deviation of the spike.
        samples: Draws of the weights for each update.
        closed_form: "slab" takes the slab's part of the complexity cost in closed form; None draws it, as the paper does.
        kl_shares: How batches share the complexity cost.
        kl_scale: A factor on the complexity cost. Any value but 1 departs from the paper's objective.
    """

    allowed_shares: ClassVar[tuple[str, ...]] = ("uniform", "geometric")

    units: int
    batch_size: int
    optimizer: str = "adam"
    lr: float = 1e-3
    rho_lr: float | None = None
    beta2: float | None = None
    init_mu_std: float | None = None
    init_sigma: float | None = None
    pi: float | None = None
    neg_log_sigma1: float | None = None
    neg_log_sigma2: float | None = None
    samples: int | None = None
    closed_form: Literal["slab"] | None = None
    kl_shares: str | None = None
    kl_scale: float | None = None

    def fill_in(self, method: str, defaults: dict[str, dict[str, Any]]) -> None:
        """Give the method's own settings their defaults, and refuse those of the other methods."""
        for name in {name for own in defaults.values() for name in own}:
            value = getattr(self, name)
            if value is None:
                object.__setattr__(self, name, defaults[method].get(name))
            elif name not in defaults[method]:
                raise ValueError(f"{method!r} has no use for the setting {name}, got {name}={value!r}")

    def check(self) -> None:
        checks.one_of("optimizer", self.optimizer, OPTIMIZERS)
        self.check_each(checks.count, "units", "batch_size", "samples")
        self.check_each(checks.positive, "lr", "rho_lr", "init_sigma")
        self.check_each(checks.non_negative, "init_mu_std", "kl_scale")
        self.check_each(checks.fraction, "pi", "beta2")
        if self.beta2 is not None and (self.optimizer != "adam" or self.beta2 == 1):
            raise ValueError(f"beta2 is for 'adam' and below 1, got beta2={self.beta2} with {self.optimizer!r}")
        for name, allowed in ("closed_form", ("slab",)), ("kl_shares", self.allowed_shares):
            if (value := getattr(self, name)) is not None:
                checks.one_of(name, value, allowed)
        for name in ("neg_log_sigma1", "neg_log_sigma2"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, float) and abs(value) <= 20):
                raise ValueError(f"{name} must be a number from -20 to 20, got {value!r}")

    def kernels(self) -> tuple[str, ...]:
        return ("c", "gpu")

    def shared_by_twins(self) -> tuple[str, ...]:
        return ("first_costs", "nll")

    @property
    def prior(self) -> bbb.Prior | None:
        """None for an ordinary network."""
        if self.neg_log_sigma1 is None:
            return None
        if self.pi is None or self.neg_log_sigma2 is None:
            return bbb.GaussianPrior(math.exp(-self.neg_log_sigma1))
        return bbb.ScaleMixturePrior(self.pi, math.exp(-self.neg_log_sigma1), math.exp(-self.neg_log_sigma2))

    @property
    def fit_options(self) -> dict[str, Any]:
        """Those of its settings that :func:`bbb.fit` takes by the same name."""
        names = ("batch_size", "seed", "samples", "kl_shares", "kl_scale", "closed_form")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def describe(self, *names: str) -> str:
        """Those of the named settings that it has, as Markdown."""
        return ", ".join(f"`{name}={value}`" for name in names if (value := getattr(self, name)) is not None)

    def differences(self, other: "Recipe") -> str:
        """Its settings that are not the other's, as Markdown."""
        changed = [f"`{name}={value}`" for name, value in vars(self).items() if value != getattr(other, name, None)]
        return ", ".join(changed) or "no setting, so any difference comes from the code or the processor"

    def perceptron(
        self, inputs: int, outputs: int, dropout: Sequence[float] = (0, 0, 0), sampling: Sampling = "weights"
    ) -> nn.Sequential:
        """The untrained network. Under one seed, every method starts from the same weights or means."""
        sizes = [inputs, self.units, self.units, outputs]
        first: dict[str, Any] = {"init_sigma": self.init_sigma or 1, "init_mu_std": self.init_mu_std}
        with bbb.seeded(self.seed, "first weights"):
            model = bbb.BayesMLP(sizes, prior=self.prior or bbb.GaussianPrior(), sampling=sampling, **first)
            if self.prior:
                return model
            layers: list[nn.Module] = []  # an ordinary network takes the Bayesian one's means for its weights
            for fan, rate, means in zip(pairwise(sizes), dropout, list(model)[::2], strict=True):
                linear = nn.Linear(*fan)
                linear.weight, linear.bias = means.weight.mu, means.bias.mu  # type: ignore[assignment,union-attr]
                layers += [nn.Dropout(rate), linear, nn.ReLU()] if rate else [linear, nn.ReLU()]
        return nn.Sequential(*layers[:-1])

    def optimizer_for(self, model: nn.Module, weight_decay: float = 0) -> torch.optim.Optimizer:
        betas = {} if self.beta2 is None else {"betas": (0.9, self.beta2)}
        groups: list[dict[str, Any]] = [{"params": list(model.parameters())}]
        if self.rho_lr is not None:
            rhos = dict.fromkeys(q.rho for q in bbb.posteriors(model))
            others = [parameter for parameter in model.parameters() if parameter not in rhos]
            groups = [{"params": others}, {"params": list(rhos), "lr": self.rho_lr}]
        return OPTIMIZERS[self.optimizer](groups, lr=self.lr, weight_decay=weight_decay, **betas)
