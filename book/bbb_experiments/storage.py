"""Writing files so that a crash or a full disk never leaves half of one under its real name."""

import os
import uuid
from pathlib import Path

from bbb_experiments.errors import UserError


def write_atomically(path: Path, contents: bytes) -> None:
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(contents)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error


def partial_files(folder: Path, stem: str) -> list[Path]:
    """What writers of ``STEM.*`` left in the folder when they were killed."""
    return list(folder.glob(f".{stem}.*.partial"))
