"""Every form of the MNIST files loads to the same tensors, or is refused with the file and the cause."""

import gzip
import os
import pickle
import shutil
import struct
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from generated_files import digit_arrays, idx_bytes, write_digits
from hypothesis import given
from hypothesis import strategies as st

from bbb_experiments.data import CHECKSUMS, DataError, idx, load_fashion_mnist, load_mnist

ARRAYS = digit_arrays(seed=3, sizes=(30, 20))
CONTENT = {name: idx_bytes(array) for name, array in ARRAYS.items()}
IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BBB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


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
    "unpacked by a browser": lambda name, data: (f"{name}.gz", data),
    "compressed without saying so": lambda name, data: (name, gzip.compress(data)),
    "dotted": lambda name, data: (name.replace("-idx", ".idx"), data),
    "upper case": lambda name, data: (name.upper(), data),
}


@pytest.mark.parametrize("place", [".", "MNIST/raw", "mnist"])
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


DAMAGE = {
    "cut short": (IMAGES, CONTENT[IMAGES][:-1], "cut short"),
    "cut short, compressed": (IMAGES, gzip.compress(CONTENT[IMAGES])[:-20], "cut short"),
    "cut in the header": (IMAGES, CONTENT[IMAGES][:10], "cut short"),
    "empty": (LABELS, b"", "is empty"),
    "error page": (IMAGES, b"\n<!DOCTYPE html><title>403 Forbidden</title>", "HTML"),
    "compressed error page": (IMAGES, gzip.compress(b"<html>Not found</html>"), "HTML"),
    "pointer": (IMAGES, b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "bad gzip sum": (IMAGES, gzip.compress(CONTENT[IMAGES])[:-8] + bytes(8), "damaged gzip"),
    "fewer labels": (LABELS, idx_bytes(ARRAYS[LABELS][:29]), f"29 labels, but .*{IMAGES}.gz holds 30 images"),
    "header claims more": (IMAGES, header(31, 28, 28) + CONTENT[IMAGES][16:], "header claims 24,320 bytes"),
    "header claims fewer": (IMAGES, CONTENT[IMAGES] + b"\0", "holds more than"),
    "header claims none": (LABELS, header(0), "claims 0 labels"),
    "other shape": (IMAGES, header(30, 14, 56) + CONTENT[IMAGES][16:], r"\(14, 56\)"),
    "labels as images": (IMAGES, CONTENT[LABELS], "not an IDX file of images"),
    "label out of range": (LABELS, CONTENT[LABELS][:-1] + bytes([10]), "label 10"),
    "pickle": (LABELS, pickle.dumps([1, 2, 3]), "not an IDX file of labels"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_even_when_other_data_are_allowed(damage, folder, cache):
    name, data, cause = DAMAGE[damage]
    (folder / f"{name}.gz").write_bytes(data)
    with pytest.raises(DataError, match=cause) as refusal:
        load_mnist(folder, allow_other=True)
    assert str(refusal.value).startswith(str(folder / f"{name}.gz"))
    assert not list(cache.rglob("*.partial"))


@given(st.booleans(), st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused(tmp_path_factory, compressed, share):
    data = gzip.compress(CONTENT[LABELS]) if compressed else CONTENT[LABELS]
    path = tmp_path_factory.mktemp("cut") / LABELS
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(DataError, match=LABELS):
        idx.stage(path, idx.LABEL, max_bytes=1000)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (header(2**32 - 1, 28, 28), "claims 4,294,967,295 images"),
        (header(30, 2**16, 2**16), "shape"),
        (header(30, 28, 28), "holds more than"),
        (header(120_000, 28, 28), "holds more than"),
    ],
    ids=["count", "shape", "content", "content under the largest header"],
)
def test_a_bomb_is_refused_without_being_allocated(start, cause, folder, cache):
    (folder / f"{IMAGES}.gz").write_bytes(gzip.compress(start) + gzip.compress(bytes(10_000_000)) * 200)
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=cause):
            load_mnist(folder, allow_other=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000
    assert sum(path.stat().st_size for path in cache.rglob("*") if path.is_file()) == 0


def test_an_enormous_file_is_refused_by_its_size(folder):
    os.truncate(folder / f"{IMAGES}.gz", 101_000_000)
    with pytest.raises(DataError, match="far larger"):
        load_mnist(folder, allow_other=True)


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


def test_files_are_unpacked_once(folder, cache):
    def copies():
        load_mnist(folder, allow_other=True)
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in cache.glob("unpacked/[!.]*")}

    first = copies()
    assert len(first) == 4
    assert copies() == first


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1] + bytes([data[-1] ^ 1])])
def test_a_damaged_cache_mends_itself(damage, folder, cache):
    load_mnist(folder, allow_other=True)
    for path in cache.glob("unpacked/[!.]*"):
        path.write_bytes(damage(path.read_bytes()))
    assert_holds(load_mnist(folder, allow_other=True), ARRAYS)


def test_a_cache_that_cannot_be_written_is_named(folder, cache):
    cache.write_text("a file in the way")
    with pytest.raises(DataError, match="cannot be written.*BBB_CACHE"):
        load_mnist(folder, allow_other=True)


def test_an_old_torchvision_folder_is_not_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    write_digits(tmp_path / "MNIST" / "raw", ARRAYS)
    (tmp_path / "MNIST" / "processed").mkdir()
    for name in ("training.pt", "test.pt"):
        (tmp_path / "MNIST" / "processed" / name).write_bytes(pickle.dumps(Trap()))
    assert_holds(load_mnist(tmp_path, allow_other=True), ARRAYS)
    assert not (tmp_path / "unpickled").exists()


def test_processes_can_stage_the_same_file_at_once(tmp_path, cache):
    data = header(20_000, 28, 28) + bytes(range(196)) * 80_000
    (tmp_path / IMAGES).write_bytes(gzip.compress(data, compresslevel=1))
    script = (
        "import sys, pathlib; from bbb_experiments.data import idx; print(flush=True); sys.stdin.read();"
        "print(idx.stage(pathlib.Path(sys.argv[1]), idx.IMAGE, 10**8)[0])"
    )
    command = [sys.executable, "-c", script, tmp_path / IMAGES]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    for process in processes:  # all are ready before any starts
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    answers = set()
    for process in processes:
        with process:
            answers.add(process.stdout.read().strip())
    (copy,) = cache.glob("unpacked/[!.]*")
    assert answers == {str(copy)}
    assert copy.read_bytes() == data


def test_real_mnist(real_data):
    digits = load_mnist(real_data)
    assert digits.checksum == CHECKSUMS["mnist"]
    assert digits.train_images.shape == (60_000, 28, 28)
    assert digits.test_images.shape == (10_000, 28, 28)
    assert digits.train_labels[:5].tolist() == [5, 0, 4, 1, 9]
    assert digits.test_labels[:5].tolist() == [7, 2, 1, 0, 4]
    assert digits.train_images.numpy().mean() / 255 == pytest.approx(0.1307, abs=1e-4)


def test_real_fashion_mnist(real_fashion):
    clothes = load_fashion_mnist(real_fashion)
    assert clothes.checksum == CHECKSUMS["fashion-mnist"]
    assert clothes.train_labels.bincount().tolist() == [6000] * 10
    assert clothes.test_labels.bincount().tolist() == [1000] * 10


def test_real_fashion_mnist_is_never_taken_for_mnist(real_fashion, tmp_path):
    with pytest.raises(DataError, match="MNIST was not found"):
        load_mnist(real_fashion, allow_other=True)
    shutil.copytree(real_fashion, tmp_path / "MNIST")
    with pytest.raises(DataError, match="belongs to Fashion-MNIST"):
        load_mnist(tmp_path, allow_other=True)
