"""The door: users' arrays, lists and data frames become checked tensors here, on their way to a model."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset, RandomSampler

from bbb import _checks as checks
from bbb._fit.frames import Columns, check_row_order, from_pandas, is_pandas
from bbb._torch.calling import takes, unwrapped
from bbb._torch.precision import HALF
from bbb._torch.seeding import forked
from bbb._torch.trees import Tree, mapped, mapped_by_name, named_parts, split, tensors

Pair = tuple[Tree, Tree]
COLUMNS = "_bbb_columns"  # an attribute of the model, and so copied and saved with it


class Reader:
    """Reads data for one model. ``columns`` holds the names in the data frames that the model was first fitted on."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.columns: Columns = dict(vars(unwrapped(model)).get(COLUMNS, {}))

    def remember_columns(self) -> None:
        """A DataLoader's frames join them as they are read."""
        vars(unwrapped(self.model))[COLUMNS] = self.columns

    def inputs(self, x: Any) -> Tree:
        """Inputs alone, on the model's device. A tensor keeps its gradient."""
        check_row_order("x", x)
        _check_finite("x", x := self._tensors("x", x))
        return self.placed((x, torch.empty(0)))[0]

    def pair(self, name: str, data: Any) -> Pair:
        """Inputs and targets, still on their own device: to check them on a GPU would stall it."""
        if isinstance(data, Mapping) and "labels" in data:  # as Hugging Face's collators give them
            ids = data.get("input_ids")
            if torch.is_tensor(ids) and ids.tolist() == torch.as_tensor(data["labels"]).tolist():
                raise ValueError(
                    f"the labels in {name} are its input_ids; to predict the next token, shift them by one"
                )
            data = _without_labels(data), data["labels"]
        if not isinstance(data, tuple | list) or len(data) != 2:
            size = f" of {len(data)}" if isinstance(data, tuple | list) else ""
            raise TypeError(f"{name} must be a pair (x, y), got {type(data).__name__}{size}")
        check_row_order(name, data)
        x, y = data
        y = self._tensors("y", y, rows=len(x) if hasattr(x, "shape") else None)
        x = self._tensors("x", x, rows=len(y) if torch.is_tensor(y) and y.ndim else None)
        _check_finite(f"x in {name}", x)
        _check_finite(f"y in {name}", y)
        return mapped(Tensor.detach, (x, y))

    def placed(self, pair: Pair) -> Pair:
        """On the model's device. Real numbers take its precision, which for targets is float32 at least."""
        if (like := next(self.model.parameters(), None)) is None:
            return pair
        device, exact = like.device, torch.float32 if like.dtype in HALF else like.dtype

        def move(part: Tensor, dtype: torch.dtype) -> Tensor:
            return part.to(device, dtype if part.is_floating_point() else None, non_blocking=like.is_cuda)

        return mapped(partial(move, dtype=like.dtype), pair[0]), mapped(partial(move, dtype=exact), pair[1])

    def _tensors(self, name: str, values: Any, rows: int | None = None) -> Tree:
        """The number of ``rows``, if known, settles a doubt."""
        if isinstance(values, Tensor):
            return values
        if isinstance(values, Mapping) and not isinstance(values, dict):
            values = dict(values)  # such as a tokeniser's output
        model, targets = self.model, name == "y"

        def is_one_array(part: Any) -> bool:
            if not isinstance(part, list | tuple) or hasattr(part, "_fields"):
                return False
            if any(isinstance(each, Mapping) or is_pandas(each) or _is_batch(each) for each in part):
                return False
            shapes = {getattr(each, "shape", ()) for each in part}
            if len(shapes) != 1 or shapes == {()}:
                return len(shapes) <= 1
            # Arrays of one shape are either the rows of one input, or several inputs.
            if rows is not None:
                return len(part) == rows
            return len(part) == 1 or targets or not takes(model, *part) or (type(part) is list and takes(model, part))

        def converted(path: str, part: Any) -> Any:
            if is_pandas(part):
                looks_up = any(isinstance(module, nn.Embedding | nn.EmbeddingBag) for module in model.modules())
                double = any(parameter.dtype == torch.float64 for parameter in model.parameters())
                return from_pandas(name + path, part, self.columns, keep_integers=targets or looks_up, double=double)
            if path and (part is None or isinstance(part, str | int | float)):
                return part  # an option of the model's, the same for every batch
            words = isinstance(part, list | tuple) and part and isinstance(part[0], str)
            if (
                words
                or isinstance(part, DataLoader)
                or getattr(getattr(part, "dtype", None), "kind", "") in tuple("OSU")
            ):
                raise TypeError(f"{name} must hold arrays of numbers, got a {type(part).__name__}: {part!r:.60}")
            return torch.as_tensor(part.copy() if min(getattr(part, "strides", None) or [0]) < 0 else part)

        return mapped_by_name(converted, values, is_one_array)


class Inputs:
    """What a prediction is asked for, in batches that come in the same order each time."""

    def __init__(self, model: nn.Module, x: Any, batch_size: int) -> None:
        checks.count("batch_size", batch_size)
        self.reader, self.loader = Reader(model), None
        if not isinstance(x, DataLoader):
            self.batches = split(self.reader.inputs(x), batch_size)
        elif isinstance(x.dataset, IterableDataset):  # a stream may not give its batches twice
            self.batches = [self._inputs_in(batch) for batch in x]
        elif _shuffles(x):
            raise ValueError("x must not shuffle, or no prediction could be matched with its row; use shuffle=False")
        else:
            self.loader, self.batches = x, []
        if not (self.loader or self.batches):
            raise ValueError("x must hold some examples, got an empty DataLoader")
        parts = tensors(self.batches[0]) if self.batches else []
        self.want_gradient = torch.is_grad_enabled() and any(part.requires_grad for part in parts)
        self.have_rows = not parts or parts[0].ndim > 1

    def __iter__(self) -> Iterator[Tree]:
        with forked() if self.loader else nullcontext():  # a loader draws a seed even when it does not shuffle
            return map(self._inputs_in, self.loader) if self.loader else iter(self.batches)

    def name_targets(self, predictive: Any) -> Any:
        """Let the prediction match a frame of targets by name too."""
        if "y" in self.reader.columns:
            predictive.columns = self.reader.columns["y"]
        return predictive

    def _inputs_in(self, batch: Any) -> Tree:
        if isinstance(batch, Mapping):
            batch = _without_labels(batch)
        elif isinstance(batch, tuple | list) and len(batch) <= 2:
            both_are_inputs = torch.is_tensor(batch[0]) and not takes(self.reader.model, batch[0])
            batch = batch if both_are_inputs else batch[0]
        return self.reader.inputs(batch)


def order_of(loader: DataLoader) -> list[Any]:
    """The keys of each batch's examples, in one epoch."""
    return [*(loader.sampler if loader.batch_sampler is None else loader.batch_sampler)]


def _shuffles(loader: DataLoader) -> bool:
    with forked():
        return isinstance(loader.sampler, RandomSampler) or repr(order_of(loader)) != repr(order_of(loader))


def _is_batch(part: object) -> bool:
    return isinstance(part, Tensor) and bool(tensors(part)) and part.numel() != 1


def _without_labels(batch: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in batch.items() if key != "labels"}


def _check_finite(name: str, values: Tree) -> None:
    for path, part in named_parts(values).items():
        if isinstance(part, Tensor):
            mask = path and part.is_floating_point()  # one of several inputs may be added to attention's scores
            checks.finite(name + path, part.masked_fill(part.isneginf(), 0) if mask else part)
