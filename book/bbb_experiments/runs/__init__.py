"""From settings to records: what all the experiments share."""

from bbb_experiments.records import Arrays, Record, refuse_diverged
from bbb_experiments.runs.context import Run
from bbb_experiments.runs.recipe import BAYESIAN, BAYESIAN_SETTINGS, MIXTURE, Recipe
from bbb_experiments.runs.settings import Settings, refuse_mixing, settings_of
