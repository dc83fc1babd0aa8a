"""Priors over a single weight. A network's prior is their product."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import softplus

from bbb import checks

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
        return _log_weighted_normal(w.square(), 1.0, self.sigma)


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
        (wide, share), squared = self.components[0], w.square()
        return _log_weighted_normal(squared, share, wide) + self.spike_term(squared)

    def spike_term(self, squared: Tensor) -> Tensor:
        r""":math:`\log(1 + b / a)`, given :math:`w^2`, where the density is the slab :math:`a` plus the spike :math:`b`."""
        if len(components := self.components) == 1:
            return torch.zeros_like(squared)
        (wide, wide_share), (narrow, share) = components
        log_ratio = squared * (0.5 / wide**2 - 0.5 / narrow**2) + math.log(share / wide_share * wide / narrow)
        # Below -60 it adds nothing; the floor keeps exp off its slow path through denormals.
        return softplus(log_ratio.clamp(min=-60), threshold=40)


def _log_weighted_normal(squared: Tensor, weight: float, sigma: float) -> Tensor:
    """log(weight * N(w | 0, sigma^2)), given w^2."""
    return squared * (-0.5 / sigma**2) + (math.log(weight / sigma) - LOG_SQRT_2PI)
