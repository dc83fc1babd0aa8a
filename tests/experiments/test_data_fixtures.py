"""The shared fixtures: generated data can be learnt, and missing data or hardware is never a silent pass."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import torch
from generated_files import write_data_folder

from bbb_experiments.data import load_fashion_mnist, load_mnist, load_mushroom

PROBE = """
import os, pathlib, pytest

@pytest.fixture(scope="session")
def allowed(any_data):
    return os.environ.get("BBB_ALLOW_OTHER_DATA")

def test_any(allowed): assert allowed == "1"
def test_later(): assert "BBB_ALLOW_OTHER_DATA" not in os.environ and os.environ["BBB_OFFLINE"] == "1"
def test_first(real_data): assert real_data.is_absolute()
def test_second(real_data): assert real_data == pathlib.Path(os.environ["BBB_DATA"])
"""


def run_probe(folder, *arguments, **variables):
    for name in ("conftest.py", "generated_files.py"):
        shutil.copy(Path(__file__).parents[1] / name, folder)
    (folder / "test_probe.py").write_text(PROBE)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("BBB_", "PYTEST_"))}
    environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
    command = [sys.executable, "-m", "pytest", "-ra", "--color=no", *arguments]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    return run.returncode, run.stdout + run.stderr


def test_without_data_each_skipped_test_is_named(tmp_path):
    status, output = run_probe(tmp_path)
    assert status == 0
    assert "2 passed, 2 skipped" in output
    assert "real-data test test_probe.py::test_first" in output
    assert "real-data test test_probe.py::test_second" in output


def test_required_data_fail_when_missing(tmp_path):
    status, output = run_probe(tmp_path, BBB_REQUIRE_DATA="1", BBB_DATA="nowhere")
    assert status == 1
    assert "1 passed, 3 errors" in output


def test_a_relative_data_folder_is_made_absolute(tmp_path):
    write_data_folder(tmp_path / "data")
    assert "2 passed" in run_probe(tmp_path, "-k", "first or second", BBB_DATA="data")[1]


def nearest_mean_accuracy(train, train_labels, test, test_labels):
    train, test = train.flatten(1).float(), test.flatten(1).float()
    means = torch.stack([train[train_labels == label].mean(dim=0) for label in train_labels.unique()])
    return (torch.cdist(test, means).argmin(dim=1) == test_labels).float().mean()


def test_generated_data_can_be_learnt(generated_data):
    digits, clothes = (load(generated_data, allow_other=True) for load in (load_mnist, load_fashion_mnist))
    training = digits.train_images, digits.train_labels
    assert nearest_mean_accuracy(*training, digits.test_images, digits.test_labels) > 0.9
    assert nearest_mean_accuracy(*training, clothes.test_images, clothes.test_labels) < 0.4
    mushrooms = load_mushroom(generated_data, allow_other=True)
    x, y = mushrooms.features, mushrooms.edible.long()
    assert nearest_mean_accuracy(x[:400], y[:400], x[400:], y[400:]) > 0.9
