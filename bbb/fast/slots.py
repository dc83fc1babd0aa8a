"""What the fused pass needs to know of each weight tensor, its prior and its optimiser."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer

from bbb.posterior import ClosedForm, GaussianPosterior
from bbb.priors import GaussianPrior, ScaleMixturePrior


class Trained(NamedTuple):
    """A parameter with its optimiser's settings. Adam's state is the optimiser's own, so checkpoints need no more."""

    value: Tensor
    m: Tensor | None
    v: Tensor | None
    step: Tensor | None
    lr: float
    beta1: float
    beta2: float
    epsilon: float
    weight_decay: float

    @staticmethod
    def by(optimizer: Optimizer, value: Tensor) -> "Trained":
        group = next(group for group in optimizer.param_groups if any(value is held for held in group["params"]))
        lr, weight_decay = float(group["lr"]), float(group["weight_decay"])
        if not isinstance(optimizer, Adam):
            return Trained(value.detach(), None, None, None, lr, 0.0, 0.0, 0.0, weight_decay)
        state = optimizer.state[value]
        if not state:
            step = torch.zeros((), dtype=torch.float32, device="cpu")
            state.update(step=step, exp_avg=torch.zeros_like(value), exp_avg_sq=torch.zeros_like(value))
        beta1, beta2 = map(float, group["betas"])
        moments = state["exp_avg"], state["exp_avg_sq"], state["step"]
        return Trained(value.detach(), *moments, lr, beta1, beta2, float(group["eps"]), weight_decay)


class Mixture(NamedTuple):
    """Either prior as the precisions of slab and spike, and the log of the ratio of spike to slab at zero."""

    precision1: float
    precision2: float
    log_odds: float

    @staticmethod
    def of(prior: object) -> "Mixture":
        if isinstance(prior, GaussianPrior):
            return Mixture(prior.sigma**-2, prior.sigma**-2, 0.0)
        assert isinstance(prior, ScaleMixturePrior)
        (slab, slab_share), (spike, spike_share) = prior.components[0], prior.components[-1]
        return Mixture(slab**-2, spike**-2, math.log(spike_share * slab / (slab_share * spike)))


def has_exact_slab(q: GaussianPosterior, closed_form: ClosedForm) -> bool:
    """Whether the KL from the prior's wider, or only, Gaussian is taken in closed form."""
    return q.has_exact_kl(closed_form) or closed_form == "slab"


def settings_of(optimizer: Optimizer) -> list[list[float]]:
    """Those that a pass reads, and that may change from one step to the next."""
    groups = optimizer.param_groups
    return [[*map(float, (g["lr"], g["weight_decay"], g.get("eps", 0), *g.get("betas", ())))] for g in groups]


def fresh_seed() -> int:
    """From the CPU's generator on every device, so that a GPU's run has its CPU twin's noise."""
    return int(torch.randint(2**63 - 1, (), device="cpu"))


def parameters_of(source: GaussianPosterior | Tensor) -> tuple[Tensor, ...]:
    return (source.mu, source.rho) if isinstance(source, GaussianPosterior) else (source,)


@dataclass
class Slot:
    """A posterior or an ordinary weight, with a row for each draw: its weights and their gradient.

    The likelihood may also see ``mu`` and ``rho`` themselves, as under local sampling. ``direct`` holds those gradients.
    Given room in ``variance``, the pass keeps sigma^2 there, and takes the second gradient to be by that instead.
    """

    source: GaussianPosterior | Tensor
    w: Tensor
    grad: Tensor
    direct: Tensor | None = None
    variance: Tensor | None = None

    def moment(self, which: int) -> tuple[Tensor, Tensor]:
        """The means (0), or the variances as the last pass left them (1), and the gradient by those, each as one draw."""
        assert isinstance(self.source, GaussianPosterior) and self.variance is not None and self.direct is not None
        return (self.source.mu.detach(), self.variance[0])[which][None], self.direct[which][None]

    def collect_gradients(self) -> None:
        """Take over what autograd left on the parameters, or the optimiser would move them a second time."""
        parameters = parameters_of(self.source)
        if self.variance is None and self.direct is not None:
            self.direct.zero_()
        for row, parameter in enumerate(parameters):
            if (gradient := parameter.grad) is None:
                continue
            if len(parameters) == 1:
                self.grad += gradient
            else:
                self.direct = self.w.new_zeros(2, *gradient.shape) if self.direct is None else self.direct
                by_variance = row == 1 and self.variance is not None
                self.direct[row] += (gradient / self.variance[1]).nan_to_num(0) if by_variance else gradient  # type: ignore[index]
            parameter.grad = None

    @staticmethod
    def of(source: GaussianPosterior | Tensor, samples: int, *, variance: bool = False) -> "Slot":
        if isinstance(source, GaussianPosterior):
            w, grad = (source.mu.new_zeros(samples, *source.mu.shape) for _ in range(2))
            pairs = (source.mu.new_zeros(2, *source.mu.shape) if variance else None for _ in range(2))
            return Slot(source, w, grad, *pairs)
        return Slot(source, source.detach()[None], torch.zeros_like(source)[None])
