"""Users' data as tensors, alone or in dicts and tuples, and how a model is called on them."""

import inspect
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.parallel import DataParallel, DistributedDataParallel
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves, tree_map, tree_map_only
from torch.utils.data import DataLoader

from bbb import _checks as checks
from bbb._torch.precision import HALF, widened

Tree = Any  # a tensor, or tensors in dicts, tuples and lists, with a row for each example
_columns: WeakKeyDictionary[nn.Module, list[Any]] = WeakKeyDictionary()


def as_tensors(model: nn.Module, values: Any, *, targets: bool = False, rows: int | None = None) -> Tree:
    """Arrays, data frames and lists of numbers as tensors. The number of ``rows``, if known, settles a doubt."""
    if isinstance(values, Tensor):
        return values.detach()
    if isinstance(values, Mapping) and not isinstance(values, dict):
        values = dict(values)  # such as a tokeniser's output

    def is_one_array(part: Any) -> bool:
        if not isinstance(part, list | tuple) or hasattr(part, "_fields"):
            return False
        if any(
            isinstance(each, Mapping) or hasattr(each, "iloc") or (_is_batch(each) and each.numel() != 1)
            for each in part
        ):
            return False
        shapes = {getattr(each, "shape", ()) for each in part}
        if len(shapes) != 1 or shapes == {()}:
            return len(shapes) <= 1
        # Arrays of one shape are either the rows of one input, or several inputs.
        if rows is not None:
            return len(part) == rows
        return len(part) == 1 or targets or not _takes(model, *part) or (type(part) is list and _takes(model, part))

    def converted(part: Any) -> Any:
        if hasattr(part, "iloc"):
            if not targets:
                _check_columns(model, part)
            looks_up = any(isinstance(module, nn.Embedding | nn.EmbeddingBag) for module in model.modules())
            return _from_pandas(part, keep_integers=targets or looks_up)
        if part is not values and (part is None or isinstance(part, str | int | float)):
            return part  # an option of the model's, the same for every batch
        if isinstance(part, DataLoader) or (isinstance(part, list | tuple) and part and isinstance(part[0], str)):
            raise TypeError(f"inputs and targets must be arrays of numbers, got a {type(part).__name__}: {part!r:.60}")
        if min(getattr(part, "strides", None) or [0]) < 0:
            part = part.copy()
        return torch.as_tensor(part).detach()

    return tree_map(converted, values, is_leaf=is_one_array)


def as_input(model: nn.Module, values: Any, *, targets: bool = False) -> Tree:
    """Data on the model's device. Real numbers take its precision, which for targets is float32 at least."""
    values = as_tensors(model, values, targets=targets)
    if (like := next(model.parameters(), None)) is None:
        return values
    dtype = torch.float32 if targets and like.dtype in HALF else like.dtype

    def moved(part: Tensor) -> Tensor:
        return part.to(like.device, dtype if part.is_floating_point() else None, non_blocking=like.is_cuda)

    return moved(values) if isinstance(values, Tensor) else tree_map_only(Tensor, moved, values)


def tensors(values: Tree) -> list[Tensor]:
    return [values] if isinstance(values, Tensor) else [part for part in tree_leaves(values) if _is_batch(part)]


def count_rows(name: str, values: Tree) -> int:
    lengths = {len(part) for part in tensors(values) if part.ndim}
    if len(lengths) != 1:
        raise ValueError(f"{name} must hold arrays with one row for each example, got lengths {sorted(lengths)}")
    return lengths.pop()


def split(values: Tree, size: int) -> list[Tree]:
    """In batches of that many rows. What fits in one is left whole, whatever its first axes mean."""
    if all(not part.ndim or len(part) <= size for part in tensors(values)):
        return [values]
    return [take(values, slice(first, first + size)) for first in range(0, count_rows("x", values), size)]


def take(values: Tree, rows: Tensor | slice) -> Tree:
    """Those rows of every tensor."""
    if isinstance(values, Tensor):
        return values[rows] if isinstance(rows, slice) else values.index_select(0, rows)
    return tree_map(lambda part: take(part, rows) if _is_batch(part) else part, values)


def check_finite(name: str, values: Tree) -> None:
    for path, part in tree_flatten_with_path(values)[0]:
        if isinstance(part, Tensor):
            mask = path and part.is_floating_point()  # one of several inputs may be added to attention's scores
            checks.finite(name + keystr(path), part.masked_fill(part.isneginf(), 0) if mask else part)


def call(model: nn.Module, x: Tree) -> Any:
    """The model's output. A dict or tuple is spread over the arguments of its ``forward``, if it fits them."""
    if isinstance(x, Mapping) and all(isinstance(key, str) for key in x) and _takes(model, **x):
        return model(**x)
    if isinstance(x, tuple | list) and len(x) > 1 and _takes(model, *x):
        return model(*x)
    return model(x)


def logits_of(output: Any) -> Any:
    """The ``logits`` of an output that has them, such as a Hugging Face model's, and any other output whole."""
    return output.get("logits", output) if isinstance(output, Mapping) else getattr(output, "logits", output)


def widened_all(output: Tree) -> Tree:
    if isinstance(output, Tensor):
        return widened(output)
    return tree_map_only(Tensor, widened, output) if any(part.dtype in HALF for part in tensors(output)) else output


def unwrapped(model: nn.Module) -> nn.Module:
    """The user's own module, from inside torch's wrappers for compiling and for parallel training."""
    inner = (
        model.module if isinstance(model, DistributedDataParallel | DataParallel) else model._modules.get("_orig_mod")
    )
    return model if inner is None else unwrapped(inner)


def _is_batch(part: object) -> bool:
    return isinstance(part, Tensor) and part.ndim > 0


def _takes(model: nn.Module, /, *arguments: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(unwrapped(model).forward).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


def remember_columns(model: nn.Module, x: Any) -> None:
    """While the model lives, a data frame with these columns in another order is refused."""
    if hasattr(x, "columns"):
        _columns[unwrapped(model)] = list(x.columns)


def _check_columns(model: nn.Module, table: Any) -> None:
    given = list(getattr(table, "columns", ()))
    if (fitted := _columns.get(unwrapped(model), given)) != given and set(fitted) == set(given):
        raise ValueError(f"x must have its columns in the order that fit saw, {fitted}, got {given}")


def _from_pandas(table: Any, keep_integers: bool) -> Tensor:
    columns = [(table.name or "y", table)] if table.ndim == 1 else list(table.items())
    for name, column in columns:
        if column.dtype.kind not in "biuf":
            raise ValueError(f"the column {name!r} must hold numbers, got {column.dtype}; encode it or leave it out")
    whole = keep_integers and all(column.dtype.kind != "f" and not column.hasnans for _, column in columns)
    return torch.as_tensor(table.astype("int64" if whole else "float64").to_numpy().copy())
