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
            state.update(step=torch.tensor(0.0), exp_avg=torch.zeros_like(value), exp_avg_sq=torch.zeros_like(value))
        beta1, beta2 = map(float, group["betas"])
        moments = state["exp_avg"], state["exp_avg_sq"], state["step"]
        return Trained(value.detach(), *moments, lr, beta1, beta2, group["eps"], weight_decay)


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


@dataclass
class Slot:
    """A posterior or an ordinary weight, with a row for each draw: its weights and their gradient.

    Under local sampling the likelihood sees no draw. ``direct`` then holds its gradients by ``mu`` and by ``rho``.
    Given room in ``variance``, the pass keeps sigma^2 there, and takes the second gradient to be by that instead.
    """

    source: GaussianPosterior | Tensor
    w: Tensor
    grad: Tensor
    direct: Tensor | None = None
    variance: Tensor | None = None

    @property
    def moments(self) -> tuple[Tensor, Tensor]:
        """The posterior's means, and its variances as the last pass left them."""
        assert isinstance(self.source, GaussianPosterior)
        assert self.variance is not None
        return self.source.mu, self.variance[0]

    @staticmethod
    def of(source: GaussianPosterior | Tensor, samples: int, *, local: bool = False, variance: bool = False) -> "Slot":
        if isinstance(source, GaussianPosterior):
            w, grad = (source.mu.new_zeros(samples, *source.mu.shape) for _ in range(2))
            pairs = (source.mu.new_zeros(2, *source.mu.shape) if wanted else None for wanted in (local, variance))
            return Slot(source, w, grad, *pairs)
        return Slot(source, source.detach()[None], torch.zeros_like(source)[None])
