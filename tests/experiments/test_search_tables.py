"""A search's table holds its records' scores, can be traced to them, and is written by ``promote --search``."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from toy_experiment import CLEAN_COMMIT, Toy, command_fixture, make, workspace_fixture  # noqa: F401

from bbb_experiments import bandit, mnist, regression, searches
from bbb_experiments.errors import UserError
from bbb_experiments.runs import runner
from bbb_experiments.searches import tables


@pytest.mark.parametrize("name", searches.names())
def test_a_shipped_table_names_clean_commits_and_is_what_the_code_writes(name, tmp_path):
    """So a row's settings are those that its key stands for."""
    searched = searches.records(name)
    assert all(re.fullmatch("[0-9a-f]{40}", record.provenance["commit"]) for record in searched)
    written = tables.write(tmp_path / f"{name}.toml", searched)
    assert written.read_text() == (tables.FOLDER / written.name).read_text()


def test_a_row_has_the_scores_of_a_record_that_also_ships_whole():
    whole = runner.shipped_record(bandit.plans.two_buffers()[1])
    row = searches.records("bandit-asides")[0]
    assert (row.key, row.summary) == (whole.key, searches.scored(whole).summary)


def test_regret_is_projected_at_the_late_rate():
    record = replace(searches.records("bandit-long")[0], summary={"regret": 1000.0, "late_rate": 0.5})
    assert searches.scored(record).summary["projected"] == 1000 + 0.5 * (50_000 - 12_000)


def test_the_score_for_pruning_is_the_mean_of_three_validation_errors():
    record = runner.shipped_record(mnist.plans.short())
    errors = [record.summary["last_val_error"], *100 * record.arrays["pruned_val"][1:]]
    assert searches.scored(record).summary["pruning_score"] == pytest.approx(sum(errors) / 3)


def test_a_band_is_scored_on_every_fresh_point():
    record = runner.shipped_record(regression.compared("paper")[0])
    expected = -np.mean(record.arrays["held_out_log_density"])
    assert searches.scored(record).summary["whole_log_loss"] == pytest.approx(expected)


@pytest.fixture
def search(tmp_path):
    (path := tmp_path / "mine.toml").write_text('experiment = "toy"\n[[grid]]\nlr = [0.1, 9]')
    return path


@pytest.fixture
def finish(workspace):
    def finish(lr, **changes):
        (record := make(Toy(lr=lr), workspace, **changes)).save(workspace.out / "records")
        return record

    return finish


def test_the_command_tabulates_a_sound_run_and_a_diverged_one(command, search, finish):
    made = [finish(0.1), finish(9)]
    assert str(search.with_suffix(".csv")) in command("promote", "--search", search)
    rows = tables.read(search)
    assert [(row.key, row.summary) for row in rows] == [(record.key, record.summary) for record in made]
    assert [(row.diverged, row.provenance["commit"]) for row in rows] == [(False, CLEAN_COMMIT), (True, CLEAN_COMMIT)]
    assert not runner.SHIPPED.exists()


def test_a_missing_or_untraceable_run_stops_it(command, search, finish):
    finish(0.1)
    assert "finish the sweep" in command("promote", "--search", search, status=2)
    finish(9, provenance={"commit": f"{CLEAN_COMMIT}-dirty"})
    assert "-dirty" in command("promote", "--search", search, status=2)
    assert "takes no NAME" in command("promote", "toy", "--search", search, status=2)
    with pytest.raises(UserError, match="there is no table"):
        tables.read(search)


@pytest.mark.parametrize("change", [("lr = 3e-3", "lr = 2e-3"), ("units = 1200", "units = [1200, 800]")])
def test_a_table_is_refused_once_its_grids_have_changed(change, tmp_path):
    shutil.copy(tables.FOLDER / "mnist-probes.csv", tmp_path)
    (search := tmp_path / "mnist-probes.toml").write_text((tables.FOLDER / search.name).read_text().replace(*change))
    with pytest.raises(UserError, match="holds other runs"):
        tables.read(search)
