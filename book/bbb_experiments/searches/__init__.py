"""The searches that chose the book's settings: a file for ``bbb-reproduce sweep`` each, and their shipped records."""

from bbb_experiments.searches.agents import agents_chart, projections, projections_table
from bbb_experiments.searches.bands import band_ranking, bands_table
from bbb_experiments.searches.digits import STAGES, drift_chart, finalists_table, probes_table, stages_table, winners
from bbb_experiments.searches.estimators import estimators_chart, estimators_table, pruning_ranking
from bbb_experiments.searches.figures import best_table, effects, elbo_chart
from bbb_experiments.searches.results import frame, pairs, records
from bbb_experiments.searches.scores import scored
from bbb_experiments.searches.tables import names
