"""Scoring held-out data after each epoch."""

import sys
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.utils.data import IterableDataset

from bbb._fit.batches import Batches, Data
from bbb._fit.inputs import Pair
from bbb._fit.replicas import Replicas
from bbb._torch.seeding import forked
from bbb._torch.trees import count_rows, tensors
from bbb.prediction import BATCH_SIZE, predict


class Validation:
    """The data are checked at once. A DataLoader is scored batch by batch, each with the same draws."""

    def __init__(self, model: nn.Module, training: Batches, data: Data, samples: int | None) -> None:
        self.model, self.likelihood, self.samples = model, training.likelihood, samples
        self.data = Batches("validation", model, self.likelihood, data, BATCH_SIZE, training.reader)
        self.device = next(model.parameters()).device
        self.loader: Iterable[Any] | None = self.data.loader
        if self.data.loader is not None:
            with forked(self.device):
                if isinstance(self.data.loader.dataset, IterableDataset):  # a stream may not give its batches twice
                    self.loader = [batch for batch in self.data.loader]  # noqa: C416  (list would ask for its length)
                for _ in self.data.checked(self.loader or ()):
                    pass

    def scores(self, replicas: Replicas) -> dict[str, float]:
        """``error`` and ``rmse`` are means over all the replicas' targets, and the rest over their examples."""
        batches = [batch for each in replicas.gather(self._scored()) for batch in each]
        found = dict(batches[0][0])
        for name in found if len(batches) > 1 else ():
            power = 2 if name == "rmse" else 1
            weighted = [(each[name], targets if name in ("error", "rmse") else rows) for each, rows, targets in batches]
            found[name] = (sum(n * score**power for score, n in weighted) / sum(n for _, n in weighted)) ** (1 / power)
        return {f"val_{name}": value for name, value in found.items()}

    def _scored(self) -> list[tuple[dict[str, float], int, int]]:
        if self.loader is None:
            return [self._score(self.data.reader.placed(self.data.pair), BATCH_SIZE)]
        found: list[tuple[dict[str, float], int, int]] = []
        with forked(self.device):
            batches = self.data.checked(iter(self.loader))  # it draws a seed even when it does not shuffle
        while True:
            with forked(self.device):
                if (pair := next(batches, None)) is None:
                    return found
                found += [self._score(pair, sys.maxsize)] if count_rows("y", pair[1]) else []

    def _score(self, pair: Pair, batch_size: int) -> tuple[dict[str, float], int, int]:
        x, y = pair
        at_mean = self.samples is None
        predictive = predict(self.model, self.likelihood, x, self.samples or 1, at_mean=at_mean, batch_size=batch_size)
        return self.likelihood.scores(predictive, y), count_rows("y", y), sum(map(torch.numel, tensors(y)))
