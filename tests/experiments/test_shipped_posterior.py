"""The trained network that ships with the book is the one that its record describes."""

import re
from functools import partial
from pathlib import Path

import nbformat
import pytest

import bbb
from bbb_experiments import mnist
from bbb_experiments.errors import UserError
from bbb_experiments.mnist.training import classify
from bbb_experiments.mnist.weights import load_network
from bbb_experiments.runs import runner
from bbb_experiments.workspace import Workspace

SETTINGS = mnist.recipe("slab", "paper")


def test_it_makes_the_predictions_of_its_record(real_data, tmp_path, kernel):
    images, _ = mnist.split(real_data).test
    with bbb.seeded(SETTINGS.seed, "prediction"):
        predictive = classify(mnist.shipped_posterior(), images, Workspace.open(out=tmp_path, device="cpu"), 30)
    held = runner.shipped_record(SETTINGS).arrays
    assert (predictive.mode.numpy() != held["best_predicted"]).sum() <= 2  # rounding may break a tie
    assert predictive.probs.amax(-1).numpy() == pytest.approx(held["best_confidence"], abs=2e-3)


def test_the_pruning_chapters_example_finds_its_error(real_data, monkeypatch):
    chapter = nbformat.read(Path(__file__).parents[2] / "book" / "pruning.ipynb", as_version=4)
    [example] = re.findall(r"```python\n(.*?)```", "".join(cell.source for cell in chapter.cells), re.DOTALL)
    monkeypatch.setenv("BBB_DATA", str(real_data))
    monkeypatch.setattr(mnist, "split", partial(mnist.split, size=1000))  # the test above has all the images
    printed, held = [], runner.shipped_record(SETTINGS).arrays
    exec(example, {"print": printed.append})  # noqa: S102
    whole, _, sparsest = (float(re.search(r"([\d.]+)% wrong", line)[1]) for line in printed)
    assert whole == pytest.approx(100 * (held["best_predicted"] != held["labels"])[:1000].mean(), abs=0.35)
    assert sparsest < whole + 1


def test_weights_that_cannot_be_read_are_named_with_the_remedy(tmp_path):
    (path := tmp_path / "cut.safetensors").write_bytes(b"short")
    with pytest.raises(UserError, match=r"cut\.safetensors cannot be read .*; fetch them again"):
        load_network(SETTINGS, path, "fetch them again")
