"""Data, as a pair ``(x, y)`` or a DataLoader, turned into checked batches on the model's device."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader

from bbb import _checks as checks
from bbb._fit.inputs import (
    Tree,
    as_input,
    as_tensors,
    call,
    check_finite,
    count_rows,
    remember_columns,
    take,
    tensors,
    unwrapped,
)
from bbb._torch.modes import mode
from bbb.likelihoods import Likelihood
from bbb.posterior import mean_weights

Pair = tuple[Tree, Tree]
Data = Pair | DataLoader
SAMPLE_BATCHES = 8


class Batches:
    """One epoch for each iteration. A pair moves to the device once, and is shuffled there."""

    def __init__(self, model: nn.Module, likelihood: Likelihood, data: Data, batch_size: int) -> None:
        checks.count("batch_size", batch_size)
        self.model, self.likelihood, self.batch_size = model, likelihood, batch_size
        remember_columns(model, data[0] if isinstance(data, tuple | list) and data else None)
        self.data = data if isinstance(data, DataLoader) else checked_pair(model, likelihood, data, "data")
        self.shuffle_on: str | None = None  # the device whose generator orders a pair; None is the data's own
        self._first_loaded: list[Pair] = []

    def __len__(self) -> int:
        if not isinstance(self.data, DataLoader):
            return len(range(0, count_rows("y", self.data[1]), self.batch_size))
        try:
            return len(self.data)
        except TypeError as error:
            raise TypeError(f"data needs a length, to share the complexity cost among its batches: {error}") from None

    def __iter__(self) -> Iterator[Pair]:
        if isinstance(self.data, DataLoader):
            return self._loaded(self.data)
        x, y = on_device(self.model, self.data)  # on_epoch may have changed the model's precision
        device = tensors(y)[0].device
        order = torch.randperm(count_rows("y", y), device=self.shuffle_on or device).to(device)
        return ((take(x, rows), take(y, rows)) for rows in order.split(self.batch_size))

    @property
    def sampler(self) -> Any:
        """What orders a DataLoader's examples."""
        if not isinstance(self.data, DataLoader):
            return None
        return getattr(self.data.batch_sampler, "sampler", self.data.sampler)

    @property
    def generator(self) -> torch.Generator | None:
        """A DataLoader's own source of shuffling, which a checkpoint has to keep."""
        return getattr(self.sampler, "generator", None) or getattr(self.data, "generator", None)

    def sample(self) -> list[Pair]:
        """A few batches' worth of examples: spread over a pair, or the first that a DataLoader last gave."""
        if isinstance(self.data, DataLoader):
            return [on_device(self.model, pair) for pair in self._first_loaded]
        rows = slice(None, None, -(-len(self) // SAMPLE_BATCHES))
        return [on_device(self.model, take(self.data, rows))]

    def _loaded(self, loader: DataLoader) -> Iterator[Pair]:
        self._first_loaded = []
        for pair in checked_batches(self.model, self.likelihood, loader, "data"):
            if len(self._first_loaded) < SAMPLE_BATCHES:
                self._first_loaded.append(pair)
            yield pair


def checked_pair(model: nn.Module, likelihood: Likelihood, data: Data, name: str) -> Pair:
    """All of the data as ``(x, y)`` on the model's device, or an error that says what is wrong with it."""
    if isinstance(data, DataLoader):
        with torch.random.fork_rng([]):  # a loader draws a seed even when it does not shuffle
            return tuple(map(torch.cat, zip(*checked_batches(model, likelihood, data, name), strict=True)))  # type: ignore[return-value]
    x, y = on_device(model, _pair(model, data, name))
    inputs, targets = count_rows(f"x in {name}", x), count_rows(f"y in {name}", y)
    if inputs != targets or not inputs:
        raise ValueError(f"{name} must have as many targets as inputs, and some of each, got {targets} and {inputs}")
    _check_finite(x, y, name)
    likelihood.check_targets(trial_output(model, likelihood, (x, y), name), y)
    return x, y


def checked_batches(model: nn.Module, likelihood: Likelihood, loader: Any, name: str) -> Iterator[Pair]:
    output = None
    for batch in loader:
        x, y = _pair(model, batch, f"each batch of {name}")
        pair = on_device(model, (x, y))
        if output is None or _is_on_cpu(x, y):  # free there; on a GPU, the loss will show it by the end of the epoch
            _check_finite(x, y, name)
            output = trial_output(model, likelihood, pair, name) if output is None else output
            likelihood.check_targets(output, y)
        yield pair
    if output is None:
        raise ValueError(f"{name} must hold some examples, got an empty DataLoader")


def on_device(model: nn.Module, pair: Pair) -> Pair:
    return as_input(model, pair[0]), as_input(model, pair[1], targets=True)


def output_at_mean(model: nn.Module, likelihood: Likelihood, x: Tree) -> Any:
    """It leaves the model and the random numbers as they were, and waits for no other replica."""
    model = unwrapped(model)
    with mode(model, training=False), mean_weights(model):
        return likelihood.from_model(call(model, x))


@torch.no_grad()
def trial_output(model: nn.Module, likelihood: Likelihood, pair: Pair, name: str) -> Any:
    """The output for the first two rows."""
    try:
        return output_at_mean(model, likelihood, first_rows(*pair))
    except RuntimeError as error:
        forms = "; ".join(f"{part.dtype}, shape {tuple(part.shape)}" for part in tensors(pair[0]))
        raise ValueError(f"x in {name} ({forms}) does not fit the model: {error}") from error


def first_rows(x: Tree, y: Tree) -> Tree:
    """Two examples' inputs; or all of them, if the first axis does not run over the examples."""
    lengths = {len(part) for part in tensors((x, y))}
    return take(x, slice(2)) if len(lengths) == 1 else x


def _pair(model: nn.Module, data: Any, name: str) -> Pair:
    if isinstance(data, Mapping) and "labels" in data:  # as Hugging Face's collators give them
        if torch.is_tensor(ids := data.get("input_ids")) and ids.tolist() == torch.as_tensor(data["labels"]).tolist():
            raise ValueError(f"the labels in {name} are its input_ids; to predict the next token, shift them by one")
        data = {key: value for key, value in data.items() if key != "labels"}, data["labels"]
    if not isinstance(data, tuple | list) or len(data) != 2:
        size = f" of {len(data)}" if isinstance(data, tuple | list) else ""
        raise TypeError(f"{name} must be a pair (x, y), got {type(data).__name__}{size}")
    x, y = data
    if hasattr(x, "iloc") and hasattr(y, "iloc") and not x.index.equals(y.index) and set(x.index) == set(y.index):
        raise ValueError(f"x and y in {name} have their rows in different orders; use y.loc[x.index], or arrays")
    y = as_tensors(model, y, targets=True, rows=len(x) if hasattr(x, "shape") else None)
    return as_tensors(model, x, rows=len(y) if torch.is_tensor(y) and y.ndim else None), y


def _check_finite(x: Tree, y: Tree, name: str) -> None:
    check_finite(f"x in {name}", x)
    check_finite(f"y in {name}", y)


def _is_on_cpu(*parts: Tree) -> bool:
    return all(part.is_cpu for part in tensors(parts))
