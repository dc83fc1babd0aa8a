"""A search's records as a table, and the runs in it that differ in one setting alone."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bbb_experiments import sweep
from bbb_experiments.runs import Record, runner, settings_of

FOLDER = Path(__file__).parent


def records(name: str) -> list[Record]:
    """The shipped records of a search, such as "mnist-short". They are read under every profile."""
    return [runner.shipped_record(run) for run in sweep.load(FOLDER / f"{name}.toml")]


def frame(searched: Sequence[Record]) -> pd.DataFrame:
    """A row for each run, indexed by all its settings. One that diverged has no measurements."""
    rows = []
    for record in searched:
        row = {name: value for name, value in record.summary.items() if name != "diverged"}
        if "pruned_val" in record.arrays:
            errors = zip(record.arrays["fractions"], 100 * record.arrays["pruned_val"], strict=True)
            row |= {f"pruned_{100 * share:.0f}": error for share, error in errors}
            row["free_energy"] = (row["likelihood_cost"] + row["complexity_cost"]) / 1000  # thousands of nats
        rows.append(row | {"row": getattr(settings_of(record), "row", None), "diverged": record.diverged})
    settings = pd.DataFrame(settings_of(record).to_dict() for record in searched)  # with those newer than the record
    return pd.DataFrame(rows, index=pd.MultiIndex.from_frame(settings))


def pairs(runs: pd.DataFrame, setting: str, measure: str) -> pd.DataFrame:
    """The measure, with a column for each value of the setting and a row for each choice of all the others."""
    wide = runs[measure].unstack(setting)
    return wide[wide.count(axis=1) > 1].dropna(axis=1, how="all")
