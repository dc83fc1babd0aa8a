"""How other optimisers, estimators, priors and rankings prune. No verdict rests on these."""

from collections.abc import Sequence

import pandas as pd
from matplotlib import ticker

from bbb_experiments import published
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.captions import draws_of
from bbb_experiments.mnist.error_tables import SHORT_LABELS
from bbb_experiments.mnist.outcomes import SNR_EDGES
from bbb_experiments.mnist.pruning import OURS, RANKINGS, curves, mixtures, networks, networks_of
from bbb_experiments.presentation import COLOURS, Figure, Table, subplots
from bbb_experiments.runs import Record

_TABLE = "Pruning after other ways of training"
_NAMES = SHORT_LABELS | OURS
_LINES = {"snr": "-", "magnitude": "--", "random": ":"}


def estimators_table(records: Sequence[Record], scale: str) -> Table:
    errors = curves(records)[[0, 0.75, 0.95, 0.98]].xs("snr", level="ranking")
    seeds = pd.Series({row: len(each) for row, each in networks(records).items()})
    frame = errors.map("{:.2f}".format).rename(columns="{:.0%}".format).assign(Seeds=seeds)
    return Table(
        "pruning-estimators",
        _TABLE,
        "Test error in percent, as a mean over the seeds, by the share of the weights removed by signal-to-noise. "
        + _setting_of(records),
        frame=frame.rename(index=_NAMES).rename_axis("Network"),
        data=errors.assign(seeds=seeds),
        records=records,
        scale=scale,
    )


def ratios_chart(records: Sequence[Record], scale: str) -> Figure:
    """The upper panel of Figure 4, for several networks."""
    shown = {row: seeds[0] for row, seeds in networks(records).items()}
    ratios = pd.Index(statistics.centres(SNR_EDGES).round(6), name="log10_snr")
    data = pd.DataFrame({row: statistics.snr_density(record) for row, record in shown.items()}, ratios)
    figure, axes = subplots(wide=True, height=2.9)
    for row in shown:
        axes.plot(data[row], color=COLOURS[row], label=_NAMES[row])
    axes.set(xlabel=r"$\log_{10} (|\mu| / \sigma)$", ylabel="density", xlim=published.FIGURE4_AXIS)
    axes.set(yscale="log", ylim=(1e-3, 2))
    figure.legend(loc="outside lower center", ncols=2)
    return Figure(
        "snr-estimators",
        "Signal-to-noise after other ways of training",
        "The density of the ratio over all weights, on each network's first seed. Both axes are logarithmic. "
        f"The networks are those of the table “{_TABLE}”.",
        alt="A density of the signal-to-noise ratio for each network, on logarithmic axes.",
        figure=figure,
        data=data[data.any(axis=1)],
        records=list(shown.values()),
        scale=scale,
    )


def pruning_chart(records: Sequence[Record], scale: str) -> Figure:
    data = curves(records)
    figure, axes = subplots(wide=True, height=3.3)
    kept = 1 - data.columns.to_numpy(float)
    for (row, ranking), errors in zip(data.index, data.to_numpy(), strict=True):
        label = f"{_NAMES[row]}, {RANKINGS[ranking]}"
        axes.plot(kept, errors, _LINES[ranking], marker=".", color=COLOURS[row], label=label)
    axes.set(xscale="log", yscale="log", xlabel="weights removed", ylabel="test error (%)")
    axes.set_xticks(kept, [f"{share:.0%}" for share in data.columns])
    axes.set_yticks(ticks := [1, 2, 5, 10, 20, 50, 100], list(map(str, ticks)))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_minor_locator(ticker.NullLocator())
    axes.invert_xaxis()
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=2)
    return Figure(
        "pruning-curves",
        "Three ways to rank the weights",
        "Test error against the share of the weights removed. Both axes are logarithmic, the horizontal one in the "
        "weights that are left. " + _setting_of(records),
        alt="Curves of test error that rise as more weights are removed, one for each network and ranking.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )


def _setting_of(records: Sequence[Record]) -> str:
    """Sentences for a caption."""
    shown, last = mixtures(records), records[0].settings["epochs"]
    said = f"All networks train for {last} epochs on {statistics.images_of(records)}."
    said += f" A Bayesian prediction averages {draws} draws." if (draws := draws_of(records)) else ""
    said += networks_of(shown) if shown else ""
    return said + "".join(
        f" “{_NAMES[kind]}” has {run.settings['units']} units and {statistics.OPTIMISER_NAMES[run.settings['optimizer']]}."
        for kind, (run, *_) in networks(records).items()
        if kind not in shown
    )
