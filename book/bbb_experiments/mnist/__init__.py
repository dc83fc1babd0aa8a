"""Classification and pruning on MNIST: Tables 1 and 2, Figures 2 to 4."""

from bbb_experiments.mnist.classification import error_chart, figure2, figure3, settings_table, table1
from bbb_experiments.mnist.plans import plan, recipe, widest
from bbb_experiments.mnist.pruning import export_table, figure4, pruning_chart, table2
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.mnist.training import split
from bbb_experiments.mnist.weights import shipped_posterior

__all__ = [
    "Mnist",
    "error_chart",
    "export_table",
    "figure2",
    "figure3",
    "figure4",
    "plan",
    "pruning_chart",
    "recipe",
    "settings_table",
    "shipped_posterior",
    "split",
    "table1",
    "table2",
    "widest",
]
