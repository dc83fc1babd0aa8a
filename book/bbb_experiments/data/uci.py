"""Three regression tables from the UCI repository, as Gal and Ghahramani (2016) stored and split them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bbb_experiments.data.catalogue import UCI_FILE, UCI_TABLES
from bbb_experiments.data.files import DataError, read
from bbb_experiments.data.places import obtain

NUMBERS = {"concrete": "d0e2d2f0f5027762", "yacht": "ec08588637fd9358", "wine": "d4f6a6d672e0ee31"}  # digests


@dataclass(frozen=True, eq=False)
class NumericTable:
    rows: np.ndarray  # the target is the last column
    checksum: str

    def split(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Nine tenths of the rows, and the rest. Their splits are the successive permutations of one seeded generator."""
        generator, size = np.random.RandomState(1), len(self.rows)
        order = [generator.permutation(size) for _ in range(number + 1)][-1]
        return self.rows[order[: round(0.9 * size)]], self.rows[order[round(0.9 * size) :]]


def load_table(name: str, folder: Path | str | None = None) -> NumericTable:
    """The table "concrete", "yacht" or "wine". It is checked by its numbers, so spacing and line ends are free."""
    data_set = UCI_TABLES[name]
    path = obtain(data_set, folder)[UCI_FILE]
    try:
        rows = np.loadtxt(read(path).splitlines(), encoding="utf-8-sig")
    except ValueError as error:
        raise DataError(f"{path} must hold numbers alone, separated by spaces or tabs: {error}") from None
    if hashlib.sha256(rows.astype("<f8").tobytes()).hexdigest()[:16] != NUMBERS[name]:
        raise DataError(f"{path} has other numbers than the published {data_set.title}")
    return NumericTable(rows, data_set.digests[UCI_FILE])
