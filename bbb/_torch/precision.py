"""Sums are taken in float32 at least, whatever the model's precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor

HALF = (torch.float16, torch.bfloat16)


def widened(values: Tensor) -> Tensor:
    """Half-precision numbers as float32, and any others as they are."""
    return values.float() if values.dtype in HALF else values


def autocasts(device: torch.device) -> bool:
    return device.type != "meta" and torch.is_autocast_enabled(device.type)


def without_autocast(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, enabled=False) if autocasts(device) else nullcontext()


@contextmanager
def fresh_casts() -> Iterator[None]:
    """Autocast keeps its copy of each parameter until its block ends, however the parameter moves. Here it keeps none."""
    before = torch.is_autocast_cache_enabled()
    torch.clear_autocast_cache()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(before)
