"""Running the benchmark."""

import dataclasses
from collections.abc import Callable
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

import bbb
from bbb import fast
from bbb_experiments.bench import contenders, gpu_tests, memory, products, small, timing
from bbb_experiments.bench.settings import BATCH, OPTIMIZERS, Bench
from bbb_experiments.config import Config
from bbb_experiments.errors import UserError
from bbb_experiments.records import Arrays, Record, load_all
from bbb_experiments.runs import Run, provenance, runner


def run(settings: Bench, run: Run) -> Arrays:
    device = run.workspace.device
    run.confirm(settings, by_kernel=False, device=device)  # it times every step, and its own noise is torch's
    names = [*contenders.OURS, "dropout", *(() if device == "cpu" else contenders.ON_A_GPU), *products.routines(device)]
    names += [peer.partition("==")[0] for peer in settings.peers]
    cases = list(product(settings.threads, settings.widths, OPTIMIZERS))
    times = []
    with bbb.seeded(settings.seed, device=device):
        for threads, units, optimizer in tqdm(cases, unit="case", disable=not run.progress):
            x, y = torch.rand(BATCH, 784, device=device), torch.randint(10, (BATCH,), device=device)
            with timing.threads(threads):
                steps = [_step(name, [784, units, units, 10], optimizer, x, y) for name in names]
                times.append(timing.interleaved(steps, settings.rounds, device))
        arrays = {"names": np.array(names), "times": np.array(times)}  # [case][name][round]
        if device == "cpu":
            with timing.threads(1):
                agents = [timing.interaction((timing.CALLS + 1) * settings.rounds, fused) for fused in (True, False)]
                arrays["bandit_times"] = timing.interleaved(agents, settings.rounds, device)
                if settings.small_epochs:
                    names, arrays["small_times"] = small.seconds(min(settings.rounds, 3), settings.small_epochs)
                    arrays["small_names"] = np.array(names)
            arrays["epoch_peaks"] = np.array(memory.peaks(memory.of_epochs, max(settings.widths), settings.images))
            arrays["bandit_peaks"] = np.array(memory.peaks(memory.of_bandit, settings.bandit_steps))
    return arrays


def replay(settings: Bench, run: Run) -> Arrays:
    return {}  # no timing can be made again


def measure(workspace: Config, tests: gpu_tests.Tally | None = None, **changes: Any) -> Record:
    """Run the benchmark here and now, and keep its record in the workspace in place of this machine's last one.

    ``tests`` is how the test suite has just fared on the same device, which the record then holds too.
    """
    on_cpu = workspace.device == "cpu"
    if not (workspace.fused and fast.available(workspace.device)):
        raise UserError(
            f"the benchmark times the fused step, which is switched off or cannot run on {workspace.device}"
        )
    settings = Bench(
        hardware=provenance.hardware(workspace.device),
        threads=tuple(sorted({1, torch.get_num_threads() if on_cpu else 1})),
        peers=tuple(f"{name}=={version(name)}" for name in contenders.installed_peers()),
        small_epochs=small.DEFAULT_EPOCHS if on_cpu else None,
    )
    record = runner.make_record(dataclasses.replace(settings, **changes), Run(workspace, progress=True))
    if tests is not None:
        record.provenance["tests"] = tests
    record.save(workspace.out / "records")
    return record


def shipped() -> Record | None:
    """The latest benchmark on a CPU that ships with the book."""
    return _latest(lambda record: record.provenance["device"] == "cpu")


def shipped_from_gpu() -> Record | None:
    """The latest shipped record of a ``make test-gpu`` that passed."""
    return _latest(lambda record: record.provenance["device"] == "cuda" and gpu_tests.passed(record))


def _latest(wanted: Callable[[Record], bool]) -> Record | None:
    """Of two from one day, the one that timed more."""
    records = filter(wanted, load_all(runner.SHIPPED, Bench.experiment))
    return max(records, key=lambda record: (record.provenance["date"], len(record.arrays["names"])), default=None)


def _step(name: str, sizes: list[int], optimizer: str, x: torch.Tensor, y: torch.Tensor) -> timing.Step:
    if name.startswith("products-"):
        return products.products(name, sizes, BATCH, str(x.device))
    maker = contenders.ours if name in contenders.OURS else contenders.other
    return maker(name, sizes, optimizer, x, y)
