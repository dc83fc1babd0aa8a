"""Table 1, the same errors as a chart, and the errors and settings of other networks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bbb_experiments import published
from bbb_experiments.mnist import own, statistics
from bbb_experiments.mnist.captions import draws_of, optimisers_of, seeds_of
from bbb_experiments.mnist.plans import BASELINES, optimizer_of
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.mnist.statistics import Cell
from bbb_experiments.presentation import COLOURS, LABELS, Figure, Table, style, subplots
from bbb_experiments.runs import BAYESIAN_SETTINGS, Record

ROWS = (*BASELINES, "weight-decay", "gaussian", *statistics.MIXTURES, "local", "scaled")
SHORT_LABELS = LABELS | {
    "gaussian": "Gaussian prior",
    "mixture": "Scale mixture",
    "two-draws": "Scale mixture, two draws",
    "five-draws": "Scale mixture, five draws",
    "slab": "Closed form (our variant)",
    "scaled": "Scaled KL (a departure)",
}
TUNED = ("lr", "beta2", "init_mu_std", "weight_decay", "input_dropout", "hidden_dropout", *BAYESIAN_SETTINGS)
# The table of settings names these only where a run has another value.
_USUAL = {"rho_lr": None, "samples": 1, "sampling": "weights", "closed_form": None, "curve_samples": None}


def errors(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each cell, with errors in percent. The published ones stand only beside the paper's own methods."""
    found, rows = statistics.cells(records), []
    for cell in sorted(found, key=_order):
        seeds, method = found[cell], "mixture" if cell.row.endswith("draws") else cell.row
        each = [seed.summary["test_error"] for seed in seeds]
        row: dict[str, Any] = {"method": cell.row, "units": cell.units, "optimiser": cell.optimizer}
        for source, table in ("paper", published.TABLE1), ("poster", published.POSTER):
            row[source] = table.get(method, {}).get(cell.units, np.nan) if statistics.on_mnist(records) else np.nan
        row |= {"ours": statistics.mean(seeds), "best_seed": min(each), "worst_seed": max(each), "seeds": len(each)}
        row["last_epoch"] = statistics.mean(seeds, "last_test_error")
        row["each_seed"] = " / ".join(f"{error:.2f}" for error in each)
        row["chosen_epoch"] = " / ".join(str(seed.summary["best_epoch"]) for seed in seeds)
        rows.append(row)
    return pd.DataFrame(rows)


def table1(records: Sequence[Record], scale: str) -> Table:
    if not statistics.on_mnist(records):
        return own.table1(records, scale)
    data = errors(records)
    frame = _shown(data).assign(Method=[*map(_table1_label, data["method"], data["optimiser"])])
    frame.insert(2, "Paper", data["paper"].map(_percent))
    draws = draws_of(records)
    return Table(
        "table1",
        "Classification error on MNIST",
        f"{_measure_of(records)} “No regulariser” is what Blundell et al. (2015) call “SGD”. The networks with a prior are trained by Bayes by "
        "Backprop, with one draw of the weights a step unless a row says otherwise"
        + f", and predict with {draws} draws" * bool(draws)
        + ". The row with five draws also has a narrower prior" * ("five-draws" in set(data["method"]))
        + f". {optimisers_of(records)} “Paper” is its Table 1, which does not give its draws.",
        frame=frame,
        data=data,
        group="Method",
        records=records,
        scale=scale,
    )


def details_table(records: Sequence[Record], scale: str) -> Table:
    """Like Table 1, for networks that the paper does not have."""
    data = errors(records).drop(columns=["paper", "poster"])
    return Table(
        "mnist-details",
        f"Other ways of training on {statistics.images_of(records)}",
        f"{_measure_of(records)} The optimiser is Adam unless a heading says otherwise.",
        frame=_shown(data).assign(Seeds=data["seeds"]),
        data=data,
        group="Method",
        records=records,
        scale=scale,
    )


def settings_table(runs: Sequence[Mnist], scale: str) -> Table:
    def described(run: Mnist) -> tuple[str, str]:
        unusual = (name for name, usual in _USUAL.items() if getattr(run, name) != usual)
        return row_label(Cell.of(run).row, run.optimizer), run.describe(*TUNED, *unusual)

    rows = dict.fromkeys(map(described, sorted(runs, key=lambda run: _order(Cell.of(run)))))
    return Table(
        "mnist-settings",
        "Settings for MNIST",
        f"Each run has {runs[0].epochs} epochs, and a Bayesian prediction averages {runs[-1].test_samples} draws. The "
        r"prior's standard deviations are given as $-\ln \sigma$. Learning rates are for a loss that is summed over the "
        "batch, and the optimiser is Adam unless a row says otherwise. Without an `init_mu_std`, the initial weights have a "
        "variance of one over a layer's inputs.",
        frame=pd.DataFrame([*rows], columns=["Method", "Settings"]),
        scale=scale,
        seeds=sorted({run.seed for run in runs}),
    )


def error_chart(records: Sequence[Record], scale: str) -> Figure:
    """Each seed of Table 1, beside the published errors."""
    data, found = errors(records), statistics.cells(records)
    cells = sorted(found, key=_order)
    figure, axes = subplots(wide=True, height=0.95 + 0.22 * len(data))
    for place, cell in enumerate(cells):
        each = [seed.summary["test_error"] for seed in found[cell]]
        axes.plot(each, [place] * len(each), "o", color=COLOURS[cell.row], ms=5, alpha=0.7)
    axes.plot([], [], "o", color=style.GREY, label="one of our seeds")
    axes.plot(data["paper"], data.index, "D", color=style.INK, label="paper")
    axes.plot(data["poster"], data.index, "x", color=style.INK, label="poster")
    names = [f"{_table1_label(cell.row, cell.optimizer)}, {cell.units}" for cell in cells]
    axes.set(yticks=data.index, yticklabels=names, ylim=(len(data) - 0.5, -0.5), xlabel="test error (%)")
    axes.grid(axis="x")
    figure.legend(loc="outside upper right", ncols=3)
    return Figure(
        "errors",
        "Table 1 as a picture",
        f"Test error on {statistics.images_of(records)} by method and number of units, at the epoch that validation chose. "
        f"{optimisers_of(records)} “Poster” is the replication by Wang et al. (2022).",
        alt="A dot for the error rate of each of our runs, and marks for the published ones.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )


def row_label(row: str, optimizer: str) -> str:
    """A baseline always names its optimiser, because Table 1's is not the one that the other rows have."""
    return SHORT_LABELS[row] + (", gradient descent" if optimizer == "sgd" else ", Adam" * (row in BASELINES))


def _table1_label(row: str, optimizer: str) -> str:
    return SHORT_LABELS[row] if optimizer == optimizer_of(row) else row_label(row, optimizer)


def _order(cell: Cell) -> tuple[int, str, int]:
    return ROWS.index(cell.row), cell.optimizer, cell.units


def _shown(data: pd.DataFrame) -> pd.DataFrame:
    ranges = data["best_seed"].map(_percent) + "–" + data["worst_seed"].map(_percent)
    columns = {
        "Method": [*map(row_label, data["method"], data["optimiser"])],
        "Units": data["units"],
        "Ours": data["ours"].map("**{:.2f}**".format),
        "Range": ranges.where(data["seeds"] > 1, "–"),
        "Last epoch": data["last_epoch"].map(_percent),
    }
    return pd.DataFrame(columns)


def _measure_of(records: Sequence[Record]) -> str:
    """Sentences for a caption."""
    epochs = max(record.settings["epochs"] for record in records)
    seeds = seeds_of([*statistics.cells(records).values()])
    return (
        f"Test error in percent, for networks with two hidden layers that train for {epochs} epochs. “Ours” is the mean "
        f"over {seeds} at the epoch that validation chose, beside the range of those seeds. “Last epoch” is the mean at the end."
    )


def _percent(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.2f}"
