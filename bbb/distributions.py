"""What :func:`predict` returns: torch's distributions, which also say how much of their spread is due to the weights."""

import math
from collections.abc import Iterable
from typing import Any, Self

import torch
from torch import Tensor
from torch.distributions import Bernoulli, Categorical, MixtureSameFamily, Normal
from torch.nn.functional import logsigmoid

from bbb._torch.precision import widened


class _EntropySplit:
    aleatoric: Tensor
    entropy: Any

    @property
    def epistemic(self) -> Tensor:
        r"""How much the draws disagree, in nats: :math:`H[\bar p] - \frac{1}{S} \sum_s H[p_s]`."""
        return (self.entropy() - self.aleatoric).clamp(min=0)


class PredictedClasses(_EntropySplit, Categorical):
    r"""A ``Categorical`` with the mean :math:`\bar p` of the draws' probabilities. The classes are its last axis.

    Attributes:
        aleatoric: The part of the entropy that the draws agree on, in nats: :math:`\frac{1}{S} \sum_s H[p_s]`.
        epistemic: The rest of the entropy, which is due to their disagreement.
    """

    @classmethod
    def averaging(cls, logits: Iterable[Tensor]) -> Self:
        """The mixture of several draws' logits, of which it holds one at a time."""
        total, aleatoric = _log_sum_and_mean_entropy(widened(draw).log_softmax(-1) for draw in logits)
        mixture = cls(logits=total, validate_args=False)
        mixture.aleatoric = aleatoric
        return mixture

    def log_prob(self, value: Any) -> Tensor:
        return super().log_prob(_paired(value, self.logits[..., 0])[0])


class PredictedLabels(_EntropySplit, Bernoulli):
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
        value, shape = _paired(value, self.logits)
        return super().log_prob(value.to(self.logits.dtype)).reshape(shape)


class PredictedValues(MixtureSameFamily):
    """An equal mixture of Gaussians for each output, one for each draw.

    Its ``variance`` is the sum of ``aleatoric`` and ``epistemic``.
    """

    component_distribution: Normal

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

    def log_prob(self, x: Any) -> Tensor:
        x, shape = _paired(x, self.component_distribution.loc[..., 0])
        return super().log_prob(x).reshape(shape)

    def cdf(self, x: Any) -> Tensor:
        x, shape = _paired(x, self.component_distribution.loc[..., 0])
        return super().cdf(x).reshape(shape)

    @torch.no_grad()
    def icdf(self, value: Any, halvings: int = 50) -> Tensor:
        """The quantile at the level ``value``, such as 0.95, noise included.

        Several levels broadcast against the predictions: for those of shape (N, D), give levels of shape (L, 1, 1).
        The quantile lies between the lowest and the highest of the draws' own, a range that is halved ``halvings`` times.
        """
        means, sigmas = self.component_distribution.loc, self.component_distribution.scale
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
        return (low + high) / 2


def _log_sum_and_mean_entropy(log_probabilities: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    total, entropy, draws = None, 0.0, 0
    for draws, draw in enumerate(log_probabilities, start=1):
        total = draw if total is None else torch.logaddexp(total, draw)
        entropy = entropy - (draw.exp() * draw.clamp(min=torch.finfo(draw.dtype).min)).sum(-1)  # type: ignore[assignment]
    if total is None:
        raise ValueError("outputs must hold at least one draw, got none")
    return total, entropy / draws  # type: ignore[return-value]


def _paired(targets: Any, like: Tensor) -> tuple[Tensor, torch.Size]:
    """Targets for predictions ``like`` these, and the shape of the result.

    A vector and a column of one length go row by row: broadcasting would pair every row with every other.
    """
    targets = targets.to_numpy().copy() if hasattr(targets, "iloc") else targets
    targets = torch.as_tensor(targets, device=like.device)
    if (*targets.shape, 1) == like.shape and targets.ndim:
        return targets.reshape(like.shape), targets.shape
    if targets.shape == (*like.shape, 1) and like.ndim:
        return targets.reshape(like.shape), like.shape
    return targets, torch.broadcast_shapes(targets.shape, like.shape)
