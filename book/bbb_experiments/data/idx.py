"""Checking and unpacking IDX files, the format of MNIST, before torchvision reads them.

A file is two zero bytes, a type (8 for bytes), the number of dimensions, each dimension as a big-endian 32-bit integer,
and then the values. torchvision trusts that header and reads only unpacked files.
"""

import hashlib
import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from ..storage import partial_files, write_atomically
from .environment import cache_folder
from .files import BadFile, cache_entry, chunks, content_digest, digest_of, is_compressed, reading

IMAGE, LABEL = (28, 28), ()  # the shape of one item
MAX_ITEMS = 120_000  # twice the training set


def stage(path: Path, item_shape: tuple[int, ...], max_bytes: int) -> tuple[Path, str]:
    """A checked and unpacked form of the file, and its SHA-256. The user's folder is never written to.

    An unpacked copy is named by two digests: its source's, so that a changed source is noticed, and its own, so that a
    damaged copy is.
    """
    if not is_compressed(path):
        return path, checked_digest(path, item_shape, max_bytes)
    next(checked_chunks(path, item_shape, max_bytes))  # a bad header or size is refused before any more is read
    with reading(path), path.open("rb") as file:
        entry = cache_folder() / "unpacked" / hashlib.file_digest(file, "sha256").hexdigest()[:32]
    with cache_entry(entry):
        for copy in entry.parent.glob(f"{entry.name}.*"):
            with suppress(BadFile):
                if copy.suffix == f".{content_digest(copy, max_bytes)}":
                    return copy, copy.suffix[1:]
            copy.unlink()
        for leftover in partial_files(entry.parent, entry.name):
            leftover.unlink()
        digest = checked_digest(path, item_shape, max_bytes)  # first, so that a bad file is never held in memory
        write_atomically(copy := entry.with_suffix(f".{digest}"), b"".join(chunks(path, max_bytes)))
        return copy, digest


def checked_digest(path: Path, item_shape: tuple[int, ...], max_bytes: int) -> str:
    return digest_of(checked_chunks(path, item_shape, max_bytes))


def checked_chunks(path: Path, item_shape: tuple[int, ...], max_bytes: int) -> Iterator[bytes]:
    """The decompressed content, refused as soon as it disagrees with its header."""
    content = chunks(path, max_bytes)
    first = next(content)
    promised, size = promised_size(path, first, item_shape), 0
    for chunk in chain([first], content):
        size += len(chunk)
        if size > promised:
            raise BadFile(path, f"holds more than the {promised:,} bytes that its header claims")
        yield chunk
    if size < promised:
        raise BadFile(path, f"is cut short: its header claims {promised:,} bytes, but it holds {size:,}")


def promised_size(path: Path, start: bytes, item_shape: tuple[int, ...]) -> int:
    """The size in bytes that the header at ``start`` claims for the file, if it is a header of such items."""
    items, dimensions = "images" if item_shape else "labels", 1 + len(item_shape)
    header, magic = struct.Struct(f">4s{dimensions}I"), bytes([0, 0, 8, dimensions])
    if not magic.startswith(start[:4]):
        raise BadFile(path, f"is not an IDX file of {items}: it begins {start[:4].hex(' ')}, not {magic.hex(' ')}")
    if len(start) < header.size:
        raise BadFile(path, "is cut short: it ends inside its header")
    _, count, *shape = header.unpack_from(start)
    if tuple(shape) != item_shape:
        raise BadFile(path, f"has a header that claims images of shape {tuple(shape)}, not {item_shape}")
    if not 0 < count <= MAX_ITEMS:
        raise BadFile(path, f"has a header that claims {count:,} {items}; there must be between 1 and {MAX_ITEMS:,}")
    return header.size + count * math.prod(item_shape)
