"""The numbers in the prose of classification.ipynb, and what it says of them."""

import numpy as np
import torch

import bbb
from bbb_experiments import calibration, mnist, published
from bbb_experiments.claims import RULES  # noqa: F401
from bbb_experiments.mnist import plans, statistics
from bbb_experiments.mnist.error_tables import errors
from bbb_experiments.mnist.training_figures import learning_curves
from bbb_experiments.runs import Record, runner


def shipped(row: str, units: int = 400, optimizer: str | None = None) -> Record:
    """The first seed, by default under the optimiser of Table 1."""
    return runner.shipped_record(mnist.recipe(row, "paper", units, 0, optimizer or plans.optimizer_of(row)))


def p_values(row: str, optimizer: str | None = None) -> list[float]:
    """Against the mixture, at each width."""
    return [statistics.mcnemar(shipped("mixture", units), shipped(row, units, optimizer)) for units in published.WIDTHS]


paper = {row: errors[1200] for row, errors in published.TABLE1.items()}
paper_average = {row: np.mean(list(errors.values())) for row, errors in published.TABLE1.items()}
quoted = "; ".join(f"{error}% for {source}" for source, error in published.QUOTED.items())
assert max(paper.values()) == paper["gaussian"]

# Table 1
records = [runner.shipped_record(run) for run in mnist.plan("paper")]
table = errors(records).query("judged").dropna(subset="paper").set_index(["method", "units"])
ours, gain = table["ours"], table["paper"] - table["ours"]
average = ours.groupby("method").mean()
excess, least_gain = -gain.min(), gain.groupby("method").min()
assert abs(average["mixture"] - paper_average["mixture"]) < 0.05 and least_gain.drop("mixture").min() > 0.1

sgd_p = p_values("sgd")
assert (ours["mixture"] < ours["sgd"]).all() and max(sgd_p[::2]) < 0.05 < sgd_p[1] < 0.1
assert min(p_values("gaussian")) > 0.05
assert ours["gaussian", 800] < ours["mixture", 800]

behind, dropout_p = average["mixture"] - average["dropout"], p_values("dropout")
by_adam = statistics.mean_over_widths([each for each in records if each.settings["optimizer"] == "adam"], "dropout")
assert behind > 0.1 and (ours["dropout"] < ours["mixture"]).all() and dropout_p[1] < 0.05 < min(dropout_p[::2])
assert abs(average["mixture"] - by_adam) < 0.1 and min(p_values("dropout", "adam")) > 0.05
assert average["mixture"] < paper_average["dropout"]
assert min(shipped(row, units).settings["lr"] for row in plans.BASELINES for units in published.WIDTHS) > 1e-3

controls = [runner.shipped_record(run) for run in mnist.controls("paper") if run.samples == 1]
control_average = statistics.mean_over_widths(controls, "mixture")
assert average["dropout"] < control_average < average["mixture"]
for cell, seeds in statistics.cells(controls).items():
    rival = shipped("gaussian", cell.units)
    assert statistics.mean(seeds) < rival.summary["test_error"] and statistics.mcnemar(seeds[0], rival) > 0.05

five_draws = shipped("five-draws", 1200)
five, rivals = five_draws.summary, {row: shipped(row, 1200) for row in ("gaussian", "dropout")}
assert five["test_error"] == min(runner.shipped_record(run).summary["test_error"] for run in mnist.all_runs("paper"))
assert five["test_error"] < paper["mixture"]
assert statistics.mcnemar(five_draws, rivals["gaussian"]) < 0.05 < statistics.mcnemar(five_draws, rivals["dropout"])
assert all(rival.summary["val_error"] < five["val_error"] for rival in rivals.values())

descent = {row: shipped(row, optimizer="sgd") for row in paper}
descent_error = {row: record.summary["test_error"] for row, record in descent.items()}
descent_p = {row: statistics.mcnemar(descent["mixture"], descent[row]) for row in paper}
assert max(descent_error["dropout"], descent_error["gaussian"]) < descent_error["mixture"] < descent_error["sgd"]
assert max(descent_p["dropout"], descent_p["gaussian"]) < 0.05 < descent_p["sgd"]

plain = [runner.shipped_record(run) for run in calibration.plan("paper")[0].networks if run.row == "sgd"]
plain_best, *_, plain_worst = sorted(record.summary["test_error"] for record in plain)
assert [record.settings["units"] for record in plain] == [400] * 5

# Figure 2
widest = {row: shipped(row, 1200) for row in (*paper, "control")}
curves = learning_curves([runner.shipped_record(run) for run in mnist.compared("paper")])
end, last = curves.iloc[-50:].mean(), {row: record.summary["last_test_error"] for row, record in widest.items()}
assert end.idxmin() in ("dropout", "dropout_adam") and end["dropout_adam"] < end["mixture"]
assert abs(end["sgd_adam"] - end["mixture"]) < 0.05
assert end["dropout"] < end["mixture"] < end["sgd"] < curves["sgd"].rolling(50).mean().min() + 0.1
assert (curves[["sgd", "dropout", "mixture"]] < 2.5).idxmax().idxmin() == "sgd"
assert end["mixture"] - last["mixture"] > (end["mixture"] - end["dropout"]) / 2
assert all(abs(last[row] - end["dropout"]) < 0.12 for row in ("mixture", "control"))  # a standard error
five_end = 100 * np.nanmean(five_draws.arrays["test_error"][-50:])
assert five_end < end.min()

# Figure 3
spread = {row: float(record.arrays["weight_std"]) for row, record in widest.items()}
with bbb.seeded(0):
    untrained = mnist.recipe("dropout", "paper", 1200, optimizer="sgd").network()
first_spread = torch.nn.utils.parameters_to_vector(untrained.parameters()).std().item()
median_sigma = float(widest["mixture"].arrays["median_sigma"])
assert spread["sgd"] < first_spread < spread["dropout"] < spread["mixture"] < 1.1 * median_sigma
assert shipped("dropout", 1200, "adam").arrays["weight_std"] > spread["mixture"]

# The other networks, and the departures
local, drawn = shipped("local").summary["test_error"], [each for each in controls if each.settings["units"] == 400]
drawn_error = statistics.mean(drawn)
assert all(local > record.summary["test_error"] for record in drawn)
control = widest["control"].summary
assert control["last_test_error"] < control["test_error"] and control["best_epoch"] < 300
assert runner.shipped_record(plans.DIVERGED).diverged and plans.short().epochs == 20
