"""A check of what reparameterisation.ipynb says of the shipped runs. Its numbers come from its own training."""

from bbb_experiments import mnist
from bbb_experiments.runs import runner

local = mnist.recipe("local", "paper")
local_run, drawn_run = (runner.shipped_record(run).summary for run in (local, local.replace(sampling="weights")))
assert all(local_run[name] > drawn_run[name] for name in ("test_error", "last_test_error")), (
    "does worse than the same settings with weight draws"
)
