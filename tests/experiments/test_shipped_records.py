"""The records that ship with the book: complete, small, from committed code, and chosen as the book says."""

import re
from collections import Counter
from dataclasses import replace

import pytest

from bbb_experiments import bandit, calibration, mnist, published, registry, searches, sweep
from bbb_experiments.cli import main
from bbb_experiments.records import SHIPPED, load_all
from bbb_experiments.runs import Run, runner, settings_of
from bbb_experiments.runs.verify import gap
from bbb_experiments.workspace import Workspace

BANDIT_STAGES = ("short", "long", "priors", "final")


def test_they_stay_under_25_megabytes():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.*")) < 25e6


def test_each_names_a_clean_commit():
    assert all(re.fullmatch("[0-9a-f]{40}", record.provenance["commit"]) for record in load_all(SHIPPED))


def test_every_summary_follows_from_its_raw_outcomes(tmp_path):
    assert not main(["verify", "--sample", "0", "--out", str(tmp_path)])


def test_the_runs_that_rounding_moves_most_verify_on_this_processor(real_data, tmp_path):
    fastest = [record.key for record in load_all(SHIPPED, "mnist") if record.settings["lr"] == 0.01]
    assert fastest and not main(["verify", *fastest, "--data", str(real_data), "--out", str(tmp_path)])


def test_a_chaotic_run_verifies_by_its_first_steps_which_still_tell_its_rate(real_data, tmp_path):
    record = max(searches.records("mnist-baselines"), key=lambda record: record.settings["lr"])
    settings, run = settings_of(record), Run(Workspace.open("paper", tmp_path, real_data, "cpu"))
    replayed, slower = (run.replay(settings.replace(lr=lr)) for lr in (settings.lr, 4e-3))
    assert list(replayed) == ["first_costs"]
    same, other = (gap(record.arrays["first_costs"], each["first_costs"]) for each in (replayed, slower))
    assert same <= settings.tolerance < other


def winner(records):
    key = sweep.rank(records)["records"].iloc[0].split()[0]
    return next(settings_of(record) for record in records if record.key == key)


@pytest.mark.parametrize(
    ("optimizer", "row"), [(name, row) for name, rows in mnist.plans.CHOSEN.items() for row in rows]
)
def test_each_mnist_recipe_won_its_search(optimizer, row):
    tries = [
        r for r in searches.records("mnist-short") if (settings_of(r).row, r.settings["optimizer"]) == (row, optimizer)
    ]
    assert winner(tries).replace(seed=0, test=True) == mnist.recipe(row, "quick", optimizer=optimizer)


@pytest.mark.parametrize(
    ("optimizer", "row"), [(name, row) for name, rows in mnist.plans.CHOSEN_FOR_PAPER.items() for row in rows]
)
def test_each_paper_recipe_won_the_last_stage_that_it_had(optimizer, row, stage_winners):
    won = settings_of(stage_winners[optimizer, row])
    recipe = mnist.recipe("control" if row == "mixture" else row, "paper", won.units, won.seed, optimizer)
    drifts = won.prior and optimizer == "adam"
    assert recipe.lr == pytest.approx(won.lr * won.epochs / 600 if drifts else won.lr)
    assert recipe.replace(lr=won.lr, epochs=won.epochs, test_samples=won.test_samples, test=False) == won


def test_the_slowest_runner_up_stands_in_only_where_the_winner_diverged():
    tries = [record for record in searches.records("mnist-baselines") if record.settings["method"] == "sgd"]
    ranked = sorted(tries, key=lambda record: (record.summary["val_error"], record.settings["lr"]))
    first, second = ((run.lr, run.init_mu_std) for run in map(settings_of, ranked[:2]))
    plain = [run for run in mnist.plan("paper") if (run.row, run.optimizer) == ("sgd", "sgd")]
    assert {run.units: (run.lr, run.init_mu_std) for run in plain} == {400: first, 800: second, 1200: first}
    assert runner.shipped_record(plain[0].replace(units=800)).diverged
    assert [name.split(", at ")[1] for name in mnist.settings_table(plain, "paper").frame["Method"]] == [
        "400 and 1200 units",
        "800 units",
    ]


@pytest.fixture(scope="module")
def stage_winners():
    stages = *searches.STAGES, "mnist-baselines"
    return {cell: run for name in stages for cell, run in searches.winners(searches.records(name)).items()}


@pytest.mark.parametrize("stage", searches.STAGES)
def test_no_baseline_had_fewer_tries_than_the_mixture(stage):
    tries = Counter((run.optimizer, run.row) for run in map(settings_of, searches.records(stage)))
    assert all(tries[name, row] >= tries[name, "mixture"] for name, row in tries if row != "scaled")


def test_each_baseline_had_as_many_tries_at_the_greatest_width_as_the_mixture():
    tries = Counter(record.settings["method"] for record in searches.records("mnist-baselines"))
    assert tries == dict.fromkeys(mnist.plans.BASELINES, len(searches.records("mnist-pruning")))


def test_each_agent_had_six_settings_in_the_second_stage():
    tries = searches.projections(searches.records("bandit-long")).groupby("agent")["settings"]
    assert tries.size().to_dict() == {"thompson": 6, "greedy": 6, "epsilon-1": 6}


def best_agents(*stages):
    tries = searches.projections([record for stage in stages for record in searches.records(f"bandit-{stage}")])
    return tries.groupby("agent")["settings"].first()


def test_the_finalists_on_the_bandit_won_their_stages():
    finalists = searches.projections(searches.records("bandit-final"))["settings"]
    assert set(finalists) == {best for stage in ("long", "priors") for best in best_agents(stage).drop("epsilon-1")}


def test_the_asides_are_the_unforgetting_run_and_the_greedy_runner_up():
    _, runner_up = searches.projections(searches.records("bandit-final")).query("agent == 'greedy'")["settings"]
    expected = [bandit.plans.two_buffers()[1], *(runner_up.replace(steps=50_000, seed=seed) for seed in range(5))]
    assert [*map(settings_of, searches.records("bandit-asides"))] == expected


def test_each_agent_won_the_last_stage_that_it_had():
    chosen = *best_agents("final"), best_agents("long", "priors")["epsilon-1"]
    assert len(chosen) == 3 and all(best.replace(steps=50_000) in bandit.plan("paper") for best in chosen)


@pytest.mark.parametrize("stage", BANDIT_STAGES)
def test_the_greedy_agents_had_as_many_tries_as_thompson_sampling(stage):
    tries = Counter(run.agent for run in sweep.load(searches.results.FOLDER / f"bandit-{stage}.toml"))
    assert tries["greedy"] >= tries["thompson"] > 0


@pytest.mark.parametrize("stage", BANDIT_STAGES)
def test_no_two_settings_of_a_search_on_the_bandit_have_one_label(stage):
    rows = searches.projections_table(searches.records(f"bandit-{stage}")).frame
    assert not rows.duplicated(["Agent", "Settings"]).any()


def test_regret_is_projected_at_the_late_rate():
    record = searches.records("bandit-long")[0]
    record = replace(record, summary={"regret": 1000.0, "late_rate": 0.5})
    assert searches.projections([record])["projected"].item() == 1000 + 0.5 * (50_000 - 12_000)


def test_settings_that_diverged_on_one_seed_are_projected_last():
    records = searches.records("bandit-long")
    best = searches.projections(records)["settings"].iloc[0]
    spoilt = best.replace(seed=100)
    records = [replace(r, summary={"diverged": "no"}) if settings_of(r) == spoilt else r for r in records]
    assert searches.projections(records)["settings"].iloc[-1] == best


@pytest.mark.parametrize(
    ("search", "experiment"),
    [
        *((name, mnist) for name in (*searches.STAGES, "mnist-probes", "mnist-baselines")),
        *((f"bandit-{stage}", bandit) for stage in BANDIT_STAGES),
    ],
)
def test_no_search_uses_a_reported_seed(search, experiment):
    searched = {record.settings["seed"] for record in searches.records(search)}
    assert searched.isdisjoint(run.seed for run in experiment.plan("paper"))


def test_the_shipped_runs_learned(tmp_path):
    workspace = Workspace.open("recorded", tmp_path)
    mixtures = workspace.records([mnist.recipe("mixture", scale) for scale in ("quick", "paper")])
    assert all(mixture.summary["test_error"] <= 2.0 for mixture in mixtures)
    agents = bandit.summaries(workspace.records(bandit.plan(workspace.scale("bandit"))))
    assert agents.query("agent == 'thompson'")["late_rate"].mean() < 2.590 / 5  # a fifth of never eating


def test_the_ensemble_is_made_of_the_shipped_plain_networks(tmp_path):
    workspace = Workspace.open("recorded", tmp_path)
    [settings] = calibration.plan(workspace.scale("calibration"))
    compared, _bayesian, _dropout, *members = workspace.records([settings, *settings.networks])
    errors = 100 * compared.arrays["member_wrong"].mean(axis=1)
    assert errors.tolist() == pytest.approx([member.summary["test_error"] for member in members])


def test_the_search_for_pruning_scores_three_validation_errors_alike():
    records = searches.records("mnist-pruning")
    scores = [(r.summary["last_val_error"] + 100 * r.arrays["pruned_val"][1:].sum()) / 3 for r in records]
    assert searches.pruning_ranking(records)["score"].tolist() == pytest.approx(sorted(scores))
    assert all(not record.settings["test"] and record.settings["seed"] == 100 for record in records)


def test_table1_is_the_papers_twelve_cells_and_the_second_table_has_the_rest():
    records = [runner.shipped_record(run) for run in mnist.plan("paper")]
    first, second = (table(records, "paper").frame for table in (mnist.table1, mnist.details_table))
    assert first["Paper"].tolist() == [f"{error:.2f}" for row in published.TABLE1.values() for error in row.values()]
    assert "closed-form slab" in mnist.table1(records, "paper").caption
    assert len(second) == len({(run.row, run.units, run.optimizer) for run in mnist.plan("paper")})


@pytest.fixture(scope="module")
def narrowest():
    return [runner.shipped_record(run) for run in mnist.plan("paper") if run.units == 400]


def of_dropout(optimizer, seed=0):
    return runner.shipped_record(mnist.recipe("dropout", "paper", 400, seed, optimizer))


def test_table1_has_the_baselines_by_gradient_descent_and_by_adam_beside_them(narrowest):
    table = mnist.table1(narrowest, "paper")
    cells = table.frame.set_index(["Method", "Units"])
    by_adam = sum(of_dropout("adam", seed).summary["test_error"] for seed in range(3)) / 3
    assert cells.at[("Dropout", 400), "Ours"] == f"**{of_dropout('sgd').summary['test_error']:.2f}**"
    assert cells.at[("Dropout", 400), "Adam instead"] == f"{by_adam:.2f}"
    assert cells.at[("Scale mixture", 400), "Adam instead"] == "–"
    assert "plain gradient descent for no regulariser and dropout" in table.caption
    named = set(mnist.details_table(narrowest, "paper").frame["Method"])
    assert {name for name in named if "Dropout" in name} == {"Dropout, Adam", "Dropout, gradient descent"}


def test_figures_2_and_3_draw_the_baselines_under_both_optimisers(narrowest):
    curves, weights = (figure(narrowest, "paper") for figure in (mnist.figure2, mnist.figure3))
    for axes, optimizer in zip(curves.figure.axes, ("sgd", "adam"), strict=True):
        assert axes.lines[1].get_ydata() == pytest.approx(100 * of_dropout(optimizer).arrays["test_error"])
    assert list(weights.data) == ["sgd", "dropout", "mixture", "sgd_adam", "dropout_adam"]
    assert {of_dropout(name).key for name in ("sgd", "adam")} < {record.key for record in weights.records}


@pytest.mark.parametrize("name", ["figure2", "figure3"])
def test_the_command_draws_the_figure_that_the_chapter_does(name):
    _, needed, draw = registry.RESULTS[name]
    command, chapter = (
        registry.load(draw)([runner.shipped_record(run) for run in runs("paper")], "paper")
        for runs in (registry.load(needed), mnist.plan)
    )
    assert command.data.equals(chapter.data) and "dropout_adam" in command.data


def test_runs_by_adam_alone_fill_the_same_exhibits(narrowest):
    records = [record for record in narrowest if record.settings["optimizer"] == "adam"]
    table, curves = mnist.table1(records, "paper"), mnist.figure2(records, "paper")
    assert "Adam instead" not in table.frame and len(curves.figure.axes) == 1
    assert all("The optimiser is Adam." in each.caption for each in (table, curves))


def test_table2_gives_the_mean_over_the_seeds_and_each_of_them(narrowest):
    seeds = [runner.shipped_record(mnist.recipe("mixture", "paper", 400, seed)) for seed in range(3)]
    errors = [100 * record.arrays["pruned_snr"][-2] for record in seeds]
    last = mnist.table2(narrowest, "paper").frame.iloc[-1]
    assert last["Ours"] == f"**{sum(errors) / 3:.2f}**"
    assert last["Our seeds"] == " / ".join(f"{error:.2f}" for error in errors)


@pytest.mark.parametrize("row", ["two-draws", "five-draws", "slab"])
def test_an_estimators_full_run_is_its_best_in_the_search_with_the_drift_kept(row):
    full = mnist.recipe(row, "paper", 1200)
    searched = full.replace(epochs=100, lr=6 * full.lr, rho_lr=6 * full.rho_lr, seed=100, test=False, test_samples=10)
    tries = [
        record
        for record in searches.records("mnist-pruning")
        if (record.settings["closed_form"], record.settings["samples"]) == (full.closed_form, full.samples)
    ]
    best = min(tries, key=lambda record: searches.pruning_ranking([record])["score"].item())
    assert searched.to_dict() == pytest.approx(settings_of(best).to_dict())


def test_the_papers_estimator_was_tried_with_every_number_of_draws_in_its_grid():
    tries = [settings_of(record) for record in searches.records("mnist-pruning")]
    assert {run.samples for run in tries if not run.closed_form} == {1, 2, 5, 10}


def test_the_mixtures_row_has_the_estimator_that_scored_best_on_the_validation_set_at_full_length():
    rows = "two-draws", "five-draws", "slab"
    finalists = [runner.shipped_record(mnist.recipe(row, "paper", 1200)) for row in rows]
    best = min(finalists, key=lambda record: searches.pruning_ranking([record])["score"].item())
    assert settings_of(best) == mnist.recipe("mixture", "paper", 1200)
