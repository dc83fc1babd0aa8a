"""The numbers in the prose of regression.ipynb, and what it says of them."""

from bbb_experiments import regression, searches
from bbb_experiments.claims import RULES  # noqa: F401
from bbb_experiments.regression import plans
from bbb_experiments.regression.figures import summaries
from bbb_experiments.regression.predictions import collapsed
from bbb_experiments.runs.runner import shipped_record

records = [shipped_record(run) for run in regression.compared("paper")]
runs = summaries(records)
ratio, loss = (runs.pivot(index="seed", columns="method", values=name) for name in ("band_ratio", "log_loss"))
least, most, doubles = ratio.min(), ratio.max(), (ratio >= 2).sum()
closes = (ratio["ordinary"] < 1).sum()
assert (loss["ordinary"] < loss["gaussian"]).all(), "fits better than the Bayesian one on every seed"
beyond = runs.groupby("method")["coverage_beyond"].mean()
assert len(ratio) == 10, "Each network is trained on ten"
assert doubles["gaussian"] == doubles["mixture"] == len(ratio), (
    "With the mixture prior too it at least doubles on every seed"
)
assert doubles["ordinary"] > 5, "predicts its own noise often widens too"
assert beyond.max() < 0.5, "No band is wide enough"
assert not any(collapsed(record.arrays) for record in records), "though no run of Figure 5 did"

search = searches.records("regression-range")
score = searches.band_ranking(search).groupby("method")["score"]
[tries] = set(score.size())
assert score.min().idxmin() == "gaussian" and score.min()["mixture"] - score.min()["gaussian"] < 0.05, (
    "the Gaussian, by a hair"
)

others = summaries([shipped_record(run) for run in regression.plan("paper")])
narrow, steady = (others.query(f"method == '{method}'") for method in ("mixture", "ordinary"))
narrow_doubles, steady_doubles = ((each["band_ratio"] >= 2).sum() for each in (narrow, steady))
assert narrow_doubles < len(narrow) == 5, "of 5 seeds, which misses"
assert steady_doubles and len(steady) == 5, "The verdict does not hang on them"
assert narrow["lr"].max() < plans.WINNERS["mixture"].lr, "picks another mixture and a lower learning rate"
assert steady["lr"].max() < plans.WINNERS["ordinary"].lr, "at a lower rate, its band still doubles"

winner = plans.WINNERS["ordinary"]
at_its_rate = [each for each in search if (each.settings["method"], each.settings["lr"]) == ("ordinary", winner.lr)]
fallen = [each for each in at_its_rate if each.summary["collapsed"]]
fell, tried = len(fallen), len(at_its_rate)

tried_out = summaries([shipped_record(run) for run in plans.explored()])
explored, fitted = len(tried_out), tried_out.query("init_sigma < 0.1")
by_prior = (fitted["band_ratio"] >= 2).to_numpy().reshape(len(plans.EXPLORED_PRIORS), -1)
doubling = dict(zip(("mixture", "narrow", "wide"), by_prior.sum(1), strict=True)) | {"each": by_prior.shape[1]}
assert doubling["wide"] > 2 * max(doubling["mixture"], doubling["narrow"]), "and the prior matter most"
assert (tried_out.query("init_sigma == 0.1")["log_loss"] > -0.5).all(), "the network never fits the data"
assert plans.WINNERS["mixture"].lr > tried_out["lr"].max(), "which is too low for the mixture"
by_points = fitted.groupby("points").mean(numeric_only=True)
assert by_points["width_on_data"].is_monotonic_decreasing, "More points tighten the band where the data are"
assert by_points["band_ratio"][1000] > by_points["band_ratio"][20], "do not stop it from opening beyond them"
