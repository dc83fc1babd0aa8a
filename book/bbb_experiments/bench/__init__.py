"""The benchmark: what a training step costs, beside dropout, the bare matrix products and other libraries."""

from bbb_experiments.bench.exhibits import chart, ratio_table, ratios, report, times
from bbb_experiments.bench.settings import Bench, measure, shipped

__all__ = ["Bench", "chart", "measure", "ratio_table", "ratios", "report", "shipped", "times"]
