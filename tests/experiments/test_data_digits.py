"""Every form of the MNIST files loads to the same tensors, or is refused with the file and the cause."""

import gzip
import pickle
import struct

import numpy as np
import pytest
import torch
from generated_files import digit_arrays, idx_bytes, write_digits
from hypothesis import given
from hypothesis import strategies as st

from bbb_experiments.data import CHECKSUMS, DataError, files, load_fashion_mnist, load_images, load_mnist

ARRAYS = digit_arrays(seed=3, sizes=(30, 20))
CONTENT = {name: idx_bytes(array) for name, array in ARRAYS.items()}
IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


@pytest.fixture
def folder(tmp_path):
    write_digits(tmp_path / "data", ARRAYS)
    return tmp_path / "data"


def assert_holds(digits, arrays):
    tensors = digits.train_images, digits.train_labels, digits.test_images, digits.test_labels
    assert [tensor.dtype for tensor in tensors] == [torch.uint8, torch.int64] * 2
    for tensor, array in zip(tensors, arrays.values(), strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array)


FORMS = {
    "unpacked": lambda name, data: (name, data),
    "recompressed": lambda name, data: (f"{name}.gz", gzip.compress(data, compresslevel=9, mtime=12345)),
    "two gzip members": lambda name, data: (f"{name}.gz", gzip.compress(data[:6]) + gzip.compress(data[6:])),
    "dotted": lambda name, data: (name.replace("-idx", ".idx"), data),
}


@pytest.mark.parametrize("place", [".", "MNIST/raw", "mnist", "raw"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_loads_alike(form, place, folder, tmp_path):
    root = tmp_path / "données (copy 2) [old]"
    (root / place).mkdir(parents=True)
    for name, data in (FORMS[form](*item) for item in CONTENT.items()):
        (root / place / name).write_bytes(data)
    digits = load_mnist(root, allow_other=True)
    assert_holds(digits, ARRAYS)
    assert digits.checksum == load_mnist(folder, allow_other=True).checksum


def test_a_read_only_folder_loads_and_is_left_alone(folder):
    before = folder.stat().st_mtime_ns, sorted(folder.iterdir())
    folder.chmod(0o555)
    try:
        assert_holds(load_mnist(folder, allow_other=True), ARRAYS)
    finally:
        folder.chmod(0o755)
    assert (folder.stat().st_mtime_ns, sorted(folder.iterdir())) == before


def header(*dimensions):
    return struct.pack(f">4B{len(dimensions)}I", 0, 0, 8, len(dimensions), *dimensions)


PACKED = gzip.compress(CONTENT[IMAGES])
DAMAGE = {
    "cut short": (IMAGES, CONTENT[IMAGES][:-1], "cut short"),
    "cut short, compressed": (f"{IMAGES}.gz", PACKED[:-20], "cut short"),
    "cut in the header": (IMAGES, CONTENT[IMAGES][:10], "cut short"),
    "empty": (LABELS, b"", "is empty"),
    "error page": (f"{IMAGES}.gz", b"\n<!DOCTYPE html><title>403 Forbidden</title>", "HTML"),
    "bad gzip sum": (f"{IMAGES}.gz", PACKED[:-8] + bytes(8), "no sound gzip file .CRC"),
    "unpacked by a browser": (f"{IMAGES}.gz", CONTENT[IMAGES], "take .gz off its name"),
    "fewer labels": (LABELS, idx_bytes(ARRAYS[LABELS][:29]), f"29 labels, but .*{IMAGES}.gz holds 30 images"),
    "header claims more": (IMAGES, header(31, 28, 28) + CONTENT[IMAGES][16:], "header claims 24,320 bytes"),
    "header claims terabytes": (IMAGES, header(2**32 - 1, 28, 28) + CONTENT[IMAGES][16:], "cut short"),
    "header claims fewer": (IMAGES, CONTENT[IMAGES] + b"\0", "too long"),
    "header claims none": (LABELS, header(0), "claims 0 labels"),
    "other shape": (IMAGES, header(30, 14, 56) + CONTENT[IMAGES][16:], r"\(14, 56\)"),
    "labels as images": (IMAGES, CONTENT[LABELS], "not an IDX file of images"),
    "label out of range": (LABELS, CONTENT[LABELS][:-1] + bytes([10]), "label 10"),
    "pickle": (LABELS, pickle.dumps([1, 2, 3]), "not an IDX file of labels"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_even_when_other_data_are_allowed(damage, folder):
    name, data, cause = DAMAGE[damage]
    (folder / name).write_bytes(data)
    with pytest.raises(DataError, match=cause) as refusal:
        load_mnist(folder, allow_other=True)
    assert str(refusal.value).startswith(str(folder / name))


@given(st.sampled_from(["", ".gz"]), st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused(tmp_path_factory, suffix, share):
    data = gzip.compress(CONTENT[LABELS]) if suffix else CONTENT[LABELS]
    write_digits(folder := tmp_path_factory.mktemp("cut"), ARRAYS)
    (folder / f"{LABELS}{suffix}").write_bytes(data[: int(share * len(data))])
    with pytest.raises(DataError, match=f"{LABELS}{suffix} "):
        load_mnist(folder, allow_other=True)


def test_an_enormous_file_is_not_unpacked_to_its_end(folder, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100_000)
    (folder / f"{IMAGES}.gz").write_bytes(gzip.compress(bytes(10_000_000))[:-20])
    with pytest.raises(DataError, match="too large"):
        load_mnist(folder, allow_other=True)


def test_images_of_ones_own_need_no_leave_but_all_four_files(folder):
    assert_holds(load_images(str(folder)), ARRAYS)
    (folder / f"{LABELS}.gz").unlink()
    with pytest.raises(DataError, match=f"fashion-mnist or a folder that holds {LABELS}.gz, got '{folder}'"):
        load_images(str(folder))


def test_other_content_must_be_asked_for(folder, monkeypatch):
    with pytest.raises(DataError, match=f"{IMAGES}.gz has the wrong checksum.*BBB_ALLOW_OTHER_DATA=1"):
        load_mnist(folder)
    monkeypatch.setenv("BBB_ALLOW_OTHER_DATA", "0")
    with pytest.raises(DataError, match="wrong checksum"):
        load_mnist(folder)
    monkeypatch.setenv("BBB_ALLOW_OTHER_DATA", "maybe")
    with pytest.raises(ValueError, match="BBB_ALLOW_OTHER_DATA.*'maybe'"):
        load_mnist(folder)
    monkeypatch.setenv("BBB_ALLOW_OTHER_DATA", "1")
    assert load_mnist(folder).checksum not in CHECKSUMS.values()


@pytest.mark.parametrize("name", ARRAYS)
def test_a_change_to_any_file_is_seen_through_the_cache(name, folder):
    before = load_mnist(folder, allow_other=True).checksum
    changed = {**ARRAYS, name: ARRAYS[name][::-1]}
    write_digits(folder, changed)
    digits = load_mnist(folder, allow_other=True)
    assert_holds(digits, changed)
    assert digits.checksum != before


def test_real_mnist(real_data):
    digits = load_mnist(real_data)
    assert digits.checksum == CHECKSUMS["mnist"]
    assert digits.train_images.shape == (60_000, 28, 28)
    assert digits.test_images.shape == (10_000, 28, 28)
    assert digits.train_labels[:5].tolist() == [5, 0, 4, 1, 9]
    assert digits.test_labels[:5].tolist() == [7, 2, 1, 0, 4]
    assert digits.train_images.numpy().mean() / 255 == pytest.approx(0.1307, abs=1e-4)


def test_real_fashion_mnist(real_fashion):
    clothes = load_fashion_mnist()
    assert clothes.checksum == CHECKSUMS["fashion-mnist"]
    assert clothes.train_labels.bincount().tolist() == [6000] * 10
    assert clothes.test_labels.bincount().tolist() == [1000] * 10


def test_real_fashion_mnist_is_never_taken_for_mnist(real_fashion):
    with pytest.raises(DataError, match="belongs to Fashion-MNIST"):
        load_mnist(real_fashion, allow_other=True)
