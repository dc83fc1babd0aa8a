"""Checking that today's code still gives a record's numbers: its summary, and the opening stretch of its training."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

import bbb
from bbb_experiments.config import Config
from bbb_experiments.errors import MissingExtra, UserError
from bbb_experiments.records import Record, as_stored, record_key
from bbb_experiments.runs import runner
from bbb_experiments.runs.backend import TWINS
from bbb_experiments.runs.context import Run
from bbb_experiments.runs.settings import Settings, settings_of

SUMMARY_TOLERANCE = 1e-6  # relative; a sum in single precision depends on the processor
UNSAMPLED = "not in the sample"


@dataclass(frozen=True)
class Finding:
    """What became of one record. Only "passed" means that it was retrained, and agreed."""

    key: str
    outcome: Literal["passed", "summary only", "not comparable", "FAILED"]
    detail: str

    def __str__(self) -> str:
        return f"{self.outcome:<14} {self.key}  {self.detail}"


def verify(records: Sequence[Record], workspace: Config, sample: int | None = None, seed: int = 0) -> Iterator[Finding]:
    """Recompute every summary, and replay the start of every run, or of ``sample`` records of each experiment."""
    candidates = []
    for record in records:
        if fault := summary_fault(record):
            yield Finding(record.key, "FAILED", fault)
        elif record.diverged:
            yield Finding(record.key, "summary only", "it diverged, so it holds no numbers")
        else:
            candidates.append(record)
    chosen = candidates if sample is None else _sample(candidates, sample, seed)
    for record in chosen:  # missing data are reported before anything trains
        runner.data_checksum(settings_of(record), workspace)
    yield from (Finding(each.key, "summary only", UNSAMPLED) for each in candidates if each not in chosen)
    yield from (_retrain(record, workspace) for record in chosen)


def current_settings(record: Record) -> Settings:
    """The record's settings, or a :class:`UserError` if today's code would not file their run under its key."""
    settings = settings_of(record)
    if record.algorithm != settings.algorithm:
        raise UserError(f"it is stale: it has algorithm {record.algorithm}, and the code has {settings.algorithm}")
    if record_key(record.experiment, settings.to_dict(), record.data, record.noise, record.algorithm) != record.key:
        raise UserError("it is stale: the code has a setting that it lacks, and whose default is not None")
    return settings


def summary_fault(record: Record) -> str | None:
    """Why the record's summary is not what today's code makes of its raw outcomes, if it is not."""
    try:
        settings = current_settings(record)
        summary = record.summary if record.diverged else as_stored(settings.summarise(record.arrays))
    except UserError as error:
        return str(error)
    except (LookupError, ValueError) as error:
        return f"its summary cannot be recomputed: {error!r}"
    for name in sorted(summary.keys() | record.summary.keys()):
        held, fresh = record.summary.get(name, "absent"), summary.get(name, "absent")
        if not _agree(held, fresh):
            return f"its summary's {name} is {held}, but its raw outcomes give {fresh}"
    return None


def _retrain(record: Record, workspace: Config) -> Finding:
    settings = settings_of(record)
    if runner.data_checksum(settings, workspace) != record.data:
        return Finding(record.key, "not comparable", "it was run on other data than these")
    here, plain = Run(workspace), Run(replace(workspace, fused=False))  # the plain step is always at hand
    noise = here.backend(settings).noise
    shared = settings.shared_by_twins() if {noise, record.noise} == TWINS else ()
    run = here if shared or noise == record.noise else plain
    if not shared and run.backend(settings).noise != record.noise:
        return Finding(record.key, "not comparable", f"its noise is from {record.noise}; here it would be {noise}")
    try:
        replayed = run.replay(settings)
    except MissingExtra as error:
        return Finding(record.key, "summary only", str(error))
    except bbb.DivergenceError as error:
        return Finding(record.key, "FAILED", f"it diverges now: {error}")
    if shared:
        replayed = {name: fresh for name, fresh in replayed.items() if name in shared}
    if not replayed:
        return Finding(record.key, "summary only", "it has nothing that can be run again exactly")
    gaps = {name: gap(record.arrays.get(name), np.asarray(fresh)) for name, fresh in replayed.items()}
    limits = dict.fromkeys(gaps, settings.tolerance) | settings.drift_tolerances()
    worst = max(gaps, key=lambda name: gaps[name] / limits[name])
    outcome: Literal["passed", "FAILED"] = "passed" if gaps[worst] <= limits[worst] else "FAILED"
    detail = f"largest gap {gaps[worst]:.2g}, in {worst}; tolerance {limits[worst]:g}"
    if shared:
        detail += f"; a CPU and a GPU share only {' and '.join(gaps)}, so nothing else was compared"
    return Finding(record.key, outcome, detail)


def gap(held: np.ndarray | None, fresh: np.ndarray) -> float:
    """max |fresh - held| / max |held|, over the start of ``held``. It is infinite if they cannot be laid together."""
    if held is None or held.ndim != fresh.ndim or not fresh.size:
        return math.inf
    held = held[tuple(map(slice, fresh.shape))]
    if held.shape != fresh.shape:
        return math.inf
    held, fresh = held.astype(float).ravel(), fresh.astype(float).ravel()
    finite = np.isfinite(held) & np.isfinite(fresh)
    if not np.array_equal(held[~finite], fresh[~finite], equal_nan=True):
        return math.inf
    difference, scale = (float(np.abs(each).max(initial=0)) for each in (fresh[finite] - held[finite], held[finite]))
    return difference and (difference / scale if scale else math.inf)


def _sample(records: list[Record], size: int, seed: int) -> list[Record]:
    chosen = []
    for experiment in sorted({record.experiment for record in records}):
        group = [record for record in records if record.experiment == experiment]
        chosen += random.Random(seed).sample(group, min(size, len(group)))
    return chosen


def _agree(held: Any, fresh: Any) -> bool:
    if isinstance(held, dict) and isinstance(fresh, dict):
        return held.keys() == fresh.keys() and all(_agree(held[name], fresh[name]) for name in held)
    if isinstance(held, list) and isinstance(fresh, list):
        return len(held) == len(fresh) and all(map(_agree, held, fresh))
    if isinstance(held, float) and isinstance(fresh, float):
        return bool(np.isclose(fresh, held, rtol=SUMMARY_TOLERANCE, atol=1e-12, equal_nan=True))
    return held == fresh
