"""Small, seeded, learnable stand-ins for the data sets, in the real file formats.

``python tests/generated_files.py DIR`` writes them to a folder, for use with ``BBB_ALLOW_OTHER_DATA=1``.
"""

import gzip
import struct
import sys
from pathlib import Path

import numpy as np

from bbb_experiments.data.code_book import CODES

TRAIN_SIZE, TEST_SIZE, MUSHROOMS = 1200, 300, 600


def idx_bytes(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def digit_arrays(seed, sizes=(TRAIN_SIZE, TEST_SIZE)):
    """Each file's array. A class is a pattern of blocks; an image flips some of them, so that a few are hard."""
    random = np.random.default_rng(seed)
    patterns = random.random((10, 5, 5)) < 0.4
    arrays = {}
    for part, size in zip(("train", "t10k"), sizes, strict=True):
        labels = random.permutation(np.arange(size) % 10)
        blocks = patterns[labels] ^ (random.random((size, 5, 5)) < 0.1)
        ink = np.pad(blocks.repeat(4, axis=1).repeat(4, axis=2), ((0, 0), (4, 4), (4, 4)))
        arrays[f"{part}-images-idx3-ubyte"] = ink * random.integers(128, 256, ink.shape)
        arrays[f"{part}-labels-idx1-ubyte"] = labels
    return arrays


def write_digits(folder, arrays):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(idx_bytes(array), compresslevel=1, mtime=0))


def mushroom_rows(seed, size=MUSHROOMS):
    """Rows of codes. Half are edible. The smell tells which, as it nearly does in the real data; two more hint."""
    random = np.random.default_rng(seed)
    columns = {name: random.choice(list(codes), size) for name, codes in CODES.items()}
    edible = random.permutation(size) % 2 == 0
    columns["class"] = np.where(edible, "e", "p")
    columns["odor"] = np.where(edible, random.choice(list("aln"), size), random.choice(list("cfmpsy"), size))
    columns["bruises"] = np.where(edible ^ (random.random(size) < 0.1), "t", "f")
    columns["gill-size"] = np.where(edible ^ (random.random(size) < 0.1), "b", "n")
    return np.stack(list(columns.values()), axis=1).tolist()


def table_text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def write_data_folder(folder):
    write_digits(folder / "MNIST" / "raw", digit_arrays(seed=0))
    write_digits(folder / "FashionMNIST" / "raw", digit_arrays(seed=1))
    (folder / "mushroom").mkdir(exist_ok=True)
    (folder / "mushroom" / "agaricus-lepiota.data").write_bytes(table_text(mushroom_rows(seed=2)).encode())
    return folder


if __name__ == "__main__":
    write_data_folder(Path(sys.argv[1]))
