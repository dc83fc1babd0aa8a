import math

import pytest

import bbb

HISTORY = bbb.History([{"loss": 3.0}, {"loss": 2.0, "extra": 1.0}])


def test_a_name_gives_one_value_for_each_epoch():
    assert len(HISTORY) == 2 and HISTORY["loss"] == [3, 2]
    assert HISTORY["extra"] == pytest.approx([math.nan, 1], nan_ok=True)


def test_it_tells_what_was_measured():
    assert "extra" in HISTORY and "val_nll" not in HISTORY
    with pytest.raises(KeyError, match=r"no epoch measured 'val_nll'; there are \['extra', 'loss'\]"):
        HISTORY["val_nll"]


def test_it_lists_its_epochs():
    assert list(HISTORY) == [{"loss": 3.0}, {"loss": 2.0, "extra": 1.0}]
