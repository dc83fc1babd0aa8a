"""What each setting does, and what the search on MNIST found."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib import ticker

from bbb_experiments.mnist.error_tables import ROWS, SHORT_LABELS
from bbb_experiments.mnist.statistics import OPTIMISER_NAMES
from bbb_experiments.presentation import COLOURS, Figure, Table, subplots
from bbb_experiments.runs import Record
from bbb_experiments.searches.results import frame, pairs

TITLES = {
    "optimizer": "Optimiser",
    "lr": "Learning rate",
    "init_sigma": r"Initial $\sigma$",
    "kl_shares": "KL shares",
    "kl_scale": "KL scale",
    "neg_log_sigma1": r"$-\ln \sigma_1$",
    "neg_log_sigma2": r"$-\ln \sigma_2$",
}
MEASURES = {
    "val_error": "validation\nerror (%)",
    "pruned_95": "the same, 95%\npruned (%)",
    "free_energy": "free energy\n(1,000 nats)",
    "regret": "regret",
}
_TICKS = {"val_error": (1.2, 1.4, 1.6, 1.8, 2, 2.2, 2.4, 3), "regret": (1, 1.5, 2, 3, 5, 7)}
ABBREVIATIONS = {"adam": "Adam", "sgd": "SGD", "geometric": "geom.", "uniform": "unif."}


def effects(
    name: str, title: str, searched: Sequence[Record], settings: Sequence[str], measures: Sequence[str]
) -> Figure:
    """A panel for each setting and measure, in which a line joins Bayesian runs that differ in that setting alone."""
    runs = frame(searched).query("init_sigma > 0")
    shared: dict[str, Any] = {"sharey": "row", "sharex": "col", "squeeze": False}
    figure, panels = subplots(len(measures), len(settings), wide=True, height=0.9 + 1.3 * len(measures), **shared)
    plotted, colours = [], {}
    for measure, row in zip(measures, panels, strict=True):
        for setting, axes in zip(settings, row, strict=True):
            lines = pairs(runs, setting, measure)
            kinds = lines.index.get_level_values("method" if "method" in lines.index.names else "agent")
            for kind, values in zip(kinds, lines.to_numpy(), strict=True):
                points = pd.Series(values).dropna()
                [colours[kind]] = axes.plot(points, ".-", color=COLOURS[kind], lw=0.8, alpha=0.85)
            ticks = [ABBREVIATIONS.get(value) or f"{value:g}" for value in lines]
            axes.set_xticks(range(len(ticks)), ticks, fontsize=7)
            axes.set(xlim=(-0.35, lines.shape[1] - 0.65), title=TITLES[setting] if measure == measures[0] else "")
            numbered = lines.reset_index(drop=True).rename_axis("line").reset_index()
            long = numbered.melt("line", var_name="value", value_name="result")
            plotted.append(long.dropna().assign(setting=setting, measure=measure))
        row[0].set(ylabel=MEASURES[measure], yscale="log")
        row[0].yaxis.set_major_locator(ticker.LogLocator(subs=_TICKS.get(measure, (1, 2, 5))))
        row[0].yaxis.set_major_formatter("{x:,g}")
        row[0].yaxis.set_minor_locator(ticker.NullLocator())
    if len(colours) > 1:
        figure.legend(colours.values(), [SHORT_LABELS[kind] for kind in colours], loc="outside lower center", ncols=2)
    return Figure(
        name,
        title,
        "Each line joins runs of Bayes by Backprop that differ in the setting above it and in nothing else, so its slope "
        "is that setting's effect. Lower is better, and the axes are logarithmic.",
        alt="A grid of small panels of sloping lines, with a column for each setting and a row for each measure.",
        figure=figure,
        data=pd.concat(plotted, ignore_index=True),
        records=searched,
        scale="quick",
    )


def elbo_chart(searched: Sequence[Record]) -> Figure:
    data = frame(searched).dropna(subset="free_energy").reset_index()
    figure, axes = subplots(wide=True, height=3.2)
    for (row, optimizer), runs in data.groupby(["row", "optimizer"]):
        label = f"{SHORT_LABELS[str(row)]}, {ABBREVIATIONS[str(optimizer)]}"
        look = {"marker": "o"} if optimizer == "adam" else {"marker": "s", "mfc": "white"}
        axes.plot(runs.free_energy, runs.last_val_error, ls="", color=COLOURS[str(row)], ms=5, label=label, **look)
    axes.set(xlabel="free energy at the last epoch (1,000 nats)", ylabel="validation error (%)")
    axes.set_xlim(0, None)
    axes.grid()
    figure.legend(loc="outside lower center", ncols=3, fontsize=7, columnspacing=0.8, handletextpad=0.1)
    return Figure(
        "elbo-and-error",
        "The objective against the error",
        "Every Bayesian run of the search. The free energy is the negative ELBO, with its complexity cost in full even "
        "where training scaled it down. Runs with different priors bound different evidences.",
        alt="A scatter plot of validation error against free energy, with a point for each run.",
        figure=figure,
        data=data[["row", "optimizer", "kl_shares", "init_sigma", "free_energy", "last_val_error"]],
        records=searched,
        scale="quick",
    )


def best_table(searched: Sequence[Record]) -> Table:
    data = frame(searched).reset_index()
    rows = [
        {
            "Method": SHORT_LABELS[row],
            "Optimiser": OPTIMISER_NAMES[optimizer],
            "Tries": len(runs),
            "Diverged": runs["diverged"].sum(),
            "Best": f"**{runs['val_error'].min():.2f}**",
            "Median": f"{runs['val_error'].median():.2f}",
            "Worst": f"{runs['val_error'].max():.2f}",
        }
        for optimizer in OPTIMISER_NAMES
        for row in ROWS
        if len(runs := data[(data["row"] == row) & (data["optimizer"] == optimizer)])
    ]
    return Table(
        "mnist-search",
        "The search on MNIST",
        f"Validation error in percent, at {data['units'].max()} units and within {data['epochs'].max()} epochs, on one "
        "seed. The CSV file has every run.",
        frame=pd.DataFrame(rows),
        data=data.dropna(axis=1, how="all"),
        records=searched,
        scale="quick",
    )
