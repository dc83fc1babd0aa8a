"""What the MNIST chapters give a reader to play with: a slider over a shipped run, and short runs of their own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps, colors, ticker

from bbb_experiments.mnist import outcomes, statistics
from bbb_experiments.mnist.plans import pruned, short, short_pruned
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.mnist.training import Trained
from bbb_experiments.presentation import COLOURS, Figure, style, subplots
from bbb_experiments.presentation.controls import Controls
from bbb_experiments.runs import runner

_COLOURS = {"The book's settings": style.BLUE, "Yours": style.PINK}
_Panel = tuple[str, str, Sequence[pd.Series]]  # the labels of its axes, then the book's curve and the reader's


def pruning_controls() -> Controls:
    record = runner.shipped_record(pruned("paper")[0])
    errors, weights = statistics.pruned_errors(record), record.arrays["snr_counts"].sum()
    shares, scale = [f"{share:.0%}" for share in errors], colors.LogNorm(1, record.settings["units"])
    figure, (pixels, chart) = subplots(1, 2, height=2.6)
    alt = "A map of how many weights each pixel keeps, beside the test error against the share of weights removed."
    controls = Controls("pruning-controls", alt, figure, {"Weights removed": shares}, start=(shares.index("95%"),))
    chart.plot(shares, list(errors.values()), ".-", color=COLOURS["mixture"])
    for at, ((share, error), kept) in enumerate(zip(errors.items(), record.arrays["kept_by_pixel"], strict=True)):
        image = pixels.imshow(kept.reshape(28, 28), colormaps["viridis_r"], scale, interpolation="none")
        controls.only_at((at,), [image, *chart.plot(at, error, "o", color=style.INK, mfc="none", ms=10)])
        controls.readouts[at,] = (
            f"With {weights - round(share * weights):,} weights left, the test error is {error:.2f}%. "
            f"{np.count_nonzero(kept)} of the {kept.size} pixels keep a weight; any others are white."
        )
    figure.colorbar(image, format="{x:,.0f}")
    pixels.set(title="Weights left to each pixel", xticks=[], yticks=[])
    pixels.spines[:].set_visible(True)
    chart.set(title="Test error (%)", xlabel="weights removed", ylim=(0, 1.2 * max(errors.values())))
    chart.tick_params("x", labelsize=7)
    chart.grid(axis="y")
    return controls


def short_training(settings: Mnist, trained: Trained) -> Figure:
    """A run that has no record beside the shipped short one: Figures 2 and 3 in small."""
    runs = runner.shipped_record(short()).arrays, trained.curves | outcomes.distributions(trained.model)
    errors = [pd.Series(100 * run["val_error"], range(1, len(run["val_error"]) + 1)).dropna() for run in runs]
    weights = [_density(run["weight_counts"], outcomes.WEIGHT_EDGES) for run in runs]
    panels = ("epoch", "validation error (%)", errors), ("weight", "density", weights)
    return _chart("your-training", settings, short(), panels)


def short_pruning(settings: Mnist, trained: Trained, errors: Sequence[float]) -> Figure:
    """Likewise Table 2 and Figure 4. ``errors`` are on the validation set, for ``FRACTIONS`` of the weights removed."""
    shipped = runner.shipped_record(short_pruned()).arrays
    theirs = pd.Series([shipped["last_val_wrong"].mean(), *shipped["pruned_val"]], [0, *shipped["fractions"]])
    ours = pd.Series(errors, outcomes.FRACTIONS)[theirs.index]
    lines = [100 * each.rename("{:.0%}".format) for each in (theirs, ours)]
    ratios = [
        _density(run["snr_counts"], outcomes.SNR_EDGES) for run in (shipped, outcomes.distributions(trained.model))
    ]
    panels = ("weights removed", "validation error (%)", lines), ("log10 signal-to-noise", "density", ratios)
    return _chart("your-pruning", settings, short_pruned(), panels)


def _density(counts: np.ndarray, edges: np.ndarray) -> pd.Series:
    """Without the outermost thousandth on either side."""
    below = counts.cumsum() / counts.sum()
    density = pd.Series(counts / counts.sum() / np.diff(edges), statistics.centres(edges))
    return density[(below > 0.001) & (below - counts / counts.sum() < 0.999)]


def _chart(name: str, settings: Mnist, shipped: Mnist, panels: Sequence[_Panel]) -> Figure:
    figure, both = subplots(1, 2, height=2.6)
    frames = []
    for axes, (across, up, curves) in zip(both, panels, strict=True):
        for (whose, colour), line in zip(_COLOURS.items(), curves, strict=True):
            axes.plot(line, color=colour, label=whose)
            frames.append(pd.DataFrame({"run": whose, "measure": up, "at": line.index, "value": line.to_numpy()}))
        axes.set(xlabel=across, ylabel=up, ylim=(0, None))
    book, own = (f"{line.iloc[-1]:.2f}%" for line in panels[0][2])
    both[0].set_title(f"At the right end: {own} against {book}")
    both[0].xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
    figure.legend(*both[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return Figure(
        name,
        "Your short run beside the book's",
        f"These are short runs, on one seed: the book's has {shipped.units} units and {shipped.epochs} epochs. They show "
        f"which way a setting pushes, and not where a full run would end. Yours differs in {settings.differences(shipped)}.",
        alt="Two panels with a curve for the book's settings and one for yours: the validation error, and a density.",
        figure=figure,
        data=pd.concat(frames),
        scale="short",
        seeds=[settings.seed],
    )
