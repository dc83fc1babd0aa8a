"""A table's CSV file holds that table's rows."""

import pandas as pd
import pytest

from bbb_experiments import bandit, bench, calibration, mnist, regression
from bbb_experiments.calibration import tables
from bbb_experiments.calibration.comparison import Comparison
from bbb_experiments.runs.runner import shipped_record


def shipped(plan):
    return [shipped_record(run) for run in plan("paper")], "paper"


@pytest.fixture(scope="module")
def drawn():
    comparison = Comparison(shipped_record(*calibration.plan("paper")))
    return [
        mnist.table1(*shipped(mnist.plan)),
        mnist.table2(*shipped(mnist.pruned)),
        bandit.regret_table(*shipped(bandit.plan)),
        regression.scores_table(*shipped(regression.compared)),
        tables.scores(comparison),
        tables.differences(comparison),
        bench.ratio_table(bench.shipped()),
    ]


def test_there_is_a_line_for_each_row(drawn, tmp_path):
    lines = {table.name: len(pd.read_csv(table.export(tmp_path, "recorded")[0])) for table in drawn}
    assert lines == {table.name: len(table.frame) for table in drawn}


def test_the_papers_tables_have_the_numbers_that_they_show(drawn):
    for table, column in zip(drawn[:2], ("ours", "mixture"), strict=True):
        assert [f"**{error:.2f}**" for error in table.data[column]] == table.frame["Ours"].tolist()
