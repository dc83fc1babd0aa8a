"""Random numbers that follow from a seed, and leave torch's own as they were."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch


@contextmanager
def seeded(*seeds: int | str, device: torch.device | str = "cpu") -> Iterator[None]:
    """Inside the block, torch's random numbers on the CPU and on ``device`` follow from ``seeds`` alone.

    Torch's generators belong to the whole process, so no other thread may draw meanwhile.

    Returns:
        A context manager. After its block, the generators are as they were before it.
    """
    with forked(device := torch.device(device)):
        reseed(*seeds, device=device)
        yield


def reseed(*seeds: int | str, device: torch.device) -> None:
    seed = int.from_bytes(hashlib.sha256(" ".join(map(str, seeds)).encode()).digest()[:7])
    torch.default_generator.manual_seed(seed)
    if _has_generator(device):
        torch.get_device_module(device).set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)


def forked(device: torch.device | None = None) -> AbstractContextManager[None]:
    """After the block, the generators of the CPU and of the device are as they were before it."""
    if device and _has_generator(device):
        return torch.random.fork_rng([device], device_type=device.type)
    return torch.random.fork_rng([], device_type="cpu")


def _has_generator(device: torch.device) -> bool:
    return device.type not in ("cpu", "meta")
