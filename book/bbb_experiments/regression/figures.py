"""Figure 5, and the figures and tables around it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bbb_experiments.presentation import COLOURS, OWN, Figure, Table, style, subplots
from bbb_experiments.regression.curve import EDGE, FAR, GRID, curve
from bbb_experiments.regression.predictions import quantiles, scores
from bbb_experiments.runs import Arrays, Record, refuse_diverged, refuse_mixing, settings_of

NAMES = {
    "gaussian": "Bayes by Backprop, Gaussian prior",
    "mixture": "Bayes by Backprop, scale mixture",
    "ordinary": "Ordinary network, predicted noise",
    "fixed-noise": "Ordinary network, fixed noise",
}
_SHORT = {method: name.partition(", ")[2].capitalize() for method, name in NAMES.items()}


def figure5(records: Sequence[Record], scale: str) -> Figure:
    """A panel for each network, with its band on the first seed and its median on the others."""
    bands, (methods, seeds) = quartile_bands(records), methods_and_seeds(records)
    figure, axes = subplots(1, len(methods), height=2.9, sharey=True, squeeze=False)
    for record, band in bands.items():
        method = record.settings["method"]
        panel = axes[0, methods.index(method)]
        if record.settings["seed"] == seeds[0]:
            draw_band(panel, record.arrays, band, COLOURS[method], crosses=2)
            panel.set(title=NAMES[method].replace(", ", ",\n"), xlabel="input $x$")
        else:
            panel.plot(GRID, band[1], color=COLOURS[method], lw=0.4, alpha=0.5)
    axes[0, 0].set_ylabel("target $y$")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, fontsize=7)
    return Figure(
        "figure5",
        "Regression on a noisy curve",
        f"{networks_of(records, scale)} The band is the middle half of the predictive distribution on seed {seeds[0]}, "
        "observation noise included. Thin lines are the medians on the other seeds, each with its own points.",
        alt="Fits to a wavy cloud of points, carried on to inputs far from the points, each with its interquartile band.",
        figure=figure,
        data=bands_frame(bands),
        records=records,
        scale=scale,
    )


def widths_figure(records: Sequence[Record], scale: str) -> Figure:
    bands, (methods, _) = quartile_bands(records), methods_and_seeds(records)
    figure, axes = subplots(1, len(methods), height=2.4, sharey=True, squeeze=False)
    for record, band in bands.items():
        method = record.settings["method"]
        axes[0, methods.index(method)].plot(GRID, band[2] - band[0], color=COLOURS[method], lw=0.6)
    for panel, method in zip(axes[0], methods, strict=True):
        panel.axvspan(0, EDGE, color=style.GREY, alpha=0.12, lw=0)
        panel.set(xlabel="input $x$", yscale="log", xlim=(GRID[0], FAR), xticks=(0, 0.5, 1))
        panel.set_title(NAMES[method].replace(", ", ",\n"), fontsize=8)
    axes[0, 0].set_ylabel("interquartile width")
    return Figure(
        "regression-widths",
        "The width of every band",
        "There is a line for each seed, on a logarithmic axis. The training data lie in the grey strip, and the width "
        "includes the observation noise.",
        alt="A panel for each network, with the width of its interquartile band against the input.",
        figure=figure,
        data=bands_frame(bands),
        records=records,
        scale=scale,
    )


def networks_of(records: Sequence[Record], scale: str) -> str:
    """Sentences for a caption. That of a user's own runs lists their settings instead."""
    settings, seeds = records[0].settings, len(methods_and_seeds(records)[1])
    return (
        "Fits to points from the paper's curve."
        if scale == OWN
        else (
            f"Two hidden layers of {settings['units']} ReLUs, trained by Adam on {settings['points']} points from the paper's "
            f"curve, on {seeds} seeds. The paper gives no settings; ours were chosen with points from beyond the data."
        )
    )


def ratios_table(records: Sequence[Record], scale: str) -> Table:
    data = summaries(records).pivot(index="seed", columns="method", values="band_ratio")
    data = data[methods_and_seeds(records)[0]]
    return Table(
        "regression-ratios",
        "How much each band grows",
        f"The interquartile band's width at $x$ = {FAR}, divided by its mean width from 0 to {EDGE}. The first columns "
        "are Bayes by Backprop, and the last are ordinary networks.",
        frame=data.map("{:.2f}".format).rename(columns=lambda method: _SHORT[method]).rename_axis("Seed"),
        data=data,
        records=records,
        scale=scale,
    )


def scores_table(records: Sequence[Record], scale: str) -> Table:
    data = summaries(records).assign(log_loss_whole=[scores(record.arrays, 0, FAR)[0] for record in records])
    means = data.groupby("method", sort=False).mean(numeric_only=True).reset_index()
    shown = ["width_on_data", "width_far", "log_loss", "log_loss_whole", "coverage_on_data", "coverage_beyond"]
    cells = {
        "Network": means["method"].map(NAMES),
        "Width on the data": means["width_on_data"].map("{:.3f}".format),
        f"Width at {FAR}": means["width_far"].map("{:.3g}".format),
        "Log loss on the data": means["log_loss"].map("{:.2f}".format),
        f"Log loss to {FAR}": means["log_loss_whole"].map("{:.2f}".format),
        "In the band, on the data": means["coverage_on_data"].map("{:.0%}".format),
        "In the band, beyond": means["coverage_beyond"].map("{:.0%}".format),
    }
    return Table(
        "regression-scores",
        "The bands, measured",
        f"Means over the seeds. The data lie between 0 and {EDGE}. The log loss is in nats "
        "for each fresh point, and lower is better. The last two columns give the share of fresh points in the "
        f"interquartile band, on the data and from {EDGE} to {FAR}. It should be a half.",
        frame=pd.DataFrame(cells),
        data=means[["method", *shown]],
        records=records,
        scale=scale,
    )


def draw_band(panel: Axes, arrays: Arrays, band: np.ndarray, colour: str, crosses: float = 3) -> None:
    """The training data, the noise-free curve, and a band given as its lower edge, its median and its upper edge."""
    lower, median, upper = band
    panel.plot(arrays["x"], arrays["y"], "x", color=style.GREY, ms=crosses, mew=0.5, label="training data")
    panel.plot(GRID, curve(GRID), "--", color=style.GREY, lw=0.8, label="noise-free curve")
    panel.plot(GRID, median, color=colour, lw=0.9, label="median")
    panel.fill_between(GRID, lower, upper, color=colour, alpha=0.3, lw=0, zorder=2, label="interquartile band")
    panel.set(xlim=(GRID[0], FAR), xticks=(0, 0.5, 1))


def methods_and_seeds(records: Sequence[Record]) -> tuple[list[str], list[int]]:
    methods, seeds = ({record.settings[name] for record in records} for name in ("method", "seed"))
    return [method for method in NAMES if method in methods], sorted(seeds)


def quartile_bands(records: Sequence[Record]) -> dict[Record, np.ndarray]:
    refuse_diverged(records)
    refuse_mixing([settings_of(record) for record in records])
    return {record: quantiles(record.arrays) for record in records}


def bands_frame(bands: dict[Record, np.ndarray]) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {"method": record.settings["method"], "seed": record.settings["seed"], "x": GRID}
            | dict(zip(("lower_quartile", "median", "upper_quartile"), band, strict=True))
        )
        for record, band in bands.items()
    )


def summaries(records: Sequence[Record]) -> pd.DataFrame:
    refuse_diverged(records)
    return pd.DataFrame(record.settings | record.summary for record in records)
