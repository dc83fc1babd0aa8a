"""The numbers in the prose of true-posterior.ipynb, and checks of what it says of the shipped runs."""

from bbb_experiments import nuts
from bbb_experiments.nuts.settings import GAP
from bbb_experiments.regression.curve import EDGE, GRID
from bbb_experiments.runs import runner

runs = nuts.plan("paper")
settings, gap = runs[0], GAP
weights = 3 * settings.units + 1
nuts_full, bbb_full, nuts_gap, bbb_gap = (runner.shipped_record(run).summary for run in runs)
assert nuts_full["converged"] and nuts_gap["converged"], "the sampler passes all three checks on both data sets"

pairs = {"full": (nuts_full, bbb_full), "gap": (nuts_gap, bbb_gap)}
far = {data: fitted["spread_far"] / sampled["spread_far"] for data, (sampled, fitted) in pairs.items()}
middle = bbb_gap["spread_middle"] / nuts_gap["spread_middle"]
on_data = ((GRID >= 0) & (GAP[0] >= GRID)) | ((GAP[1] <= GRID) & (GRID <= EDGE))
in_gap = {
    run.method: record.summary["spread_middle"] / record.arrays["outputs"].astype(float).std(0)[on_data].mean()
    for run in runs[2:]
    for record in [runner.shipped_record(run)]
}
assert max(far.values()) < 1, "Beyond the data, Bayes by Backprop is somewhat too sure"
assert in_gap["gaussian"] < 1 < in_gap["nuts"], "In a gap between the data, it is surer than on the data"

losses = [f"log_loss_{part}" for part in ("sides", "middle", "beyond")]
lower = [fitted[loss] < sampled[loss] for sampled, fitted in pairs.values() for loss in losses]
wins, contests = sum(lower), len(lower)
assert bbb_gap["log_loss_middle"] < nuts_gap["log_loss_middle"], "It wins even in the gap"
