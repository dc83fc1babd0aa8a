"""Table 2 and Figure 4, and what pruning saves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bbb_experiments import published
from bbb_experiments.errors import UserError
from bbb_experiments.mnist import own, statistics
from bbb_experiments.mnist.captions import parts_of, training_of
from bbb_experiments.mnist.outcomes import SNR_EDGES
from bbb_experiments.mnist.plans import optimizer_of
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.presentation import COLOURS, Figure, Table, listed, style, subplots
from bbb_experiments.runs import Record

RANKINGS = {"snr": "by signal-to-noise", "magnitude": "by magnitude", "random": "at random"}
# The networks with the mixture prior, by how they are trained.
OURS = {
    "five-draws": "Five draws",
    "two-draws": "Two draws",
    "one-draw": "One draw",
    "mixture": "Scale mixture",
    "slab": "Closed form",
    "descent": "Gradient descent",
}


def networks(records: Sequence[Record]) -> dict[str, list[Record]]:
    """The seeds of each kind of network at its greatest width. Those in ``OURS`` come first, and in its order."""
    cells = statistics.cells(records)
    ranked = sorted(cells, key=lambda cell: (cell.units, cell.optimizer == optimizer_of(cell.row)))
    found = {_kind(Mnist.from_dict(cells[cell][0].settings)): cells[cell] for cell in ranked}
    return {kind: found[kind] for kind in OURS if kind in found} | found


def _kind(run: Mnist) -> str:
    row = statistics.Cell.of(run).row
    if row == "mixture" and run.optimizer == "sgd":
        return "descent"
    return "one-draw" if row == "mixture" and run.samples == 1 else row


def mixtures(records: Sequence[Record]) -> dict[str, Record]:
    """The first seed of each of those with the mixture prior."""
    return {row: seeds[0] for row, seeds in networks(records).items() if row in OURS}


def curves(records: Sequence[Record]) -> pd.DataFrame:
    """Test error in percent, over the seeds: a row for each network and ranking, and a column for each share removed."""
    errors = {
        (row, ranking): statistics.mean_pruned_errors(seeds, ranking)
        for row, seeds in networks(records).items()
        for ranking in RANKINGS
        if f"pruned_{ranking}" in seeds[0].arrays
    }
    return pd.DataFrame(errors).T.rename_axis(["network", "ranking"])


def networks_of(shown: dict[str, Record]) -> str:
    """Sentences for a caption: how the first of these networks with the mixture prior is trained, and how the rest differ."""
    first, *others = (parts_of(record) for record in shown.values())
    told = [first, *([each for each in other if each not in first] for other in others)]
    verbs = "has", *["instead has"] * len(others)
    return "".join(
        f" “{OURS[kind]}” {verb} {listed(parts)}." for kind, verb, parts in zip(shown, verbs, told, strict=True)
    )


def judged_seeds(records: Sequence[Record]) -> list[Record]:
    """The seeds of the network that Table 2 and Figure 4 show."""
    if not (shown := mixtures(records)):
        raise UserError("Table 2 and Figure 4 are of the scale mixture with the paper's objective, and no run has it")
    return networks(records)[next(iter(shown))]


def table2(records: Sequence[Record], scale: str) -> Table:
    if not statistics.on_mnist(records):
        return own.table2(records, scale)
    seeds = judged_seeds(records)
    weights = int(seeds[0].arrays["snr_counts"].sum())
    each = pd.DataFrame({f"mixture, seed {run.settings['seed']}": statistics.pruned_errors(run) for run in seeds})
    data = pd.DataFrame({"paper": published.TABLE2}).join(each.mean(axis=1).round(6).rename("mixture")).join(each)
    data.insert(0, "weights_left", [weights - round(share * weights) for share in data.index])
    cells = {
        "Removed": [f"{share:.0%}" for share in data.index],
        "Weights left": [f"{count:,}" for count in data["weights_left"]],
        "Paper": [f"{error:.2f}" for error in data["paper"]],
        "Ours": [f"**{error:.2f}**" for error in data["mixture"]],
    }
    if len(seeds) > 1:
        cells["Range over seeds"] = [f"{min(row):.2f}–{max(row):.2f}" for row in data[list(each)].to_numpy()]
    return Table(
        "table2",
        "Classification error after pruning",
        f"Test error in percent, beside that of the paper by Blundell et al. (2015) at {published.WIDTHS[-1]} units. After "
        "the last epoch, the weights and biases with the lowest signal-to-noise ratios are removed. Nothing is retrained. "
        f"{training_of(seeds)} A prediction averages {seeds[0].settings['test_samples']} draws, and "
        + (f"“Ours” is the mean over {len(seeds)} seeds." if len(seeds) > 1 else "“Ours” has one seed."),
        frame=pd.DataFrame(cells),
        data=data.rename_axis("removed"),
        records=seeds,
        scale=scale,
    )


def figure4(records: Sequence[Record], scale: str) -> Figure:
    seeds, colour = judged_seeds(records), COLOURS["mixture"]
    figure, (top, bottom) = subplots(2, 1, wide=True, height=3.9, sharex=True)
    ratios, lines = statistics.centres(SNR_EDGES).round(6), {}
    for record in seeds:
        counts, seed = record.arrays["snr_counts"], record.settings["seed"]
        density, below = statistics.snr_density(record), (counts.cumsum() - counts / 2) / counts.sum()
        lines[seed] = pd.DataFrame({"density": density, "cumulative": below}, pd.Index(ratios, name="log10_snr"))
        for axes, line in (top, density), (bottom, below):
            axes.plot(ratios, line, color=colour, lw=0.9)
            axes.axvline(statistics.snr_cut(record, published.FIGURE4_CUT), color=style.INK, ls="--", lw=0.6)
    top.set(ylabel="density", ylim=(0, None))
    decibels = top.secondary_xaxis("top", functions=(lambda decades: 10 * decades, lambda tenths: tenths / 10))
    decibels.set_xlabel(r"decibels proper, $10 \log_{10} (|\mu| / \sigma)$")
    low, high = published.FIGURE4_AXIS
    bottom.set(xlim=(low, max(high, *(statistics.snr_cut(each, 0.999) for each in seeds))), ylim=(0, 1.02))
    bottom.set(xlabel=r"$\log_{10} (|\mu| / \sigma)$, our reading of the paper's “dB”", ylabel="share of weights below")
    data = pd.concat(lines, names=["seed"])
    return Figure(
        "figure4",
        "Signal-to-noise ratio of the weights",
        f"The density and the cumulative distribution over all weights. {training_of(seeds)} "
        + (
            f"Each of {len(seeds)} seeds has a line, which may hide another's. "
            if len(seeds) > 1
            else "It has one seed. "
        )
        + "Three quarters of the weights lie left of the dashed line. The density is a Gaussian estimate with a "
        f"bandwidth of {statistics.SNR_BANDWIDTH} decades. The lower axis spans the range of the paper's.",
        alt="The density and the cumulative distribution of the signal-to-noise ratio on a logarithmic axis, with a "
        "vertical line at the ratio below which three quarters of the weights lie.",
        figure=figure,
        data=data[data["density"] > 0],
        records=seeds,
        scale=scale,
    )


def export_table(records: Sequence[Record], scale: str) -> Table:
    record = judged_seeds(records)[0]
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
        f"The first seed of Table 2's network, with {record.settings['units']} units, at its mean weights. Sizes are of "
        "safetensors files of 32-bit floats; a sparse matrix is stored in compressed rows, with 32-bit indices.",
        frame=pd.DataFrame(cells),
        data=data,
        records=[record],
        scale=scale,
    )
