"""The numbers in the prose of rerunning.ipynb."""

from bbb_experiments import sweep
from bbb_experiments.mnist import Mnist

parts, drift = 1 / Mnist.tolerance, Mnist(lr=1).drift_tolerances()["nll"]
steady = Mnist(method="sgd", optimizer="sgd", lr=0.002)
assert not steady.chaotic and steady.replace(lr=0.0021).chaotic, "such a run is checked on its first steps alone"

grid = sweep.paper_grid()
runs = len(grid)
