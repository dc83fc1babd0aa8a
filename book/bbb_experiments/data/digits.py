"""MNIST and Fashion-MNIST as tensors."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from . import idx
from .catalogue import FASHION_MNIST, MNIST, TEST_IMAGES, TEST_LABELS, TRAIN_IMAGES, TRAIN_LABELS, DataSet, combine
from .files import BadFile, refuse_unless_allowed
from .search import obtain

if TYPE_CHECKING:
    from torch import Tensor

CLASSES = 10
ITEM_SHAPES = {TRAIN_IMAGES: idx.IMAGE, TRAIN_LABELS: idx.LABEL, TEST_IMAGES: idx.IMAGE, TEST_LABELS: idx.LABEL}


@dataclass(frozen=True, eq=False)
class Digits:
    """Images (uint8, N x 28 x 28) and labels (int64, 0 to 9), in the files' order, neither split nor scaled."""

    train_images: Tensor
    train_labels: Tensor
    test_images: Tensor
    test_labels: Tensor
    checksum: str  # of the decompressed content, so the same for every form of the files


def load_mnist(folder: Path | str | None = None, *, allow_other: bool = False) -> Digits:
    """MNIST, from ``folder`` (by default ``BBB_DATA``) or else from the cache, to which it is downloaded once.

    Well-formed files with other content than the published data set's are refused unless ``allow_other`` is set.
    """
    return load_digits(MNIST, folder, allow_other)


def load_fashion_mnist(folder: Path | str | None = None, *, allow_other: bool = False) -> Digits:
    """Fashion-MNIST, as :func:`load_mnist` loads MNIST. Debian's ``dataset-fashion-mnist`` is found too."""
    return load_digits(FASHION_MNIST, folder, allow_other)


def load_digits(data_set: DataSet, folder: Path | str | None, allow_other: bool) -> Digits:
    files = obtain(data_set, folder)
    staged, digests = {}, {}
    for name, item_shape in ITEM_SHAPES.items():
        staged[name], digests[name] = idx.stage(files[name], item_shape, data_set.max_bytes)

    # Its readers, not its MNIST class: that would unpickle a `processed` folder left by an old version.
    from torchvision.datasets.mnist import read_image_file, read_label_file

    tensors = []
    for images_name, labels_name in ((TRAIN_IMAGES, TRAIN_LABELS), (TEST_IMAGES, TEST_LABELS)):
        images, labels = read_image_file(str(staged[images_name])), read_label_file(str(staged[labels_name]))
        if len(images) != len(labels):
            cause = f"holds {len(labels):,} labels, but {files[images_name]} holds {len(images):,} images"
            raise BadFile(files[labels_name], cause)
        if labels.max() >= CLASSES:
            raise BadFile(files[labels_name], f"holds the label {int(labels.max())}; labels run from 0 to 9")
        tensors += [images, labels]

    twin = FASHION_MNIST if data_set is MNIST else MNIST
    for name, digest in digests.items():
        if digest == twin.digests[name]:
            raise BadFile(files[name], f"belongs to {twin.title}, not to {data_set.title}")
        if digest != data_set.digests[name]:
            cause = f"has the wrong checksum: SHA-256 {digest[:12]}, where {data_set.title} has "
            refuse_unless_allowed(files[name], cause + data_set.digests[name][:12], allow_other)
    train_images, train_labels, test_images, test_labels = tensors
    return Digits(train_images, train_labels, test_images, test_labels, combine(digests.values()))
