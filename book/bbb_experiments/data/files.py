"""Reading files that may be damaged or enormous, and writing to a cache that several processes share."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ..config import switch
from ..errors import UserError
from .environment import cache_folder

CHUNK = 1 << 20

# How the files begin that people most often have in place of the data.
IMPOSTORS = {
    (b"<",): "an HTML or XML page, probably left by a failed download",
    (b"PK\x03\x04",): "a zip archive or a workbook: unpack it, or save it as CSV",
    (b"version https://git-lfs",): "a Git LFS pointer: run `git lfs pull`",
}


class DataError(UserError):
    """A data file is missing, damaged, or not the one that was asked for."""


class BadFile(DataError):
    """A file that is refused. The message reads ``<path> <cause>``."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path} {self.cause}"


def refuse_unless_allowed(path: Path, cause: str, allow_other: bool) -> None:
    """Refuse a well-formed file with other content than the published one, unless the user has asked for that."""
    if not (allow_other or switch("BBB_ALLOW_OTHER_DATA")):
        raise BadFile(path, f"{cause}. Replace it or, to use other data on purpose, set BBB_ALLOW_OTHER_DATA=1")


def is_compressed(path: Path) -> bool:
    """Whether the file is gzip, going by its content: browsers unpack files and keep their names."""
    with reading(path), path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read ``path`` into an error that names it."""
    try:
        yield
    except EOFError:
        raise BadFile(path, "is cut short: its compressed data end early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise BadFile(path, f"is a damaged gzip file: {error}") from None
    except OSError as error:
        raise BadFile(path, f"cannot be read: {error.strerror or error}") from None


def chunks(path: Path, max_bytes: int) -> Iterator[bytes]:
    """The file's decompressed content, a megabyte at a time, and never more than ``max_bytes`` of it."""
    too_large = BadFile(path, f"is far larger than this data set: it holds over {max_bytes:,} bytes")
    with reading(path), gzip.open(path) if is_compressed(path) else path.open("rb") as file:
        if path.stat().st_size > max_bytes:
            raise too_large
        chunk, size = file.read(CHUNK), 0
        if not chunk:
            raise BadFile(path, "is empty")
        for beginnings, kind in IMPOSTORS.items():
            if chunk.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(beginnings):
                raise BadFile(path, f"is not a data file but {kind}")
        while chunk:
            size += len(chunk)
            if size > max_bytes:
                raise too_large
            yield chunk
            chunk = file.read(CHUNK)


def content_digest(path: Path, max_bytes: int) -> str:
    """The SHA-256 of the file's decompressed content."""
    return digest_of(chunks(path, max_bytes))


def digest_of(content: Iterator[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in content:
        digest.update(chunk)
    return digest.hexdigest()


@contextmanager
def cache_entry(path: Path) -> Iterator[None]:
    """Hold the lock on one entry of the cache, so that a single process makes it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            yield
    except OSError as error:
        fault = f"The cache {cache_folder()} cannot be written: {error.strerror or error}"
        raise DataError(f"{fault}. Set BBB_CACHE to another folder") from None
