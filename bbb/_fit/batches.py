"""Data, as a pair ``(x, y)`` or a DataLoader, in checked batches on the model's device."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Self

import torch
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, RandomSampler, WeightedRandomSampler

from bbb import _checks as checks
from bbb._fit.inputs import Pair, Reader, order_of
from bbb._fit.refusals import trial_output
from bbb._torch.seeding import seeded
from bbb._torch.trees import count_rows, take, tensors
from bbb.likelihoods import Likelihood

Data = Pair | DataLoader
SAMPLE_BATCHES = 8


class Batches:
    """One epoch for each iteration. A pair is checked and moved to the device once, and is shuffled there."""

    def __init__(
        self,
        name: str,
        model: nn.Module,
        likelihood: Likelihood,
        data: Data,
        batch_size: int,
        reader: Reader | None = None,
    ) -> None:
        checks.count("batch_size", batch_size)
        self.name, self.model, self.likelihood, self.batch_size = name, model, likelihood, batch_size
        self.reader, self.output = reader or Reader(model), None
        self.shuffle_on: str | None = None  # the device whose generator orders a pair; None is the data's own
        self.undisturbed = False
        self.loader = data if isinstance(data, DataLoader) else None
        self.sampler: Any = getattr(getattr(data, "batch_sampler", None), "sampler", getattr(data, "sampler", None))
        self.generator = getattr(self.sampler, "generator", None) or getattr(data, "generator", None)
        if self.loader is None:
            x, y = self.reader.pair(name, data)
            inputs, rows = count_rows(f"x in {name}", x), count_rows(f"y in {name}", y)
            if inputs != rows or not rows:
                raise ValueError(
                    f"{name} must have as many targets as inputs, and some of each, got {rows} and {inputs}"
                )
            self._hold(self._admit((x, y)))

    def __len__(self) -> int:
        try:
            return len(self.sizes if self.loader is None else self.loader)
        except TypeError as error:
            raise TypeError(f"data needs a length, to share the complexity cost among its batches: {error}") from None

    def __iter__(self) -> Iterator[Pair]:
        if self.loader is not None:
            return self.checked(self.loader)
        x, y = self.pair if self.undisturbed else self.reader.placed(self.pair)  # on_epoch may change the precision
        device = tensors(y)[0].device
        order = torch.randperm(sum(self.sizes), device=self.shuffle_on or device).to(device)
        return ((take(x, rows), take(y, rows)) for rows in order.split_with_sizes(self.sizes))

    def of_epoch(self, epoch: int) -> Self:
        if isinstance(self.sampler, DistributedSampler):
            self.sampler.set_epoch(epoch - 1)  # or every epoch would have one order
        return self

    @property
    def passes(self) -> float:
        """How many times an epoch goes through the data: once, unless a sampler draws more rows, or fewer."""
        if isinstance(self.sampler, WeightedRandomSampler):
            return len(self.sampler) / int(self.sampler.weights.count_nonzero())
        return len(self.sampler) / len(self.sampler.data_source) if isinstance(self.sampler, RandomSampler) else 1

    def sample(self) -> list[Pair]:
        """A few batches' worth of examples from all over the data, or from the start of a stream."""
        if (loader := self.loader) is None:
            return [self.reader.placed(take(self.pair, slice(None, None, -(-len(self) // SAMPLE_BATCHES))))]
        if order := self.order():
            order = order[:: -(-len(order) // SAMPLE_BATCHES)]
            how: Any = (
                {"batch_size": None, "sampler": order} if loader.batch_sampler is None else {"batch_sampler": order}
            )
            loader = DataLoader(loader.dataset, collate_fn=loader.collate_fn, **how)
        with self._as_always():
            return list(self.checked(islice(loader, SAMPLE_BATCHES)))

    def real_inputs(self) -> list[torch.Tensor]:
        return [part for x, _ in self.sample() for part in tensors(x) if part.is_floating_point()]

    def set_aside(self, share: float, most: int) -> Pair:
        """Take that share of a pair's rows out of training, and return them."""
        with seeded("set aside"):
            order = torch.randperm(sum(self.sizes), device="cpu").to(tensors(self.pair)[0].device)
        count, whole = min(math.ceil(share * len(order)), most), self.pair
        self._hold(take(whole, order[count:]))
        return take(whole, order[:count])

    def order(self) -> list[Any]:
        """The keys of the examples in each of a DataLoader's batches. A stream has none."""
        with self._as_always():
            return (
                [] if self.loader is None or isinstance(self.loader.dataset, IterableDataset) else order_of(self.loader)
            )

    def checked(self, batches: Iterable[Any]) -> Iterator[Pair]:
        """A DataLoader's batches, as pairs."""
        for batch in batches:
            yield self._admit(self.reader.pair(self.name, batch))
        if self.output is None:
            raise ValueError(f"{self.name} must hold some examples, got an empty DataLoader")

    def _hold(self, pair: Pair) -> None:
        self.pair, rows, size = pair, count_rows("y", pair[1]), self.batch_size
        self.sizes = [min(size, rows - first) for first in range(0, rows, size)]
        if self.sizes[1:] and self.sizes[-1] == 1 and any(hasattr(m, "running_mean") for m in self.model.modules()):
            self.sizes[-2:] = size // 2 + 1, size - size // 2  # one row has no batch statistics

    def _admit(self, pair: Pair) -> Pair:
        """The pair on the model's device, once it is seen to suit the model and the likelihood."""
        placed = self.reader.placed(pair)
        if self.output is None:
            self.output = trial_output(self.name, self.model, self.likelihood, placed)
        self.likelihood.check_targets(self.output, pair[1])
        return placed

    @contextmanager
    def _as_always(self) -> Iterator[None]:
        """Inside the block torch's generators give the same numbers each time, and after it they are as they were."""
        own = self.generator or torch.Generator()
        state = own.get_state()
        own.manual_seed(0)
        self.of_epoch(1)
        try:
            with seeded("sample"):
                yield
        finally:
            own.set_state(state)
