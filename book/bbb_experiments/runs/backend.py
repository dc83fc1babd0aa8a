"""What trains a run, on which device, and so with which noise. This is the only place that decides it."""

from collections.abc import Iterable
from typing import NamedTuple

from bbb import fast
from bbb_experiments.config import Config, switch

# The fused step has the same noise on both, but on a GPU torch's generator there makes every other draw.
TWINS = {"threefry", "threefry-cuda"}
_RETIRED = ("torch-cuda-compiled", "torch-mps-compiled")  # nothing makes these now, but their records still open
NOISE_GENERATORS = ("threefry", "threefry-cuda", "torch-cpu", "torch-cuda", "torch-mps", *_RETIRED)


class Backend(NamedTuple):
    kernel: str | None  # None is torch's plain step
    device: str
    noise: str  # the generator of the random numbers, which is part of a record's key


def resolve(kernels: Iterable[str], workspace: Config) -> Backend:
    """The first of these kernels that can be had here, or else the plain step.

    "c" and "gpu" are the fused step on a CPU and on CUDA. "c-loop" and "jax" take the CPU whatever the device.
    So does an "estimator" of :mod:`bbb.sklearn`, which fuses wherever it can.
    """
    device, kind = workspace.device, workspace.device.partition(":")[0]
    for kernel in kernels:
        if kernel == "c" and workspace.fuses:
            return Backend(kernel, device, "threefry")
        if kernel == "gpu" and kind == "cuda" and _fuses_on_gpu(workspace):
            return Backend(kernel, device, "threefry-cuda")
        if kernel == "estimator":
            return Backend(kernel, "cpu", "threefry") if fast.available("cpu") else Backend(None, "cpu", "torch-cpu")
        if kernel == "jax" or (kernel == "c-loop" and workspace.fused and fast.available("cpu")):
            return Backend(kernel, "cpu", "threefry")
    return Backend(None, device, f"torch-{kind}")


def _fuses_on_gpu(workspace: Config) -> bool:
    return workspace.fused and switch("BBB_COMPILE", default=True) and fast.available(workspace.device)
