"""A logarithmic axis that reads as plain numbers."""

from matplotlib import ticker
from matplotlib.axes import Axes


def log_scale(axes: Axes, ticks: tuple[float, ...] = (1, 2, 5)) -> None:
    """Make the vertical axis logarithmic, with these ticks in each power of ten."""
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=ticks))
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_minor_locator(ticker.NullLocator())
