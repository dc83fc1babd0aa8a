"""Prediction: the average over an ensemble of networks, drawn from the posterior one at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution
from torch.utils.data import DataLoader

from bbb import _checks as checks
from bbb._fit.inputs import Inputs
from bbb._fit.targets import ONE_LOGIT
from bbb._torch.calling import call, logits_of
from bbb._torch.modes import mode
from bbb._torch.trees import Tree, mapped
from bbb.fast import ensemble
from bbb.likelihoods import Likelihood
from bbb.posterior import mean_weights, one_draw, posteriors

BATCH_SIZE = 4096


def predict(
    model: nn.Module,
    likelihood: Likelihood,
    x: Tree | DataLoader,
    samples: int = 100,
    *,
    at_mean: bool = False,
    batch_size: int = BATCH_SIZE,
) -> Distribution:
    r"""The predictive distribution, observation noise included.

    .. math:: P(y \mid x) \approx \frac{1}{S} \sum_{s=1}^{S} P(y \mid x, w_s), \qquad w_s \sim q

    Args:
        x: Inputs in any form that :func:`fit` takes. If a tensor among them requires a gradient, the prediction has
            one. A DataLoader must not shuffle. It is read once for each draw, and any targets in it are ignored.
        samples: The number of draws, :math:`S`, up to 100,000. An ordinary network is run once.
        at_mean: Predict with the one network at the mean weights.
        batch_size: The rows that go through the model at a time. All of them share each draw.

    Returns:
        A torch distribution on the model's device, in float32 at least. It is :class:`PredictedClasses`,
        :class:`PredictedLabels` or :class:`PredictedValues`, as the likelihood has it.

    Example:
        >>> model, likelihood = bbb.BayesMLP([3, 8, 1]), bbb.GaussianLikelihood(0.1)
        >>> predictive = bbb.predict(model, likelihood, torch.randn(5, 3))
        >>> low, high = predictive.icdf(0.05), predictive.icdf(0.95)  # a 90% interval for each row
        >>> low.shape
        torch.Size([5, 1])
    """
    checks.draws("samples", samples)
    inputs, once = Inputs(model, x, batch_size), at_mean or not posteriors(model)
    with torch.set_grad_enabled(inputs.want_gradient), mean_weights(model) if once else nullcontext():
        outputs = outputs_of_draws(model, inputs.batches or inputs, 1 if once else samples, likelihood.from_model)
        predictive = likelihood.predictive(outputs)
    if isinstance(predictive, Categorical) and not predictive.batch_shape and inputs.have_rows:
        raise ValueError(f"{ONE_LOGIT}, got outputs of shape {tuple(predictive.logits.shape)}")
    return inputs.name_targets(predictive)


def sample_outputs(
    model: nn.Module, x: Tree | DataLoader, samples: int = 10, *, batch_size: int = BATCH_SIZE
) -> Tensor:
    """The network's outputs, or their ``logits``, under each of ``samples`` draws. The arguments are :func:`predict`'s.

    All inputs share each draw, even where layers sample locally in training, so a draw is one whole function.

    Returns:
        The outputs stacked along a new first axis; for a model that returns a dict or tuple, one of those.

    Example:
        >>> bbb.sample_outputs(bbb.BayesMLP([3, 8, 2]), torch.randn(5, 3), samples=20).shape
        torch.Size([20, 5, 2])
    """
    checks.draws("samples", samples)
    inputs = Inputs(model, x, batch_size)
    with torch.set_grad_enabled(inputs.want_gradient):
        outputs = outputs_of_draws(model, inputs.batches or inputs, samples, logits_of)
        return mapped(lambda *draws: torch.stack(draws), *outputs)


def outputs_of_draws(
    model: nn.Module, batches: Iterable[Tree], samples: int, read: Callable[[Any], Tree]
) -> Iterator[Tree]:
    """For each draw, what is ``read`` of the model's output, joined over all the batches."""
    if isinstance(batches, list) and len(batches) == 1 and (at_once := ensemble.draws_at_once(model, batches[0])) > 1:
        yield from map(read, ensemble.outputs(model, batches[0], samples, at_once))  # type: ignore[arg-type]
        return
    with mode(model, training=False):
        for _ in range(samples):
            with one_draw(model):
                outputs = [read(call(model, batch)) for batch in batches]
            yield mapped(lambda *parts: torch.cat([*map(torch.atleast_1d, parts)]), *outputs)
