"""UCI Mushroom as tensors."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .catalogue import MUSHROOM, MUSHROOM_TABLE
from .code_book import FEATURES
from .files import refuse_unless_allowed
from .mushroom_table import read_rows
from .search import obtain

if TYPE_CHECKING:
    from torch import Tensor

PUBLISHED_ROWS = 8124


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
    path = obtain(MUSHROOM, folder)[MUSHROOM_TABLE]
    rows = read_rows(path, MUSHROOM.max_bytes)
    checksum = hashlib.sha256("".join(",".join(row) + "\n" for row in rows).encode()).hexdigest()
    if checksum != MUSHROOM.digests[MUSHROOM_TABLE]:
        difference = "some are changed or reordered" if len(rows) == PUBLISHED_ROWS else f"it has {len(rows):,}"
        refuse_unless_allowed(path, f"has other rows than the {PUBLISHED_ROWS:,} published: {difference}", allow_other)

    import torch

    table = torch.frombuffer(bytearray("".join(rows), "ascii"), dtype=torch.uint8).view(len(rows), -1)
    features = torch.stack([table[:, column] == ord(code) for column, code in FEATURES], dim=1)
    return Mushrooms(features.float(), table[:, 0] == ord("e"), checksum)
