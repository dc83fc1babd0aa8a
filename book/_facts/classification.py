"""The numbers in the prose of classification.ipynb, and what it says of them."""

from bbb_experiments import calibration, mnist, published
from bbb_experiments.claims import RULES  # noqa: F401
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.error_tables import errors
from bbb_experiments.mnist.training_figures import learning_curves
from bbb_experiments.runs import Record, runner


def shipped(row: str, units: int = 400, seed: int = 0, optimizer: str = "adam") -> Record:
    return runner.shipped_record(mnist.recipe(row, "paper", units, seed, optimizer))


paper = {row: errors[1200] for row, errors in published.TABLE1.items()}
quoted = "; ".join(f"{error}% for {source}" for source, error in published.QUOTED.items())
assert max(paper.values()) == paper["gaussian"]

widest = {row: shipped(row, 1200) for row in paper}
error = {row: record.summary["test_error"] for row, record in widest.items()}
by_adam = [runner.shipped_record(run) for run in mnist.plan("paper") if run.optimizer == "adam"]
average = {row: statistics.mean_over_widths(by_adam, row) for row in paper}
assert abs(average["mixture"] - average["dropout"]) < 0.1
p = {
    row: [statistics.mcnemar(shipped("mixture", units), shipped(row, units)) for units in published.WIDTHS]
    for row in paper
}
worst_p, excess = max(p["sgd"]), errors(by_adam).eval("ours - paper").max()
plain_gain = paper["sgd"] - error["sgd"]
gaussian_gain = min(
    theirs - shipped("gaussian", units).summary["test_error"] for units, theirs in published.TABLE1["gaussian"].items()
)
assert worst_p < 0.05 < min(p["dropout"] + p["gaussian"]) and error["mixture"] == min(error.values())
middle = {row: shipped(row, 800) for row in ("mixture", "gaussian")}
assert middle["gaussian"].summary["test_error"] < middle["mixture"].summary["test_error"]
validation = {units: shipped("mixture", units).summary["val_error"] for units in (800, 1200)}
assert validation[800] < validation[1200] and error["mixture"] < middle["mixture"].summary["test_error"]
assert min(plain_gain, gaussian_gain) >= 0.25
assert widest["dropout"].summary["last_test_error"] < error["dropout"]

descent = {row: shipped(row, optimizer="sgd") for row in paper}
descent_error = {row: record.summary["test_error"] for row, record in descent.items()}
descent_p = {row: statistics.mcnemar(descent["mixture"], descent[row]) for row in paper}
assert max(descent_error["dropout"], descent_error["gaussian"]) < descent_error["mixture"] < descent_error["sgd"]
assert max(descent_p["dropout"], descent_p["gaussian"]) < 0.05 < descent_p["sgd"]

plain = [runner.shipped_record(run) for run in calibration.plan("paper")[0].networks if run.row == "sgd"]
plain_best, *_, plain_worst = sorted(record.summary["test_error"] for record in plain)
assert [record.settings["units"] for record in plain] == [400] * 5

end = learning_curves(list(widest.values())).iloc[-50:].mean()
last = widest["mixture"].summary["last_test_error"]
assert (
    end.idxmax() == "mixture" and end["dropout"] < last < end["mixture"] < end["dropout"] + 0.24
)  # two standard errors
control = shipped("control", 1200).summary
assert control["last_test_error"] < control["test_error"] and control["best_epoch"] < 300

spread = {row: float(descent[row].arrays["weight_std"]) for row in ("sgd", "dropout", "mixture")}
assert max(spread.values()) == spread["mixture"]
spread["adam"] = float(shipped("dropout").arrays["weight_std"])
assert spread["adam"] > 2 * spread["dropout"]
assert max(("sgd", "dropout", "mixture"), key=lambda row: float(widest[row].arrays["weight_std"])) == "dropout"

controls = [runner.shipped_record(run) for run in mnist.controls("paper") if run.samples == 1]
control_average = statistics.mean_over_widths(controls, "mixture")
assert control_average < average["mixture"]
for cell, seeds in statistics.cells(controls).items():
    rival = shipped("gaussian", cell.units)
    assert statistics.mean(seeds) < rival.summary["test_error"] and statistics.mcnemar(seeds[0], rival) > 0.05

local, drawn = shipped("local").summary["test_error"], [each for each in controls if each.settings["units"] == 400]
drawn_error = statistics.mean(drawn)
assert all(local > record.summary["test_error"] for record in drawn)
assert mnist.plans.short().epochs == 20
