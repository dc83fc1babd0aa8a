"""The book's searches: even-handed, on seeds of their own, and won by the settings that the book uses."""

from collections import Counter
from dataclasses import replace

import pytest

from bbb_experiments import bandit, mnist, registry, searches
from bbb_experiments.presentation import LABELS
from bbb_experiments.runs import runner, settings_of

MNIST_STAGES = ("mnist-short", "mnist-long", "mnist-wide")
BANDIT_STAGES = ("bandit-short", "bandit-long", "bandit-priors", "bandit-final")


def ranked(score, *names):
    """The choices of settings in these searches, best first, on seed 0."""
    return searches.ranking(searches.records(*names), score)["settings"].tolist()


def winners(name):
    """For each optimiser and row of Table 1, the settings with the lowest validation error."""
    return {(run.optimizer, run.row): run for run in reversed(ranked("val_error", name))}


def best_agents(*names):
    return {run.name: run for run in reversed(ranked("projected", *names))}


def cells(choices):
    return [(optimizer, row) for optimizer, rows in choices.items() for row in rows]


@pytest.mark.parametrize("name", sorted(set(searches.names()) - {"bandit-asides"}))
def test_no_search_uses_a_reported_seed(name):
    searched = searches.records(name)
    reported = [*registry.function(searched[0].experiment, "plan")("paper"), *mnist.controls("paper")]
    assert {record.settings["seed"] for record in searched}.isdisjoint(run.seed for run in reported)


@pytest.mark.parametrize(("optimizer", "row"), cells(mnist.plans.CHOSEN))
def test_each_mnist_recipe_won_its_search(optimizer, row):
    assert winners("mnist-short")[optimizer, row].replace(test=True) == mnist.recipe(row, "quick", optimizer=optimizer)


@pytest.fixture(scope="module")
def stage_winners():
    return {cell: run for name in (*MNIST_STAGES, "mnist-baselines") for cell, run in winners(name).items()}


@pytest.mark.parametrize(("optimizer", "row"), cells(mnist.plans.CHOSEN_FOR_PAPER))
def test_each_paper_recipe_won_the_last_stage_that_it_had(optimizer, row, stage_winners):
    won = stage_winners[optimizer, row]
    recipe = mnist.recipe(row, "paper", won.units, won.seed, optimizer)
    rescaled = won.prior and optimizer == "adam"
    assert recipe.lr == pytest.approx(won.lr * won.epochs / 600 if rescaled else won.lr)
    assert recipe.replace(lr=won.lr, epochs=won.epochs, test_samples=won.test_samples, test=False) == won


def test_the_study_takes_the_slowest_runner_up_since_the_winner_diverged():
    tried = searches.frame(searches.records("mnist-baselines")).query("method == 'sgd'")
    first, second = tried.sort_values(["val_error", "lr"])[["lr", "init_mu_std"]].head(2).itertuples(index=False)
    assert [(run.lr, run.init_mu_std) for run in (mnist.plans.DIVERGED, mnist.plan("paper")[0])] == [first, second]
    assert runner.shipped_record(mnist.plans.DIVERGED).diverged


@pytest.mark.parametrize("stage", MNIST_STAGES)
def test_no_baseline_tried_fewer_settings_than_the_mixture(stage):
    tried = Counter((run.optimizer, run.row) for run in ranked("val_error", stage))
    assert all(tried[name, row] >= tried[name, "mixture"] for name, row in tried if row != "scaled")


def test_each_baseline_tried_as_many_settings_at_the_greatest_width_as_the_mixture():
    tried = Counter(record.settings["method"] for record in searches.records("mnist-baselines"))
    assert tried == dict.fromkeys(mnist.plans.BASELINES, len(searches.records("mnist-pruning")))


@pytest.mark.parametrize("row", ["two-draws", "five-draws", "slab"])
def test_an_estimators_full_run_is_its_best_in_the_search_with_its_rates_rescaled(row):
    full = mnist.recipe(row, "paper", 1200)
    searched = full.replace(epochs=100, lr=6 * full.lr, rho_lr=6 * full.rho_lr, test=False, test_samples=10)
    tried = ranked("pruning_score", "mnist-pruning")
    best = next(run for run in tried if (run.closed_form, run.samples) == (full.closed_form, full.samples))
    assert searched.to_dict() == pytest.approx(best.to_dict())


def test_the_papers_estimator_was_tried_with_every_number_of_draws_in_its_grid():
    assert {run.samples for run in ranked("pruning_score", "mnist-pruning") if not run.closed_form} == {1, 2, 5, 10}


def test_each_agent_had_six_settings_in_the_second_stage():
    tried = Counter(run.name for run in ranked("projected", "bandit-long"))
    assert tried == {"thompson": 6, "greedy": 6, "epsilon-1": 6}


def test_the_finalists_on_the_bandit_won_their_stages():
    won = {best_agents(stage)[name] for stage in ("bandit-long", "bandit-priors") for name in ("thompson", "greedy")}
    assert set(ranked("projected", "bandit-final")) == won


def test_each_aside_changes_one_setting_of_a_run_of_the_study():
    studied = {run.seed: run for run in bandit.plan("paper") if run.agent == "thompson"}
    for run in map(settings_of, searches.records("bandit-asides")):
        assert run.replace(steps=50_000).differences(studied[run.seed]).count("=") == 1


def test_the_pilot_starts_from_each_agents_winner_in_the_last_stage_that_it_had():
    chosen = best_agents("bandit-long", "bandit-priors") | best_agents("bandit-final")
    piloted = ranked("projected", "pilot-bandit")
    assert len(chosen) == 3 and all(best.replace(steps=30_000) in piloted for best in chosen.values())


@pytest.mark.parametrize("stage", BANDIT_STAGES)
def test_the_greedy_agents_tried_as_many_settings_as_thompson_sampling(stage):
    tried = Counter(run.agent for run in ranked("projected", stage))
    assert tried["greedy"] >= tried["thompson"] > 0


def test_settings_that_diverged_on_one_seed_are_ranked_last():
    records, best = searches.records("bandit-long"), ranked("projected", "bandit-long")[0]
    spoilt = best.replace(seed=100)
    records = [replace(r, summary={"diverged": "no"}) if settings_of(r) == spoilt else r for r in records]
    assert searches.ranking(records, "projected")["settings"].iloc[-1] == best


def test_a_pair_differs_in_one_setting_alone():
    lines = searches.pairs(searches.records("mnist-probes", "mnist-wide"), "units").groupby("line")
    [(_, pair)] = lines
    narrow, wide = pair["settings"]
    assert (narrow.units, wide) == (400, narrow.replace(units=1200))


def test_settings_count_once_however_many_seeds_and_searches_they_had():
    counts = searches.effort_table(searches.records("bandit-long", "bandit-priors", "bandit-final")).frame
    assert counts.loc["The bandit", LABELS["thompson"]].to_dict() == {"Adam": 5 + 11, "Gradient descent": 1}
