"""The numbers in the prose of classification.ipynb, and what it says of them."""

import numpy as np
import torch

import bbb
from bbb_experiments import mnist, published, study
from bbb_experiments.claims import RULES, classification  # noqa: F401
from bbb_experiments.claims.conditions import Estimate
from bbb_experiments.mnist import plans, statistics
from bbb_experiments.mnist.error_tables import errors
from bbb_experiments.runs import runner

paper = {row: errors[1200] for row, errors in published.TABLE1.items()}
quoted = "; ".join(f"{error}% for {source}" for source, error in published.QUOTED.items())
assert max(paper.values()) == paper["gaussian"], "the worst of the four"

# Table 1
records = [runner.shipped_record(run) for run in study.table1()]
table = errors(records).set_index(["method", "units"])
average, paper_average = (table[column].groupby("method").mean() for column in ("ours", "paper"))
least_gain = (table["paper"] - table["ours"]).groupby("method").min()
gaps = {row: Estimate.each(classification.gaps(records, row)).values() for row in ("sgd", "dropout", "gaussian")}
behind = classification.mean_gap(records, "dropout")
lead, paper_lead = (each["gaussian"] - each["mixture"] for each in (average, paper_average))
assert least_gain.min() >= 0, "Every method does at least as well as in the paper"
assert least_gain.idxmax() == "gaussian", "The Gaussian prior gains most"
assert all(gap.high < 0 for gap in gaps["sgd"]), "significantly ahead of the unregularised network at every width"
assert behind.mean > 0 and behind.contains(0), "The mixture is level with dropout"
assert all(gap.contains(0) for gap in gaps["dropout"]), "at no width is the difference significant"
assert all(gap.contains(0) for gap in gaps["gaussian"]), "We cannot tell the two priors apart"
assert 0 < lead < paper_lead / 3, "the choice of prior matters far less than in the paper"

# Figure 2
compared = [runner.shipped_record(run) for run in mnist.compared("paper")]
widest = statistics.seeds_by_row(compared)
curves = mnist.figure2(compared, "paper").data.groupby("epoch").mean()
end, crossing = curves.loc[551:].mean(), (curves < 2.5).idxmax()
assert end.idxmin() == "dropout", "Here dropout ends lowest"
assert classification.end_gaps(compared)["dropout"].contains(0), "its lead is not significant"
assert abs(crossing["sgd"] - crossing["dropout"]) <= 1, "learns about as fast as dropout"
assert end["sgd"] < curves["sgd"].min() + 0.1, "its error stands still and does not rise"

# Figure 3
spread = {row: np.mean([record.arrays["weight_std"] for record in seeds]) for row, seeds in widest.items()}
with bbb.seeded(0):
    untrained = mnist.Mnist.from_dict(widest["dropout"][0].settings).network()
first_spread = torch.nn.utils.parameters_to_vector(untrained.parameters()).std().item()
median_sigma = np.mean([record.arrays["median_sigma"] for record in widest["mixture"]])
assert spread["sgd"] < spread["dropout"] < spread["mixture"], "The Bayesian weights are the widest, then dropout's"
assert spread["mixture"] < 1.15 * median_sigma, "the Bayesian spread is mostly the noise of the draw"
assert spread["sgd"] < first_spread, "start wider than the unregularised network's finish"

# Other ways of training, and the departures
controls = [runner.shipped_record(run) for run in mnist.controls("paper")]
others, last = errors(controls).set_index(["optimiser", "method", "units"]).sort_index(), table["last_epoch"]
by_adam, by_descent = others["last_epoch"]["adam"], others["last_epoch"]["sgd"]
seed_range = (others["worst_seed"] - others["best_seed"])["adam", "sgd"].max()
assert abs(by_adam["dropout"].mean() - last["mixture"].mean()) < 0.05, "dropout is again level with the mixture"
assert (by_adam["sgd"] > last["mixture"] + 0.1).all(), "and the unregularised network behind it"
assert statistics.seeds_by_row(controls)["dropout"][0].arrays["weight_std"] > spread["mixture"], (
    "its weights spread widest of all"
)
assert by_descent["mixture", 400] > last["sgd", 400] - 0.1, "loses its lead over the unregularised network"
assert by_descent["gaussian", 400] < by_descent["mixture", 400], "falls behind the Gaussian prior"
assert min(by_adam["local", 400], by_adam["slab", 400]) > last["mixture", 400], "of the same objective do no better"
assert by_adam["scaled", 400] > last["mixture", 400] + 0.1, "It does worse here"
assert min(study.TABLE1[row]["lr"] for row in plans.BASELINES) > max(published.MNIST_GRID["lr"]), (
    "The baselines' rates lie above the paper's grid"
)
assert plans.short().epochs == 20, "This trains a small network for 20 epochs"
