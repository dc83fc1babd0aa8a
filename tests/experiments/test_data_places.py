"""Where the data sets are looked for, and what is said when they are not there."""

import shutil
from dataclasses import replace

import pytest
from generated_files import digit_arrays, write_digits

from bbb_experiments.data import DataError, catalogue, digits, load_fashion_mnist, load_mnist, load_mushroom, locate

ARRAYS = digit_arrays(seed=3, sizes=(10, 10))
LOADERS = {"mnist": load_mnist, "fashion-mnist": load_fashion_mnist, "mushroom": load_mushroom}


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    """No data anywhere, whatever is installed."""
    fashion = replace(catalogue.FASHION_MNIST, system_folders=(tmp_path / "system",))
    monkeypatch.setattr(digits, "FASHION_MNIST", fashion)
    monkeypatch.setitem(catalogue.DATA_SETS, "fashion-mnist", fashion)
    monkeypatch.setenv("BBB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("BBB_DATA", raising=False)


@pytest.mark.parametrize("name", LOADERS)
def test_offline_without_data_says_what_where_and_how(name, tmp_path):
    with pytest.raises(DataError) as refusal:
        LOADERS[name](tmp_path)
    data_set, message = catalogue.DATA_SETS[name], str(refusal.value)
    places = [tmp_path / data_set.subfolders[0], tmp_path / "cache" / data_set.subfolders[0]]
    for fact in [*data_set.digests, *map(str, places), "BBB_DATA=", "BBB_OFFLINE"]:
        assert fact in message
    assert "\n" not in message
    assert locate(name, tmp_path) is None
    assert not list(tmp_path.iterdir())


def test_the_argument_comes_before_the_variable_and_that_before_the_cache(tmp_path, monkeypatch):
    for place in ("cache/MNIST/raw", "variable", "argument"):
        write_digits(tmp_path / place, ARRAYS)
    assert locate("mnist") == tmp_path / "cache/MNIST/raw"
    monkeypatch.setenv("BBB_DATA", "")
    assert locate("mnist") == tmp_path / "cache/MNIST/raw"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BBB_DATA", "variable")
    assert locate("mnist") == tmp_path / "variable"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert locate("mnist", "~/argument") == tmp_path / "argument"


@pytest.mark.parametrize("named", [".", "MNIST", "MNIST/raw"])
def test_any_level_of_torchvisions_layout_may_be_named(named, generated_data):
    assert locate("mnist", generated_data / named) == generated_data / "MNIST" / "raw"


def test_a_mistaken_folder_is_not_passed_over_for_the_cache(tmp_path):
    write_digits(tmp_path / "cache/MNIST/raw", ARRAYS)
    with pytest.raises(DataError, match="dtaa does not exist"):
        load_mnist(tmp_path / "dtaa")
    (tmp_path / "mushrooms.csv").touch()
    with pytest.raises(DataError, match="mushrooms.csv is a file, not a folder"):
        load_mushroom(tmp_path / "mushrooms.csv")
    write_digits(tmp_path, dict(list(ARRAYS.items())[:3]))
    with pytest.raises(DataError, match="lacks t10k-labels-idx1-ubyte.gz"):
        load_mnist(tmp_path)
    assert locate("mnist", tmp_path) is None


def test_loose_mnist_files_are_not_taken_for_fashion_mnist(tmp_path, generated_data):
    write_digits(tmp_path / "data", ARRAYS)
    with pytest.raises(DataError, match="Fashion-MNIST was not found"):
        load_fashion_mnist(tmp_path / "data", allow_other=True)
    shutil.copytree(generated_data / "FashionMNIST/raw", tmp_path / "system")
    assert locate("fashion-mnist", tmp_path / "data") == tmp_path / "system"
    assert len(load_fashion_mnist(tmp_path / "data", allow_other=True).train_labels) == 1200


def test_an_unknown_data_set_is_named():
    with pytest.raises(DataError, match="mnist, fashion-mnist, mushroom, .*got 'cifar'"):
        locate("cifar")
