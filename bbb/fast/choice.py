"""Whether to take the fused step. On a GPU it must first pass a trial."""

import sys
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from bbb._torch import internals
from bbb._torch.precision import without_autocast
from bbb._torch.seeding import seeded
from bbb.fast import build, safety
from bbb.fast.step import FusedStep
from bbb.layers import BayesMLP
from bbb.likelihoods import CategoricalLikelihood, GaussianLikelihood
from bbb.priors import ScaleMixturePrior
from bbb.steps import PlainStep

# Triton builds one kernel for a multiple of 16 weights, one for a single weight, and one for the rest.
SIZES = (40, 16, 10, 1)
TOLERANCE = 0.1  # of how far a tensor moved; TF32's products alone make a gap of up to 0.05
WATCHED = "its trial on the GPU must wait until anomaly detection, global hooks and torch's modes are off"
_tried: dict[torch.device, str | None] = {}


def fuse(plain: PlainStep, fused: bool | None = None) -> PlainStep:
    """The fused step if it applies, and else the plain one. False never fuses, and True raises if it cannot."""
    if fused is False:
        return plain
    device = next(plain.model.parameters()).device
    step = FusedStep(plain, compiled=device.type != "cpu")
    reason = step.obstacle or (None if device.type == "cpu" else fault_on(device))
    if reason and fused:
        raise ValueError(f"fused=True, but the fused step does not apply: {reason}")
    return plain if reason else step


def available(device: torch.device | str) -> bool:
    """Whether the fused step can run on this device at all. The first call compiles it, and on a GPU tries it."""
    device = torch.device(device)
    return build.load() is not None if device.type == "cpu" else fault_on(torch.empty(0, device=device).device) is None


def fault_on(device: torch.device) -> str | None:
    if device.type != "cuda":
        return safety.ELSEWHERE
    if device not in _tried and (torch.is_anomaly_enabled() or internals.all_calls_are_watched()):
        return WATCHED  # they would fail a sound card
    if device not in _tried:
        _tried[device] = _announced_trial(device)
    return _tried[device]


def _announced_trial(device: torch.device) -> str | None:
    print(f"bbb is compiling its fused step for {device} and trying it, which can take 15 seconds.", file=sys.stderr)
    if fault := trial(device):
        warnings.warn(
            f"bbb's fused step failed its trial on {device} ({fault}), so it takes the slower plain one.", stacklevel=2
        )
    return fault


def trial(device: torch.device) -> str | None:
    """What goes wrong when small networks take a few steps on the device, graph included, and on the CPU, from one seed."""
    try:
        for case in "drawn", "slab", "local", "dropout":
            with torch.inference_mode(False):
                ours, theirs = _moves(case, device, compiled=True), _moves(case, torch.device("cpu"), compiled=False)
            for found, expected in zip(ours, theirs, strict=True):
                if not (found - expected).norm() <= TOLERANCE * expected.norm():
                    return "its numbers differ from the CPU's"
    except Exception as error:  # noqa: BLE001  (whatever a new driver, card or Triton may raise)
        return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
    return None


def _moves(case: str, device: torch.device, compiled: bool) -> list[Tensor]:
    """The steps' costs, and how each parameter moved."""
    cpu = torch.device("cpu")
    with seeded("trial", device=device), cpu, without_autocast(device), without_autocast(cpu):
        x, y = torch.randn(6, 32, SIZES[0]).float().to(device), torch.randint(3, (6, 32)).to(device)
        plain = _small_step(case, device)
        parameters = list(plain.model.parameters())
        before = [parameter.detach().clone() for parameter in parameters]
        step = FusedStep(plain, compiled=compiled)
        costs = step.epoch(zip(x, y, strict=True), [0.5**i for i in range(len(x))])
    if not step.fused or (compiled and case != "local" and not step.graphs.captured):
        raise RuntimeError(step.obstacle or "no step was captured in a graph")
    return [costs.cpu(), *((after.detach() - first).cpu() for after, first in zip(parameters, before, strict=True))]


def _small_step(case: str, device: torch.device) -> PlainStep:
    model: nn.Module
    if case == "dropout":
        model = nn.Sequential(nn.Dropout(0.2), nn.Linear(SIZES[0], 30), nn.ReLU(), nn.Dropout(0.5), nn.Linear(30, 3))
        return PlainStep(model, CategoricalLikelihood(), torch.optim.SGD(model.to(device, torch.float32).parameters()))
    if case == "local":  # its noise is each device's own, and so must be too small to show
        model = BayesMLP(SIZES, sampling="local", init_sigma=1e-6)
    else:
        model = BayesMLP(SIZES, prior=ScaleMixturePrior(0.5, 0.5, 0.1), init_sigma=0.1)
    adam = torch.optim.Adam(model.to(device, torch.float32).parameters(), eps=0.1)
    options: dict[str, Any] = {"samples": 2, "closed_form": "slab"} if case == "slab" else {}
    return PlainStep(model, GaussianLikelihood(1.0).to(device, torch.float32), adam, **options)
