"""An addition to the paper: Bayes by Backprop beside the posterior that it approximates, as sampled by NUTS."""

from bbb_experiments.nuts.experiment import replay, run
from bbb_experiments.nuts.figures import bands_figure, convergence, diagnostics_table, scores_table, spread_figure
from bbb_experiments.nuts.settings import Nuts, plan
