"""MNIST, Fashion-MNIST and other images in their format, as tensors.

A file is two zero bytes, a type (8 for bytes), the number of dimensions, each dimension as a big-endian 32-bit integer,
and then the values.
"""

from __future__ import annotations

import hashlib
import math
import os
import struct
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from bbb_experiments.data.catalogue import FASHION_MNIST, MNIST, DataSet, combine
from bbb_experiments.data.files import DataError, read, refuse_unless_allowed
from bbb_experiments.data.places import Files, files_in, obtain

if TYPE_CHECKING:
    from torch import Tensor

CLASSES = 10
_COMMON = 50  # images: by chance, so many of a class all miss a sixth of the file once in 9,000 times


@dataclass(frozen=True, eq=False)
class Digits:
    """Images (uint8, N x 28 x 28) and labels (int64, 0 to 9), in the files' order, neither split nor scaled."""

    train_images: Tensor
    train_labels: Tensor
    test_images: Tensor
    test_labels: Tensor
    checksum: str  # of the unpacked content, so the same for every form of the files

    @property
    def validation_start(self) -> int:
        """The last sixth of the training images is the validation set."""
        return len(self.train_labels) * 5 // 6


def load_mnist(folder: Path | str | None = None, *, allow_other: bool = False) -> Digits:
    """MNIST, from ``folder`` (by default ``BBB_DATA``) or else from the cache, to which it is downloaded once.

    Well-formed files with other content than the published data set's are refused unless ``allow_other`` is set.
    """
    return _published(MNIST, FASHION_MNIST, folder, allow_other)


def load_fashion_mnist(folder: Path | str | None = None, *, allow_other: bool = False) -> Digits:
    """Fashion-MNIST, as :func:`load_mnist` loads MNIST. Debian's ``dataset-fashion-mnist`` is found too."""
    return _published(FASHION_MNIST, MNIST, folder, allow_other)


def load_images(images: str, folder: Path | str | None = None) -> Digits:
    """``images`` is "mnist", "fashion-mnist", or a folder of one's own that holds four files named as MNIST's are."""
    if load := {MNIST.name: load_mnist, FASHION_MNIST.name: load_fashion_mnist}.get(images):
        return load(folder)
    files = files_in(Path(os.path.expanduser(images)), MNIST)
    if missing := [name for name in MNIST.digests if name not in files]:
        raise DataError(f"images must be mnist, fashion-mnist or a folder that holds {missing[0]}, got {images!r}")
    labels = (digits := _load(files)[0]).train_labels.tolist()
    in_both = set(labels[: digits.validation_start]) & set(labels[digits.validation_start :])
    if any(labels.count(label) >= _COMMON for label in set(labels) - in_both):
        raise DataError(
            f"the last sixth of the training images in {images} is the validation set, but it has other classes than "
            "the rest; shuffle the file"
        )
    return digits


def _published(data_set: DataSet, twin: DataSet, folder: Path | str | None, allow_other: bool) -> Digits:
    files = obtain(data_set, folder)
    digits, digests = _load(files)
    for name, digest in digests.items():
        if digest == twin.digests[name]:
            raise DataError(f"{files[name]} belongs to {twin.title}; move it to the folder {twin.subfolders[0]}")
        if digest != (published := data_set.digests[name]):
            fault = f"has the wrong checksum: SHA-256 {digest[:12]}, where {data_set.title} has {published[:12]}"
            refuse_unless_allowed(f"{files[name]} {fault}", allow_other)
    return digits


def _load(files: Files) -> tuple[Digits, dict[str, str]]:
    """The tensors, and each file's digest. The files come in pairs: images, and their labels."""
    contents = {path: read(path) for path in files.values()}
    paths, tensors = list(contents), []
    for images_path, labels_path in paths[:2], paths[2:]:
        images = _parse(images_path, contents[images_path], (28, 28))
        labels = _parse(labels_path, contents[labels_path], ()).long()
        if len(images) != len(labels):
            raise DataError(
                f"{labels_path} holds {len(labels):,} labels, but {images_path} holds {len(images):,} images"
            )
        if labels.max() >= CLASSES:
            raise DataError(f"{labels_path} holds the label {int(labels.max())}; labels run from 0 to {CLASSES - 1}")
        tensors += [images, labels]
    digests = {name: _digest(contents[path]) for name, path in files.items()}
    train_images, train_labels, test_images, test_labels = tensors
    return Digits(train_images, train_labels, test_images, test_labels, combine(digests.values())), digests


@lru_cache(maxsize=8)
def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _parse(path: Path, content: bytes, item_shape: tuple[int, ...]) -> Tensor:
    import torch

    items, dimensions = "images" if item_shape else "labels", 1 + len(item_shape)
    header, magic = struct.Struct(f">4s{dimensions}I"), bytes([0, 0, 8, dimensions])
    if not magic.startswith(content[:4]):
        raise DataError(f"{path} is not an IDX file of {items}: it begins {content[:4].hex(' ')}, not {magic.hex(' ')}")
    if len(content) < header.size:
        raise DataError(f"{path} is cut short: it ends inside its header")
    _, count, *shape = header.unpack_from(content)
    if tuple(shape) != item_shape:
        raise DataError(f"{path} has a header that claims images of shape {tuple(shape)}, not {item_shape}")
    if count < 2:
        raise DataError(f"{path} has a header that claims {count} {items}; there must be at least 2")
    if len(content) != (size := header.size + count * math.prod(shape)):
        fault = "is cut short" if len(content) < size else "is too long"
        raise DataError(f"{path} {fault}: its header claims {size:,} bytes, but it holds {len(content):,}")
    return torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=header.size).view(count, *shape)
