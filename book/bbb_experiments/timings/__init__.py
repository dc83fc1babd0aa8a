"""How long each chapter takes. ``make book`` leaves ``_build/timings-PROFILE.json``; the copies here are from fresh clones."""

import json
from pathlib import Path

import pandas as pd

from bbb_experiments import bandit, calibration, mnist, nuts, regression
from bbb_experiments.config import PROFILES
from bbb_experiments.presentation import Table
from bbb_experiments.runs import Settings
from bbb_experiments.runs.records import SHIPPED, load_all
from bbb_experiments.sweep import cpu_seconds

FOLDER = Path(__file__).parent


def table() -> Table:
    paths = {profile: FOLDER / f"timings-{profile}.json" for profile in PROFILES}
    builds = {profile: json.loads(path.read_text(encoding="utf-8")) for profile, path in paths.items() if path.exists()}
    data = pd.DataFrame({profile: build["seconds"] for profile, build in builds.items()}, dtype=float)
    data = data.join(pd.Series(_paper_estimates(), name="paper, estimated"), how="left" if builds else "outer")
    frame = data.rename(index="[{0}]({0}.ipynb)".format)
    frame.loc["**All**"] = data.sum()
    machines: dict[str, list[str]] = {}
    for profile, build in builds.items():
        machines.setdefault(f"{build['cores']} cores of {build['hardware']}", []).append(f"`{profile}`")
    where = "; ".join(f"{', '.join(profiles)} on {machine}" for machine, profiles in machines.items())
    return Table(
        "timings",
        "Time for each chapter",
        f"Measured by `make book` from nothing: {where}. A run that several chapters share counts "
        "for the first of them. The last column is not measured: it is the training time on *one* core, scaled up from "
        "the shipped records, and a dash there means about the same as `quick`. The regression chapter was timed "
        "under `quick` with a quarter of its runs; with all, it takes about as long as under `paper`.",
        frame=frame.map(_duration).rename_axis("Chapter"),
        data=data.rename_axis("chapter").add_suffix(" (s)"),
    )


def _paper_estimates() -> dict[str, float]:
    table1 = mnist.plan("paper")
    runs: dict[str, list[Settings]] = {
        "classification": [*table1],
        "regression": [*regression.compared("paper")],
        "bandits": [*bandit.plan("paper")],
        "calibration": [run for run in calibration.plan("paper")[0].networks if run not in table1],
        "true-posterior": [*nuts.plan("paper")],
    }
    seconds = {page: cpu_seconds(each, load_all(SHIPPED, each[0].experiment)) for page, each in runs.items()}
    return {page: each or float("nan") for page, each in seconds.items()}


def _duration(seconds: float) -> str:
    if pd.isna(seconds):
        return "–"
    size, unit = (1, "s") if seconds < 100 else (60, "min") if seconds < 6000 else (3600, "h")
    return f"{seconds / size:.0f} {unit}"
