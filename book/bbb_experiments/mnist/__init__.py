"""Classification and pruning on MNIST: Tables 1 and 2, Figures 2 to 4."""

from bbb_experiments.mnist.error_tables import details_table, error_chart, settings_table, table1
from bbb_experiments.mnist.experiment import replay, run
from bbb_experiments.mnist.plans import all_runs, compared, controls, plan, pruned, recipe
from bbb_experiments.mnist.pruning import export_table, figure4, table2
from bbb_experiments.mnist.pruning_variants import estimators_table, pruning_chart, ratios_chart
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.mnist.training import split
from bbb_experiments.mnist.training_figures import figure2, figure3
from bbb_experiments.mnist.weights import shipped_posterior
