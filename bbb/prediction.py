"""Prediction: the average over an ensemble of networks, drawn from the posterior one at a time."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution
from torch.utils._pytree import tree_map

from bbb import _checks as checks
from bbb._fit.inputs import Tree, as_input, call, check_finite, logits_of, split, tensors
from bbb._torch.modes import mode
from bbb.likelihoods import ONE_LOGIT, Likelihood
from bbb.posterior import mean_weights, one_draw, posteriors

BATCH_SIZE = 4096


@torch.no_grad()
def predict(
    model: nn.Module,
    likelihood: Likelihood,
    x: Tree,
    samples: int = 10,
    *,
    at_mean: bool = False,
    batch_size: int = BATCH_SIZE,
) -> Distribution:
    r"""The predictive distribution, observation noise included.

    .. math:: P(y \mid x) \approx \frac{1}{S} \sum_{s=1}^{S} P(y \mid x, w_s), \qquad w_s \sim q

    Args:
        x: A tensor, an array or a data frame, or a dict or tuple of those, as for :func:`fit`.
        samples: The number of draws, :math:`S`. An ordinary network is run once.
        at_mean: Predict with the one network at the mean weights.
        batch_size: The rows that go through the model at a time. All of them share each draw.

    Returns:
        A torch distribution on the model's device, in float32 at least. It is :class:`PredictedClasses`,
        :class:`PredictedLabels` or :class:`PredictedValues`, as the likelihood has it.

    Example:
        >>> model, likelihood = bbb.BayesMLP([3, 8, 1]), bbb.GaussianLikelihood(0.1)
        >>> predictive = bbb.predict(model, likelihood, torch.randn(5, 3), samples=100)
        >>> low, high = predictive.icdf(0.05), predictive.icdf(0.95)  # a 90% interval for each row
        >>> low.shape
        torch.Size([5, 1])
    """
    checks.count("samples", samples)
    x, once = as_input(model, x), at_mean or not posteriors(model)
    with mean_weights(model) if once else nullcontext():
        predictive = likelihood.predictive(
            _outputs(model, x, 1 if once else samples, batch_size, likelihood.from_model)
        )
    if isinstance(predictive, Categorical) and not predictive.batch_shape and tensors(x)[0].ndim > 1:
        raise ValueError(f"{ONE_LOGIT}, got outputs of shape {tuple(predictive.logits.shape)}")
    return predictive


@torch.no_grad()
def sample_outputs(model: nn.Module, x: Tree, samples: int = 10, *, batch_size: int = BATCH_SIZE) -> Tensor:
    """The network's outputs, or their ``logits``, under each of ``samples`` draws of the weights.

    All inputs share each draw, even where layers sample locally in training, so a draw is one whole function.

    Returns:
        The outputs stacked along a new first axis; for a model that returns a dict or tuple, one of those.

    Example:
        >>> bbb.sample_outputs(bbb.BayesMLP([3, 8, 2]), torch.randn(5, 3), samples=20).shape
        torch.Size([20, 5, 2])
    """
    checks.count("samples", samples)
    return _joined(torch.stack, list(_outputs(model, as_input(model, x), samples, batch_size, logits_of)))


def _outputs(model: nn.Module, x: Tree, samples: int, batch_size: int, read: Callable[[Any], Tree]) -> Iterator[Tree]:
    checks.count("batch_size", batch_size)
    check_finite("x", x)
    batches = split(x, batch_size)
    for _ in range(samples):
        with mode(model, training=False), one_draw(model):
            output = _joined(
                lambda parts: torch.cat([*map(torch.atleast_1d, parts)]),
                [read(call(model, batch)) for batch in batches],
            )
        yield output


def _joined(join: Callable[[Any], Tensor], outputs: list[Tree]) -> Tree:
    return tree_map(lambda *parts: join(parts) if isinstance(parts[0], Tensor) else parts[0], *outputs)
