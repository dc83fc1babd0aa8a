"""Prediction: the average over an ensemble of networks, drawn from the posterior one at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from bbb import checks
from bbb.likelihoods import Likelihood
from bbb.posterior import mean_weights, one_draw, posteriors

BATCH_SIZE = 4096


@torch.no_grad()
def predict(
    model: nn.Module,
    likelihood: Likelihood,
    x: Tensor,
    samples: int = 10,
    *,
    at_mean: bool = False,
    batch_size: int = BATCH_SIZE,
) -> Distribution:
    r"""The predictive distribution, observation noise included, on the model's device.

    .. math:: P(y \mid x) \approx \frac{1}{S} \sum_{s=1}^{S} P(y \mid x, w_s), \qquad w_s \sim q

    With ``at_mean`` it is that of the one network at the mean weights. An ordinary network is run once.
    """
    checks.count("samples", samples)
    if at_mean or not posteriors(model):
        with mean_weights(model):
            return likelihood.predictive(_outputs(model, x, 1, batch_size))
    return likelihood.predictive(_outputs(model, x, samples, batch_size))


@torch.no_grad()
def sample_outputs(model: nn.Module, x: Tensor, samples: int = 10, *, batch_size: int = BATCH_SIZE) -> Tensor:
    """The network's outputs under each of ``samples`` draws of the weights, stacked along a new first axis.

    All inputs share each draw, even where layers sample locally in training, so a draw is one whole function.
    """
    checks.count("samples", samples)
    return torch.stack(list(_outputs(model, x, samples, batch_size)))


def _outputs(model: nn.Module, x: Tensor, samples: int, batch_size: int) -> Iterator[Tensor]:
    checks.count("batch_size", batch_size)
    x = as_input(model, x)
    checks.finite("x", x)
    for _ in range(samples):
        with mode(model, training=False), one_draw(model):
            output = torch.cat([model(batch) for batch in x.split(batch_size)])
        yield output


def as_input(model: nn.Module, values: Tensor) -> Tensor:
    """A tensor or array on the model's device, and in its precision if it holds real numbers."""
    values = torch.as_tensor(values)
    like = next(model.parameters(), values)
    return values.to(like.device, like.dtype if values.is_floating_point() else None, non_blocking=like.is_cuda)


@contextmanager
def mode(model: nn.Module, *, training: bool) -> Iterator[None]:
    """Put the model in training or evaluation mode, and each of its parts back as it was afterwards."""
    before = {module: module.training for module in model.modules()}
    model.train(training)
    try:
        yield
    finally:
        for module, was_training in before.items():
            module.training = was_training
