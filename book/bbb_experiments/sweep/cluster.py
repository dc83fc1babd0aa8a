"""Runs on a Dask cluster. Settings go out and records come back over its connections, so no folder need be shared."""

import os
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import torch
from distributed import Client, KilledWorker, as_completed, get_worker
from distributed.client import FutureCancelledError

from bbb_experiments.errors import UserError
from bbb_experiments.runs import Record, Settings, runner
from bbb_experiments.runs.progress import Finishing, collect
from bbb_experiments.workspace import Workspace

_ONE_RUN_AT_A_TIME = threading.Lock()  # the threads of a worker share torch's generator


@dataclass(frozen=True)
class _Order:
    """What the workers are told besides the settings."""

    algorithm: int
    data: Path | None
    device: str | None
    fused: bool

    def workspace(self, settings: Settings) -> Workspace:
        """A worker's own folders come first. Its scratch folder serves for output unless it has ``BBB_OUT``."""
        if settings.algorithm != self.algorithm:
            raise UserError(f"a worker has algorithm {settings.algorithm}, not {self.algorithm}; give it this bbb")
        out = os.environ.get("BBB_OUT") or Path(get_worker().local_directory, "bbb-results")
        data = os.environ.get("BBB_DATA") or (self.data if self.data and self.data.is_dir() else None)
        return Workspace.open("paper", out, data, self.device, jobs=1, fused=self.fused)


def run_all(settings: list[Settings], workspace: Workspace, scheduler: str, device: str | None) -> list[Record]:
    """As :func:`pool.run_all` with ``keep_failed``, for runs of one experiment. ``device`` is the workers'."""
    order = _Order(settings[0].algorithm, workspace.data, device, workspace.fused)
    with _connect(scheduler) as client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {scheduler}.", file=sys.stderr, flush=True)
        try:
            checksums = client.submit(_data_checksums, settings, order, pure=False).result()
            paths = {each: runner.find(each, workspace.out / "records", checksums[each]) for each in settings}
            records = {each: Record.load(path) for each, path in paths.items() if path}
            if pending := [each for each in paths if each not in records]:
                records |= collect(_run_each(client, pending, order, workspace), pending)
        except KilledWorker as error:
            raise UserError(f"{error.allowed_failures + 1} workers died in one run; give them more memory") from None
        except FutureCancelledError:
            raise UserError(f"lost the scheduler at {scheduler}; give the command again to carry on") from None
    return [records[each] for each in settings]


def _connect(scheduler: str) -> Client:
    try:
        return Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot reach a Dask scheduler at {scheduler!r}: {error}") from None


def _run_each(client: Client, pending: list[Settings], order: _Order, workspace: Workspace) -> Finishing:
    """The scheduler gives the run of a worker that dies to another."""
    futures = {client.submit(_run, each, order, pure=False): each for each in pending}
    for future in as_completed(futures, loop=client.loop):
        record = future.result()
        if not record.failed:
            with runner.claim(record.key, workspace):
                if not (path := runner.record_path(record.key, workspace)).exists():
                    record.save(path.parent)
        yield futures.pop(future), record
        future.release()  # or it would be run again if its worker died


def _data_checksums(settings: list[Settings], order: _Order) -> dict[Settings, str]:
    workspace = order.workspace(settings[0])
    return {each: runner.data_checksum(each, workspace) for each in settings}


def _run(settings: Settings, order: _Order) -> Record:
    with _ONE_RUN_AT_A_TIME:
        torch.set_num_threads(get_worker().state.nthreads)
        return runner.attempt(settings, order.workspace(settings), progress=False)
