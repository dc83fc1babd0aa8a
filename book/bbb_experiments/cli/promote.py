"""Turning finished runs into shipped records, or into the table of a search."""

import re
from collections.abc import Sequence
from pathlib import Path

from bbb_experiments import searches, sweep
from bbb_experiments.errors import UserError
from bbb_experiments.runs import Record, runner, settings_of
from bbb_experiments.runs.verify import current_settings, summary_fault
from bbb_experiments.storage import partial_files, write_atomically


def promote(paths: Sequence[Path], shipped: Path, weights: Sequence[Path] = ()) -> list[Path]:
    """Copy the records that are not yet shipped, byte for byte, and return them. If one is refused, none is copied.

    ``weights`` are files of trained networks, to lie beside their records.
    """
    if absent := [file for file in weights if not file.is_file()]:
        raise UserError(f"cannot promote {absent[0].stem} with its weights: there is no {absent[0]}")
    new: dict[object, Path] = {}
    for path in paths:
        record = Record.load(path)
        try:
            if _is_new(record, shipped) and (twin := new.setdefault(current_settings(record), path)) != path:
                raise UserError(f"{twin.stem} has the same settings; name the one to ship")
        except UserError as error:
            raise UserError(f"cannot promote {record.key}: {error}") from None
    # A record exists once its JSON does, so that comes last.
    for file in [*(path.with_suffix(suffix) for path in new.values() for suffix in (".npz", ".json")), *weights]:
        folder = shipped / file.stem.rpartition("-")[0] if shipped == runner.SHIPPED else shipped
        for leftover in partial_files(folder, file.stem):
            leftover.unlink()
        write_atomically(folder / file.name, file.read_bytes())
    return list(new.values())


def tabulate(search: Path, folder: Path) -> Path:
    """Write the table of this TOML file from the folder's records. If one is missing or refused, nothing is written."""
    runs = []
    for settings in sweep.load(search):
        if not (path := runner.find(settings, folder, runner.canonical_checksum(settings))):
            raise UserError(f"{folder} has no record of {settings} on the published data; finish the sweep first")
        record = Record.load(path)
        try:
            _require_traceable(record)
        except UserError as error:
            raise UserError(f"cannot promote {record.key}: {error}") from None
        runs.append(searches.scored(record))
    return searches.tables.write(search, runs)


def _require_traceable(record: Record) -> None:
    settings, commit = current_settings(record), record.provenance.get("commit", "unknown")
    if not re.fullmatch(r"[0-9a-f]{40,}", commit):
        raise UserError(f"its commit is {commit}; run it again from a checkout with no uncommitted change")
    if record.data != runner.canonical_checksum(settings):
        raise UserError("it was not run on the published data set")
    if fault := summary_fault(record):
        raise UserError(fault)


def _is_new(record: Record, shipped: Path) -> bool:
    """Whether it has yet to be shipped. One that may not be raises the reason."""
    _require_traceable(record)
    path = runner.find(settings_of(record), shipped, record.data)
    if path is None:
        return True
    if _contents(Record.load(path)) != _contents(record):
        raise UserError(f"a different record of its settings is shipped; to replace it, first delete {path}")
    return False


def _contents(record: Record) -> tuple[str, dict[str, object]]:
    """All but where and when it ran."""
    return record.key, {name: (array.dtype, array.shape, array.tobytes()) for name, array in record.arrays.items()}
