"""Peak memory as training goes on, each time in a new process. Linux alone reports it in a way that exec resets."""

import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch

import bbb
from bbb_experiments.bench import timing
from bbb_experiments.mnist import Mnist

STATUS = Path("/proc/self/status")
STAGES = 4


def peaks(measure: Callable[..., list[float]], *sizes: int) -> list[float]:
    """Megabytes of resident memory at their highest so far, after each stage; empty where it cannot be measured."""
    if not STATUS.exists():
        return []
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, *sizes).result()


def of_epochs(units: int, images: int) -> list[float]:
    """Bayes by Backprop under Adam on made-up images, validated after each epoch on a fifth as many."""
    x, y = torch.rand(images * 6 // 5, 784), torch.randint(10, (images * 6 // 5,))
    model, likelihood = Mnist(units=units).network(), bbb.CategoricalLikelihood()
    options = {"validation": (x[images:], y[images:]), "validation_samples": 2, "on_epoch": lambda _: {"peak": _peak()}}
    return bbb.fit(model, likelihood, (x[:images], y[:images]), STAGES, lr=1e-3, progress=False, **options)["peak"]  # type: ignore[arg-type]


def of_bandit(steps: int) -> list[float]:
    """After each stretch of this many steps."""
    step, found = timing.interaction(STAGES * steps, fused=True), []
    for _ in range(STAGES):
        for _ in range(steps):
            step()
        found.append(_peak())
    return found


def _peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+) kB", STATUS.read_text())[0]) * 1024 / 1e6
