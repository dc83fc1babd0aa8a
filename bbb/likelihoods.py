"""Likelihoods: what a network's output says about the target."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.distributions import Bernoulli, Categorical, Distribution
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus

from bbb import _checks as checks
from bbb._fit.targets import ClassAxis, shaped_like
from bbb._torch.calling import logits_of
from bbb._torch.internals import Adaptable
from bbb._torch.precision import HALF, widened
from bbb._torch.trees import count_rows, mapped, tensors
from bbb.distributions import PredictedClasses, PredictedLabels, PredictedValues
from bbb.priors import LOG_SQRT_2PI


class Likelihood(Adaptable):
    """The base of all likelihoods. A subclass gives ``nll`` and ``predictive``."""

    def from_model(self, output: Any) -> Any:
        """What the other methods are given of the model's output: here all of it, in float32 at least."""
        return mapped(widened, output) if any(part.dtype in HALF for part in tensors(output)) else output

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        r""":math:`-\log P(y \mid \text{output})`, summed over the batch."""
        raise NotImplementedError

    def predictive(self, outputs: Iterable[Tensor]) -> Distribution:
        r"""The equal mixture of :math:`P(y \mid \text{output})` over the outputs of several draws."""
        raise NotImplementedError

    def scores(self, predictive: Distribution, y: Tensor) -> dict[str, float]:
        """How well a predictive distribution does, as means over the examples. Lower is better."""
        return {"nll": -predictive.log_prob(y).sum().item() / count_rows("y", y)}

    def check_targets(self, output: Tensor, y: Tensor) -> None:
        """Raise if ``y`` holds values that outputs like this one cannot explain."""
        if isinstance(y, Tensor):
            checks.finite("y", y)

    @property
    def capturable(self) -> bool:
        """Whether a CUDA graph may replay ``nll``, which must then do nothing in Python, and read nothing back from the device."""
        return (
            type(self).nll.__module__ == __name__
            and type(self).from_model.__module__ == __name__
            and "nll" not in vars(self)
        )


class _OfOneTensor(Likelihood):
    def from_model(self, output: Any) -> Any:
        """The output, or its ``logits``, in float32 at least."""
        if isinstance(tensor := logits_of(output), Tensor):
            return widened(tensor)
        if type(self).nll.__module__ != __name__:  # a subclass may know what to do with it
            return super().from_model(output)
        raise TypeError(
            f"{type(self).__name__} needs a model that returns one tensor, or something with .logits, "
            f"got {type(output).__name__}"
        )


class CategoricalLikelihood(ClassAxis, _OfOneTensor):
    r"""For a choice of one class among several: the output holds logits, and ``y`` holds class numbers.

    .. math:: P(y \mid \text{output}) = \operatorname{softmax}(\text{output})_y

    Args:
        axis: The output's axis of classes, such as 1 for images of shape (N, C, H, W). None means the last. With
            more than two axes that is refused, unless targets have shown the last to be right.
    """

    def __init__(self, axis: int | None = None) -> None:
        super().__init__()
        if axis is not None and (type(axis) is not int or axis == 0):
            raise ValueError(f"axis must be a whole number other than 0, which runs over the examples, got {axis!r}")
        self.axis = axis

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        logits, labels = self._logits_and_labels(output, y)
        return cross_entropy(logits.reshape(-1, logits.shape[-1]), labels.flatten().long(), reduction="sum")

    def predictive(self, outputs: Iterable[Tensor]) -> PredictedClasses:
        """Averages probabilities, not logits, and holds one draw at a time."""
        return PredictedClasses.averaging(self._checked_draws(outputs))

    def scores(self, predictive: Distribution, y: Tensor) -> dict[str, float]:
        assert isinstance(predictive, Categorical)
        y = shaped_like(y, predictive.batch_shape)
        wrong = predictive.logits.argmax(-1) != y
        return super().scores(predictive, y) | {"error": wrong.sum().item() / y.numel()}

    def extra_repr(self) -> str:
        return "" if self.axis is None else f"axis={self.axis}"


class BernoulliLikelihood(_OfOneTensor):
    """For answers of yes or no, one or several to an example: each output is a logit, and ``y`` holds 0 and 1."""

    def __init__(self) -> None:  # or the reference would show nn.Module's arguments
        super().__init__()

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        if y.device.type == "cpu":
            self.check_targets(output, y)
        logits = widened(output)
        return binary_cross_entropy_with_logits(logits, shaped_like(y, logits.shape).to(logits.dtype), reduction="sum")

    def predictive(self, outputs: Iterable[Tensor]) -> PredictedLabels:
        """Averages probabilities, not logits, for each output on its own."""
        return PredictedLabels.averaging(outputs)

    def scores(self, predictive: Distribution, y: Tensor) -> dict[str, float]:
        assert isinstance(predictive, Bernoulli)
        y = shaped_like(y, predictive.batch_shape)
        return super().scores(predictive, y) | {"error": ((predictive.logits > 0) != y).sum().item() / y.numel()}

    def check_targets(self, output: Tensor, y: Tensor) -> None:
        if not (y.is_meta or torch.compiler.is_compiling()) and len(others := y[(y != 0) & (y != 1)]):
            raise ValueError(f"y must hold 0 and 1 alone, got {others[0].item()}")


class GaussianLikelihood(_OfOneTensor):
    r"""For regression: :math:`y \sim \mathcal{N}(\text{output}, \sigma^2)`.

    With no arguments, :func:`fit` finds each output's noise. In training it takes the residuals of the mean of four draws:

    .. math:: \sigma^2 = \mathbb{E}\big[(y - \tfrac{1}{4} \textstyle\sum_s f_s)^2\big] = (y - \bar f)^2 + \tfrac{1}{4} \mathrm{Var}[f]

    This is not the ELBO's estimate, which counts all of the draws' variance. On few rows that feeds back, more noise
    giving wider weights and so more noise, until the fit is a flat line. For the same reason, the first third of
    training caps :math:`\sigma` at a rising share of the targets' spread. Once training is over nothing can feed back, so
    the noise that is kept counts all of the variance, which makes up for residuals that were fitted. A pretrained
    model could learn its rows by heart, so its residuals come from the validation data, or else from a fifth of the
    rows (at most 256), on which it then does not train.

    Args:
        sigma: The noise's standard deviation: one number, or one for each output along the last axis. With
            ``"predicted"`` the network gives it: the first half of its outputs are means, and the second half go
            through a softplus to give :math:`\sigma`.
        learn: Start from ``sigma``, or from 1, and learn it by the ELBO's gradient, along with the weights.
    """

    finds_noise = False
    cap: Tensor  # on the noise in training

    def __init__(
        self, sigma: float | Sequence[float] | Tensor | Literal["predicted"] | None = None, *, learn: bool = False
    ) -> None:
        super().__init__()
        given: Any = 1.0 if sigma is None and learn else sigma
        given = given.tolist() if isinstance(given, Tensor) or getattr(given, "ndim", 0) > 0 else given
        self._arguments = f"sigma={given}, learn={learn}"
        self.log_sigma: Tensor | None
        if given is None:
            self.finds_noise, self.log_sigma = True, nn.Buffer(torch.empty(0))  # until it is found
            self.cap = nn.Buffer(torch.tensor(math.inf), persistent=False)
            return
        if given == "predicted":
            if learn:
                raise ValueError("learn=True needs a number for sigma, got 'predicted'")
            self.log_sigma = None
            return
        several = isinstance(given, list | tuple) and len(given) > 0
        for each in given if several else [given]:
            checks.positive("sigma", each)
        log_sigma = torch.tensor([*map(math.log, given)] if several else math.log(given))
        self.log_sigma = nn.Parameter(log_sigma) if learn else nn.Buffer(log_sigma)

    @property
    def sigma(self) -> Tensor | None:
        """The standard deviation; None if the network predicts it, or if it has yet to be found."""
        log_sigma = self.log_sigma
        return None if log_sigma is None or not log_sigma.numel() else widened(log_sigma).exp()

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        return gaussian_cost(*self.residuals(output, y))

    def residuals(self, output: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """How far each target lies from its mean, in standard deviations of the noise, and those standard deviations."""
        mean, sigma = self._mean_and_sigma(output)
        sigma = torch.minimum(sigma, self.cap.to(sigma)) if self.finds_noise else sigma
        return (shaped_like(y, mean.shape) - mean) / sigma, sigma

    def predictive(self, outputs: Iterable[Tensor]) -> PredictedValues:
        """One Gaussian for each draw, so the spread holds both the weights' uncertainty and the noise.

        Each output gets a mixture of its own: :func:`sample_outputs` shows how the outputs vary together.
        """
        draws = torch.stack([*outputs])
        self._mean_and_sigma(draws[0])  # it refuses a wrong shape
        mean, sigma = self._mean_and_sigma(draws if draws.ndim > 2 else draws[..., None])
        parts = (part.expand_as(mean).movedim(0, -1) for part in (mean, sigma))
        return PredictedValues.averaging(*(part if draws.ndim > 2 else part.squeeze(-2) for part in parts))

    def scores(self, predictive: Distribution, y: Tensor) -> dict[str, float]:
        y = shaped_like(y, predictive.batch_shape)
        return super().scores(predictive, y) | {"rmse": (predictive.mean - y).square().mean().sqrt().item()}

    def extra_repr(self) -> str:
        return self._arguments

    def before_loading(self, saved: Callable[[str], Tensor | None]) -> None:
        if self.finds_noise and (found := saved("log_sigma")) is not None:
            self.log_sigma = self.cap.new_empty(found.shape)

    def _mean_and_sigma(self, output: Tensor) -> tuple[Tensor, Tensor]:
        output = widened(output)
        if (sigma := self.sigma) is not None:
            if sigma.ndim and len(sigma) != (output.shape[-1] if output.ndim > 1 else 1):
                raise ValueError(f"sigma has {len(sigma)} values, got outputs of shape {tuple(output.shape)}")
            return output, sigma.to(output)
        if self.finds_noise:
            raise ValueError(
                "this GaussianLikelihood() has no noise yet, as only fit finds one. Use the likelihood that was fitted, "
                "or in a loop of your own give it a sigma or learn=True."
            )
        if output.ndim < 2 or output.shape[-1] % 2:
            raise ValueError(f"sigma='predicted' needs two outputs for each target, got shape {tuple(output.shape)}")
        mean, raw = output.chunk(2, dim=-1)
        return mean, softplus(raw).clamp(min=1e-6)


def gaussian_cost(z: Tensor, sigma: Tensor) -> Tensor:
    r""":math:`\sum z^2 / 2 + \log \sigma + \log \sqrt{2 \pi}`, for residuals :math:`z` in standard deviations."""
    return (0.5 * z.square() + sigma.log() + LOG_SQRT_2PI).sum()
