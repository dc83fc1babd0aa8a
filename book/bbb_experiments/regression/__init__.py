"""The regression experiment (Figure 5): does a network's uncertainty grow away from its data?"""

from bbb_experiments.regression.experiment import replay, run
from bbb_experiments.regression.figures import figure5, ratios_table, scores_table, widths_figure
from bbb_experiments.regression.plans import compared, first_seed, judged, plan
from bbb_experiments.regression.settings import Regression
