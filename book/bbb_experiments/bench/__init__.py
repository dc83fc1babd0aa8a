"""The benchmark: what a training step costs, beside dropout, the bare matrix products and other libraries."""

from bbb_experiments.bench import gpu_tests
from bbb_experiments.bench.exhibits import (
    chart,
    findings,
    headline_table,
    ratio_table,
    ratios,
    report,
    small_table,
    times,
)
from bbb_experiments.bench.experiment import measure, replay, run, shipped, shipped_from_gpu
from bbb_experiments.bench.settings import Bench
