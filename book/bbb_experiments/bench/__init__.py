"""The benchmark: what a training step costs, beside dropout, the bare matrix products and other libraries."""

from bbb_experiments.bench.exhibits import chart, ratio_table, ratios, report, times
from bbb_experiments.bench.experiment import measure, replay, run, shipped
from bbb_experiments.bench.settings import Bench
