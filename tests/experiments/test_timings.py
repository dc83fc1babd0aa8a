"""The table of times holds for a chapter that is run alone, although the chapters share their runs."""

import json

import pytest

from bbb_experiments import calibration, mnist, regression, timings
from bbb_experiments.runs import runner


@pytest.fixture(scope="module")
def table():
    return timings.table()


@pytest.fixture
def seconds(table):
    return table.data


def test_one_core_is_not_cores(table):
    assert " 1 cores" not in table.caption


def built(profile):
    return json.loads((timings.FOLDER / f"timings-{profile}.json").read_text(encoding="utf-8"))["seconds"]


@pytest.mark.parametrize(
    ("chapter", "runs"), [("pruning", mnist.pruned("paper")), ("calibration", calibration.plan("paper")[0].networks)]
)
def test_under_paper_a_chapter_pays_for_the_runs_that_it_shares(seconds, chapter, runs):
    training = sum(runner.shipped_record(run).provenance["cpu_time"] for run in runs)
    assert training > 3600
    assert seconds.at[chapter, "paper, one core (s)"] > training


@pytest.mark.parametrize("profile", ["smoke", "quick"])
def test_the_front_page_pays_for_its_part_of_the_regression_chapter(seconds, profile):
    plans = regression.first_seed, regression.compared
    shared, every = (sum(run.relative_cost() for run in plan(profile)) for plan in plans)
    build, alone = built(profile), seconds[f"{profile} (s)"]
    assert alone["index"] == pytest.approx(build["index"] + build["regression"] * shared / every)
    assert alone["regression"] == build["regression"]


def test_under_recorded_nothing_is_added(seconds):
    assert seconds["recorded (s)"].drop(timings.ALL).to_dict() == built("recorded")


def test_the_whole_book_counts_a_shared_run_once(seconds):
    assert seconds.at[timings.ALL, "quick (s)"] == sum(built("quick").values())
    paper = seconds["paper, one core (s)"]
    assert paper["classification"] < paper[timings.ALL] < paper.drop(timings.ALL).sum()


def test_every_chapter_has_a_time_under_every_profile(seconds):
    assert seconds.notna().all(axis=None)
    assert set(timings.chapter_runs("paper")) <= set(seconds.index)
