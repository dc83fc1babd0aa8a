"""Pruning: fix at zero the weights that the posterior cannot tell from zero."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from bbb import _checks as checks
from bbb._torch.precision import widened
from bbb.posterior import GaussianPosterior, posteriors

Model = TypeVar("Model", bound=nn.Module)


@torch.no_grad()
def signal_to_noise(model: nn.Module) -> Tensor:
    r""":math:`|\mu| / \sigma` of every weight and bias.

    Returns:
        One vector, in the order of :func:`posteriors` and in float32 at least. It is zero where a weight is pruned.
    """
    parts = ((widened(q.mean), softplus(widened(q.rho))) for q in _bayesian_parts(model))
    return torch.cat([torch.where(mean == 0, 0, mean.abs() / sigma).flatten() for mean, sigma in parts])


@torch.no_grad()
def prune(model: Model, fraction: float, scores: Tensor | None = None) -> Model:
    """A copy of the model with the lowest-scoring ``fraction`` of its weights fixed at zero: no mean, no noise.

    All layers are ranked together, by :func:`signal_to_noise` unless ``scores`` gives other numbers in the same order.
    Pruned weights stay at zero through further training and further pruning, and carry no complexity cost.

    Returns:
        The pruned copy. The model itself is left as it was.

    Example:
        >>> pruned = bbb.prune(bbb.BayesLinear(9, 10), 0.95)
        >>> int(bbb.signal_to_noise(pruned).count_nonzero())  # of 100
        5
    """
    checks.fraction("fraction", fraction)
    sizes = [q.mu.numel() for q in _bayesian_parts(model)]
    scores = signal_to_noise(model) if scores is None else torch.as_tensor(scores)
    if scores.shape != (sum(sizes),):
        raise ValueError(f"scores must have shape {(sum(sizes),)}, one for each weight, got {tuple(scores.shape)}")
    checks.finite("scores", scores.clamp(-1, 1))  # an infinity has a rank, but NaN has none
    keep = torch.ones_like(scores, dtype=torch.bool)
    keep[scores.topk(round(fraction * len(scores)), largest=False, sorted=False).indices] = False
    pruned = copy.deepcopy(model)
    for q, kept in zip(posteriors(pruned), keep.split(sizes), strict=True):
        mask = kept.reshape(q.mu.shape).to(q.mu.device, copy=True)
        q.mask = mask if q.mask is None else q.mask & mask
        q.mu.mul_(q.mask)
    return pruned


def _bayesian_parts(model: nn.Module) -> list[GaussianPosterior]:
    if found := posteriors(model):
        return found
    raise ValueError(f"model must hold a Bayesian layer, got an ordinary {type(model).__name__}")
