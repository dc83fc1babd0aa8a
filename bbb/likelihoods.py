"""Likelihoods: what a network's output says about the target."""

import math
from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution, MixtureSameFamily, Normal
from torch.nn.functional import cross_entropy, softplus

from bbb import checks
from bbb.priors import LOG_SQRT_2PI


class Likelihood(nn.Module):
    """The base of all likelihoods. A subclass gives ``nll`` and ``predictive``."""

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        r""":math:`-\log P(y \mid \text{output})`, summed over the batch."""
        raise NotImplementedError

    def predictive(self, outputs: Iterable[Tensor]) -> Distribution:
        r"""The equal mixture of :math:`P(y \mid \text{output})` over the outputs of several draws."""
        raise NotImplementedError

    def scores(self, predictive: Distribution, y: Tensor) -> dict[str, float]:
        """How well a predictive distribution does, as means over the examples. Lower is better."""
        return {"nll": -predictive.log_prob(y).sum().item() / len(y)}

    def check_targets(self, output: Tensor, y: Tensor) -> None:
        """Raise if ``y`` holds values that outputs like this one cannot explain."""
        checks.finite("y", y)


class CategoricalLikelihood(Likelihood):
    """For classification: the output's last axis holds logits, and ``y`` holds class numbers."""

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        labels = _shaped_like(y, output.shape[:-1])
        if y.device.type == "cpu" or y.is_floating_point():  # on a GPU, reading the labels would stall every step
            self.check_targets(output, y)
        return cross_entropy(output.reshape(-1, output.shape[-1]), labels.flatten().long(), reduction="sum")

    def predictive(self, outputs: Iterable[Tensor]) -> Categorical:
        """Averages probabilities, not logits, and holds one draw at a time."""
        log_probabilities = (output.log_softmax(-1) for output in outputs)
        total = next(log_probabilities)
        for more in log_probabilities:
            total = torch.logaddexp(total, more)
        return Categorical(logits=total, validate_args=False)

    def scores(self, predictive: Distribution, y: Tensor) -> dict[str, float]:
        assert isinstance(predictive, Categorical)
        y = _shaped_like(y, predictive.batch_shape)
        wrong = predictive.logits.argmax(-1) != y
        return super().scores(predictive, y) | {"error": wrong.sum().item() / y.numel()}

    def check_targets(self, output: Tensor, y: Tensor) -> None:
        if y.is_floating_point():
            raise ValueError(f"y must hold whole class numbers, got dtype {y.dtype}")
        if y.is_meta or not y.numel() or torch.compiler.is_compiling():
            return
        for label in map(int, y.aminmax()):
            if not 0 <= label < output.shape[-1]:
                raise ValueError(f"y must hold labels from 0 to {output.shape[-1] - 1}, got {label}")


class GaussianLikelihood(Likelihood):
    r"""For regression: :math:`y \sim \mathcal{N}(\text{output}, \sigma^2)`.

    Args:
        sigma: The noise's standard deviation. With ``"predicted"`` the network gives it: the first half of its outputs
            are means, and the second half go through a softplus to give :math:`\sigma`.
        learn: Start from ``sigma`` and learn it along with the weights.
    """

    def __init__(self, sigma: float | Literal["predicted"] = 1.0, *, learn: bool = False) -> None:
        super().__init__()
        self._arguments = f"sigma={sigma}, learn={learn}"
        self.log_sigma: Tensor | None
        if sigma == "predicted":
            if learn:
                raise ValueError("learn=True needs a number for sigma, got 'predicted'")
            self.log_sigma = None
            return
        checks.positive("sigma", sigma)
        log_sigma = torch.tensor(math.log(sigma))
        self.log_sigma = nn.Parameter(log_sigma) if learn else nn.Buffer(log_sigma)

    @property
    def sigma(self) -> Tensor | None:
        """The fixed or learned standard deviation; None if the network predicts it."""
        return None if self.log_sigma is None else self.log_sigma.exp()

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        mean, sigma = self._mean_and_sigma(output)
        z = (_shaped_like(y, mean.shape) - mean) / sigma
        return (0.5 * z.square() + sigma.log() + LOG_SQRT_2PI).sum()

    def predictive(self, outputs: Iterable[Tensor]) -> Distribution:
        """One Gaussian for each draw, so the spread holds both the weights' uncertainty and the noise.

        Each output gets a mixture of its own: :func:`sample_outputs` shows how the outputs vary together.
        """
        means, sigmas = (torch.stack(part, -1) for part in zip(*map(self._mean_and_sigma, outputs), strict=True))
        equal = Categorical(logits=torch.zeros_like(means), validate_args=False)
        return MixtureSameFamily(equal, Normal(means, sigmas, validate_args=False), validate_args=False)

    def scores(self, predictive: Distribution, y: Tensor) -> dict[str, float]:
        y = _shaped_like(y, predictive.batch_shape)
        return super().scores(predictive, y) | {"rmse": (predictive.mean - y).square().mean().sqrt().item()}

    def extra_repr(self) -> str:
        return self._arguments

    def _mean_and_sigma(self, output: Tensor) -> tuple[Tensor, Tensor]:
        if (sigma := self.sigma) is not None:
            return output, sigma.to(output).expand_as(output)
        if output.ndim < 2 or output.shape[-1] % 2:
            raise ValueError(f"sigma='predicted' needs two outputs for each target, got shape {tuple(output.shape)}")
        mean, raw = output.chunk(2, dim=-1)
        return mean, softplus(raw).clamp(min=1e-6)


def _shaped_like(y: Tensor, shape: torch.Size) -> Tensor:
    """Add or drop a last axis of length one, and refuse the rest: broadcasting would pair the wrong rows."""
    if y.shape == shape or (*y.shape, 1) == shape or y.shape == (*shape, 1):
        return y.reshape(shape)
    raise ValueError(f"y has shape {tuple(y.shape)}, but the network's predictions have shape {tuple(shape)}")
