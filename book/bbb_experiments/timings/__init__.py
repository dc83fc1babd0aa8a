"""How long each chapter takes. ``make book`` leaves ``_build/timings-PROFILE.json``, and the copies here had an empty output folder."""

import json
import math
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import pandas as pd

from bbb_experiments import bandit, calibration, mnist, nuts, regression, searches
from bbb_experiments.config import PROFILES
from bbb_experiments.presentation import Table
from bbb_experiments.presentation.credit import duration
from bbb_experiments.records import SHIPPED, load_all
from bbb_experiments.runs import Record, Settings, runner
from bbb_experiments.sweep import cpu_seconds

FOLDER = Path(__file__).parent
ALL = "all"  # the row of the whole book


def table() -> Table:
    """The time of each chapter when it is run alone, and of the whole book, under each profile."""
    paths = {profile: FOLDER / f"timings-{profile}.json" for profile in PROFILES}
    builds = {profile: json.loads(path.read_text(encoding="utf-8")) for profile, path in paths.items() if path.exists()}
    columns = {profile: _measured(build["seconds"], profile) for profile, build in builds.items()}
    columns["paper, one core"] = _from_records(builds["recorded"]["seconds"])
    data = pd.DataFrame(columns, dtype=float)
    machines: dict[str, list[str]] = {}
    for profile, build in builds.items():
        cores = "one core" if build["cores"] == 1 else f"{build['cores']} cores"
        machines.setdefault(f"{cores} of {build['hardware']}", []).append(f"`{profile}`")
    where = "; ".join(f"{', '.join(profiles)} on {machine}" for machine, profiles in machines.items())
    frame = (
        data.map(duration, na_action="ignore")
        .fillna("–")
        .rename(index=lambda page: "**The whole book**" if page == ALL else f"[{page}]({page}.ipynb)")
    )
    return Table(
        "timings",
        "Time for each chapter, run alone",
        f"Measured by `make book` from nothing: {where}. Where a chapter reused another's runs, their part of that "
        "chapter's time is added. The last column is the time under `recorded`, plus the processor time that the "
        "chapter's shipped runs took. It is a rough guide: those runs had several kinds of processor, and a few had two threads.",
        frame=frame.rename_axis("Chapter"),
        data=data.rename_axis("chapter").add_suffix(" (s)"),
    )


def chapter_runs(scale: str) -> dict[str, list[Settings]]:
    """The runs that each chapter trains at this scale, if none is there yet. The other chapters train next to nothing."""
    [comparison] = calibration.plan(scale)
    return {
        "classification": [*mnist.plan(scale)],
        "pruning": [*mnist.pruned(scale)],
        "regression": [*regression.compared(scale)],
        "bandits": [*bandit.plan(scale)],
        "calibration": [*comparison.networks, comparison],
        "true-posterior": [*nuts.plan(scale)],
        "index": [*regression.first_seed(scale)],
    }


def _measured(seconds: dict[str, float], profile: str) -> dict[str, float]:
    """From one build's times, in the order of its chapters. There a shared run counted only for the first to need it."""
    runs = {} if profile == "recorded" else chapter_runs(profile)
    cost: dict[Settings, float] = {}
    alone = {}
    for page, own in seconds.items():
        alone[page] = own + sum(cost.get(run, 0) for run in runs.get(page, []))
        work = {run: run.relative_cost() for run in runs.get(page, []) if run not in cost}
        cost |= {run: own * each / sum(work.values()) for run, each in work.items()}
    return alone | {ALL: sum(seconds.values())}


def _from_records(untrained: dict[str, float]) -> dict[str, float]:
    """Under ``paper`` on one core, given what each chapter takes without its training."""
    runs = chapter_runs("paper")
    shipped = cache(partial(load_all, SHIPPED))
    cost = {run: _cpu_time(run, shipped) for run in set().union(*runs.values())}
    alone = {page: own + sum(cost[run] for run in runs.get(page, [])) for page, own in untrained.items()}
    return alone | {ALL: sum(untrained.values()) + math.fsum(cost.values())}


def _cpu_time(run: Settings, shipped: Callable[[str], list[Record]]) -> float:
    """The record of an interrupted run holds only the time of its last stretch, so the others' pace may say more."""
    provenance = runner.shipped_record(run).provenance
    if not provenance.get("resumed"):
        return provenance["cpu_time"]
    searched = (record for record in searches.records(*searches.names()) if record.experiment == run.experiment)
    others = {record.key: record for record in (*searched, *shipped(run.experiment))}
    return max(provenance["cpu_time"], cpu_seconds([run], others.values()) or 0)
