"""Many runs: one after another, or at once in processes that share this machine's cores and GPUs."""

import multiprocessing
import sys
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace

import torch

from bbb_experiments.config import Config
from bbb_experiments.errors import OutOfMemory, UserError
from bbb_experiments.lifeline import follow_parent
from bbb_experiments.records import Record
from bbb_experiments.runs import runner
from bbb_experiments.runs.context import Run
from bbb_experiments.runs.progress import Finishing, collect
from bbb_experiments.runs.settings import Settings


def run_all(settings: list[Settings], workspace: Config, keep_failed: bool = False) -> list[Record]:
    """The record of each of the settings. Missing data and damaged records are reported before anything trains.

    A run that is too large for memory does not stop the others. It is an error at the end, unless ``keep_failed``.
    """
    keys = {each: runner.key_here(each, workspace) for each in settings}
    finished = [each for each, key in keys.items() if runner.record_path(key, workspace).exists()]
    records = {each: runner.run_once(each, workspace) for each in finished}
    if pending := [each for each in keys if each not in records]:
        _say_what_stays_on_the_cpu(pending, workspace)
        two_bars = "ipykernel" not in sys.modules  # in a notebook the inner one would take a new line at each update
        in_turn = ((each, runner.attempt(each, workspace, progress=two_bars)) for each in pending)
        # A pool even for one run: its number of threads must not depend on how many others are left.
        records |= collect(run_each(pending, workspace) if workspace.jobs > 1 else in_turn, pending)
    if not keep_failed and (failed := [record for record in records.values() if record.failed]):
        raise OutOfMemory(failed[0].summary["failed"])
    return [records[each] for each in settings]


def run_each(settings: list[Settings], workspace: Config) -> Finishing:
    """Run them in ``workspace.jobs`` processes, and yield each as it finishes. No process outlives this one."""
    threads = max(1, torch.get_num_threads() // workspace.jobs)
    free = deal_devices(workspace.device, workspace.jobs, torch.cuda.device_count())
    waiting = settings[::-1]
    running: dict[Future[Record], tuple[Settings, str]] = {}
    context = multiprocessing.get_context("spawn")  # neither CUDA nor OpenMP survives a fork
    lifeline, held = context.Pipe(duplex=False)
    with lifeline, ProcessPoolExecutor(workspace.jobs, context, follow_parent, (lifeline,)) as executor, held:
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


def _say_what_stays_on_the_cpu(settings: list[Settings], workspace: Config) -> None:
    staying = {each.experiment for each in settings if Run(workspace).backend(each).device != workspace.device}
    for experiment in sorted(staying):
        print(f"{experiment}: its compiled loop runs on the CPU, not on {workspace.device}.", file=sys.stderr)


def _run(settings: Settings, workspace: Config, threads: int) -> Record:
    torch.set_num_threads(threads)
    return runner.attempt(settings, workspace, progress=False)
