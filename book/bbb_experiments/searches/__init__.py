"""The searches that chose the book's settings: a file for ``bbb-reproduce sweep`` each, and their shipped records."""

from bbb_experiments.searches.agents import agents_chart, projections, projections_table
from bbb_experiments.searches.digits import STAGES, drift_chart, finalists_table, probes_table, stages_table, winners
from bbb_experiments.searches.figures import best_table, effects, elbo_chart
from bbb_experiments.searches.results import frame, pairs, records

__all__ = [
    "STAGES",
    "agents_chart",
    "best_table",
    "drift_chart",
    "effects",
    "elbo_chart",
    "finalists_table",
    "frame",
    "pairs",
    "probes_table",
    "projections",
    "projections_table",
    "records",
    "stages_table",
    "winners",
]
