"""Figure 5, and the figures and tables around it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bbb_experiments.presentation import COLOURS, Figure, Table, style, subplots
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
    """Each network's band for the first seed, and under it the band's width for every seed."""
    bands, (methods, seeds) = quartile_bands(records), methods_and_seeds(records)
    figure, axes = subplots(2, len(methods), height=3.9, sharex=True, sharey="row", height_ratios=(3, 2), squeeze=False)
    for record, band in bands.items():
        method = record.settings["method"]
        top, bottom = axes[:, methods.index(method)]
        if shown := record.settings["seed"] == seeds[0]:
            draw_band(top, record.arrays, band, COLOURS[method], crosses=2)
            top.set_title(NAMES[method].replace(", ", ",\n"), fontsize=8)
        bottom.plot(GRID, band[2] - band[0], color=COLOURS[method], lw=1.6 if shown else 0.5)
    for bottom in axes[1]:
        bottom.axvspan(0, EDGE, color=style.GREY, alpha=0.12, lw=0)
        bottom.set(xlabel="input $x$", yscale="log")
    axes[0, 0].set_ylabel("target $y$")
    axes[1, 0].set_ylabel("interquartile width")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, fontsize=7)
    return Figure(
        "figure5",
        "Regression on a noisy curve",
        f"Above: the median prediction and the interquartile band, observation noise included, for seed {seeds[0]}. "
        "Below: that band's width, on a logarithmic axis, with a line for each seed and the one above in bold. "
        "The training data lie in the grey strip.",
        alt="Fits to a wavy cloud of points, by Bayes by Backprop and by ordinary networks, carried on to inputs "
        "far from the points. Under each is the width of its interquartile band against the input.",
        figure=figure,
        data=bands_frame(bands),
        records=records,
        scale=scale,
    )


def every_seed(records: Sequence[Record], scale: str) -> Figure:
    bands, (methods, seeds) = quartile_bands(records), methods_and_seeds(records)
    figure, axes = subplots(len(seeds), len(methods), height=0.6 + 0.8 * len(seeds), squeeze=False)
    for record, band in bands.items():
        method, seed = record.settings["method"], record.settings["seed"]
        panel = axes[seeds.index(seed), methods.index(method)]
        draw_band(panel, record.arrays, band, COLOURS[method], crosses=1)
        panel.set(ylim=(-1, 3), yticks=(0, 2), ylabel=f"Seed {seed}")
        panel.label_outer(remove_inner_ticks=True)
    for panel, method in zip(axes[0], methods, strict=True):
        panel.set_title(NAMES[method].replace(", ", ",\n"), fontsize=8)
    figure.supxlabel("input $x$")
    figure.supylabel("target $y$")
    return Figure(
        "regression-seeds",
        "Every seed",
        "The median and the interquartile band of every run, with the noise-free curve dashed. A seed decides the "
        "training points, the first weights and the noise of training.",
        alt="Small panels with a row for each seed and a column for each network.",
        figure=figure,
        data=bands_frame(bands),
        records=records,
        scale=scale,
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
