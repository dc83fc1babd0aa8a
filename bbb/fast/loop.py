"""The door for C code of your own that takes many fused steps in one call, as the book's bandit does."""

from ctypes import CDLL, byref, c_double, c_float, c_int64
from pathlib import Path

import torch
from torch import Tensor

from bbb.fast import build
from bbb.fast.kernel import address
from bbb.fast.native import NativePass
from bbb.fast.network import NativeNetwork
from bbb.fast.step import FusedStep
from bbb.steps import PlainStep


class NativeLoop:
    """A perceptron's fused step, handed to the functions of a ``library``. Call ``step.begin_epoch()`` first."""

    def __init__(self, plain: PlainStep, library: CDLL) -> None:
        self.step, self.library = FusedStep(plain), library
        self._parts()

    @staticmethod
    def compile(source: Path) -> CDLL | None:
        """The kernel linked with this file, which includes ``kernel.h``; None where it cannot be built."""
        return build.load(source)

    def output(self, x: Tensor) -> Tensor:
        """The network's output at the present draw. It then draws again, so that no draw serves twice."""
        network, update = self._parts()
        output = network.forward(x)
        update.draw()
        return output

    def call(self, function: str, batch: int, *arguments: Tensor | float) -> float:
        """Call ``double function(Network *, Update *, ...)``, with room for batches of this size.

        Tensors go as pointers to ``float`` or ``int64_t``, and numbers as one of those types.
        """
        network, update = self._parts()
        network.reserve(batch)
        routine = getattr(self.library, function)
        routine.restype = c_double
        return routine(byref(network.network), byref(update.update), *map(_for_c, arguments))

    def _parts(self) -> tuple[NativeNetwork, NativePass]:
        step = self.step
        if step.addresses is not None:
            step.refresh()
        if not (step.fused and isinstance(step.network, NativeNetwork) and isinstance(step.update, NativePass)):
            raise ValueError(
                f"a loop in C does not apply: {step.obstacle or 'it needs a perceptron with weight draws'}"
            )
        return step.network, step.update


def _for_c(argument: Tensor | float) -> object:
    if isinstance(argument, Tensor):
        return address(argument, argument.numel(), torch.int64 if argument.dtype == torch.int64 else torch.float32)
    return c_int64(argument) if isinstance(argument, int) else c_float(argument)
