"""Priors over a single weight. A network's prior is their product."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from bbb import _checks as checks
from bbb._torch.precision import widened

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Prior(Protocol):
    """Anything with a differentiable log density can be a prior."""

    def log_prob(self, w: Tensor) -> Tensor:
        """The log density of each weight on its own, in the shape of ``w``."""


@dataclass(frozen=True)
class GaussianPrior:
    r""":math:`P(w) = \mathcal{N}(w \mid 0, \sigma^2)`."""

    sigma: float = 1.0

    def __post_init__(self) -> None:
        checks.positive("sigma", self.sigma)

    def log_prob(self, w: Tensor) -> Tensor:
        """The log density of each weight."""
        return _log_weighted_normal(widened(w).square(), 1.0, self.sigma)


@dataclass(frozen=True)
class ScaleMixturePrior:
    r"""A wide slab and a narrow spike, mixed for each weight on its own.

    .. math:: P(w) = \pi \, \mathcal{N}(w \mid 0, \sigma_1^2) + (1 - \pi) \, \mathcal{N}(w \mid 0, \sigma_2^2)
    """

    pi: float = 0.5
    sigma1: float = math.exp(-1)
    sigma2: float = math.exp(-6)

    def __post_init__(self) -> None:
        checks.fraction("pi", self.pi)
        checks.positive("sigma1", self.sigma1)
        checks.positive("sigma2", self.sigma2)

    @property
    def components(self) -> list[tuple[float, float]]:
        """The standard deviation and the share of each Gaussian that has a share, the wider one first."""
        both = (self.sigma1, self.pi), (self.sigma2, 1 - self.pi)
        return sorted(((sigma, share) for sigma, share in both if share), reverse=True)

    def log_prob(self, w: Tensor) -> Tensor:
        """The log density of each weight. The sum is taken in log space, so the tails cannot underflow."""
        (wide, share), squared = self.components[0], widened(w).square()
        return _log_weighted_normal(squared, share, wide) + self.spike_term(squared)

    def spike_term(self, squared: Tensor) -> Tensor:
        r""":math:`\log(1 + b / a)`, given :math:`w^2`, where the density is the slab :math:`a` plus the spike :math:`b`."""
        if len(components := self.components) == 1:
            return torch.zeros_like(squared)
        (wide, wide_share), (narrow, share) = components
        log_ratio = squared * (0.5 / wide**2 - 0.5 / narrow**2) + math.log(share / wide_share * wide / narrow)
        # Below -60 it adds nothing; the floor keeps exp off its slow path through denormals.
        return softplus(log_ratio.clamp(min=-60), threshold=40)


class CentredPrior(nn.Module):
    r""":math:`P(w_i) = \mathcal{N}(w_i \mid m_i, \sigma_i^2)`, for one tensor of weights. :func:`centre_prior` makes them.

    It moves, and is saved, with the posterior that holds it.

    Args:
        mean: In the shape of the weights, or one number for all.
        sigma: Likewise.
    """

    mean: Tensor
    sigma: Tensor

    def __init__(self, mean: Tensor | float, sigma: Tensor | float) -> None:
        super().__init__()
        mean = torch.as_tensor(mean) * 1.0
        self.register_buffer("mean", mean.detach().clone())
        self.register_buffer("sigma", torch.as_tensor(sigma, dtype=mean.dtype, device=mean.device).detach().clone())
        checks.finite("mean", self.mean)
        for extreme in () if self.sigma.is_meta or not self.sigma.numel() else self.sigma.aminmax():
            checks.positive("sigma", extreme.item())

    def moments(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation, for weights of this shape."""
        for part in self.mean, self.sigma:
            if part.ndim and part.shape != like.shape:
                raise ValueError(f"the prior has shape {tuple(part.shape)}, but its weights have {tuple(like.shape)}")
        return widened(self.mean), widened(self.sigma)

    def log_prob(self, w: Tensor) -> Tensor:
        """The log density of each weight."""
        mean, sigma = self.moments(w)
        return -0.5 * ((w - mean) / sigma).square() - sigma.log() - LOG_SQRT_2PI


def _log_weighted_normal(squared: Tensor, weight: float, sigma: float) -> Tensor:
    """log(weight * N(w | 0, sigma^2)), given w^2."""
    return squared * (-0.5 / sigma**2) + (math.log(weight / sigma) - LOG_SQRT_2PI)
