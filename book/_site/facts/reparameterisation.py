"""A check of what reparameterisation.ipynb says of the shipped runs. Its numbers come from its own training."""

from bbb_experiments import mnist
from bbb_experiments.runs import runner

local = mnist.recipe("local", "paper")
twins = [run for run in mnist.controls("paper") if run.replace(seed=0, sampling="local") == local]
local_error, *errors = (runner.shipped_record(run).summary["test_error"] for run in [local, *twins])
assert local_error > max(errors), "does worse than the same settings with weight draws"
