"""From settings to a record: find it if it exists, and otherwise run it, once, however many processes want it."""

import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
from filelock import FileLock, Timeout

import bbb
from bbb_experiments import data
from bbb_experiments.config import Config, switch
from bbb_experiments.errors import OutOfMemory, UserError
from bbb_experiments.records import SHIPPED, Arrays, Record, RecordError, record_key
from bbb_experiments.runs import provenance
from bbb_experiments.runs.backend import NOISE_GENERATORS
from bbb_experiments.runs.context import Run
from bbb_experiments.runs.settings import Settings
from bbb_experiments.storage import partial_files

_TOO_LARGE = re.compile("cannot be converted to type .* without overflow")
_NO_MEMORY = re.compile("DefaultCPUAllocator|size calculation overflowed|out of memory")


def shipped_path(settings: Settings) -> Path | None:
    """The shipped record of these settings on the canonical data, whichever generator made it."""
    return find(settings, SHIPPED, canonical_checksum(settings))


def shipped_record(settings: Settings) -> Record:
    if path := shipped_path(settings):
        return Record.load(path)
    raise RecordError(f"no record is shipped for this run, so train it with the profile 'quick' or 'paper': {settings}")


def find(settings: Settings, folder: Path, checksum: str) -> Path | None:
    """The folder's record of these settings on the data with this checksum, whichever generator made it."""
    keys = [_key(settings, checksum, noise) for noise in NOISE_GENERATORS]
    paths = (place / f"{key}.json" for place in (folder, folder / settings.experiment) for key in keys)
    return next((path for path in paths if path.exists()), None)


def key_here(settings: Settings, workspace: Config) -> str:
    """The key that this run would have with the workspace's data and device."""
    return _key(settings, data_checksum(settings, workspace), Run(workspace).backend(settings).noise)


def expected_key(settings: Settings, workspace: Config) -> str:
    """As :func:`key_here`, but with no need of the data."""
    return _key(settings, expected_checksum(settings, workspace), Run(workspace).backend(settings).noise)


def data_checksum(settings: Settings, workspace: Config) -> str:
    """Data that may be other than the published ones are read each time, as they may have been replaced."""
    published = set(settings.dataset) <= set(data.CHECKSUMS) and not switch("BBB_ALLOW_OTHER_DATA")
    read = _checksum if published else _checksum.__wrapped__
    return "+".join(read(name, workspace.data) for name in settings.dataset)


def canonical_checksum(settings: Settings) -> str:
    """That of the published data sets. A user's own images have none, and keep their name."""
    return "+".join(data.CHECKSUMS.get(name, name) for name in settings.dataset)


def expected_checksum(settings: Settings, workspace: Config) -> str:
    """That of the published data sets, unless others are asked for, or are both allowed and at hand."""
    own = any(name not in data.CHECKSUMS for name in settings.dataset)
    if own or (switch("BBB_ALLOW_OTHER_DATA") and all(data.locate(name, workspace.data) for name in settings.dataset)):
        return data_checksum(settings, workspace)
    return canonical_checksum(settings)


def run_once(settings: Settings, workspace: Config, progress: bool = True) -> Record:
    """The record of these settings in the workspace. An interrupted run carries on from its checkpoint."""
    run = Run(workspace, progress=progress)
    key = _key(settings, data_checksum(settings, workspace), run.backend(settings).noise)
    path, run.checkpoint, run.weights = (each(key, workspace) for each in (record_path, checkpoint_path, weights_path))
    if not path.exists() or run.checkpoint.exists():
        with claim(key, workspace):
            if not path.exists():
                make_record(settings, run).save(path.parent)
    return Record.load(path)


def attempt(settings: Settings, workspace: Config, progress: bool = True) -> Record:
    """As :func:`run_once`, but a run that is too large for memory gives an unsaved record that says it failed."""
    try:
        return run_once(settings, workspace, progress)
    except OutOfMemory as error:
        return _record(settings, Run(workspace), {"failed": str(error)}, {}, {})


@contextmanager
def claim(key: str, workspace: Config) -> Iterator[None]:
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


def under_way(key: str, workspace: Config) -> bool:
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
    source = provenance.describe(run.backend(settings).device)
    started, cpu_started = time.monotonic(), time.process_time()
    source["resumed"] = bool(run.checkpoint and run.checkpoint.exists())  # if so, the times are of the last stretch
    try:
        arrays = run.perform(settings)
        summary = settings.summarise(arrays)
    except bbb.DivergenceError as error:
        arrays, summary = {}, {"diverged": str(error)}
    except ValueError as error:
        if source["resumed"] and str(run.checkpoint) in str(error):  # a checkpoint that cannot be used
            raise UserError(str(error)) from error
        raise
    except (MemoryError, RuntimeError) as error:  # torch tells of some only in words
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or _NO_MEMORY.search(str(error)):
            raise OutOfMemory(f"this run is too large for memory ({error}): {settings}") from None
        if not _TOO_LARGE.search(str(error)):
            raise
        arrays, summary = {}, {"diverged": f"a step was too large for single precision ({error})"}
    source["duration"] = round(time.monotonic() - started, 2)
    source["cpu_time"] = round(time.process_time() - cpu_started, 2)
    return _record(settings, run, summary, source, arrays)


def _record(settings: Settings, run: Run, summary: dict, source: dict, arrays: Arrays) -> Record:
    identity = settings.to_dict(), data_checksum(settings, run.workspace), run.backend(settings).noise
    return Record(settings.experiment, *identity, settings.algorithm, summary, source, arrays)


def record_path(key: str, workspace: Config) -> Path:
    return workspace.out / "records" / f"{key}.json"


def checkpoint_path(key: str, workspace: Config) -> Path:
    return workspace.out / "running" / f"{key}.checkpoint"


def weights_path(key: str, workspace: Config) -> Path:
    return workspace.out / "weights" / f"{key}.safetensors"


def _lock_path(key: str, workspace: Config) -> Path:
    return workspace.out / "running" / f"{key}.lock"


def _key(settings: Settings, checksum: str, noise: str) -> str:
    return record_key(settings.experiment, settings.to_dict(), checksum, noise, settings.algorithm)


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


@cache
def _checksum(dataset: str, folder: Path | None) -> str:
    if dataset in data.UCI_TABLES:
        return data.load_table(dataset, folder).checksum
    return (data.load_mushroom(folder) if dataset == "mushroom" else data.load_images(dataset, folder)).checksum
