"""Run records: what a run was asked to do, and everything that came out.

A record is two files. ``KEY.npz`` holds the raw outcomes. ``KEY.json`` holds the rest, with checksums of both, and is
written last: a record exists once its JSON does. Nothing in either is pickled.
"""

import hashlib
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bbb_experiments.data import name_if_other
from bbb_experiments.errors import UserError
from bbb_experiments.storage import write_atomically

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "recorded"  # with a folder for each experiment; a user's records lie flat

Arrays = dict[str, np.ndarray]


class RecordError(UserError):
    """A record that is missing, damaged, or of a newer format."""


@dataclass(frozen=True, eq=False)
class Record:
    """One finished run.

    Attributes:
        experiment: Its kind, such as "mnist".
        settings: Every setting, the seed included.
        data: The checksum of the data.
        noise: The generator of its random numbers. Runs with different generators agree only statistically.
        algorithm: The version of the experiment's algorithm.
        summary: The headline numbers, all computed from ``arrays``; or ``{"diverged": reason}``.
        provenance: Commit, date, library versions, hardware, device, threads, and duration in seconds.
        arrays: The curves and the raw outcomes.
    """

    experiment: str
    settings: dict[str, Any]
    data: str
    noise: str
    algorithm: int
    summary: dict[str, Any] = field(repr=False)
    provenance: dict[str, Any] = field(repr=False)
    arrays: Arrays = field(repr=False)

    @property
    def key(self) -> str:
        return record_key(self.experiment, self.settings, self.data, self.noise, self.algorithm)

    @property
    def other_data(self) -> str | None:
        """What it was run on, such as "Fashion-MNIST", if that is not what the book runs its experiment on."""
        return name_if_other(self.data, self.settings.get("images"))

    @property
    def diverged(self) -> bool:
        return "diverged" in self.summary

    @property
    def failed(self) -> bool:
        """Whether the run was too large for the machine. Such a record is never saved, since another may manage it."""
        return "failed" in self.summary

    def save(self, folder: Path) -> Path:
        archive = io.BytesIO()
        if objects := [name for name, array in self.arrays.items() if np.asarray(array).dtype.hasobject]:
            raise ValueError(f"{objects[0]} holds Python objects, and records are read with allow_pickle=False")
        np.savez_compressed(archive, **self.arrays)  # type: ignore[arg-type]
        header = {"format": FORMAT_VERSION, "key": self.key, **vars(self), "arrays": _sha256(archive.getvalue())}
        header = as_stored(header)
        header["checksum"] = _digest(header)
        path = folder / f"{self.key}.json"
        write_atomically(path.with_suffix(".npz"), archive.getvalue())
        write_atomically(path, (json.dumps(header, indent=1) + "\n").encode())
        return path

    @staticmethod
    def load(path: Path) -> "Record":
        """Read the record whose JSON file this is, or raise a :class:`RecordError` that names it."""
        try:
            header = json.loads(path.read_bytes())
            if header["format"] > FORMAT_VERSION:
                raise RecordError(f"the record {path} has format {header['format']}, which needs a newer bbb")
            if header.pop("checksum") != _digest(header):
                raise ValueError("it does not match its checksum")
            if header["key"] != path.stem:
                raise ValueError(f"it is the record {header['key']}")
            archive = path.with_suffix(".npz").read_bytes()
            if _sha256(archive) != header["arrays"]:
                raise ValueError("its .npz file does not match its checksum")
            with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
                header["arrays"] = dict(arrays)
            return Record(**{name: value for name, value in header.items() if name not in ("format", "key")})
        except RecordError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RecordError(f"the record {path} is damaged ({error}); delete it to run it again") from error


def record_key(experiment: str, settings: dict[str, Any], data: str, noise: str, algorithm: int) -> str:
    """A name for all that decides a run's numbers. A setting of None is left out, so new ones keep old keys valid."""
    return f"{experiment}-{_digest([_without_none(settings), data, noise, algorithm])[:12]}"


def load_all(folder: Path, experiment: str = "*") -> list[Record]:
    return [Record.load(path) for path in sorted(folder.rglob(f"{experiment}-*.json"))]


def select(folder: Path, names: Sequence[str]) -> list[Path]:
    """The folder's records that have one of these keys or experiments, or all of them if none is named."""
    aliases = {path: {path.stem, path.stem.rpartition("-")[0]} for path in sorted(folder.rglob("*-*.json"))}
    if not aliases:
        raise RecordError(f"there is no record in {folder}")
    if unknown := [name for name in names if not any(name in each for each in aliases.values())]:
        raise RecordError(f"no record in {folder} has the key or experiment {unknown[0]!r}")
    return [path for path, each in aliases.items() if not names or each.intersection(names)]


def survey(paths: Iterable[Path]) -> tuple[list[Record], dict[Path, RecordError]]:
    """The sound records among these, and what is wrong with each of the others."""
    sound, faults = [], {}
    for path in sorted(paths):
        try:
            sound.append(Record.load(path))
        except RecordError as error:
            faults[path] = error
    return sound, faults


def refuse_diverged(records: Iterable[Record]) -> None:
    for record in records:
        if record.diverged:
            given = ", ".join(f"{name}={value}" for name, value in record.settings.items() if value is not None)
            raise UserError(f"the run {record.key} has nothing to show: {record.summary['diverged']}. It has {given}")


def as_stored(value: Any) -> Any:
    """The value as it comes back from JSON: with strings for keys, lists for tuples and no numpy types."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_none(item) for name, item in value.items() if item is not None}
    return value


def _digest(value: Any) -> str:
    return _sha256(json.dumps(value, sort_keys=True).encode())


def _sha256(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()
