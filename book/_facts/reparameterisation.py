"""A check of what reparameterisation.ipynb says of the shipped runs. Its numbers come from its own training."""

from bbb_experiments import mnist
from bbb_experiments.runs import runner

local = mnist.recipe("local", "paper")
twins = [run for run in mnist.plan("paper") if run == mnist.recipe("mixture", "paper", seed=run.seed)]
local_error, *errors = (runner.shipped_record(run).summary["test_error"] for run in [local, *twins])
assert local_error > max(errors)
