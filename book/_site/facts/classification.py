"""The numbers in the prose of classification.ipynb, and what it says of them."""

import numpy as np
import torch

import bbb
from bbb_experiments import calibration, mnist, published
from bbb_experiments.claims import RULES, classification  # noqa: F401
from bbb_experiments.claims.conditions import Estimate
from bbb_experiments.mnist import plans, statistics
from bbb_experiments.mnist.error_tables import errors
from bbb_experiments.mnist.training_figures import learning_curves
from bbb_experiments.runs import Record, runner


def shipped(row: str, units: int = 400, optimizer: str | None = None) -> Record:
    """The first seed, by default under the optimiser of Table 1."""
    return runner.shipped_record(mnist.recipe(row, "paper", units, 0, optimizer or plans.optimizer_of(row)))


def told_apart(runs: list[mnist.Mnist], rival: str) -> list[int]:
    """The widths at which the mixture differs significantly from the rival."""
    gaps = Estimate.each(classification.gaps([runner.shipped_record(run) for run in runs], rival))
    return [units for units, gap in gaps.items() if not gap.contains(0)]


judged = [run for run in plans.judged(mnist.plan("paper")) if run.row in published.TABLE1]
under = {name: [run for run in mnist.plan("paper") if run.optimizer == name] for name in ("adam", "sgd")}
paper = {row: errors[1200] for row, errors in published.TABLE1.items()}
paper_average = {row: np.mean(list(errors.values())) for row, errors in published.TABLE1.items()}
quoted = "; ".join(f"{error}% for {source}" for source, error in published.QUOTED.items())
assert max(paper.values()) == paper["gaussian"], "the worst of the four"

# Table 1
records = [runner.shipped_record(run) for run in mnist.plan("paper")]
table = errors(records).query("judged").dropna(subset="paper").set_index(["method", "units"])
ours, gain = table["ours"], table["paper"] - table["ours"]
average = ours.groupby("method").mean()
least_gain = gain.groupby("method").min()
assert least_gain.idxmax() == "gaussian", "The Gaussian prior gains most"
assert abs(average["mixture"] - paper_average["mixture"]) < 0.05, "The mixture comes close to the paper's errors"
assert least_gain.drop("mixture").min() > 0.1, "the other three methods have bettered theirs"

assert (ours["mixture"] < ours["sgd"]).all(), "The mixture is ahead of the unregularised network at every width"
assert told_apart(judged, "sgd") == [400, 1200], "Its lead is significant at 400 and 1200 units, but not at 800"
assert not told_apart(judged, "gaussian"), "At no width is their difference significant"

behind = average["mixture"] - average["dropout"]
by_adam = statistics.mean_over_widths([each for each in records if each.settings["optimizer"] == "adam"], "dropout")
assert (ours["dropout"] < ours["mixture"]).all(), "Dropout is ahead of the mixture at every width"
assert told_apart(judged, "dropout") == [800], "significantly so at 800 units"
assert abs(average["mixture"] - by_adam) < 0.1 and not told_apart(under["adam"], "dropout"), (
    "it matches the dropout that we trained by Adam"
)
assert average["mixture"] < paper_average["dropout"], "The mixture does match that"
assert min(shipped(row, units).settings["lr"] for row in plans.BASELINES for units in published.WIDTHS) > 1e-3, (
    "the baselines' rates lie above the paper's grid"
)

controls = [runner.shipped_record(run) for run in mnist.controls("paper") if run.samples == 1]
one_draw = statistics.mean_over_widths(controls, "mixture")

five, *rivals = (shipped(row, 1200).summary["val_error"] for row in ("five-draws", "gaussian", "dropout"))
assert max(rivals) < five, "dropout and the Gaussian prior are ahead of five draws"

descent = {row: shipped(row, optimizer="sgd").summary["test_error"] for row in paper}
for row in "dropout", "gaussian":
    narrow = [run for run in under["sgd"] if run.units == 400]
    assert descent[row] < descent["mixture"] and told_apart(narrow, row), "significantly worse than dropout"

plain = [runner.shipped_record(run) for run in calibration.plan("paper")[0].networks if run.row == "sgd"]
seed_range = np.ptp([record.summary["test_error"] for record in plain])

# Figure 2
widest = {row: shipped(row, 1200) for row in (*paper, "control")}
curves = learning_curves([runner.shipped_record(run) for run in mnist.compared("paper")])
end, last = curves.iloc[-50:].mean(), widest["mixture"].summary["last_test_error"]
assert end.idxmin() in ("dropout", "dropout_adam") and end["dropout"] < end["mixture"] < end["sgd"], (
    "Here dropout ends lowest"
)
assert abs(end["sgd_adam"] - end["mixture"]) < 0.05, "Under Adam it draws level with the Bayesian one"
assert end["sgd"] < curves["sgd"].rolling(50).mean().min() + 0.1, "its error stands still and does not rise"
assert (curves[["sgd", "dropout", "mixture"]] < 2.5).idxmax().idxmin() == "sgd", "does learn first"
assert end["mixture"] - last > (end["mixture"] - end["dropout"]) / 2, "Too few draws widen the gap"
assert abs(last - end["dropout"]) < 0.12, "which is level with dropout"  # a standard error

# Figure 3
spread = {row: float(record.arrays["weight_std"]) for row, record in widest.items()}
with bbb.seeded(0):
    untrained = mnist.recipe("dropout", "paper", 1200, optimizer="sgd").network()
first_spread = torch.nn.utils.parameters_to_vector(untrained.parameters()).std().item()
median_sigma = float(widest["mixture"].arrays["median_sigma"])
assert spread["sgd"] < spread["dropout"] < spread["mixture"], "The Bayesian weights are the widest, then dropout's"
assert spread["sgd"] < first_spread, "already wider than the other baseline's last ones"
assert spread["mixture"] < 1.1 * median_sigma, "the Bayesian spread is mostly the noise of the draw"
assert shipped("dropout", 1200, "adam").arrays["weight_std"] > spread["mixture"], (
    "Trained by Adam, dropout's weights are wider than the Bayesian ones"
)

# The other networks, and the departures
local, drawn = shipped("local").summary["test_error"], [each for each in controls if each.settings["units"] == 400]
assert all(local > record.summary["test_error"] for record in drawn), "Local reparameterisation does worse here"
control = widest["control"].summary
assert control["last_test_error"] < control["test_error"] and control["best_epoch"] < 300, (
    "can stop a network too early"
)
assert runner.shipped_record(plans.DIVERGED).diverged, "its best settings diverged at 800 units"
assert plans.short().epochs == 20, "This trains a small network for 20 epochs"
