"""Tables 1 and 2 and Figures 2 to 4 for any runs: a row or a line for each choice of settings, and none for the paper."""

import textwrap
from collections.abc import Callable, Sequence

import pandas as pd

from bbb_experiments import published
from bbb_experiments.errors import UserError
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.outcomes import SNR_EDGES
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.presentation import LABELS, Figure, Table, subplots
from bbb_experiments.runs import Record, refuse_diverged
from bbb_experiments.runs.progress import varying


def networks(records: Sequence[Record]) -> dict[str, list[Record]]:
    """The seeds of each choice of settings, named by its method and by what tells it from the others of that method."""
    refuse_diverged(records)
    found: dict[Mnist, list[Record]] = {}
    for record in records:
        found.setdefault(Mnist.from_dict(record.settings).replace(seed=0), []).append(record)

    def name(run: Mnist) -> str:
        telling = run.describe(*varying([other for other in found if other.method == run.method]))
        return ", ".join(filter(None, [LABELS[run.method], telling.replace("`", "")]))

    return {name(run): seeds for run, seeds in found.items()}


def table1(records: Sequence[Record], scale: str) -> Table:
    found = networks(records)
    errors = pd.concat({name: pd.Series([seed.summary["test_error"] for seed in found[name]]) for name in found})
    data = errors.groupby(level=0, sort=False).agg(error="mean", best_seed="min", worst_seed="max", seeds="size")
    frame = data.map("{:.2f}".format).assign(seeds=data["seeds"])
    return Table(
        "table1",
        f"Classification error on {statistics.images_of(records)}",
        "Test error in percent, as a mean over the seeds, at the epoch that the validation set chose.",
        frame=frame.rename(columns=lambda name: name.replace("_", " ").capitalize()).rename_axis("Network"),
        data=data.rename_axis("network"),
        records=records,
        scale=scale,
    )


def table2(records: Sequence[Record], scale: str) -> Table:
    errors = {
        name: statistics.mean_pruned_errors(seeds, "snr" if "pruned_snr" in seeds[0].arrays else "magnitude")
        for name, seeds in networks(records).items()
    }
    data = pd.DataFrame(errors).T[list(published.TABLE2)].rename(columns="{:.0%}".format)
    return Table(
        "table2",
        f"Classification error on {statistics.images_of(records)} after pruning",
        "Test error in percent, as a mean over the seeds, by the share of the weights removed after the last epoch. "
        "Bayesian networks are pruned by signal-to-noise, and the others by magnitude. None is retrained.",
        frame=data.map("{:.2f}".format).rename_axis("Network"),
        data=data.rename_axis("network"),
        records=records,
        scale=scale,
    )


def figure2(records: Sequence[Record], scale: str) -> Figure:
    title = "Test error as training goes on"
    return _lines("figure2", title, "epoch", "test error (%)", statistics.learning_curve, records, scale)


def figure3(records: Sequence[Record], scale: str) -> Figure:
    return _lines("figure3", "The trained weights", "weight", "density", statistics.weight_density, records, scale)


def figure4(records: Sequence[Record], scale: str) -> Figure:
    def curve(record: Record) -> pd.Series:
        return pd.Series(statistics.snr_density(record), statistics.centres(SNR_EDGES).round(6))

    if not (bayesian := [record for record in records if Mnist.from_dict(record.settings).prior]):
        raise UserError("figure4 is of Bayesian networks, and these runs have none")
    title = "Signal-to-noise ratio of the weights"
    return _lines("figure4", title, "log10 of the ratio", "density", curve, bayesian, scale)


def _lines(
    name: str,
    title: str,
    across: str,
    up: str,
    curve: Callable[[Record], pd.Series],
    records: Sequence[Record],
    scale: str,
) -> Figure:
    """Each network's mean curve, over the range in which any of them is above zero."""
    means = {label: pd.concat(map(curve, seeds), axis=1).mean(axis=1) for label, seeds in networks(records).items()}
    data = pd.DataFrame(means).rename_axis(across)
    data = data.loc[data[data > 0].first_valid_index() : data[data > 0].last_valid_index()]
    figure, axes = subplots(wide=True, height=2.8 + 0.2 * len(means))
    for label, line in data.items():
        axes.plot(line.dropna(), label=textwrap.fill(str(label), 80))
    axes.set(xlabel=across, ylabel=up)
    figure.legend(loc="outside lower center")
    return Figure(
        name,
        title,
        f"Networks trained on {statistics.images_of(records)}. Each line is a mean over the seeds.",
        alt=f"Curves of {up} against {across}, one for each choice of settings.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )
