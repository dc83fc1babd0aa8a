"""The benchmark as an experiment, so that its timings are kept in a record."""

import dataclasses
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from typing import Any, ClassVar

import numpy as np
import torch
from tqdm import tqdm

import bbb
from bbb_experiments import provenance, runner
from bbb_experiments.bench import contenders, memory, products, timing
from bbb_experiments.errors import UserError
from bbb_experiments.experiment import Run, Settings
from bbb_experiments.records import Arrays, Record, load_all
from bbb_experiments.workspace import Workspace

OPTIMIZERS = ("sgd", "adam")
BATCH = 128


@dataclass(frozen=True, kw_only=True)
class Bench(Settings):
    """Steps of a 784-units-units-10 network at batch 128, under each optimiser and number of threads.

    ``hardware`` and the ``peers``, with their versions, are settings so that each machine's record has its own key.
    ``images`` and ``bandit_steps`` are the lengths of the stages over which memory is watched.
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

    def run(self, run: Run) -> Arrays:
        device = run.workspace.device
        names = ["fused", "plain", "dropout", *["kernel-dropout"] * (device == "cpu"), *products.routines(device)]
        names += [peer.partition("==")[0] for peer in self.peers]
        cases = list(product(self.threads, self.widths, OPTIMIZERS))
        times = []
        with bbb.seeded(self.seed, device=device):
            for threads, units, optimizer in tqdm(cases, unit="case", disable=not run.progress):
                x, y = torch.rand(BATCH, 784, device=device), torch.randint(10, (BATCH,), device=device)
                with timing.threads(threads):
                    steps = [_step(name, [784, units, units, 10], optimizer, x, y) for name in names]
                    times.append(timing.interleaved(steps, self.rounds, device))
            arrays = {"names": np.array(names), "times": np.array(times)}  # [case][name][round]
            if device == "cpu":
                with timing.threads(1):
                    agents = [timing.interaction((timing.CALLS + 1) * self.rounds, fused) for fused in (True, False)]
                    arrays["bandit_times"] = timing.interleaved(agents, self.rounds, device)
                arrays["epoch_peaks"] = np.array(memory.peaks(memory.of_epochs, max(self.widths), self.images))
                arrays["bandit_peaks"] = np.array(memory.peaks(memory.of_bandit, self.bandit_steps))
        return arrays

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
        return summary

    def opening(self, run: Run) -> Arrays:
        return {}  # no timing can be made again


def measure(workspace: Workspace, **changes: Any) -> Record:
    """Run the benchmark here and now, and keep its record in the workspace in place of this machine's last one."""
    on_cpu = workspace.device == "cpu"
    if not (workspace.fuses if on_cpu else workspace.fused):
        raise UserError("the benchmark times the fused step, which is switched off or needs a C compiler")
    settings = Bench(
        hardware=provenance.hardware(workspace.device),
        threads=tuple(sorted({1, torch.get_num_threads() if on_cpu else 1})),
        peers=tuple(f"{name}=={version(name)}" for name in contenders.installed_peers()),
    )
    record = runner.make_record(dataclasses.replace(settings, **changes), Run(workspace, progress=True))
    record.save(workspace.out / "records")
    return record


def shipped() -> Record | None:
    """The latest benchmark on a CPU that ships with the book."""
    on_cpus = [record for record in load_all(runner.SHIPPED, Bench.experiment) if record.provenance["device"] == "cpu"]
    return max(on_cpus, key=lambda record: record.provenance["date"], default=None)


def _step(name: str, sizes: list[int], optimizer: str, x: torch.Tensor, y: torch.Tensor) -> timing.Step:
    if name.startswith("products-"):
        return products.products(name, sizes, BATCH, str(x.device))
    maker = contenders.ours if name in ("fused", "plain", "kernel-dropout") else contenders.other
    return maker(name, sizes, optimizer, x, y)
