"""What trains a run, on which device, and so with which noise. This is the only place that decides it."""

from collections.abc import Iterable
from typing import NamedTuple

from bbb_experiments.config import Config, switch

NOISE_GENERATORS = ("threefry", "torch-cpu", "torch-cuda", "torch-cuda-compiled", "torch-mps", "torch-mps-compiled")


class Backend(NamedTuple):
    kernel: str | None  # None is torch's plain step
    device: str
    noise: str  # the generator of the random numbers, which is part of a record's key


def resolve(kernels: Iterable[str], workspace: Config) -> Backend:
    """The first of these kernels that can be had here, or else the plain step."""
    device, torchs = workspace.device, f"torch-{workspace.device.partition(':')[0]}"
    for kernel in kernels:
        if kernel == "c" and workspace.fuses:
            return Backend(kernel, device, "threefry")
        if kernel == "gpu" and workspace.fused and device != "cpu" and switch("BBB_COMPILE"):
            return Backend(kernel, device, f"{torchs}-compiled")
        if kernel == "jax":
            return Backend(kernel, "cpu", "threefry")
    return Backend(None, device, torchs)
