"""The numbers in the prose of unsaid.ipynb, and checks of what it says of the searches."""

from collections import Counter

from bbb_experiments import mnist, published, regression, searches, study
from bbb_experiments.mnist import statistics
from bbb_experiments.regression.curve import FAR
from bbb_experiments.runs import runner

PRIOR = {"pi", "neg_log_sigma1", "neg_log_sigma2"}
NOT_TRAINING = {"seed", "score_every", "curve_samples", "test_samples"}
STANDARD_ERROR = 0.12  # in points, of an error near 1.4% on 10,000 images


def changes(first: mnist.Mnist, second: mnist.Mnist) -> set[str]:
    """The settings of training that differ."""
    before, after = (vars(run.replace(rho_lr=run.rho_lr or run.lr)) for run in (first, second))
    return {name for name in before if before[name] != after[name]} - NOT_TRAINING


cut, deep_cut = mnist.outcomes.SEARCH_FRACTIONS[-2:]
narrowest, *_, widest = published.WIDTHS
full = {name: runner.shipped_record(mnist.recipe(name, "paper", widest)) for name in ("mixture", "five-draws", "slab")}
one_draw, five_draws, closed_form = searches.frame([*map(searches.scored, full.values())]).itertuples()

# The recipe
recipe, prunable = mnist.plans.widest_mixture(), study.table2()[0]
adam = recipe.optimizer_for(recipe.replace(units=1).network()).defaults
assert (recipe.samples, recipe.closed_form, recipe.sampling) == (1, None, "weights"), "the paper's own estimator"
assert (recipe.kl_shares, recipe.kl_scale) == ("geometric", 1), "These are the paper's geometric shares"
assert (recipe.rho_lr, recipe.schedule) == (None, "cosine"), "falls to zero along a cosine"
assert changes(recipe, prunable) == {"samples", *PRIOR, "rho_lr"}, "change three things"
assert prunable.samples == 5, "Average five draws"
assert not changes(recipe, one_draw.settings) | changes(prunable, five_draws.settings), "This is the network of"
assert one_draw.pruned_95 > 5, "The first recipe is ruined by a cut of 95%"
accurate = searches.frame([runner.shipped_record(run) for run in study.table1() if run.row == "mixture"])
errors, at_means = accurate["last_test_error"].agg(["min", "max", "size"]), full["mixture"].summary
assert one_draw.settings.curve_samples is None and at_means["test_error"] > at_means["last_test_error"], (
    "the mean weights chose an epoch"
)

# The shares of the complexity cost
probes = searches.frame(searches.records("mnist-probes")).eval("objective = likelihood_cost + complexity_cost")
narrow = probes.query("units == @narrowest").sort_values("last_val_error")
clipped, runner_up = narrow.iloc[0], narrow.iloc[1]
looseness = clipped.objective / narrow["objective"].min()
assert (clipped.kl_shares, clipped.beta2) == (recipe.kl_shares, recipe.beta2), (
    "by far the most when Adam's memory is short"
)
assert clipped.objective == narrow["objective"].max(), "does not minimise its objective"

longer = searches.records("mnist-long", "mnist-wide")
uniform = searches.frame(longer).query("method == 'mixture' and kl_shares == 'uniform'").sort_values("pruned_95")
descent, scaled = uniform.query("optimizer == 'sgd'").iloc[0], uniform.query("kl_scale < 1").iloc[0]
assert all(run.pruned_95 < run.last_val_error + 0.15 for run in (descent, scaled)), "lose little to pruning"
assert min(descent.last_val_error, scaled.last_val_error) > clipped.last_val_error + 0.3, "at a price in accuracy"

# The first sigma
starts = searches.pairs(searches.records("mnist-short"), "init_sigma").query("kl_scale == 1").groupby("line")
change = starts[["last_val_error", "pruned_95"]].last() - starts[["last_val_error", "pruned_95"]].first()
start_pairs, smaller_wins = len(change), (change["last_val_error"] > 0).sum()
assert smaller_wins > 0.75 * start_pairs, "A small first $\\sigma$ learns faster"
assert (change["pruned_95"] < 0).mean() > 0.5, "The larger one more often prunes better"

# The prior
priors = searches.pairs(longer, "neg_log_sigma1").query("kl_scale == 1")
prior_errors = priors["last_val_error"].agg(["min", "max"])
estimators = searches.frame(searches.records("mnist-pruning"))
wide_prior, narrow_prior = probes.query("units == @widest").iloc[0], estimators.query("samples == 1").iloc[-1]
assert prior_errors["max"] - prior_errors["min"] < runner_up.last_val_error - clipped.last_val_error, (
    "less than the shares"
)
assert changes(wide_prior.settings, narrow_prior.settings) == PRIOR, "The narrower prior"
assert narrow_prior.pruned_95 < wide_prior.pruned_95, "helps pruning a little"

# The learning rate
rates = searches.rate_chart(longer).data
middle = rates.query("0.099 < rate_times_epochs < 0.301")
level = middle["rate_times_epochs"].agg(["min", "max"])
assert rates["rate_times_epochs"].corr(rates["median_sigma"]) > 0.8, (
    "follows the learning rate times the number of epochs"
)
assert abs(middle["rate_times_epochs"].corr(middle["last_val_error"])) < 0.2, "the error shows no trend"
assert middle["rate_times_epochs"].corr(middle["pruned_95"]) < -0.5, "while pruning improves"
assert abs(wide_prior.lr * wide_prior.epochs - recipe.lr * recipe.epochs) < 1e-9, "with the same product"
assert one_draw.pruned_95 > 2 * wide_prior.pruned_95, "the full run prunes far worse"
diverged = mnist.plans.DIVERGED
plain = searches.ranking(searches.records("mnist-baselines"), "val_error").query("method == 'sgd'").iloc[0]
steady = [runner.shipped_record(run) for run in study.table1() if run.row == "sgd"]
assert plain.lr == diverged.lr and runner.shipped_record(diverged).diverged, "but diverged in a full run"
assert all(2 * run.settings["lr"] == diverged.lr and not run.diverged for run in steady), "Half that rate is stable"

# Accuracy and pruning together
drawn = [line.sort_values("samples") for _, line in estimators.query("closed_form.isna()").groupby("rho_lr")]
falls = [line[score].is_monotonic_decreasing for line in drawn for score in ("last_val_error", "pruned_95")]
assert all(falls), "More draws lower the error"
assert all(line["pruned_98"].iloc[-1] > line["pruned_98"].min() for line in drawn), "stop helping at the deeper cut"
assert estimators.sort_values("pruning_score")["samples"].iloc[0] == 5, "Five draws have the lowest mean"
assert estimators["pruning_score"].nsmallest(2).diff().max() < STANDARD_ERROR, "though their lead is within noise"
assert changes(recipe, closed_form.settings) == {"closed_form", *PRIOR}, "the first recipe with the narrower prior"

# At full length, the closed form stands deeper cuts
signal_cut = {name: statistics.signal_removed(record, deep_cut) for name, record in full.items()}
assert five_draws.pruned_95 < closed_form.pruned_95, "five draws do as well"
assert five_draws.pruned_99 > closed_form.pruned_99 + 1, "the closed form pulls ahead"
assert signal_cut["five-draws"] > 2 * signal_cut["slab"], "gathers its signal in fewer weights"
assert study.TABLE1["gaussian"]["neg_log_sigma1"] == closed_form.neg_log_sigma1, "is as wide as the slab"
deepest = mnist.pruning.curves([*map(runner.shipped_record, mnist.plans.variants())])[deep_cut].xs(
    "snr", level="ranking"
)
assert deepest["gaussian"] < deepest["slab"] + STANDARD_ERROR / 2, "prunes as well"

# The bandit
short_runs, long_runs = searches.records("bandit-short"), searches.records("bandit-long", "bandit-priors")
early, late = searches.ranking(short_runs, "regret"), searches.ranking(long_runs, "projected")
thompson, short_steps = late.query("agent == 'thompson'"), short_runs[0].settings["steps"]
hasty, patient = early.query("agent == 'thompson'").iloc[0], thompson.iloc[0]
hasty_regret = thompson.query("lr == @hasty.lr")["projected"].min()
hasty_runs = searches.frame(long_runs).query("agent == 'thompson' and lr == @hasty.lr")
assert hasty.lr == early["lr"].max() and hasty_regret > 2 * patient.projected, "A short search picks too high a rate"
assert hasty_runs["poison_eaten"].sum() > 0.5 * hasty_runs["regret"].sum(), "mostly by eating poison"
others = searches.ranking(searches.records("bandit-priors"), "projected").query("agent == 'thompson'")
assert others["projected"].min() > patient.projected, "No other prior or likelihood noise beat it"
wide = thompson[searches.starts_wide(thompson)]
wide_starts = wide["projected"].agg(["size", "min"])
assert wide_starts["min"] > 5 * patient.projected, "Our starts as wide as the prior failed"
assert (wide["neg_log_sigma1"] > patient.neg_log_sigma1).all(), "They also had narrower priors"
assert (wide["reward_sd"] > patient.reward_sd).sum() == 2, "two assumed noisier rewards"
greedy = searches.frame(short_runs).query("agent == 'greedy'").groupby(["optimizer", "lr", "init_mu_std"])
stalled = (greedy["late_rate"].max() > 2).agg(["sum", "size"])
greedy_regret = early.query("agent == 'greedy'")["regret"].agg(["min", "max"])
finalists = searches.ranking(searches.records("bandit-final"), "projected").groupby("agent")["projected"].min()
assert stalled["sum"] > stalled["size"] / 2, "The greedy agent's result turns on its settings"
assert finalists.max() < 1.1 * finalists.min(), "it is level with Thompson sampling"

# The regression band
bands = searches.band_ranking(searches.records("regression-range"))
by_prior = {method: bands.query("method == @method") for method in ("gaussian", "mixture")}
band = {method: choices.iloc[0] for method, choices in by_prior.items()}
best_fit, far = by_prior["mixture"].sort_values("log_loss").iloc[0], FAR
forgiving = {method: (choices["score"] < 1).sum() for method, choices in by_prior.items()}
spread = min(best.worst_seed - best.best_seed for best in band.values())
assert best_fit.score > band["mixture"].score + 1, "says little about the band beyond them"
assert abs(band["mixture"].score - band["gaussian"].score) < 0.1 * spread, "The two priors tie at their best"
assert forgiving["gaussian"] > 2 * forgiving["mixture"], "the Gaussian is the more forgiving"
near = searches.ranking(searches.records("regression-near"), "log_loss").query("method == 'mixture'").iloc[0]
assert near.noise_sd == regression.plans.WINNERS["gaussian"].noise_sd, "comes from a smaller search"

# How many settings each method tried
tried = {run.replace(seed=0) for run in searches.frame(searches.records(*searches.choosing()))["settings"]}
judged = Counter(
    run.row for run in tried if run.experiment == "mnist" and run.optimizer == mnist.plans.optimizer_of(run.row)
)
assert abs(judged["mixture"] - judged["gaussian"]) <= 1, "about as many chances as each other"
assert judged["gaussian"] > max(judged["dropout"], judged["sgd"]), "and more than the baselines"

piloted = searches.frame(searches.records("pilot-descent"))
pilot, [pilot_epochs] = piloted.groupby("optimizer")["val_error"].min(), set(piloted["epochs"])
assert pilot["sgd"] > pilot["adam"] + 0.5, "Geometric shares do not rescue plain gradient descent"

first_stage = searches.best_table(searches.records(searches.STAGES[0])).frame.astype(float)
moved = (first_stage["Worst"] - first_stage["Best"]).nlargest(2).index
assert set(moved) == {"Scale mixture", "Gaussian prior"}, (
    "the settings move the two priors more than they move any baseline"
)

pilot_ranking = searches.ranking(searches.records("pilot-bandit"), "projected")
falling = pilot_ranking.drop_duplicates(["agent", "epsilon"]).dropna(subset="halving")
rivals = falling.merge(pilot_ranking[pilot_ranking["halving"].isna()], on=["agent", "epsilon"], suffixes=("", "_fixed"))
assert len(falling) == 3, "did a little better for three agents of four"
assert ((rivals["lr"] / rivals["lr_fixed"]).round(6) == 3).all(), "starts three times as high"
