"""Several runs at once, in processes that share this machine's cores and GPUs.

torch is imported late, so that a new process is deaf to Ctrl-C, and dies with its parent, from its first moments.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from multiprocessing import connection
from typing import TYPE_CHECKING

from tqdm import tqdm

from bbb_experiments.errors import UserError

if TYPE_CHECKING:
    from bbb_experiments.experiment import Settings
    from bbb_experiments.records import Record
    from bbb_experiments.workspace import Workspace


def run_each(settings: list[Settings], workspace: Workspace) -> Generator[tuple[Settings, Record], None, None]:
    """Run them in ``workspace.jobs`` processes, and yield each as it finishes. No process outlives this one."""
    import torch

    threads = max(1, torch.get_num_threads() // workspace.jobs)
    free = deal_devices(workspace.device, workspace.jobs, torch.cuda.device_count())
    waiting = settings[::-1]
    running: dict[Future[Record], tuple[Settings, str]] = {}
    context = multiprocessing.get_context("spawn")  # neither CUDA nor OpenMP survives a fork
    lifeline, held = context.Pipe(duplex=False)
    with lifeline, ProcessPoolExecutor(workspace.jobs, context, _follow_parent, (lifeline,)) as executor, held:
        try:
            while waiting or running:
                while waiting and free:
                    each, device = waiting.pop(), free.pop(0)
                    running[executor.submit(_run, each, replace(workspace, device=device), threads)] = each, device
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    each, device = running.pop(future)
                    free.append(device)
                    yield each, future.result()
        except BrokenProcessPool:
            raise UserError("a worker process died, perhaps for lack of memory; run again with fewer jobs") from None


def deal_devices(device: str, jobs: int, gpus: int) -> list[str]:
    """A device for each job. A plain "cuda" stands for all the GPUs, in turn."""
    return [f"cuda:{job % gpus}" if device == "cuda" else device for job in range(jobs)]


def _follow_parent(lifeline: connection.Connection) -> None:
    """Exit as soon as the parent's end of the pipe closes, as it does even if the parent is killed."""

    def watch() -> None:
        connection.wait([lifeline])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which so sudden an exit would leak
    threading.Thread(target=watch, daemon=True).start()


def _run(settings: Settings, workspace: Workspace, threads: int) -> Record:
    import torch

    from bbb_experiments import runner

    torch.set_num_threads(threads)
    return runner.run_once(settings, workspace, progress=False)
