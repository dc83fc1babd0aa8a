"""The regression experiment (Figure 5): does a network's uncertainty grow away from its data?"""

from bbb_experiments.regression.experiment import replay, run
from bbb_experiments.regression.figures import every_seed, figure5, ratios_table, scores_table
from bbb_experiments.regression.plans import compared, plan
from bbb_experiments.regression.settings import Regression
