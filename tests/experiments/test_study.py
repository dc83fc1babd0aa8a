"""The study's protocol is fixed, and its command trains what is missing."""

import hashlib

import pytest

from bbb_experiments import registry, searches, study
from bbb_experiments.cli import main
from bbb_experiments.records import load_all
from bbb_experiments.regression import Regression
from bbb_experiments.runs import settings_of


def digest(runs):
    return hashlib.sha256(repr([sorted(run.to_dict().items()) for run in runs]).encode()).hexdigest()[:12]


def test_no_run_of_the_protocol_has_changed():
    assert digest(study.figure5()) == "1d8c9b6fdc07"
    assert digest(study.table1()) == "5155fbbc0681"
    assert digest(study.table2()) == "20830bbf46b5"
    assert digest(study.figure6()) == "e32afb83fa0b"


@pytest.mark.parametrize("pilot", ["pilot-descent", "pilot-gaussian"])
def test_each_prior_is_its_pilots_winner_with_the_rates_scaled_to_the_full_length(pilot):
    winner = settings_of(min(searches.records(pilot), key=lambda record: record.summary["val_error"]))
    rates = {name: rate and round(rate / 6, 12) for name, rate in (("lr", winner.lr), ("rho_lr", winner.rho_lr))}
    scoring = {"epochs": 600, "score_every": 20, "curve_samples": 30, "test_samples": 100, "test": True}
    assert winner.replace(seed=10, **rates, **scoring) in study.table1()


def test_each_agent_is_the_winner_of_its_pilot():
    ranked = searches.ranking(searches.records("pilot-bandit"), "projected")["settings"]
    winners = {run.name: run.replace(steps=50_000, seed=10) for run in ranked[::-1]}
    assert set(study.figure6()[:4]) == set(winners.values())


def test_the_paper_profile_is_the_study():
    planned = [run for name in ("mnist", "regression", "bandit") for run in registry.function(name, "plan")("paper")]
    assert set(planned) == {run for part in study.PARTS.values() for run in part()}


def test_no_search_used_a_seed_of_the_study():
    searched = {record.settings["seed"] for record in searches.records(*searches.choosing())}
    assert searched.isdisjoint(run.seed for part in study.PARTS.values() for run in part())


def test_the_command_trains_just_the_runs_of_a_seed(tmp_path, monkeypatch, capsys):
    tiny = [Regression(units=4, epochs=2, draws=5, seed=seed) for seed in (10, 11)]
    monkeypatch.setattr(study, "PARTS", {"tiny": lambda: tiny, "other": lambda: tiny[1:]})
    for said in "tiny: 1 run of regression: 0 finished", "tiny: 1 run of regression: 1 finished":
        assert not main(["study", "--seed", "10", "--out", str(tmp_path)])
        assert said in capsys.readouterr().out
    assert [record.settings for record in load_all(tmp_path / "records")] == [tiny[0].to_dict()]


@pytest.mark.parametrize(("given", "said"), [(["table9"], "no part 'table9'"), (["--seed", "0"], "has the seed 0")])
def test_the_command_refuses_what_the_protocol_lacks(given, said, tmp_path, capsys):
    assert main(["study", *given, "--out", str(tmp_path)]) == 2 and said in capsys.readouterr().err
