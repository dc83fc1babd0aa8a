"""The one figure style: a method keeps its colour, and a figure fits a paper without scaling."""

from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

# Widths in inches: one column of a two-column paper, and the text of a one-column paper.
COLUMN = 3.25
TEXT = 5.5

# Okabe and Ito's palette for colour-blind readers, with three of Paul Tol's colours.
BLUE, SKY, GREEN = "#0072B2", "#56B4E9", "#009E73"
ORANGE, VERMILION, PINK = "#E69F00", "#D55E00", "#CC79A7"
INDIGO, WINE, OLIVE = "#332288", "#882255", "#999933"
INK, GREY = "#222222", "#767676"

_METHODS = {
    "sgd": ("No regulariser", VERMILION),
    "weight-decay": ("Weight decay", ORANGE),
    "dropout": ("Dropout", GREEN),
    "gaussian": ("Bayes by Backprop, Gaussian prior", SKY),
    "mixture": ("Bayes by Backprop, scale mixture", BLUE),
    "one-draw": ("Bayes by Backprop, one draw", OLIVE),
    "local": ("Local reparameterisation", PINK),
    "two-draws": ("Bayes by Backprop, two draws", WINE),
    "five-draws": ("Bayes by Backprop, five draws", ORANGE),
    "slab": ("Bayes by Backprop, closed form", INDIGO),
    "descent": ("Bayes by Backprop, gradient descent", PINK),
    "scaled": ("Bayes by Backprop, scaled KL", INDIGO),
    "temperature": ("Temperature scaling", ORANGE),
    "mc-dropout": ("Monte Carlo dropout", OLIVE),
    "ensemble": ("Ensemble", WINE),
    "nuts": ("NUTS", INK),
    "thompson": ("Thompson sampling", BLUE),
    "greedy": ("Greedy", VERMILION),
    "epsilon-1": ("1% ε-greedy", ORANGE),
    "epsilon-5": ("5% ε-greedy", PINK),
    "ordinary": ("Ordinary network", VERMILION),
    "fixed-noise": ("Ordinary network, fixed noise", ORANGE),
}
LABELS = {method: label for method, (label, _) in _METHODS.items()}
COLOURS = {method: colour for method, (_, colour) in _METHODS.items()}

RC: dict[Any, Any] = {
    "font.family": "DejaVu Sans",  # ships with matplotlib, so text is the same everywhere
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "legend.fontsize": 8,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "figure.labelsize": 8.5,
    "figure.titlesize": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "axes.prop_cycle": cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, INDIGO, WINE]),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#E5E5E5",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
    "figure.facecolor": "white",  # opaque, so that a figure reads the same on a dark page
    "axes.facecolor": "white",
    "savefig.facecolor": "white",
    "pdf.fonttype": 42,  # TrueType: publishers refuse Type 3
    "svg.hashsalt": "bbb",  # otherwise the ids in an SVG are random
}


def use() -> None:
    """Make the style matplotlib's default in this process."""
    mpl.rcParams.update(RC)


def subplots(
    rows: int = 1, columns: int = 1, *, wide: bool | None = None, height: float | None = None, **options: Any
) -> tuple[Figure, Any]:
    """Like ``pyplot.subplots``, but in the book's style, sized for a paper, and never shown by itself.

    Args:
        rows: Rows of panels.
        columns: Columns of panels.
        wide: Span the text rather than one column. By default, figures with panels side by side do.
        height: The whole figure's height in inches.
        options: Passed to ``Figure.subplots``, such as ``sharey=True``.
    """
    use()
    width = TEXT if (columns > 1 if wide is None else wide) else COLUMN
    height = height or rows * min(2.8, max(1.9, 0.8 * width / columns))
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)
