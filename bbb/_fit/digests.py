"""Short names for data, by which a checkpoint knows its own and replicas tell whether theirs differ."""

import ctypes
import hashlib
from numbers import Number
from typing import Any

from torch import Tensor

from bbb._fit.batches import Batches
from bbb._torch.trees import named_parts


def digest_of_data(batches: Batches) -> str:
    """Of a whole pair. Of a DataLoader: its order, and those parts of a sample that read the same twice."""
    if batches.loader is None:
        return digest(*(each for item in sorted(named_parts(batches.pair).items()) for each in item))
    first, second = _reading(batches), _reading(batches)
    return digest(*(part for name, part in first.items() if part == second.get(name)))


def repeatable(batches: Batches) -> bool:
    """Whether the sample is the same each time. With a random transform that is not torch's, it is not."""
    return batches.loader is None or _reading(batches) == _reading(batches)


def _reading(batches: Batches) -> dict[str, str]:
    found = {"order": digest(repr(batches.order()))}
    for pair in batches.sample():
        found |= {name: digest(found.get(name), part) for name, part in named_parts(pair).items()}
    return found


def digest(*values: Any) -> str:
    hashed = hashlib.sha256()
    for value in values:
        if isinstance(value, Tensor) and not value.is_meta:
            value = value.detach().to_dense().cpu().contiguous()
            hashed.update(f"{value.dtype}{tuple(value.shape)}".encode())
            hashed.update((ctypes.c_char * value.nbytes).from_address(value.data_ptr()) if value.nbytes else b"")
        else:
            hashed.update(repr(value if isinstance(value, Number | str | bytes) else type(value).__name__).encode())
    return hashed.hexdigest()[:16]
