"""The records that ship with the book: all read, small, and from committed code."""

import re

import pytest

from bbb_experiments import bandit, bench, calibration, mnist, published, registry, regression, study
from bbb_experiments.cli import main
from bbb_experiments.errors import UserError
from bbb_experiments.records import SHIPPED, load_all
from bbb_experiments.runs import Run, runner, settings_of
from bbb_experiments.runs.verify import gap
from bbb_experiments.workspace import Workspace


def read_by_the_book():
    """The keys of the records that some page reads. A search is read from its table."""
    [comparison] = calibration.plan("paper")
    runs = [run for name in registry.planned() for run in registry.function(name, "plan")("paper")]
    runs += [mnist.plans.short(), mnist.plans.short_pruned(), mnist.plans.DIVERGED, *bandit.plans.two_buffers()]
    runs += [*regression.plan("paper"), *regression.plans.explored()]
    runs += [*comparison.networks, *calibration.plan("quick")]
    runs += [*mnist.controls("paper"), *mnist.plans.variants(), *mnist.plans.ranked()]
    runs += [mnist.recipe("mixture", "paper", 1200)]  # among the deep cuts
    records = [*map(runner.shipped_record, runs), bench.shipped(), bench.shipped_from_gpu()]
    return {record.key for record in records if record}


def test_every_file_belongs_to_a_record_that_the_book_reads():
    assert {path.stem for path in SHIPPED.rglob("*.*")} == read_by_the_book()


def test_they_stay_under_25_megabytes():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.*")) < 25e6


def test_each_names_a_clean_commit():
    assert all(re.fullmatch("[0-9a-f]{40}", record.provenance["commit"]) for record in load_all(SHIPPED))


def test_every_summary_follows_from_its_raw_outcomes(tmp_path):
    assert not main(["verify", "--sample", "0", "--out", str(tmp_path)])


def test_the_run_that_rounding_moves_most_verifies_on_this_processor(real_data, tmp_path):
    fastest = max(load_all(SHIPPED, "mnist"), key=lambda record: record.settings["lr"])
    assert not main(["verify", fastest.key, "--data", str(real_data), "--out", str(tmp_path)])


def test_a_chaotic_run_verifies_by_its_first_steps_which_still_tell_its_rate(real_data, tmp_path):
    record = runner.shipped_record(mnist.recipe("sgd", "paper", 1200, optimizer="sgd"))
    settings, run = settings_of(record), Run(Workspace.open("paper", tmp_path, real_data, "cpu"))
    replayed, slower = (run.replay(settings.replace(lr=lr)) for lr in (settings.lr, 0.75 * settings.lr))
    assert list(replayed) == ["first_costs"]
    same, other = (gap(record.arrays["first_costs"], each["first_costs"]) for each in (replayed, slower))
    assert same <= settings.tolerance < other


def test_the_ensemble_is_made_of_the_shipped_plain_networks(tmp_path):
    workspace = Workspace.open("recorded", tmp_path)
    [settings] = calibration.plan(workspace.scale("calibration"))
    compared, _bayesian, _dropout, *members = workspace.records([settings, *settings.networks])
    errors = 100 * compared.arrays["member_wrong"].mean(axis=1)
    assert errors.tolist() == pytest.approx([member.summary["test_error"] for member in members])


def shipped(runs):
    return [runner.shipped_record(run) for run in runs]


def test_table1_is_the_papers_twelve_cells_and_the_row_of_five_draws():
    table = mnist.table1(shipped(mnist.plan("paper")), "paper")
    paper = [f"{error:.2f}" for row in published.TABLE1.values() for error in row.values()]
    assert table.frame["Paper"].tolist() == [*paper, "1.32"]
    seeds = shipped(run for run in study.table1() if (run.method, run.units) == ("dropout", 800))
    chosen, last = ([each.summary[name] for each in seeds] for name in ("test_error", "last_test_error"))
    assert table.frame.set_index(["Method", "Units"]).loc["Dropout", 800].tolist() == [
        "1.33",
        f"**{sum(chosen) / 3:.2f}**",
        f"{min(chosen):.2f}–{max(chosen):.2f}",
        f"{sum(last) / 3:.2f}",
    ]
    assert "plain gradient descent for the ordinary networks, and Adam for Bayes by Backprop" in table.caption
    five, one = study.table2()[0].prior, mnist.plans.widest_mixture().prior
    assert five.sigma1 < one.sigma1 and five.sigma2 < one.sigma2 and "also has a narrower prior" in table.caption


def test_another_optimiser_or_estimator_never_passes_for_a_row_of_table1():
    table = mnist.table1(shipped([*mnist.plan("paper"), *mnist.controls("paper")]), "paper").frame
    assert not table.duplicated(["Method", "Units"]).any()
    assert {"Dropout", "Dropout, Adam", "Scale mixture, gradient descent"} < set(table["Method"])
    assert set(table.query("Method.str.startswith('Closed form')")["Paper"]) == {"–"}


def test_figure2_draws_the_mean_of_the_seeds_in_a_band_of_their_range():
    records = shipped(mnist.compared("paper"))
    last = [100 * each.arrays["test_error"][-1] for each in records if each.settings["method"] == "dropout"]
    [axes] = mnist.figure2(records, "paper").figure.axes
    band = axes.collections[1].get_paths()[0].vertices
    assert axes.lines[1].get_ydata()[-1] == pytest.approx(sum(last) / 3)
    assert sorted(set(band[band[:, 0] == 600, 1])) == pytest.approx([min(last), max(last)])


@pytest.mark.parametrize("name", ["figure2", "figure3"])
def test_the_command_draws_the_figure_that_the_chapter_does(name):
    _, needed, draw = registry.RESULTS[name]
    plans = registry.load(needed), mnist.plan
    command, chapter = (registry.load(draw)(shipped(runs("paper")), "paper") for runs in plans)
    assert command.data.equals(chapter.data) and list(command.data) == ["sgd", "dropout", "mixture"]


def test_table2_gives_the_mean_and_the_range_over_the_studys_seeds():
    errors = [100 * runner.shipped_record(run).arrays["pruned_wrong"][-2].mean() for run in study.table2()]
    table = mnist.table2([runner.shipped_record(run) for run in mnist.pruned("paper")], "paper")
    assert table.frame["Ours"].iloc[-1] == f"**{sum(errors) / 3:.2f}**"
    assert table.frame["Range over seeds"].iloc[-1] == f"{min(errors):.2f}–{max(errors):.2f}"
    assert "the paper's estimator, 5 draws a step and Adam" in table.caption


def test_our_variant_is_never_shown_as_the_papers_estimator():
    records = [runner.shipped_record(run) for run in [*mnist.pruned("paper"), *mnist.plans.variants()]]
    table, closed = (
        mnist.estimators_table(records, "paper"),
        [each for each in records if each.settings.get("closed_form")],
    )
    assert list(table.frame.index) == [
        "Five draws",
        "Two draws",
        "One draw",
        "Closed form",
        "Gradient descent",
        "Gaussian prior",
    ]
    assert table.data.at["slab", 0] == pytest.approx(mnist.statistics.mean(closed, "last_test_error"))
    assert all("our closed-form estimator" in draw(closed, "paper").caption for draw in (mnist.table2, mnist.figure4))
    assert "“Two draws” instead has 2 draws a step. " in table.caption
    with pytest.raises(UserError, match="are of the scale mixture"):
        mnist.table2([each for each in records if each.settings["method"] == "gaussian"], "paper")
