"""An addition to the paper: can the probabilities of Bayes by Backprop be trusted more than those of its rivals?"""

from bbb_experiments.calibration.experiment import replay, run
from bbb_experiments.calibration.settings import Calibration, plan
