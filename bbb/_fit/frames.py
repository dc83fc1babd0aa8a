"""Data frames, read without importing pandas. Their columns are matched by name, or else refused."""

from typing import Any

import torch
from torch import Tensor

from bbb._torch.trees import named_parts

Columns = dict[str, list[Any]]  # the names in each frame, by its place in the data, such as "x" or "x['house']"


def is_pandas(part: object) -> bool:
    return hasattr(part, "iloc")


def from_pandas(place: str, table: Any, known: Columns, *, keep_integers: bool, double: bool) -> Tensor:
    """A frame or series as a tensor. The first frame in each ``place`` sets the columns that later ones must have."""
    if table.ndim == 2 and (given := list(table.columns)) != (fitted := known.setdefault(place, given)):
        if len(set(given)) != len(given) or len(given) != len(fitted) or set(given) != set(fitted):
            raise ValueError(
                f"{place} must have the columns that the model was fitted on, {fitted}, got {given}. "
                "To read them by position, pass an array."
            )
        table = table[fitted]
    columns = [(table.name or place, table)] if table.ndim == 1 else list(table.items())
    whole = keep_integers and all(column.dtype.kind in "biu" and not column.hasnans for _, column in columns)
    for name, column in columns:
        if column.dtype.kind not in "biuf":
            raise ValueError(f"the column {name!r} must hold numbers, got {column.dtype}; encode it as numbers")
        if column.dtype.kind in "iu" and not whole and (column.abs() > 2 ** (53 if double else 24)).any():
            raise ValueError(
                f"the column {name!r} holds whole numbers up to {column.abs().max():,}, which would be rounded. "
                "Pass ids as an input of their own, or make a quantity float."
            )
    return torch.as_tensor(table.astype("int64" if whole else "float64").to_numpy().copy())


def check_row_order(name: str, data: Any) -> None:
    indices = [part.index for part in named_parts(data).values() if is_pandas(part)]
    if any(not index.equals(indices[0]) and set(index) == set(indices[0]) for index in indices[1:]):
        raise ValueError(f"the frames in {name} have their rows in different orders; use y.loc[x.index], or arrays")
