"""From settings to a record: find it if it exists, and otherwise run it, once, however many processes want it."""

import time
from functools import cache
from pathlib import Path

from filelock import FileLock

import bbb
from bbb_experiments import data, provenance
from bbb_experiments.experiment import Run, Settings
from bbb_experiments.records import SHIPPED, Record, RecordError, record_key
from bbb_experiments.workspace import Workspace

NOISE_GENERATORS = ("threefry", "torch-cpu", "torch-cuda")
LOADERS = {"mnist": data.load_mnist, "fashion-mnist": data.load_fashion_mnist, "mushroom": data.load_mushroom}


def shipped_path(settings: Settings) -> Path | None:
    """The shipped record of these settings on the canonical data, whichever generator made it."""
    checksum = "+".join(data.CHECKSUMS[name] for name in settings.dataset)
    for noise in NOISE_GENERATORS:
        key = record_key(settings.experiment, settings.to_dict(), checksum, noise, settings.algorithm)
        if (path := SHIPPED / f"{key}.json").exists():
            return path
    return None


def shipped_record(settings: Settings) -> Record:
    if path := shipped_path(settings):
        return Record.load(path)
    raise RecordError(f"no record is shipped for {settings}; train it with the profile 'quick' or 'paper'")


def key_here(settings: Settings, workspace: Workspace) -> str:
    """The key that this run would have with the workspace's data and device."""
    checksum = data_checksum(settings, workspace)
    return record_key(settings.experiment, settings.to_dict(), checksum, settings.noise(workspace), settings.algorithm)


def data_checksum(settings: Settings, workspace: Workspace) -> str:
    return "+".join(_checksum(name, workspace.data) for name in settings.dataset)


def run_all(settings: list[Settings], workspace: Workspace) -> list[Record]:
    return [run_once(each, workspace) for each in settings]


def run_once(settings: Settings, workspace: Workspace, progress: bool = True) -> Record:
    """The record of these settings in the workspace. An interrupted run carries on from its checkpoint."""
    key = key_here(settings, workspace)
    path, running = workspace.out / "records" / f"{key}.json", workspace.out / "running"
    if not path.exists():
        running.mkdir(exist_ok=True)
        with FileLock(running / f"{key}.lock"):  # the system releases it if this process is killed
            if not path.exists():
                run = Run(workspace, running / f"{key}.checkpoint", weights_path(key, workspace), progress)
                make_record(settings, run).save(path.parent)
                for leftover in running.glob(f"{key}.checkpoint*"):
                    leftover.unlink()
    return Record.load(path)


def make_record(settings: Settings, run: Run) -> Record:
    """Run the settings. A run that diverges gives a record that says so."""
    workspace = run.workspace
    source, started, cpu_started = provenance.describe(workspace.device), time.monotonic(), time.process_time()
    source["resumed"] = bool(run.checkpoint and run.checkpoint.exists())  # if so, the times are of the last stretch
    try:
        arrays = settings.run(run)
        summary = settings.summarise(arrays)
    except bbb.DivergenceError as error:
        arrays, summary = {}, {"diverged": str(error)}
    source |= {
        "duration": round(time.monotonic() - started, 2),
        "cpu_time": round(time.process_time() - cpu_started, 2),
    }
    identity = settings.to_dict(), data_checksum(settings, workspace), settings.noise(workspace), settings.algorithm
    return Record(settings.experiment, *identity, summary, source, arrays)


def weights_path(key: str, workspace: Workspace) -> Path:
    return workspace.out / "weights" / f"{key}.safetensors"


@cache
def _checksum(dataset: str, folder: Path | None) -> str:
    return LOADERS[dataset](folder).checksum
