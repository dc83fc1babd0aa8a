"""A researcher changes one thing: the result says what it is of, and stands beside none of the paper's numbers."""

import gzip
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from toy_experiment import command_fixture, workspace_fixture  # noqa: F401

from bbb_experiments import bandit, mnist, regression
from bbb_experiments.data import load_fashion_mnist, load_images
from bbb_experiments.errors import UserError
from bbb_experiments.mnist import Mnist
from bbb_experiments.presentation import Figure
from bbb_experiments.records import load_all
from bbb_experiments.runs import runner

TINY = {"units": 4, "epochs": 2, "train_size": 64, "test_samples": 1}
MNIST = 'experiment = "mnist"\n[settings]\n' + "".join(f"{name} = {value}\n" for name, value in TINY.items())


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    """They take most of the time, and test_presentation.py has them."""
    monkeypatch.setattr(Figure, "render", lambda *given: b"")


@pytest.fixture
def settings(tmp_path):
    def write(text):
        (path := tmp_path / "My priors.toml").write_text(text)
        return path

    return write


def test_own_settings_on_own_images_get_a_row_each_and_their_own_files(command, workspace, settings, generated_data):
    images = generated_data / "FashionMNIST" / "raw"
    file = settings(MNIST + '[[grid]]\npi = [0.1, 0.5]\nseed = [0, 1]\n[[grid]]\nmethod = "dropout"')
    command("run", "--settings", file, "--images", images)
    names = [f"{name}-my-priors-raw" for name in ("figure2", "figure3", "figure4", "table1", "table2")]
    assert sorted(path.stem for path in workspace.out.glob("*.csv")) == names
    checksum, records = load_images(str(images)).checksum, load_all(workspace.out / "records")
    assert [record.data for record in records] == [checksum] * 5
    for name in names:
        caption = (workspace.out / f"{name}.tex").read_text()
        assert f"own settings, on the images in raw (checksum {checksum[:8]})" in caption
        assert r"\cite{bbb} credits" in caption
        assert r"\texttt{pi} 0.1 or 0.5," in caption and "MNIST}" not in caption and "paper" not in caption.lower()

    curves, _, ratios, errors, pruned = (pd.read_csv(workspace.out / f"{name}.csv", index_col=0) for name in names)
    rows = ["Bayes by Backprop, scale mixture, pi=0.1", "Bayes by Backprop, scale mixture, pi=0.5", "Dropout"]
    assert list(errors.index) == list(pruned.index) == list(curves)[:3] == rows and "Dropout" not in ratios
    seeds = pd.DataFrame(record.summary for record in records if record.settings["pi"] == 0.1).mean()
    assert errors.loc[rows[0], ["error", "seeds"]].tolist() == pytest.approx([seeds["test_error"], 2])
    assert pruned.at[rows[0], "0%"] == pytest.approx(seeds["last_test_error"])
    assert "5 passed" in command("verify", "--records", workspace.out / "records")


def test_ordinary_networks_get_every_result_but_the_one_on_bayesian_weights(
    command, workspace, settings, generated_data
):
    command("run", "--settings", settings(MNIST + 'method = "dropout"'), "--images", generated_data / "MNIST" / "raw")
    assert sorted(path.stem.split("-")[0] for path in workspace.out.glob("*.csv")) == [
        "figure2",
        "figure3",
        "table1",
        "table2",
    ]


def test_images_that_are_sorted_by_class_are_refused(generated_data, tmp_path):
    images = shutil.copytree(generated_data / "MNIST" / "raw", tmp_path / "images")
    labels = gzip.decompress((path := images / "train-labels-idx1-ubyte.gz").read_bytes())
    path.write_bytes(gzip.compress(labels[:8] + bytes(sorted(labels[8:]))))
    with pytest.raises(UserError, match="validation set, but it has other classes than the rest; shuffle"):
        load_images(str(images))


def test_images_that_are_replaced_get_a_run_of_their_own(workspace, generated_data, tmp_path):
    run, records = Mnist(**TINY, images=str(tmp_path / "images")), []
    for source in "MNIST", "FashionMNIST":
        shutil.copytree(generated_data / source / "raw", run.images, dirs_exist_ok=True, copy_function=shutil.copy)
        records += workspace.train([run])
    assert records[0].data != records[1].data == load_images(run.images).checksum


def test_the_books_runs_on_fashion_mnist(command, workspace, real_fashion, monkeypatch):
    monkeypatch.setitem(mnist.plans.SCALES, "smoke", {name: TINY[name] for name in TINY if name != "units"})
    command("run", "table2", "figure2", "--images", "fashion-mnist", "--profile", "smoke")
    table = (workspace.out / "table2-fashion-mnist.md").read_text()
    assert table.startswith("**Classification error on Fashion-MNIST after pruning.**") and "Paper" not in table
    assert set(pd.read_csv(workspace.out / "figure2-fashion-mnist.csv")["data"]) == {"Fashion-MNIST"}
    labels = load_fashion_mnist().test_labels[:64].tolist()
    assert all(record.arrays["labels"].tolist() == labels for record in load_all(workspace.out / "records"))


def test_own_settings_of_another_experiment(command, workspace, settings):
    command("run", "--settings", settings('experiment = "regression"\n[settings]\nunits = 4\nepochs = 1\ndraws = 2'))
    caption = (workspace.out / "figure5-my-priors.tex").read_text()
    assert r"\texttt{units} 4," in caption and "(bbb, own settings.)" in caption


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (MNIST, ["figure6"], "no result 'figure6' of mnist; there are table1"),
        (MNIST, ["--images", "cifar"], "fashion-mnist or a folder that holds train-images"),
        (MNIST, ["--images", "mushroom"], "for a folder, write ./mushroom"),
        (MNIST, ["--images", "wine"], "for a folder, write ./wine"),
        (MNIST + '[grid]\nimages = ["mnist", "fashion-mnist"]', [], "of one set of images"),
        (MNIST + "test = false", [], "test must be true"),
        ('experiment = "bandit"', ["--images", "fashion-mnist"], "bandit has no setting 'images'"),
        ('experiment = "bandit"\n[grid]\nlr = [0.1, 0.2]', [], "differ in lr would be averaged"),
        ('experiment = "regression"\n[grid]\npi = [0.1, 0.2]', [], "differ in pi would be averaged"),
        ('experiment = "nuts"', [], "nuts has no table or figure"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_any_training(command, workspace, settings, text, arguments, message):
    assert message in command("run", *arguments, "--settings", settings(text), status=2)
    assert not list(workspace.out.iterdir())


def test_other_images_under_mnists_name_are_named_for_what_they_are(workspace, generated_data, monkeypatch):
    monkeypatch.setenv("BBB_ALLOW_OTHER_DATA", "1")
    records = workspace.open("smoke", data=generated_data).train([Mnist(**TINY | {"units": 400})])
    for draw in mnist.table1, mnist.table2, mnist.details_table, mnist.figure2:
        exhibit = draw(records, "paper")
        assert not any(word in exhibit.heading for word in ("MNIST", "Table", "Figure"))
        assert f"on other data (checksum {records[0].data[:8]})" in exhibit.latex("paper")
        assert exhibit.data.filter(["paper", "poster"]).isna().all(axis=None)


@pytest.mark.parametrize(
    ("draw", "plan"),
    [(mnist.table1, mnist.plan), (bandit.figure6, bandit.plan), (regression.figure5, regression.compared)],
)
def test_runs_with_different_priors_are_not_taken_for_seeds(draw, plan):
    record = runner.shipped_record(next(run for run in plan("paper") if run.pi))
    other = replace(record, settings=record.settings | {"pi": 0.25, "seed": 1})
    with pytest.raises(UserError, match="differ in pi would be averaged as if they were seeds"):
        draw([record, other], "paper")
