"""The drawing of Figure 1 shows the numbers that it exports."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.patches import FancyBboxPatch

from bbb_experiments import results
from bbb_experiments.presentation import COLOURS
from bbb_experiments.workspace import Workspace


@pytest.fixture(scope="module")
def figure1(tmp_path_factory):
    return next(results.exhibits(["figure1"], Workspace.open("recorded", tmp_path_factory.mktemp("out"))))


def test_the_left_network_shows_the_means(figure1):
    numbers = [text.get_text() for text in figure1.figure.axes[0].texts if text.get_color() == COLOURS["ordinary"]]
    assert figure1.name == "figure1"
    assert [float(number.replace("−", "-")) for number in numbers] == list(figure1.data["mu"])


def test_the_right_network_shows_each_density_on_one_scale(figure1):
    curves = [line.get_data() for line in figure1.figure.axes[1].lines if line.get_color() == COLOURS["mixture"]]
    offsets = [x[y.argmax()] - x.mean() for x, y in curves]
    heights = np.array([np.ptp(y) for _, y in curves]) * figure1.data["sigma"]
    assert np.corrcoef(offsets, figure1.data["mu"])[0, 1] > 0.999
    assert list(heights) == pytest.approx([heights[0]] * 6, rel=0.03)


def test_no_badge_hides_another(figure1):
    badges = [patch.get_extents() for patch in figure1.figure.axes[0].patches if isinstance(patch, FancyBboxPatch)]
    assert len(badges) == 6
    assert not any(one.overlaps(other) for one, other in combinations(badges, 2))
