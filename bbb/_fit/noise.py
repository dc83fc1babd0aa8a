"""The noise of a regression: found from the residuals if none was given, and otherwise checked against them."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from bbb._fit.batches import SAMPLE_BATCHES, Batches
from bbb._fit.inputs import Pair
from bbb._fit.refusals import output_at_mean
from bbb._fit.replicas import Replicas
from bbb._fit.targets import shaped_like
from bbb._torch.trees import split
from bbb.likelihoods import GaussianLikelihood
from bbb.posterior import posteriors
from bbb.prediction import outputs_of_draws

DRAWS = 4  # whose mean gives the residuals in training
MEMORY = 0.7  # of the running estimate
LAST_BATCHES = 100  # at least, for the final estimate
CAPPED, FREE = 0.1, 0.35  # between these shares of the run, the cap rises from a tenth of the targets' spread to all
ASIDE, MOST_ASIDE = 0.2, 256  # the share and the number of rows that find a pretrained model's noise
FAR_TOO_LARGE = 2.5  # times the noise: a 90% interval then holds half of the targets
MEDIAN_OF_NORMAL = 0.6745  # of |z|
ENOUGH = 30  # residuals, for a median


class FitWarning(UserWarning):
    """The run has ended, but the data contradict the noise that its likelihood was given. The message names the cure."""


class Noise:
    """For any likelihood but a Gaussian one, it does nothing. :class:`bbb.GaussianLikelihood` gives the method."""

    def __init__(self, batches: Batches, replicas: Replicas, validation: Batches | None) -> None:
        self.batches, self.replicas, self.model = batches, replicas, replicas.alone
        self.likelihood: Any = batches.likelihood
        self.is_sought = isinstance(self.likelihood, GaussianLikelihood) and self.likelihood.finds_noise
        self.unseen: list[Pair] = []
        if self.is_sought and any(q.pretrained for q in posteriors(self.model)):
            self.unseen = _unseen(batches, validation)
        if self.is_sought:
            targets = _by_output([shaped_like(y, output.shape).to(output) for output, y in self._sample()])
            spread = self._pooled(targets.var(0, correction=0)).sqrt().squeeze()
            self.spread = torch.where(spread > 0, spread, 1)
            self.likelihood.cap = torch.full_like(self.spread, math.inf)

    def follow(self, batch: Pair, progress: float) -> None:
        """Take in one more batch, that share of the way through the run."""
        if self.is_sought:
            if self.likelihood.log_sigma.shape != self.spread.shape:
                self.likelihood.log_sigma = self.spread.log()
            self._set(
                MEMORY * self.likelihood.sigma.square()
                + (1 - MEMORY) * self._measure(self.unseen[:1] or [batch], DRAWS)
            )
            rise = max(0, progress - CAPPED) / (FREE - CAPPED)
            self.likelihood.cap.copy_(self.spread * (10 ** (rise - 1) if rise < 1 else math.inf))

    def settle(self) -> None:
        """Once training is over."""
        if self.is_sought:
            batches = self.unseen or self.batches
            passes = range(math.ceil(LAST_BATCHES / len(batches)))
            self._set(self._measure((batch for _ in passes for batch in batches), draws=1))
            self.likelihood.cap.fill_(math.inf)
        elif type(self.likelihood).nll is GaussianLikelihood.nll and (ratio := self._excess()) > FAR_TOO_LARGE:
            warnings.warn(
                f"the residuals are about {ratio:.0f} times as large as the likelihood's noise allows, so the predicted "
                "intervals will be far too narrow. GaussianLikelihood(), with no arguments, finds the noise from the data.",
                FitWarning,
                stacklevel=3,
            )

    def state_dict(self) -> dict[str, Tensor]:
        return {"cap": self.likelihood.cap}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.likelihood.cap.copy_(state["cap"])

    @torch.no_grad()
    def _measure(self, batches: Iterable[Pair], draws: int) -> Tensor:
        total, rows = torch.zeros_like(self.spread), 0
        for x, y in batches:
            mean = torch.stack([*outputs_of_draws(self.model, [x], draws, self.likelihood.from_model)]).mean(0)
            squares = (shaped_like(y, mean.shape) - mean).square().reshape(-1, *self.spread.shape)
            total, rows = total + squares.sum(0), rows + len(squares)
        return self._pooled(total / rows)

    def _set(self, variance: Tensor) -> None:
        self.likelihood.log_sigma.copy_(variance.sqrt().clamp(min=1e-6 * self.spread).log())

    def _pooled(self, values: Tensor) -> Tensor:
        return torch.stack([each.to(values) for each in self.replicas.gather(values)]).mean(0)

    @torch.no_grad()
    def _excess(self) -> float:
        """The worst output's median residual, which a few outliers do not move, as a multiple of the expected one."""
        sizes = _by_output([self.likelihood.residuals(*each)[0] for each in self._sample()]).abs()
        return (sizes if len(sizes) >= ENOUGH else sizes.flatten()).median(0).values.max().item() / MEDIAN_OF_NORMAL

    @torch.no_grad()
    def _sample(self) -> list[tuple[Tensor, Tensor]]:
        return [(output_at_mean(self.model, self.likelihood, x), y) for x, y in self.batches.sample()]


def _unseen(batches: Batches, validation: Batches | None) -> list[Pair]:
    """Batches that training never sees. Pretrained weights keep tiny sigmas, so they can learn the others by heart."""
    if validation is None and (batches.loader is not None or sum(batches.sizes) < 1 / ASIDE):
        raise ValueError(
            "a pretrained model's noise is found on rows that it does not train on. Give validation data, or a pair "
            "(x, y) of five rows or more, or give GaussianLikelihood a sigma."
        )
    pairs = [batches.set_aside(ASIDE, MOST_ASIDE)] if validation is None else validation.sample()
    return [batch for pair in pairs for batch in split(pair, batches.batch_size)][:SAMPLE_BATCHES]


def _by_output(batches: list[Tensor]) -> Tensor:
    """A column for each output along the last axis, if all batches have the same outputs, and else one column."""
    outputs, *others = {part.shape[-1] if part.ndim > 1 else 1 for part in batches}
    return torch.cat([part.reshape(-1, 1 if others else outputs) for part in batches])
