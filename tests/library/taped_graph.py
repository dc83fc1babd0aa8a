"""A stand-in for a CUDA graph's capture. As on a GPU, a replay runs no Python, and sees only the addresses that were taped."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from bbb.fast import gpu, graphs


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.before = [], {}

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return self.record(function, *args, **kwargs or {})

    def record(self, function, *args, **kwargs):
        with _disable_current_modes():
            for storage in (part.untyped_storage() for part in tree_leaves((args, kwargs)) if torch.is_tensor(part)):
                self.before.setdefault(storage.data_ptr(), (storage, storage.clone()))
            result = function(*args, **kwargs)
        self.calls.append((function, args, kwargs, result))
        return result

    def undo(self):
        for storage, contents in self.before.values():
            storage.copy_(contents)

    @torch.no_grad()
    def replay(self):
        for function, args, kwargs, result in self.calls:
            for kept, fresh in zip(tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=True):
                if torch.is_tensor(kept) and kept.data_ptr() != fresh.data_ptr():
                    kept.data.copy_(fresh)


def capture(work, x, y):
    launch = gpu.launch
    with Tape() as tape:
        gpu.launch = lambda *arguments: tape.record(launch, *arguments)
        try:
            cost = work(x, y)
        finally:
            gpu.launch = launch
    tape.undo()  # a capture does no work
    return graphs.Captured(x, y, cost, tape.replay)
