"""Argument checks. Each error names the argument and its value."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from torch import Tensor

from bbb._torch.precision import widened

MOST_DRAWS = 100_000


def positive(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 < value < math.inf):
        raise ValueError(f"{name} must be a positive number, got {value!r}")


def non_negative(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 <= value < math.inf):
        raise ValueError(f"{name} must be zero or a positive number, got {value!r}")


def fraction(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise ValueError(f"{name} must lie between 0 and 1, got {value!r}")


def count(name: str, value: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, got {value!r}")


def draws(name: str, value: int) -> None:
    count(name, value)
    if value > MOST_DRAWS:
        raise ValueError(f"{name} must be at most {MOST_DRAWS:,}, got {value:,}")


def one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def finite(name: str, values: Tensor) -> None:
    """Reads the values, so it waits for the device: keep it out of inner loops."""
    if values.is_meta or widened(values).sum().isfinite():  # one cheap pass settles nearly every case
        return
    if len(bad := (~values.isfinite()).nonzero()):
        index = bad[0].tolist()
        raise ValueError(f"{name} must be finite, got {values[tuple(index)].item()} at index {index}")
