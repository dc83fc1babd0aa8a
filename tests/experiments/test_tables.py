"""The estimator's results on three tables, and their data."""

import numpy as np
import pytest

from bbb_experiments import published, tables
from bbb_experiments.data import UCI_TABLES, DataError, load_table
from bbb_experiments.runs import runner


@pytest.mark.parametrize("name", UCI_TABLES)
def test_the_splits_are_the_published_ones(name, uci_data):
    table = load_table(name, uci_data.parent)
    for split in tables.SPLITS:
        for part, rows in zip(("train", "test"), table.split(split), strict=True):
            assert np.array_equal(rows, table.rows[np.loadtxt(uci_data / name / f"index_{part}_{split}.txt", int)])


def test_a_table_is_known_by_its_numbers(uci_data, tmp_path):
    text, path = (uci_data / "yacht/data.txt").read_text(), tmp_path / "uci/yacht/data.txt"
    path.parent.mkdir(parents=True)
    path.write_text(text.replace(" ", "\t"), encoding="utf-8-sig", newline="\r\n")
    assert np.array_equal(load_table("yacht", tmp_path).rows, load_table("yacht", uci_data.parent).rows)
    for spoilt, cause in (text.partition("\n")[2], "has other numbers"), (text.replace(" ", ","), "numbers alone"):
        path.write_text(spoilt)
        with pytest.raises(DataError, match=f"data.txt.*{cause}"):
            load_table("yacht", tmp_path)


def test_the_shipped_results_meet_their_marks():
    ours = tables.means([*map(runner.shipped_record, tables.plan("paper"))])
    rmse, log_likelihood = np.transpose([published.TUNED_DROPOUT[name] for name in ours.index])
    lead = ours["log_likelihood"] - log_likelihood
    assert lead.mean() > 0 and lead.min() >= -0.15
    assert (ours["rmse"] <= 1.1 * rmse).all() and ours["coverage"].between(0.85, 0.96).all()
