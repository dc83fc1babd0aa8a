"""From settings to a record: find it if it exists, and otherwise run it, once, however many processes want it."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

import bbb
from bbb_experiments import data, pool, provenance
from bbb_experiments.data.environment import switch
from bbb_experiments.errors import UserError
from bbb_experiments.experiment import Run, Settings
from bbb_experiments.progress import collect
from bbb_experiments.records import SHIPPED, Record, RecordError, record_key
from bbb_experiments.storage import partial_files
from bbb_experiments.workspace import Workspace

NOISE_GENERATORS = ("threefry", "torch-cpu", "torch-cuda", "torch-cuda-compiled")
LOADERS: dict[str, Callable[[Path | None], data.Digits | data.Mushrooms]] = {
    "mnist": data.load_mnist,
    "fashion-mnist": data.load_fashion_mnist,
    "mushroom": data.load_mushroom,
}


def shipped_path(settings: Settings) -> Path | None:
    """The shipped record of these settings on the canonical data, whichever generator made it."""
    return find(settings, SHIPPED, canonical_checksum(settings))


def shipped_record(settings: Settings) -> Record:
    if path := shipped_path(settings):
        return Record.load(path)
    raise RecordError(f"no record is shipped for {settings}; train it with the profile 'quick' or 'paper'")


def find(settings: Settings, folder: Path, checksum: str) -> Path | None:
    """The folder's record of these settings on the data with this checksum, whichever generator made it."""
    paths = (folder / f"{_key(settings, checksum, noise)}.json" for noise in NOISE_GENERATORS)
    return next((path for path in paths if path.exists()), None)


def key_here(settings: Settings, workspace: Workspace) -> str:
    """The key that this run would have with the workspace's data and device."""
    return _key(settings, data_checksum(settings, workspace), settings.noise(workspace))


def expected_key(settings: Settings, workspace: Workspace) -> str:
    """As :func:`key_here`, but with no need of the data."""
    return _key(settings, expected_checksum(settings, workspace), settings.noise(workspace))


def data_checksum(settings: Settings, workspace: Workspace) -> str:
    return "+".join(_checksum(name, workspace.data) for name in settings.dataset)


def canonical_checksum(settings: Settings) -> str:
    return "+".join(data.CHECKSUMS[name] for name in settings.dataset)


def expected_checksum(settings: Settings, workspace: Workspace) -> str:
    """That of the published data sets, unless others are both allowed and at hand."""
    if switch("BBB_ALLOW_OTHER_DATA") and all(data.locate(name, workspace.data) for name in settings.dataset):
        return data_checksum(settings, workspace)
    return canonical_checksum(settings)


def run_all(settings: list[Settings], workspace: Workspace) -> list[Record]:
    """The record of each of the settings. Missing data and damaged records are reported before anything trains."""
    keys = {each: key_here(each, workspace) for each in settings}
    finished = [each for each, key in keys.items() if record_path(key, workspace).exists()]
    records = {each: run_once(each, workspace) for each in finished}
    if pending := [each for each in keys if each not in records]:
        if workspace.jobs > 1:  # even for one run: its number of threads must not depend on how many others are left
            records |= collect(pool.run_each(pending, workspace), pending)
        else:
            records |= collect(((each, run_once(each, workspace)) for each in pending), pending)
    return [records[each] for each in settings]


def run_once(settings: Settings, workspace: Workspace, progress: bool = True) -> Record:
    """The record of these settings in the workspace. An interrupted run carries on from its checkpoint."""
    key = key_here(settings, workspace)
    path, checkpoint = record_path(key, workspace), checkpoint_path(key, workspace)
    if not path.exists() or checkpoint.exists():
        with claim(key, workspace):
            if not path.exists():
                run = Run(workspace, checkpoint, weights_path(key, workspace), progress)
                make_record(settings, run).save(path.parent)
    return Record.load(path)


@contextmanager
def claim(key: str, workspace: Workspace) -> Iterator[None]:
    """The sole right to write this run's files. Once it has a sound record, what it needed on the way is removed."""
    try:
        lock = FileLock(_lock_path(key, workspace))  # the system releases it if this process is killed
        _lock_path(key, workspace).parent.mkdir(exist_ok=True)
        if under_way(key, workspace):
            print(f"Waiting for another process, which is running {key}.", file=sys.stderr, flush=True)
        with lock:
            for folder in "records", "weights", "running":
                _remove(partial_files(workspace.out / folder, key))
            yield
            Record.load(record_path(key, workspace))
            _remove((workspace.out / "running").glob(f"{key}.checkpoint*"))
    except OSError as error:
        raise UserError(f"the run {key} stopped in {workspace.out}: {error}") from error


def under_way(key: str, workspace: Workspace) -> bool:
    """Whether some process is running it now."""
    if not (path := _lock_path(key, workspace)).exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True


def make_record(settings: Settings, run: Run) -> Record:
    """Run the settings. A run that diverges gives a record that says so."""
    workspace = run.workspace
    source, started, cpu_started = (
        provenance.describe(settings.device(workspace)),
        time.monotonic(),
        time.process_time(),
    )
    source["resumed"] = bool(run.checkpoint and run.checkpoint.exists())  # if so, the times are of the last stretch
    try:
        arrays = settings.run(run)
        summary = settings.summarise(arrays)
    except bbb.DivergenceError as error:
        arrays, summary = {}, {"diverged": str(error)}
    except ValueError as error:
        if source["resumed"] and str(run.checkpoint) in str(error):  # a checkpoint that cannot be used
            raise UserError(str(error)) from error
        raise
    source |= {
        "duration": round(time.monotonic() - started, 2),
        "cpu_time": round(time.process_time() - cpu_started, 2),
    }
    identity = settings.to_dict(), data_checksum(settings, workspace), settings.noise(workspace), settings.algorithm
    return Record(settings.experiment, *identity, summary, source, arrays)


def record_path(key: str, workspace: Workspace) -> Path:
    return workspace.out / "records" / f"{key}.json"


def checkpoint_path(key: str, workspace: Workspace) -> Path:
    return workspace.out / "running" / f"{key}.checkpoint"


def weights_path(key: str, workspace: Workspace) -> Path:
    return workspace.out / "weights" / f"{key}.safetensors"


def _lock_path(key: str, workspace: Workspace) -> Path:
    return workspace.out / "running" / f"{key}.lock"


def _key(settings: Settings, checksum: str, noise: str) -> str:
    return record_key(settings.experiment, settings.to_dict(), checksum, noise, settings.algorithm)


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


@cache
def _checksum(dataset: str, folder: Path | None) -> str:
    return LOADERS[dataset](folder).checksum
