"""Times rivals in turn, round after round, so that a change in the machine's speed falls on them all alike."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from bbb_experiments.bandit import Bandit
from bbb_experiments.bandit.play import Agent
from bbb_experiments.data import Mushrooms

Step = Callable[[], object]
CALLS = 3  # timed in each round, after one that fills the caches
GPU_CALLS = 100  # a GPU's step is so short that waiting for the device would outweigh a few


def interleaved(steps: Sequence[Step], rounds: int, device: str) -> np.ndarray:
    """Milliseconds for one call: a row for each step, and a column for each round."""
    times = np.empty((len(steps), rounds))
    calls = CALLS if device == "cpu" else GPU_CALLS
    wait = torch.cpu.synchronize if device == "cpu" else partial(torch.accelerator.synchronize, device)
    for column in range(rounds):
        for row, step in enumerate(steps):
            if torch.get_num_threads() > 1:
                time.sleep(0.12)  # the last rival's idle threads go on spinning for a while
            step()
            wait()
            start = time.perf_counter()
            for _ in range(calls):
                step()
            wait()
            times[row, column] = 1000 * (time.perf_counter() - start) / calls
    return times


@contextmanager
def threads(number: int) -> Iterator[None]:
    """torch's and NumPy's."""
    before = torch.get_num_threads()
    try:
        with threadpool_limits(number, user_api="blas"):
            torch.set_num_threads(number)
            yield
    finally:
        torch.set_num_threads(before)


def interaction(steps: int, fused: bool) -> Step:
    """The next of at most ``steps`` steps of Thompson sampling, with its 64 updates, on made-up mushrooms."""
    mushrooms = Mushrooms((torch.rand(8124, 117) < 0.2).float(), torch.rand(8124) < 0.5, checksum="")
    agent, clock = Agent(Bandit(steps=steps), mushrooms, "cpu", fused), count()
    agent.learner.step.begin_epoch()
    return lambda: agent.interact(next(clock))
