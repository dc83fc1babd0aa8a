"""The benchmark as an experiment, so that its timings are kept in a record."""

from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar

import numpy as np

from bbb_experiments.runs import Arrays, Settings

OPTIMIZERS = ("sgd", "adam")
BATCH = 128


@dataclass(frozen=True, kw_only=True)
class Bench(Settings):
    """Steps of a 784-units-units-10 network at batch 128, under each optimiser and number of threads.

    ``hardware`` and the ``peers``, with their versions, are settings so that each machine's record has its own key.
    ``images`` and ``bandit_steps`` are the lengths of the stages over which memory is watched.
    ``small_epochs`` is the length of the small fits, which None leaves out.
    """

    experiment: ClassVar[str] = "bench"
    algorithm: ClassVar[int] = 1

    hardware: str
    threads: tuple[int, ...]
    peers: tuple[str, ...] = ()
    widths: tuple[int, ...] = (400, 1200)
    rounds: int = 9
    images: int = 50_000
    bandit_steps: int = 200
    small_epochs: int | None = None

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        """Each time is a median over the rounds, in milliseconds."""
        names, medians = arrays["names"].tolist(), np.median(arrays["times"], axis=-1).round(3).tolist()
        cases = product(self.threads, self.widths, OPTIMIZERS)
        summary: dict[str, Any] = {"hardware": self.hardware, "steps": []}
        for (threads, units, optimizer), times in zip(cases, medians, strict=True):
            ms = dict(zip(names, times, strict=True))
            summary["steps"].append({"threads": threads, "units": units, "optimizer": optimizer, "ms": ms})
        if "bandit_times" in arrays:
            fused, plain = np.median(arrays["bandit_times"], axis=-1).round(3).tolist()
            summary["bandit_ms"] = {"fused": fused, "plain": plain}
            summary["peak_mb"] = {part: arrays[f"{part}_peaks"].round(1).tolist() for part in ("epoch", "bandit")}
        if "small_times" in arrays:
            medians = np.median(1000 * arrays["small_times"], axis=-1).round(1).tolist()
            summary["small_ms"] = dict(zip(arrays["small_names"].tolist(), medians, strict=True))
        return summary
