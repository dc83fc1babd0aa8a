"""A small perceptron's outputs under many draws at once. One at a time, Python would cost more than the arithmetic."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from bbb.fast.safety import is_unwatched
from bbb.layers import BayesLinear, BayesMLP
from bbb.posterior import GaussianPosterior, posteriors

ROOM = 2**20  # numbers, of weights and activations, in all the draws that are held at a time


def draws_at_once(model: nn.Module, x: object) -> int:
    """How many draws :func:`outputs` may take at a time; 0 if it does not apply."""
    if type(model) not in (nn.Sequential, BayesMLP) or type(x) is not Tensor or torch.is_grad_enabled():
        return 0
    layers, drawn = [*model], posteriors(model)  # type: ignore[misc]
    linear = [layer for layer in layers if type(layer) is BayesLinear]
    parts = [part for layer in linear for part in (layer.weight, layer.bias) if part is not None]
    if not linear or parts != drawn or any(type(layer) not in (BayesLinear, nn.ReLU) for layer in layers):
        return 0
    plain = all(type(q) is GaussianPosterior and q.pinned is None and q.mu.dtype == x.dtype for q in drawn)
    fits = layers[0] is linear[0] and x.layout == torch.strided and x.shape[1:] == drawn[0].mu.shape[1:]
    if not (plain and fits and x.dtype in (torch.float32, torch.float64) and is_unwatched(model, x.device)):
        return 0
    return ROOM // (sum(q.mu.numel() for q in drawn) + len(x) * max(layer.out_features for layer in linear))


def outputs(model: nn.Sequential, x: Tensor, samples: int, at_once: int) -> Iterator[Tensor]:
    """The output under each draw. The noise is the same as if they were made one after another."""
    moments = {q: (q.mean, q.sigma) for q in posteriors(model)}
    for first in range(0, samples, at_once):
        noise = {q: q.mu.new_empty(min(at_once, samples - first), *q.mu.shape) for q in moments}
        for draw in zip(*(each.unbind() for each in noise.values()), strict=True):
            for part in draw:
                part.normal_()
        weights = {q: torch.addcmul(*moments[q], noise[q]) for q in moments}
        a = x.T  # [draw][feature][example]
        for layer in model:
            if isinstance(layer, BayesLinear):
                a = weights[layer.weight] @ a
                a = a if layer.bias is None else a.add_(weights[layer.bias][..., None])
            else:
                a = a.relu_()
        yield from a.mT.contiguous().unbind()
