"""A search's table: a CSV file beside its TOML file, with a row for each run, in the order of the grids.

A row holds the key of the run's record, the settings that the search varies, the scores, and where the run was made.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bbb_experiments import sweep
from bbb_experiments.errors import UserError
from bbb_experiments.runs import Record, Settings, runner, settings_of
from bbb_experiments.runs.progress import varying
from bbb_experiments.storage import write_atomically

FOLDER = Path(__file__).parent
_PROVENANCE = ("commit", "hardware", "device", "threads", "duration", "cpu_time", "resumed")


def names() -> list[str]:
    """The book's searches that have a table."""
    return sorted(path.stem for path in FOLDER.glob("*.csv"))


def records(*searches: str) -> list[Record]:
    """The runs of some of the book's searches, such as "mnist-short". They are read under every profile."""
    return [record for name in searches for record in read(FOLDER / f"{name}.toml")]


def write(search: Path, runs: Sequence[Record]) -> Path:
    """Write the table of this TOML file, from the records of its runs as :func:`.scores.scored` leaves them."""
    settings = [settings_of(run) for run in runs]
    varied = varying(settings)
    columns = (
        [{"key": run.key} for run in runs],
        [{name: getattr(each, name) for name in varied} for each in settings],
        [run.summary for run in runs],
        [{name: run.provenance.get(name) for name in _PROVENANCE} | {"noise": run.noise} for run in runs],
    )
    table = pd.concat([pd.DataFrame(part, dtype=object) for part in columns], axis=1)
    write_atomically(path := search.with_suffix(".csv"), table.to_csv(index=False, lineterminator="\n").encode())
    return path


def read(search: Path) -> list[Record]:
    """The rows of this TOML file's table, as records with no raw outcomes."""
    runs, path = sweep.load(search), search.with_suffix(".csv")
    remedy = f"run the search, and then `bbb-reproduce promote --search {search}`"
    if not path.exists():
        raise UserError(f"there is no table {path}; {remedy}")
    rows = pd.read_csv(path, dtype_backend="numpy_nullable").to_dict("records")
    found = list(map(_record, runs, rows))
    if len(runs) != len(rows) or [record.key for record in found] != [row["key"] for row in rows]:
        raise UserError(f"{path} holds other runs than its grids and this code now give; {remedy}")
    return found


def _record(settings: Settings, row: dict[Any, Any]) -> Record:
    not_scores = {"key", "noise", *_PROVENANCE, *vars(settings)}
    summary = {name: value for name, value in row.items() if name not in not_scores and pd.notna(value)}
    identity = settings.to_dict(), runner.canonical_checksum(settings), row["noise"], settings.algorithm
    return Record(settings.experiment, *identity, summary, {name: row[name] for name in _PROVENANCE}, {})
