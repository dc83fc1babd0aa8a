"""Table 2 and Figure 4, and how other ways of pruning compare."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker

from bbb_experiments import published
from bbb_experiments.mnist import own, statistics
from bbb_experiments.mnist.error_tables import SHORT_LABELS, estimator_of
from bbb_experiments.mnist.outcomes import SNR_EDGES
from bbb_experiments.presentation import COLOURS, Figure, Table, style, subplots
from bbb_experiments.runs import Record

RANKINGS = {"snr": "by signal-to-noise", "magnitude": "by magnitude", "random": "at random"}
_LINES = {"snr": "-", "magnitude": "--", "random": ":"}
OURS = {"mixture": "Ours", "two-draws": "Two draws", "five-draws": "Five draws", "control": "One draw"}
_NOTES = {
    "two-draws": " “Two draws” has the paper's estimator, with two draws for each step.",
    "five-draws": " “Five draws” has the paper's estimator, with five draws for each step.",
    "control": " “One draw” has the paper's estimator and a wider prior, which was chosen for accuracy alone.",
}
_ORDER = (*OURS, "scaled", "gaussian", "dropout", "sgd")


def curves(records: Sequence[Record]) -> pd.DataFrame:
    """Test error in percent, over the seeds: a row for each network and ranking, and a column for each share removed."""
    found = statistics.seeds_by_row(records)
    errors = {
        (row, ranking): statistics.mean_pruned_errors(found[row], ranking)
        for row in _ORDER
        for ranking in RANKINGS
        if row in found and f"pruned_{ranking}" in found[row][0].arrays and (row == "mixture" or ranking != "random")
    }
    return pd.DataFrame(errors).T.rename_axis(["network", "ranking"])


def mixtures(records: Sequence[Record]) -> dict[str, Record]:
    """The widest networks with the paper's prior and objective: Table 1's, and its controls."""
    found = statistics.by_row(records)
    return {row: found[row] for row in OURS if row in found}


def networks_of(shown: dict[str, Record]) -> str:
    """Sentences for a caption."""
    return estimator_of(list(shown.values())) + "".join(_NOTES.get(row, "") for row in shown)


def table2(records: Sequence[Record], scale: str) -> Table:
    if not statistics.on_mnist(records):
        return own.table2(records, scale)
    judged, first = next(iter(mixtures(records).items()))
    seeds, weights = statistics.seeds_by_row(records)[judged], int(first.arrays["snr_counts"].sum())
    each = pd.DataFrame({f"{judged}, seed {run.settings['seed']}": statistics.pruned_errors(run) for run in seeds})
    data = pd.DataFrame({"paper": published.TABLE2}).join(each.mean(axis=1).round(6).rename(judged)).join(each)
    data.insert(0, "weights_left", [weights - round(share * weights) for share in data.index])
    cells = {
        "Removed": [f"{share:.0%}" for share in data.index],
        "Weights left": [f"{count:,}" for count in data["weights_left"]],
        "Paper": [f"{error:.2f}" for error in data["paper"]],
        "Ours": [f"**{error:.2f}**" for error in data[judged]],
    }
    if len(seeds) > 1:
        cells["Range over seeds"] = [f"{min(row):.2f}–{max(row):.2f}" for row in data[list(each)].to_numpy()]
    return Table(
        "table2",
        "Classification error after pruning",
        "Test error in percent on MNIST, for Bayes by Backprop with the scale mixture prior. The weights with the lowest "
        f"signal-to-noise ratios are removed after the last of {first.settings['epochs']} epochs, and nothing is retrained. "
        f"Our two hidden layers have {first.settings['units']} units, and the paper's {published.WIDTHS[-1]}. "
        + (f"Ours is the mean over {len(seeds)} seeds. " if len(seeds) > 1 else "Ours has one seed. ")
        + statistics.optimisers_of(seeds)
        + estimator_of(seeds),
        frame=pd.DataFrame(cells),
        data=data.rename_axis("removed"),
        records=seeds,
        scale=scale,
    )


def estimators_table(records: Sequence[Record], scale: str) -> Table:
    """Table 2's network beside those with the paper's estimator."""
    shown = mixtures(records)
    data = curves(records)[list(published.TABLE2)].xs("snr", level="ranking").loc[list(shown)]
    return Table(
        "pruning-estimators",
        "Pruning under each estimator",
        "Test error in percent, with a column for each share of the weights removed by signal-to-noise. “Ours” is the "
        "network of Table 2, and any other has one seed." + networks_of(shown),
        frame=data.map("{:.2f}".format).rename(index=OURS, columns="{:.0%}".format).rename_axis("Network"),
        data=data,
        records=records,
        scale=scale,
    )


def pruning_chart(records: Sequence[Record], scale: str) -> Figure:
    data = curves(records)
    figure, (axes, close) = subplots(2, 1, wide=True, height=5.4, sharex=True)
    kept = 1 - data.columns.to_numpy(float)
    for (row, ranking), errors in zip(data.index, data.to_numpy(), strict=True):
        label = f"{SHORT_LABELS[row]}, {RANKINGS[ranking]}"
        axes.plot(kept, errors, _LINES[ranking], marker=".", color=COLOURS[row], label=label)
        if ranking == "snr":
            close.plot(kept, errors, marker=".", color=COLOURS[row])
    paper = pd.Series(published.TABLE2 if statistics.on_mnist(records) else {}, dtype=float)
    close.plot(1 - paper.index, paper, "D", color=style.INK)
    least = min(data.to_numpy().min(), paper.min())
    close.set(title="By signal-to-noise, close up", xlabel="weights removed", ylabel="test error (%)")
    close.set_ylim(0.9 * least, 1.5 * data[0].max())
    close.grid(axis="y")
    axes.plot(1 - paper.index, paper, "D", color=style.INK, label="Paper" if len(paper) else None)
    axes.set(xscale="log", yscale="log", ylabel="test error (%)")
    axes.set_xticks(kept, [f"{share:.0%}" for share in data.columns])
    axes.set_yticks(ticks := [1, 2, 5, 10, 20, 50, 100], list(map(str, ticks)))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_minor_locator(ticker.NullLocator())
    axes.invert_xaxis()
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=2)
    return Figure(
        "pruning-curves",
        "Every way of pruning",
        "Test error against the share of the weights removed. The horizontal axis is logarithmic in the weights that "
        "are left. The upper panel's errors are on a logarithmic scale too.",
        alt="Curves of test error that rise as more weights are removed, one for each network and ranking.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )


def figure4(records: Sequence[Record], scale: str) -> Figure:
    shown = mixtures(records)
    figure, (top, bottom) = subplots(2, 1, wide=True, height=3.9, sharex=True)
    data = pd.DataFrame({"log10_snr": statistics.centres(SNR_EDGES).round(6)})
    for row, record in shown.items():
        counts, colour, suffix = record.arrays["snr_counts"], COLOURS[row], f"_{row}" if "density" in data else ""
        density = data[f"density{suffix}"] = statistics.snr_density(record)
        below = data[f"cumulative{suffix}"] = (counts.cumsum() - counts / 2) / counts.sum()
        top.plot(data["log10_snr"], density, color=colour, label=OURS[row])
        top.fill_between(data["log10_snr"], density, color=colour, alpha=0.2, lw=0)
        bottom.plot(data["log10_snr"], below, color=colour)
        for axes in top, bottom:
            axes.axvline(statistics.snr_cut(record, published.FIGURE4_CUT), color=colour, ls="--", lw=0.8)
    top.set(ylabel="density", ylim=(0, None))
    top.legend(loc="upper left")
    decibels = top.secondary_xaxis("top", functions=(lambda decades: 10 * decades, lambda tenths: tenths / 10))
    decibels.set_xlabel(r"decibels proper, $10 \log_{10} (|\mu| / \sigma)$")
    low, high = published.FIGURE4_AXIS
    bottom.set(xlim=(low, max(high, *(statistics.snr_cut(each, 0.999) for each in shown.values()))), ylim=(0, 1.02))
    bottom.set(xlabel=r"$\log_{10} (|\mu| / \sigma)$, our reading of the paper's “dB”", ylabel="share of weights below")
    return Figure(
        "figure4",
        "Signal-to-noise ratio of the weights",
        f"The mixture prior at {record.settings['units']} units, on the first seed, after the last epoch. Three quarters of the weights lie left of a dashed "
        f"line. The density is a Gaussian estimate with a bandwidth of {statistics.SNR_BANDWIDTH} decades. The lower "
        "axis spans the range of the paper's, whose “dB” we read as the plain logarithm to base ten."
        + networks_of(shown),
        alt="The density and the cumulative distribution of the signal-to-noise ratio on a logarithmic axis, with a "
        "vertical line at the ratio below which three quarters of the weights lie.",
        figure=figure,
        data=data[data.filter(like="density").any(axis=1)],
        records=list(shown.values()),
        scale=scale,
    )


def export_table(records: Sequence[Record], scale: str) -> Table:
    record = next(iter(mixtures(records).values()))
    arrays = record.arrays
    sizes = np.where(arrays["fractions"] == 0, arrays["dense_bytes"], arrays["exported_bytes"])
    data = pd.DataFrame({"removed": arrays["fractions"], "test_error": 100 * arrays["exported_error"], "bytes": sizes})
    data = data[data["removed"].isin([0, 0.95, 0.98])]
    cells = {
        "Weights removed": data["removed"].map("{:.0%}".format),
        "Stored as": ["sparse" if share else "dense" for share in data["removed"]],
        "Test error (%)": data["test_error"].map("{:.2f}".format),
        "File size (kB)": (data["bytes"] / 1000).map("{:,.0f}".format),
        "Times smaller": (arrays["dense_bytes"] / data["bytes"]).map("{:.1f}".format),
    }
    return Table(
        "exported",
        "The pruned network as an ordinary one",
        f"The {record.settings['units']}-unit network with the scale mixture, at its mean weights. Sizes are of "
        "safetensors files of 32-bit floats; a sparse matrix is stored in compressed rows, with 32-bit indices.",
        frame=pd.DataFrame(cells),
        data=data,
        records=[record],
        scale=scale,
    )
