"""What :func:`predict` returns: torch's distributions, which also say how much of their spread is due to the weights."""

import math
from collections.abc import Iterable
from typing import Any, NoReturn, Self

import torch
from torch import Tensor
from torch.distributions import Bernoulli, Categorical, MixtureSameFamily, Normal
from torch.nn.functional import logsigmoid

from bbb._fit.frames import from_pandas, is_pandas
from bbb._torch.precision import widened


class _OfLabels:
    aleatoric: Tensor
    entropy: Any

    @property
    def epistemic(self) -> Tensor:
        r"""How much the draws disagree, in nats: :math:`H[\bar p] - \frac{1}{S} \sum_s H[p_s]`."""
        return (self.entropy() - self.aleatoric).clamp(min=0)

    def _refuse(self, *_: object) -> NoReturn:
        raise NotImplementedError("classes have no mean, variance or quantiles; use .probs, .mode or .entropy()")

    cdf = icdf = _refuse


class PredictedClasses(_OfLabels, Categorical):
    r"""A ``Categorical`` with the mean :math:`\bar p` of the draws' probabilities. The classes are its last axis.

    Attributes:
        aleatoric: The part of the entropy that the draws agree on, in nats: :math:`\frac{1}{S} \sum_s H[p_s]`.
        epistemic: The rest of the entropy, which is due to their disagreement.
    """

    mean = variance = property(_OfLabels._refuse)  # type: ignore[assignment]

    @classmethod
    def averaging(cls, logits: Iterable[Tensor]) -> Self:
        """The mixture of several draws' logits, of which it holds one at a time."""
        total, aleatoric = _log_sum_and_mean_entropy(widened(draw).log_softmax(-1) for draw in logits)
        mixture = cls(logits=total, validate_args=False)
        mixture.aleatoric = aleatoric
        return mixture

    def log_prob(self, value: Any) -> Tensor:
        return super().log_prob(_labels(_paired(self, value, self.logits[..., 0])[0], self.logits.shape[-1]))


class PredictedLabels(_OfLabels, Bernoulli):
    r"""A ``Bernoulli`` for each output, with the mean :math:`\bar p` of the draws' probabilities.

    Attributes:
        aleatoric: The part of the entropy that the draws agree on, in nats: :math:`\frac{1}{S} \sum_s H[p_s]`.
        epistemic: The rest of the entropy, which is due to their disagreement.
    """

    @classmethod
    def averaging(cls, logits: Iterable[Tensor]) -> Self:
        """The mixture of several draws' logits, of which it holds one at a time."""
        both = (logsigmoid(torch.stack([draw, -draw], -1)) for draw in map(widened, logits))
        total, aleatoric = _log_sum_and_mean_entropy(both)
        mixture = cls(logits=total[..., 0] - total[..., 1], validate_args=False)
        mixture.aleatoric = aleatoric
        return mixture

    def log_prob(self, value: Any) -> Tensor:
        value, shape = _paired(self, value, self.logits)
        return super().log_prob(_labels(value, 2).to(self.logits.dtype)).reshape(shape)


class PredictedValues(MixtureSameFamily):
    """An equal mixture of Gaussians for each output, one for each draw.

    Its ``variance`` is the sum of ``aleatoric`` and ``epistemic``.
    """

    component_distribution: Normal
    columns: list[Any]  # of the frame that the targets were in, if any

    @classmethod
    def averaging(cls, means: Tensor, sigmas: Tensor) -> Self:
        """The mixture of Gaussians whose last axis runs over the draws."""
        equal = Categorical(logits=torch.zeros_like(means), validate_args=False)
        return cls(equal, Normal(means, sigmas, validate_args=False), validate_args=False)

    @property
    def aleatoric(self) -> Tensor:
        """The variance of the observation noise, averaged over the draws."""
        return self.component_distribution.variance.mean(-1)

    @property
    def epistemic(self) -> Tensor:
        """The variance of the draws' means."""
        return self.component_distribution.loc.var(-1, correction=0)

    @property
    def variance(self) -> Tensor:
        return self.aleatoric + self.epistemic

    def log_prob(self, x: Any) -> Tensor:
        x, shape = _paired(self, x, self.component_distribution.loc[..., 0])
        return super().log_prob(x).reshape(shape)

    def cdf(self, x: Any) -> Tensor:
        x, shape = _paired(self, x, self.component_distribution.loc[..., 0])
        return super().cdf(x).clamp(0, 1).reshape(shape)

    def icdf(self, value: Any, halvings: int = 50) -> Tensor:
        """The quantile at the level ``value``, such as 0.95, noise included.

        Several levels broadcast against the predictions: for those of shape (N, D), give levels of shape (L, 1, 1).
        The quantile lies between the lowest and the highest of the draws' own, a range that is halved ``halvings`` times.
        """
        draws = self.component_distribution
        means, sigmas = draws.loc.detach(), draws.scale.detach()
        level = torch.as_tensor(value, dtype=means.dtype, device=means.device)
        if not ((level >= 0) & (level <= 1)).all():
            raise ValueError(f"a quantile's level must lie between 0 and 1, got {value!r}")
        if level.ndim == 1 and len(level) > 1 and self.batch_shape[-1:] == level.shape:
            raise ValueError(f"each of the levels {value!r} would go to one column alone; ask for one level at a time")
        low, high = (means + sigmas * torch.special.ndtri(level)[..., None]).aminmax(dim=-1)
        side = torch.where(level > 0.5, -1, 1)  # the smaller tail is the one that rounding spares
        tail = torch.minimum(level, 1 - level)
        for _ in range(halvings):
            middle = (low + high) / 2
            z = side[..., None] * (middle[..., None] - means) / sigmas
            below = side * (torch.erfc(-z / math.sqrt(2)).mean(-1) / 2 - tail) < 0
            low, high = torch.where(below, middle, low), torch.where(below, high, middle)
        quantile = (low + high) / 2
        if draws.loc.requires_grad or draws.scale.requires_grad:  # it moves with each draw that has density there
            z = (quantile[..., None] - means) / sigmas
            moved = ((-0.5 * z.square() - sigmas.log()).softmax(-1) * (draws.loc + draws.scale * z)).sum(-1)
            return quantile + (moved - moved.detach()).nan_to_num()
        return quantile


def _log_sum_and_mean_entropy(log_probabilities: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    total, entropy, draws = None, 0.0, 0
    for draws, draw in enumerate(log_probabilities, start=1):
        total = draw if total is None else torch.logaddexp(total, draw)
        entropy = entropy - (draw.exp() * draw.clamp(min=torch.finfo(draw.dtype).min)).sum(-1)  # type: ignore[assignment]
    if total is None:
        raise ValueError("outputs must hold at least one draw, got none")
    return total, entropy / draws  # type: ignore[return-value]


def _labels(values: Tensor, classes: int) -> Tensor:
    if len(others := values[(values < 0) | (values >= classes) | (values != values.long())]):
        raise ValueError(f"y must hold labels from 0 to {classes - 1}, got {others[0].item()}")
    return values


def _paired(predictive: object, targets: Any, like: Tensor) -> tuple[Tensor, torch.Size]:
    """Targets for predictions ``like`` these, and the shape of the result.

    A vector and a column of one length go row by row: broadcasting would pair every row with every other.
    """
    if is_pandas(targets):
        known = {"y": predictive.columns} if hasattr(predictive, "columns") else {}
        targets = from_pandas("y", targets, known, keep_integers=True, double=True)
        targets = targets.to(like.dtype) if targets.is_floating_point() else targets
    targets = torch.as_tensor(targets, device=like.device)
    if (*targets.shape, 1) == like.shape and targets.ndim:
        return targets.reshape(like.shape), targets.shape
    if targets.shape == (*like.shape, 1) and like.ndim:
        return targets.reshape(like.shape), like.shape
    return targets, torch.broadcast_shapes(targets.shape, like.shape)
