"""The eight matrix products of a training step and nothing else, by each routine at hand: the floor on dense inputs."""

from collections.abc import Callable
from ctypes import c_int64
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from bbb.fast import build
from bbb.fast.kernel import Matrix, address

Step = Callable[[], object]


def routines(device: str) -> tuple[str, ...]:
    if device != "cpu":
        return ("products-torch",)
    onednn = ["products-onednn"] if torch.backends.mkldnn.is_available() else []
    return ("products-torch", "products-numpy", "products-kernel", *onednn)


def products(name: str, sizes: list[int], batch: int, device: str) -> Step:
    calls = []
    for number, (inputs, outputs) in enumerate(pairwise(sizes)):
        shapes = (outputs, inputs), (inputs, batch), (outputs, batch)
        weight, x, delta = (torch.randn(shape, device=device) for shape in shapes)
        pairs = [(weight, x), (delta, x.T), (weight.T, delta)][: 3 if number else 2]  # the data need no gradient
        calls += [_PRODUCT[name](a, b, a.new_empty(len(a), b.shape[1])) for a, b in pairs]
    return lambda: [call() for call in calls]


def _kernel(a: Tensor, b: Tensor, c: Tensor) -> Step:
    library, threads = build.load(), torch.get_num_threads()
    assert library is not None
    sizes, operands = [c_int64(size) for size in (*c.shape, len(b))], (a, b)
    return lambda: library.bbb_matmul(*sizes, *(Matrix(address(m), *m.stride()) for m in operands), address(c), threads)


def _onednn(a: Tensor, b: Tensor, _: Tensor) -> Step:
    """Its operands are laid out for it beforehand, which flatters it a little."""
    return partial(torch.nn.functional.linear, a.contiguous().to_mkldnn(), b.T.contiguous().to_mkldnn())


_PRODUCT: dict[str, Callable[[Tensor, Tensor, Tensor], Step]] = {
    "products-torch": lambda a, b, c: partial(torch.mm, a, b, out=c),
    "products-numpy": lambda a, b, c: partial(np.matmul, a.numpy(), b.numpy(), out=c.numpy()),
    "products-kernel": _kernel,
    "products-onednn": _onednn,
}
