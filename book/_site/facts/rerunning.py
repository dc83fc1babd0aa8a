"""The numbers in the prose of rerunning.ipynb."""

from bbb_experiments import sweep
from bbb_experiments.mnist import Mnist
from bbb_experiments.registry import settings_class
from bbb_experiments.runs.verify import SUMMARY_TOLERANCE

parts = {name: 1 / settings_class(name).tolerance for name in ("mnist", "regression", "bandit")}
summary_parts = 1 / SUMMARY_TOLERANCE
slow, fast = Mnist(lr=0.001), Mnist(lr=0.0011)
slow_drift, fast_drift = (run.drift_tolerances()["nll"] for run in (slow, fast))
assert parts["mnist"] == parts["regression"], "for MNIST and regression, and one in"
assert slow_drift < fast_drift, "if the learning rate is above"
steady = Mnist(method="sgd", optimizer="sgd", lr=0.002)
assert not steady.chaotic and steady.replace(lr=0.0021).chaotic, "One kind of run is checked on its first steps alone"

grid = sweep.paper_grid()
runs = len(grid)
