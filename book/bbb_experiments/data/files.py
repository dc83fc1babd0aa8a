"""The content of one data file, or an error that names the file and the cause."""

import gzip
import io
import zlib
from functools import lru_cache
from pathlib import Path

from bbb_experiments.config import switch
from bbb_experiments.errors import UserError

MAX_BYTES = 250_000_000  # five times MNIST's training images


class DataError(UserError):
    """A data file is missing, damaged, or not the one that was asked for."""


def read(path: Path) -> bytes:
    """What the file holds, unpacked if its name ends in ``.gz``."""
    try:
        with path.open("rb") as file:
            return unpack(path, file.read(MAX_BYTES + 1))
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}") from None


@lru_cache(maxsize=8)  # every run reads its data set
def unpack(path: Path, stored: bytes) -> bytes:
    if stored.lstrip().startswith(b"<"):
        raise DataError(f"{path} is an HTML page, probably left by a failed download")
    try:
        content = gzip.open(io.BytesIO(stored)).read(MAX_BYTES + 1) if path.suffix == ".gz" else stored  # noqa: SIM115
    except EOFError:
        raise DataError(f"{path} is cut short: its compressed data end early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{path} is no sound gzip file ({error}); if it is unpacked, take .gz off its name") from None
    if not content:
        raise DataError(f"{path} is empty")
    if len(content) > MAX_BYTES:
        raise DataError(f"{path} is too large: it holds over {MAX_BYTES:,} bytes")
    return content


def refuse_unless_allowed(fault: str, allow_other: bool) -> None:
    """Refuse a well-formed file with other content than the published one, unless the user has asked for that."""
    if not (allow_other or switch("BBB_ALLOW_OTHER_DATA")):
        raise DataError(f"{fault}. Replace it or, to use other data on purpose, set BBB_ALLOW_OTHER_DATA=1")
