"""UCI Mushroom as tensors, from its table as people and spreadsheets save it."""

from __future__ import annotations

import csv
import hashlib
import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from bbb_experiments.data.catalogue import MUSHROOM, MUSHROOM_TABLE
from bbb_experiments.data.code_book import CODES, FEATURES
from bbb_experiments.data.files import DataError, read, refuse_unless_allowed
from bbb_experiments.data.places import obtain

if TYPE_CHECKING:
    from torch import Tensor

PUBLISHED_ROWS = 8124
_TO_COMMAS = bytes.maketrans(b";\t", b",,")  # no code is a separator or a quote, so neither needs care
_PADDING = " \N{NO-BREAK SPACE}\"'"


@dataclass(frozen=True, eq=False)
class Mushrooms:
    """One row for each mushroom, in the file's order."""

    features: Tensor  # float32, N x 117, one-hot; the code book fixes the columns, whatever the rows hold
    edible: Tensor  # bool, N
    checksum: str  # of the rows as the published file writes them, so the same for every form of the file


def load_mushroom(folder: Path | str | None = None, *, allow_other: bool = False) -> Mushrooms:
    """UCI Mushroom, from ``folder`` (by default ``BBB_DATA``) or else from the cache, to which it is downloaded once.

    Other rows than the published ones, or the same in another order, are refused unless ``allow_other`` is set.
    """
    import torch

    path = obtain(MUSHROOM, folder)[MUSHROOM_TABLE]
    rows = _rows(path, read(path))
    checksum = hashlib.sha256("".join(",".join(row) + "\n" for row in rows).encode()).hexdigest()
    if checksum != MUSHROOM.digests[MUSHROOM_TABLE]:
        difference = "some are changed or reordered" if len(rows) == PUBLISHED_ROWS else f"it has {len(rows):,}"
        refuse_unless_allowed(f"{path} has other rows than the {PUBLISHED_ROWS:,} published: {difference}", allow_other)
    table = torch.frombuffer(bytearray("".join(rows), "ascii"), dtype=torch.uint8).view(len(rows), -1)
    features = torch.stack([table[:, column] == ord(code) for column, code in FEATURES], dim=1)
    return Mushrooms(features.float(), table[:, 0] == ord("e"), checksum)


@lru_cache(maxsize=1)  # every run reads it
def _rows(path: Path, content: bytes) -> list[str]:
    """Each mushroom as 23 lower-case codes, the class first. Lines of words before the first are a title or a header."""
    import pandas as pd

    try:
        table = pd.read_csv(
            io.BytesIO(content.lower().translate(_TO_COMMAS)),
            names=range(2 * len(CODES)),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            quoting=csv.QUOTE_NONE,
            encoding_errors="replace",
        )
    except pd.errors.ParserError as error:
        raise DataError(f"{path} is not a table of {len(CODES)} columns: {error}") from None
    rows: list[str] = []
    for line, padded in enumerate(table.to_numpy().tolist(), start=1):
        cells = [cell.strip(_PADDING) for cell in padded]
        while cells and not cells[-1]:
            cells.pop()
        if cells and (rows or 2 * sum(len(cell) == 1 and cell.isalpha() for cell in cells) > len(cells)):
            rows.append(_codes(cells, path, line))
    if not rows:
        raise DataError(f"{path} holds no rows of one-letter codes; save it as CSV, in UTF-8")
    return rows


def _codes(cells: list[str], path: Path, line: int) -> str:
    if len(cells) != len(CODES):
        fault = "short" if len(cells) < len(CODES) else "long"
        raise DataError(f"{path} has a {fault} row at line {line}: {len(cells)} cells, not {len(CODES)}")
    codes = [cell or "?" for cell in cells]  # data frames write "missing" as nothing
    for cell, code, (name, known) in zip(cells, codes, CODES.items(), strict=True):
        if len(code) > 1 or code not in known:
            raise DataError(
                f"{path} has the unknown code {cell[:20]!r} for {name} at line {line}. "
                f"Its codes are {' '.join(known)}, and the columns must be in the published order"
            )
    return "".join(codes)
