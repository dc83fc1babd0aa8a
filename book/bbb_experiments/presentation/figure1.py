"""The paper's Figure 1, drawn afresh: one small network with numbers for weights, and with distributions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyBboxPatch

from bbb_experiments.presentation import COLOURS, Figure, style, subplots

# Where each unit is drawn, in about inches, and its label.
_UNITS = {
    "x1": (0.0, 0.8, "$x_1$"),
    "x2": (0.0, -0.8, "$x_2$"),
    "h1": (1.45, 0.8, "$h_1$"),
    "h2": (1.45, -0.8, "$h_2$"),
    "y": (2.3, 0.0, "$y$"),
}
# Made up for the picture: nothing is trained.
_WEIGHTS = [
    ("x1", "h1", 0.9, 0.25),
    ("x1", "h2", 0.1, 0.8),
    ("x2", "h1", -0.4, 0.5),
    ("x2", "h2", -1.1, 0.3),
    ("h1", "y", 1.2, 0.2),
    ("h2", "y", -0.6, 0.45),
]
_BADGE_WIDTH, _BADGE_HEIGHT = 0.5, 0.3
_REACH = 2.2  # every curve is drawn for weights from -_REACH to _REACH


def figure1() -> Figure:
    """An ordinary network beside a Bayesian one, whose means are the ordinary network's weights."""
    figure, panels = subplots(1, 2, height=2.25)
    draw_networks(*panels)
    return Figure(
        "figure1",
        "Weights as numbers, and as distributions",
        "Left: an ordinary network holds one value for each weight. Right: Bayes by Backprop holds a Gaussian, narrow "
        "where the data fix the weight and wide where they do not. The tick under each curve marks zero. The values "
        "are made up for the drawing, and biases are left out.",
        alt="Two copies of a network with two inputs, two hidden units and one output. On the left each of the six "
        "connections carries a number. On the right each carries a bell curve, some narrow and some wide.",
        figure=figure,
        data=pd.DataFrame(_WEIGHTS, columns=["from", "to", "mu", "sigma"]),
    )


def draw_networks(ordinary: Axes, bayesian: Axes) -> None:
    _draw_units(ordinary, "A number for each weight")
    _draw_units(bayesian, "A distribution for each weight")
    for source, target, mu, sigma in _WEIGHTS:
        x, y = _draw_edge(ordinary, source, target)
        ordinary.text(x, y, f"{mu:.1f}".replace("-", "−"), color=COLOURS["ordinary"], ha="center", va="center")
        _draw_density(bayesian, *_draw_edge(bayesian, source, target), mu, sigma)


def _draw_units(axes: Axes, title: str) -> None:
    axes.set(xlim=(-0.18, 2.48), ylim=(-1.0, 1.0), aspect="equal")
    axes.set_title(title, loc="center")
    axes.set_axis_off()
    for x, y, label in _UNITS.values():
        axes.add_patch(Circle((x, y), 0.14, facecolor="#F0F0F0", edgecolor=style.INK, linewidth=0.8, zorder=2))
        axes.text(x, y, label, ha="center", va="center")


def _draw_edge(axes: Axes, source: str, target: str) -> tuple[float, float]:
    """Draw a connection with an empty badge on it, and return the badge's centre."""
    start, end = np.array(_UNITS[source][:2]), np.array(_UNITS[target][:2])
    axes.plot(*zip(start, end, strict=True), color=style.GREY, linewidth=0.7, zorder=0)
    crosses_another = start[1] * end[1] < 0
    x, y = start + (0.29 if crosses_another else 0.5) * (end - start)
    corner = (x - _BADGE_WIDTH / 2, y - _BADGE_HEIGHT / 2)
    rounded = "round,pad=0.015,rounding_size=0.04"
    axes.add_patch(FancyBboxPatch(corner, _BADGE_WIDTH, _BADGE_HEIGHT, rounded, fc="white", ec="#CCCCCC", lw=0.6))
    return x, y


def _draw_density(axes: Axes, x: float, y: float, mu: float, sigma: float) -> None:
    """Draw a Gaussian in the badge at ``(x, y)``. All share their scales, so all have the same area."""
    w = np.linspace(-_REACH, _REACH, 101)
    narrowest = min(weight[-1] for weight in _WEIGHTS)
    density = np.exp(-0.5 * ((w - mu) / sigma) ** 2) * narrowest / sigma
    floor = y - 0.36 * _BADGE_HEIGHT
    across, up = x + w / _REACH * 0.47 * _BADGE_WIDTH, floor + density * 0.82 * _BADGE_HEIGHT
    axes.fill_between(across, floor, up, color=COLOURS["mixture"], alpha=0.3, linewidth=0, zorder=2)
    axes.plot(across, up, color=COLOURS["mixture"], linewidth=0.8)
    axes.plot([x, x], [floor - 0.03, floor], color=style.INK, linewidth=0.5)
