"""Which of a model's tensors share memory, and a copy of the model that keeps them so."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from bbb._torch.drawn import RECURRENT_CACHES

Holders = list[tuple[nn.Module, Tensor]]  # the modules that hold one piece of memory, and the tensor that each has


def shared_memory(model: nn.Module) -> list[Holders]:
    """All the tensors that the model's modules hold, registered or not, grouped by the address where they start.

    A recurrent layer's second list of its own parameters does not count.
    """
    groups = defaultdict(list)
    for module in model.modules():
        for tensor in _tensors([value for name, value in vars(module).items() if name not in RECURRENT_CACHES]):
            plain = type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided
            groups[tensor.device, (plain and tensor.data_ptr()) or id(tensor)].append((module, tensor))
    return list(groups.values())


def _tensors(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def faithful_copy(model: nn.Module, memory: list[Holders]) -> nn.Module:
    """``deepcopy`` alone fails on computed tensors and lazy buffers, and separates parameters that share memory."""
    memo: dict[int, Any] = {}
    for holders in memory:
        tensors = {tensor for _, tensor in holders}
        for tensor in tensors:
            if isinstance(tensor, nn.UninitializedBuffer):
                memo[id(tensor)] = nn.UninitializedBuffer(device=tensor.device, dtype=tensor.dtype)  # type: ignore
            elif len(tensors) > 1 or not tensor.is_leaf:
                twin = copy.deepcopy(tensor.detach(), memo)
                memo[id(tensor)] = nn.Parameter(twin, tensor.requires_grad) if type(tensor) is nn.Parameter else twin
    return copy.deepcopy(model, memo)
