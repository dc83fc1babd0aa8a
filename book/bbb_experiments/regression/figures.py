"""Figure 5, and the figures and tables around it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import norm

from bbb_experiments.presentation import COLOURS, Figure, Table, style, subplots
from bbb_experiments.regression.curve import EDGE, FAR, GRID, curve
from bbb_experiments.regression.plans import SEARCH_OWN
from bbb_experiments.regression.predictions import quantiles
from bbb_experiments.regression.settings import METHODS
from bbb_experiments.runs import Arrays, Record, refuse_diverged

NAMES = {"mixture": "Bayes by Backprop", "ordinary": "Ordinary network"}


def figure5(records: Sequence[Record], scale: str) -> Figure:
    """The paper's two panels for the first seed, and under them the band's width for every seed."""
    bands = _bands(records)
    figure, axes = subplots(2, 2, height=4.1, sharex=True, sharey="row", height_ratios=(3, 2))
    first = min(record.settings["seed"] for record in records)
    for record, band in bands.items():
        method = record.settings["method"]
        top, bottom = axes[:, METHODS.index(method)]
        if shown := record.settings["seed"] == first:
            draw_band(top, record.arrays, band, COLOURS[method])
            top.set_title(NAMES[method])
        bottom.plot(GRID, band[2] - band[0], color=COLOURS[method], lw=1.6 if shown else 0.7)
    for bottom in axes[1]:
        bottom.axvspan(0, EDGE, color=style.GREY, alpha=0.12, lw=0)
        bottom.set(xlabel="input $x$", yscale="log")
    axes[0, 0].set_ylabel("target $y$")
    axes[1, 0].set_ylabel("interquartile width")
    axes[0, 0].legend(loc="upper left", fontsize=7, labelspacing=0.3, borderaxespad=0.2)
    return Figure(
        "figure5",
        "Regression on a noisy curve",
        f"Above: the median prediction and the interquartile band, observation noise included, for seed {first}. "
        "Below: that band's width, on a logarithmic axis, with a line for each seed and the one above in bold. "
        "The training data lie in the grey strip.",
        alt="Two fits to a wavy cloud of points, by Bayes by Backprop and by an ordinary network, carried on to inputs "
        "far from the points. Under each is the width of its interquartile band against the input.",
        figure=figure,
        data=_frame(bands),
        records=records,
        scale=scale,
    )


def every_seed(records: Sequence[Record], scale: str) -> Figure:
    bands = _bands(records)
    seeds = sorted({record.settings["seed"] for record in records})
    figure, axes = subplots(2, len(seeds), height=4.0, sharex=True, sharey=True, squeeze=False)
    for record, band in bands.items():
        method, seed = record.settings["method"], record.settings["seed"]
        draw_band(axes[METHODS.index(method), seeds.index(seed)], record.arrays, band, COLOURS[method], crosses=2)
    for panel, seed in zip(axes[0], seeds, strict=True):
        panel.set_title(f"Seed {seed}")
    for panel, method in zip(axes[:, 0], METHODS, strict=True):
        panel.set_ylabel(f"{NAMES[method]}\ntarget $y$")
    axes[0, 0].set_ylim(-0.6, 2.7)
    figure.supxlabel("input $x$")
    return Figure(
        "regression-seeds",
        "Every seed",
        "The median and the interquartile band of every run, with the noise-free curve dashed. A seed decides the "
        "training points, the first weights and the noise of training.",
        alt="Small panels with a column for each seed: Bayes by Backprop above, and the ordinary network below.",
        figure=figure,
        data=_frame(bands),
        records=records,
        scale=scale,
    )


def scores_table(records: Sequence[Record], scale: str) -> Table:
    data = summaries(records)
    cells = {
        "Method": data["method"].map(NAMES),
        "Seed": data["seed"],
        "Width on the data": data["width_on_data"].map("{:.3f}".format),
        f"Width at {FAR}": data["width_far"].map("{:.3g}".format),
        "Ratio": data["band_ratio"].map("{:.2f}".format),
        "Log loss": data["log_loss"].map("{:.2f}".format),
        "In the band, on the data": data["coverage_on_data"].map("{:.0%}".format),
        "In the band, beyond": data["coverage_beyond"].map("{:.0%}".format),
    }
    return Table(
        "regression-scores",
        "The bands, measured",
        f"The interquartile band's mean width for $x$ from 0 to {EDGE}, its width at {FAR}, and their ratio. The log "
        f"loss, in nats for each point, is on fresh points from 0 to {EDGE}; lower is better. The last two columns "
        f"give the share of fresh points in the band, there and from {EDGE} to {FAR}. It should be a half.",
        frame=pd.DataFrame(cells),
        data=data,
        records=records,
        scale=scale,
    )


def search_table(records: Sequence[Record]) -> Table:
    data = summaries(records)[["method", "lr", "noise_sd", "weight_decay", "seed", "log_loss"]]
    data["collapsed"] = data["log_loss"] > [norm.entropy(scale=record.arrays["y"].std()) for record in records]
    rows = []
    for method, (name, _) in SEARCH_OWN.items():
        runs = data[data["method"] == method]
        losses = runs.groupby([name, "lr"], dropna=False)["log_loss"].mean().unstack()
        unsteady = set(runs.loc[runs["collapsed"], "lr"])
        best = losses.drop(columns=unsteady).min(axis=None)
        for value, row in losses.iterrows():
            cells = {f"Rate {lr:g}": _marked(loss, lr in unsteady, loss == best) for lr, loss in row.items()}
            setting = f"`{name}` learned" if pd.isna(value) else f"`{name}` = {value:g}"
            rows.append({"Method": NAMES[method], "Setting": setting} | cells)
    return Table(
        "regression-search",
        "The search for settings",
        f"Log loss on fresh points from 0 to {EDGE}, in nats for each point, as a mean over the search's seeds. A "
        "method's rate is in brackets, and ruled out, if any of its runs at that rate collapsed, ending worse than a "
        "Gaussian that ignores the input. Each method's lowest among the rest is in bold. These runs ship with the book, and are read under every "
        "profile.",
        frame=pd.DataFrame(rows),
        data=data,
        records=records,
        scale="paper",
    )


def _marked(loss: float, ruled_out: bool, best: bool) -> str:
    if ruled_out:
        return f"({loss:.3f})"
    return f"**{loss:.3f}**" if best else f"{loss:.3f}"


def draw_band(panel: Axes, arrays: Arrays, band: np.ndarray, colour: str, crosses: float = 3) -> None:
    """The training data, the noise-free curve, and a band given as its lower edge, its median and its upper edge."""
    lower, median, upper = band
    panel.plot(arrays["x"], arrays["y"], "x", color=style.GREY, ms=crosses, mew=0.5, label="training data")
    panel.plot(GRID, curve(GRID), "--", color=style.GREY, lw=0.8, label="noise-free curve")
    panel.plot(GRID, median, color=colour, lw=0.9, label="median")
    panel.fill_between(GRID, lower, upper, color=colour, alpha=0.3, lw=0, zorder=2, label="interquartile band")
    panel.set(xlim=(GRID[0], FAR), xticks=(0, 0.5, 1))


def _bands(records: Sequence[Record]) -> dict[Record, np.ndarray]:
    refuse_diverged(records)
    return {record: quantiles(record.arrays) for record in records}


def _frame(bands: dict[Record, np.ndarray]) -> pd.DataFrame:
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
