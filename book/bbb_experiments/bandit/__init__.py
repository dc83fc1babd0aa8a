"""The mushroom bandit: Figure 6."""

from bbb_experiments.bandit.every_run import runs_chart
from bbb_experiments.bandit.figures import figure6, regret_parts, regret_table, settings_table, summaries
from bbb_experiments.bandit.forgetting import forgetting_table
from bbb_experiments.bandit.plans import plan
from bbb_experiments.bandit.play import replay, run
from bbb_experiments.bandit.settings import Bandit
