"""The numbers in the prose of unsaid.ipynb, and checks of what it says of the shipped searches."""

from collections import Counter

import numpy as np

from bbb_experiments import bandit, mnist, published, searches
from bbb_experiments.mnist import statistics
from bbb_experiments.runs import runner

short, longer, finalists = (searches.records(name) for name in searches.STAGES)
probes = searches.records("mnist-probes")

# The recipe
recipe = mnist.recipe("mixture", "paper", units=1200)
assert (recipe.pi, recipe.neg_log_sigma1, recipe.neg_log_sigma2, recipe.closed_form) == (0.75, 2, 8, "slab")
assert (recipe.beta2, recipe.init_sigma, recipe.lr, recipe.rho_lr) == (0.9, 0.025, 5e-4, 5e-4)
seeds = [runner.shipped_record(run) for run in mnist.plan("paper") if run.replace(seed=0) == recipe]
on_test, seed_count = statistics.mean_pruned_errors(seeds), len(seeds)
headline_whole, headline_pruned = on_test[0], on_test[0.98]
assert headline_pruned - headline_whole <= 0.3

# One setting at a time
faithful = searches.frame(short).query("row == 'mixture'")
accurate, sparse = (faithful.sort_values(by).iloc[0] for by in ("val_error", "pruned_95"))
assert accurate.pruned_95 > accurate.val_error + 1 and sparse.pruned_95 > 1.7
by_shares = searches.pairs(searches.frame(short).query("method == 'mixture'"), "kl_shares", "val_error").dropna()
assert (by_shares["geometric"] < by_shares["uniform"]).mean() > 0.5

# A better bound is not a better classifier
one_prior = faithful.query("neg_log_sigma2 == 6")  # so that all bound the same evidence
loose, tight = (one_prior.sort_values(by).iloc[0] for by in ("last_val_error", "free_energy"))
loose_likelihood = loose.likelihood_cost / 1000
assert loose.free_energy > 2 * tight.free_energy and loose.last_val_error < tight.last_val_error

# What geometric shares do under Adam
narrow = searches.frame(probes).query("units == 400")
clipped = narrow.query("kl_shares == 'geometric' and beta2 == 0.9").iloc[0]
others = narrow.nlargest(3, "last_val_error")
other_errors = others["last_val_error"].agg(["min", "max"])
looseness = clipped.free_energy / others["free_energy"].min()
assert clipped.last_val_error < other_errors["min"] - 0.3 and looseness > 2

# How far to let it drift
drifted = searches.drift_chart([*longer, *finalists]).data.query("row != 'scaled'")
drifted = drifted.assign(lost=drifted["pruned_95"] - drifted["last_val_error"])
level = drifted.query("0.099 < drift < 0.301")["last_val_error"].agg(["min", "max"])
spiked, plain = (drifted.query(f"row == '{row}'").sort_values("lost").iloc[0] for row in ("mixture", "gaussian"))
paper_lost = published.TABLE2[0.95] - published.TABLE2[0]
assert drifted["drift"].corr(drifted["median_sigma"]) > 0.8 and spiked.drift == drifted["drift"].max()
assert set(drifted.query("lost < 0.15")[["row", "units"]].itertuples(index=False)) == {("gaussian", plain.units)}

uniform = searches.frame([*longer, *probes]).query("method == 'mixture' and kl_shares == 'uniform'").reset_index()
kept, scaled = (uniform.query(f"row == '{row}'").sort_values("pruned_95").iloc[0] for row in ("mixture", "scaled"))
assert (kept.optimizer, scaled.optimizer) == ("sgd", "adam")
assert all(run.pruned_95 < run.last_val_error + 0.15 < 2.5 for run in (kept, scaled))
assert min(kept.last_val_error, scaled.last_val_error) > level["min"] + 0.3

wide = searches.frame(probes).query("units == 1200").reset_index().iloc[0]
full = runner.shipped_record(mnist.recipe("control", "paper", units=1200))
full_pruned = statistics.pruned_errors(full, "val")[0.95]
assert np.isclose(wide.lr * wide.epochs, full.settings["lr"] * full.settings["epochs"])
assert full_pruned > 2 * wide.pruned_95

# Accuracy and pruning together
estimators = searches.records("mnist-pruning")
scored = searches.pruning_ranking(estimators)
slab = scored.query("closed_form == 'slab'").iloc[0]
drawn, five_draws = (scored[scored["samples"] == draws].iloc[0] for draws in (2, 5))
alike = scored[(scored["lr"] == slab.lr) & (scored["rho_lr"] == slab.rho_lr) & (scored["closed_form"] != "slab")]
one_draw, two_draws, ten_draws = (alike[alike["samples"] == draws].iloc[0] for draws in (1, 2, 10))
shared = ["units", "epochs", "seed", "lr", "beta2", "samples", "kl_shares", "init_sigma", "init_mu_std"]
assert one_draw[shared].tolist() == wide[shared].tolist() and one_draw.rho_lr == wide.lr
assert wide.pruned_95 - one_draw.pruned_95 > 0.12
assert one_draw.score - slab.score > 0.12  # a standard error
assert abs(drawn.score - slab.score) < 0.01 and five_draws.rho_lr == drawn.rho_lr > slab.rho_lr
assert five_draws.score == scored["score"].min() and slab.score - five_draws.score < 0.12
assert five_draws.pruned_95 == five_draws.last_val_error and five_draws.pruned_98 > slab.pruned_98
assert ten_draws.last_val_error == scored["last_val_error"].min() and ten_draws.pruned_98 > two_draws.pruned_98
median = {  # in decades, by the closed form, for one draw at the slab's best rates
    run.settings.get("closed_form"): statistics.snr_cut(run, 0.5)
    for run in estimators
    if [run.settings[name] for name in ("lr", "rho_lr", "samples")] == [slab.lr, slab.rho_lr, 1]
}
median_drop = 10 ** (median[None] - median["slab"])
assert median_drop > 5

# At full length, the closed form stands deeper cuts
full_slab, full_two, full_five, gaussian = (
    searches.pruning_ranking([runner.shipped_record(mnist.recipe(row, "paper", 1200))]).iloc[0]
    for row in ("slab", "two-draws", "five-draws", "gaussian")
)
at_length = {"slab": full_slab, "two": full_two, "five": full_five}
lost = {name: run.pruned_98 - run.last_val_error for name, run in at_length.items()}
assert lost["slab"] <= 0.3 < min(lost["two"], lost["five"])
lost95 = {name: round(run.pruned_95 - run.last_val_error, 2) for name, run in at_length.items()}
assert max(lost95["two"], lost95["five"]) <= 0.15 < lost95["slab"] < 0.2 and full_five.rho_lr == 7.5e-4
for brief, long in (drawn, full_two), (five_draws, full_five):
    assert 0 < long.score - full_slab.score < 0.12 and long.pruned_99 > full_slab.pruned_99 + 1
    assert long.last_val_error < full_slab.last_val_error and long.pruned_95 < full_slab.pruned_95
    assert full_slab.signal_removed < brief.signal_removed < long.signal_removed
assert gaussian.neg_log_sigma1 == full_slab.neg_log_sigma1 and gaussian.score < full_slab.score
mixture_tries = len(estimators)

# The baselines get as many tries
baselines = searches.records("mnist-baselines")
rivals = searches.frame(baselines).reset_index()
rival = {row: record.summary["last_val_error"] for (_, row), record in searches.winners(baselines).items()}
plain_errors = rivals.query("method == 'sgd'")["val_error"].agg(["min", "max"])
dropout_errors = rivals.query("method == 'dropout'")["val_error"].agg(["min", "max"])
assert rivals["method"].value_counts().to_dict() == {"dropout": mixture_tries, "sgd": mixture_tries}
assert rival["dropout"] < slab.last_val_error < rival["sgd"] and dropout_errors["max"] < plain_errors["min"]
tried = [mnist.Mnist.from_dict(each.settings) for each in (*short, *longer, *finalists, *estimators, *baselines)]
judged_tries = Counter(run.row for run in tried if run.optimizer == mnist.plans.optimizer_of(run.row))
in_all = Counter(run.row for run in tried)
assert judged_tries["sgd"] == judged_tries["dropout"] and in_all["sgd"] == in_all["dropout"] >= in_all["mixture"]
assert runner.shipped_record(mnist.plans.DIVERGED).diverged
assert rivals.query("method == 'sgd'")["val_error"].rank(method="min").tolist().count(2) == 3
assert 2 * mnist.recipe("sgd", "paper", 800, optimizer="sgd").lr == mnist.plans.DIVERGED.lr

# The bandit
mushrooms = searches.records("bandit-short")
agents, steps = searches.frame(mushrooms), mushrooms[0].settings["steps"]
regret = agents["regret"].unstack("seed")
thompson, greedy = (regret.mean(axis=1, skipna=False).xs(agent, level="agent") for agent in ("thompson", "greedy"))
thompson_regret, greedy_regret = (each.agg(["min", "max"]) for each in (thompson, greedy))
wins = np.mean(thompson.to_numpy()[:, None] < greedy.to_numpy())
stalled = (agents.query("agent == 'greedy'")["late_rate"].unstack("seed") > 2).any(axis=1).sum()
seed_gap = (regret.max(axis=1) - regret.min(axis=1)).median()
assert 0.5 < wins < 1 and thompson.size == greedy.size

# A short search picks the wrong agent
long_lived = searches.records("bandit-long")
ranked = searches.projections(long_lived)
late_rates = searches.frame(long_lived).query("kl_shares == 'geometric'").groupby("lr")["late_rate"].mean()
slow, *between, fast = late_rates.reset_index().itertuples()
worst = ranked.tail(2)
poison = worst["poison_eaten"].sum() / worst["regret"].sum()
projected = ranked.groupby("agent")["projected"].min()
assert late_rates.is_monotonic_increasing and ranked.query("agent == 'thompson'")["settings"].iloc[0].lr == slow.lr
assert {run.lr for run in worst["settings"]} == {fast.lr} and slow.lr == bandit.plan("paper")[0].lr
assert thompson.reset_index(name="regret").nsmallest(1, "regret")["lr"].item() == fast.lr

# Other priors did no better
third = searches.projections(searches.records("bandit-priors"))
bayesian = third.query("agent == 'thompson'")
prior_tries, challenger = len(bayesian), bayesian["projected"].min()
as_wide = bayesian[[run.init_sigma > 0.8 * np.exp(-run.neg_log_sigma1) for run in bayesian["settings"]]]
wide_starts, wide_regret = len(as_wide), 1000 * (as_wide["projected"].min() // 1000)
assert challenger > projected["thompson"] and wide_regret > 5 * projected["thompson"]
assert third.query("agent == 'epsilon-1'")["projected"].min() > projected["epsilon-1"]
final = searches.records("bandit-final")
level_at = searches.projections(final).groupby("agent")["projected"].min()
assert level_at.max() < 1.1 * level_at.min() and max(record.summary["late_rate"] for record in final) < 0.5

# The regression band
tries = dict(list(searches.band_ranking(searches.records("regression-range")).groupby("method")))
band = {method: each.iloc[0] for method, each in tries.items()}
near = tries["mixture"].sort_values("log_loss").iloc[0]
hedged = {method: (tries[method]["score"] < 1).sum() for method in ("gaussian", "mixture")}
band_tries = len(tries["gaussian"])
spread = {method: best.worst_seed - best.best_seed for method, best in band.items()}
assert abs(band["mixture"].score - band["gaussian"].score) < 0.1 * min(spread["gaussian"], spread["mixture"])
assert hedged["gaussian"] > hedged["mixture"] and near.score > band["mixture"].score + 1
assert spread["ordinary"] > tries["ordinary"]["score"].iloc[1] - band["ordinary"].score
