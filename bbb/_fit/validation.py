"""Scoring held-out data after each epoch."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset

from bbb._fit.batches import Data, Pair, checked_batches, checked_pair, on_device
from bbb._fit.inputs import count_rows, tensors
from bbb._torch.seeding import forked
from bbb.likelihoods import Likelihood
from bbb.prediction import BATCH_SIZE, predict


class Scored(NamedTuple):
    """One batch's scores, with the numbers of its examples and of its targets."""

    scores: dict[str, float]
    rows: int
    targets: int


class Validation:
    """The data are checked at once. A DataLoader is scored batch by batch, each with the same draws."""

    def __init__(self, model: nn.Module, likelihood: Likelihood, data: Data, samples: int | None) -> None:
        self.model, self.likelihood, self.samples = model, likelihood, samples
        self.data = data if isinstance(data, DataLoader) else checked_pair(model, likelihood, data, "validation")
        if isinstance(data, DataLoader):
            self.loader: Iterable[Any] = data
            if isinstance(data.dataset, IterableDataset):  # a stream may not give its batches twice
                with self._same_noise():
                    self.loader = [batch for batch in data]  # noqa: C416  (list would ask for its length)
            for _ in self._loaded():
                pass

    def __call__(self) -> list[Scored]:
        if isinstance(self.data, DataLoader):
            return [self._score(pair, sys.maxsize) for pair in self._loaded()]
        return [self._score(on_device(self.model, self.data), BATCH_SIZE)]

    def _loaded(self) -> Iterator[Pair]:
        with self._same_noise():
            batches = iter(self.loader)  # it draws a seed even when it does not shuffle
        checked = checked_batches(self.model, self.likelihood, batches, "validation")
        while True:
            with self._same_noise():  # what the caller draws is undone too, as it runs inside this block
                if (pair := next(checked, None)) is None:
                    return
                if count_rows("y", pair[1]):
                    yield pair

    def _same_noise(self) -> AbstractContextManager[None]:
        return forked(next(self.model.parameters(), torch.empty(0)).device)

    def _score(self, pair: Pair, batch_size: int) -> Scored:
        x, y = pair
        options = {"at_mean": self.samples is None, "batch_size": batch_size}
        predictive = predict(self.model, self.likelihood, x, self.samples or 1, **options)  # type: ignore[arg-type]
        return Scored(self.likelihood.scores(predictive, y), count_rows("y", y), sum(map(torch.numel, tensors(y))))


def pooled(batches: list[Scored]) -> dict[str, float]:
    """The scores of all the batches together. ``error`` and ``rmse`` are means over targets, and the rest over examples."""
    found = dict(batches[0].scores)
    for name in found if len(batches) > 1 else ():
        weights = [batch.targets if name in ("error", "rmse") else batch.rows for batch in batches]
        power = 2 if name == "rmse" else 1
        total = sum(weight * batch.scores[name] ** power for weight, batch in zip(weights, batches, strict=True))
        found[name] = (total / sum(weights)) ** (1 / power)
    return {f"val_{name}": value for name, value in found.items()}
