"""Whole steps as CUDA graphs: one launch from Python in place of dozens."""

import gc
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor

from bbb._torch import internals

WARM_UP = 2  # steps of one shape before its capture: they compile the kernels, and start cuBLAS
MOST_GRAPHS = 4  # each keeps memory of its own
_failed: list[object] = []  # graphs that must live on, as torch's allocator of pinned memory still points to them

Work = Callable[[Tensor, Tensor], Tensor]


class Captured(NamedTuple):
    x: Tensor
    y: Tensor
    cost: Tensor
    replay: Callable[[], object]


def capture(work: Work, x: Tensor, y: Tensor) -> Captured:
    """Record what the work asks of the device, without doing it."""
    graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
    mode = "thread_local"  # another thread, such as a DataLoader's, may use the device meanwhile
    with _sound_afterwards(x.device, graph, pool), torch.cuda.graph(graph, pool, torch.cuda.Stream(x.device), mode):
        cost = work(x, y)
    return Captured(x, y, cost, graph.replay)


@contextmanager
def _sound_afterwards(device: torch.device, graph: object, pool: Any) -> Iterator[None]:
    """When a capture fails, torch leaves its stream, its generator and its allocator as if it were still under way."""
    generator, collecting = torch.cuda.default_generators[device.index], gc.isenabled()
    stream, spare = torch.cuda.current_stream(device), generator.clone_state()
    gc.disable()  # to free an old graph in the middle of a capture would break it
    try:
        with torch.cuda.device(device):
            yield
    except BaseException:
        _failed.append(graph)
        torch.cuda.set_stream(stream)
        generator.graphsafe_set_state(spare)
        internals.stop_allocating_to(pool, device)
        raise
    finally:
        if collecting:
            gc.enable()


class Graphs:
    """A graph for each shape of batch that keeps coming."""

    def __init__(self) -> None:
        self.baked: object = None
        self.seen: Counter[object] = Counter()
        self.captured: dict[object, Captured] = {}
        self.failed = False

    def __call__(self, work: Work, x: Tensor, y: Tensor, baked: object) -> Tensor:
        """``work(x, y)``. A graph holds addresses and numbers from its capture: ``baked`` must change when they do."""
        if baked != self.baked:
            self.baked, self.seen, self.captured = baked, Counter(), {}
        shape = x.shape, y.shape, y.dtype
        self.seen[shape] += 1
        wanted = self.seen[shape] > WARM_UP and len(self.captured) < MOST_GRAPHS and not self.failed
        if wanted and shape not in self.captured:
            try:
                self.captured[shape] = capture(work, x.clone(), y.clone())
            except RuntimeError as error:
                self.failed = True
                warnings.warn(
                    f"bbb cannot capture its step in a CUDA graph ({error}), and goes on without", stacklevel=2
                )
        if (graph := self.captured.get(shape)) is None:
            return work(x, y)
        graph.x.copy_(x)
        graph.y.copy_(y)
        graph.replay()
        return graph.cost.clone()
