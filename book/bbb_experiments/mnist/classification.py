"""Table 1, Figure 2 and Figure 3."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker

from bbb_experiments import published
from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.outcomes import WEIGHT_EDGES
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.mnist.statistics import Cell
from bbb_experiments.presentation import COLOURS, LABELS, Figure, Table, style, subplots
from bbb_experiments.recipe import BAYESIAN_SETTINGS
from bbb_experiments.records import Record

ROWS = (*published.TABLE1, "weight-decay", "local", "scaled")
SHORT_LABELS = LABELS | {"gaussian": "Gaussian prior", "mixture": "Scale mixture", "scaled": "Scaled KL (a departure)"}
COMPARED = ("sgd", "dropout", "mixture")  # in Figures 2 and 3
TUNED = ("lr", "beta2", "init_mu_std", "weight_decay", "input_dropout", "hidden_dropout", *BAYESIAN_SETTINGS)


def settings_table(runs: Sequence[Mnist], scale: str) -> Table:
    rows = {
        row_label(run.row, run.optimizer): run.describe(*TUNED, *(["sampling"] if run.row == "local" else []))
        for run in runs
    }
    return Table(
        "mnist-settings",
        "Settings for MNIST",
        f"Each run has {runs[0].epochs} epochs, and a Bayesian prediction averages {runs[0].test_samples} draws. The "
        r"prior's standard deviations are given as $-\ln \sigma$. Learning rates are for a loss that is summed over the "
        "batch. Unless `init_mu_std` says otherwise, the initial weights have a variance of one over a layer's inputs.",
        frame=pd.DataFrame(rows.items(), columns=["Method", "Settings"]),
        scale=scale,
        seeds=sorted({run.seed for run in runs}),
    )


def errors(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each cell that we or the paper have, with errors in percent."""
    found = statistics.cells(records)
    quoted = [Cell(row, units) for row in published.TABLE1 for units in published.WIDTHS]
    rows = []
    for cell in sorted({*quoted, *found}, key=lambda cell: (cell.optimizer, ROWS.index(cell.row), cell.units)):
        row = {"method": cell.row, "units": cell.units, "optimiser": cell.optimizer}
        for source, table in ("paper", published.TABLE1), ("poster", published.POSTER):
            row[source] = table.get(cell.row, {}).get(cell.units, np.nan)
        if seeds := found.get(cell):
            row["ours"] = statistics.mean(seeds)
            row["low"], row["high"] = statistics.interval(statistics.mean(seeds), len(seeds[0].arrays["labels"]))
            row["last_epoch"] = statistics.mean(seeds, "last_test_error")
            row["each_seed"] = " / ".join(f"{seed.summary['test_error']:.2f}" for seed in seeds)
            row["chosen_epoch"] = " / ".join(str(seed.summary["best_epoch"]) for seed in seeds)
        rows.append(row)
    return pd.DataFrame(rows)


def table1(records: Sequence[Record], scale: str) -> Table:
    data = errors(records)
    lines = []
    for row in data.to_dict("records"):
        ran = pd.notna(row["ours"])
        lines.append(
            {
                "Method": row_label(row["method"], row["optimiser"]),
                "Units": row["units"],
                "Paper": _percent(row["paper"]),
                "Poster": _percent(row["poster"]),
                "Ours": f"**{row['ours']:.2f}**" if ran else "–",
                "95% interval": f"{row['low']:.2f}–{row['high']:.2f}" if ran else "–",
                "Each seed": row["each_seed"] if ran else "–",
                "At epoch": row["chosen_epoch"] if ran else "–",
                "Last epoch": _percent(row["last_epoch"]),
            }
        )
    frame = pd.DataFrame(lines)
    several_seeds = any(record.settings["seed"] != records[0].settings["seed"] for record in records)
    return Table(
        "table1",
        "Classification error on MNIST",
        f"Test error in percent. We trained for {_epochs(records)} epochs, with Adam unless a row says otherwise, and "
        f"chose the epoch on the validation set; the paper trained for {published.MNIST_EPOCHS}. “Last epoch” is the "
        "error without that early stopping. The interval covers the sampling of the test set, not the seed. “No "
        "regulariser” is the paper's row “SGD”, and the two priors are Bayes by Backprop. A dash means that there is no "
        "such figure.",
        frame=frame if several_seeds else frame.drop(columns="Each seed"),
        data=data,
        records=records,
        scale=scale,
    )


def error_chart(records: Sequence[Record], scale: str) -> Figure:
    """Our cells of Table 1 with their intervals, beside the published ones."""
    data = errors(records).dropna(subset="ours").query("optimiser == 'adam'").reset_index(drop=True)
    figure, axes = subplots(wide=True, height=0.95 + 0.22 * len(data))
    for place, row in enumerate(data.to_dict("records")):
        colour = COLOURS[row["method"]]
        axes.plot([row["low"], row["high"]], [place, place], color=colour, lw=2, alpha=0.5)
        axes.plot(row["ours"], place, "o", color=colour, ms=5)
    axes.plot([], [], "o-", color=style.GREY, label="ours, with its 95% interval")
    axes.plot(data["paper"], data.index, "D", color=style.INK, label="paper")
    axes.plot(data["poster"], data.index, "x", color=style.INK, label="poster")
    names = [f"{SHORT_LABELS[row.method]}, {row.units}" for row in data.itertuples()]  # type: ignore[index]
    axes.set(yticks=data.index, yticklabels=names, ylim=(len(data) - 0.5, -0.5), xlabel="test error (%)")
    axes.grid(axis="x")
    figure.legend(loc="outside upper right", ncols=3)
    return Figure(
        "errors",
        "Table 1 as a picture",
        f"Test error by method and number of units, after at most {_epochs(records)} epochs. Only the rows that were "
        "trained with Adam are drawn.",
        alt="A dot with a horizontal interval for each of our error rates, and marks for the published ones.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )


def figure2(records: Sequence[Record], scale: str) -> Figure:
    shown = _compared(records)
    data = pd.DataFrame({row: 100 * record.arrays["test_error"] for row, record in shown.items()})
    data.index = pd.RangeIndex(1, len(data) + 1, name="epoch")
    figure, axes = subplots(wide=True, height=2.7)
    for row, curve in data.items():
        axes.plot(curve, color=COLOURS[str(row)], label=LABELS[str(row)], lw=1.4 if len(data) < 100 else 0.8)
    settled = data.iloc[len(data) // 10 :]  # the first epochs would flatten all the rest
    axes.set(xlabel="epoch", ylabel="test error (%)", ylim=(0.85 * data.min(axis=None), 1.2 * settled.max(axis=None)))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    axes.legend()
    return Figure(
        "figure2",
        "Test error as training goes on",
        f"Networks of {_units(shown)} units, one seed each. The Bayesian network is scored at its mean weights here, "
        "and by averaging draws in Table 1.",
        alt="Three curves of test error against epoch: no regulariser, dropout, and Bayes by Backprop.",
        figure=figure,
        data=data,
        records=list(shown.values()),
        scale=scale,
    )


def figure3(records: Sequence[Record], scale: str) -> Figure:
    shown, width = _compared(records), WEIGHT_EDGES[1] - WEIGHT_EDGES[0]
    counts = pd.DataFrame({row: record.arrays["weight_counts"] for row, record in shown.items()})
    data = (counts / counts.sum() / width).set_axis(pd.Index(statistics.centres(WEIGHT_EDGES).round(6), name="weight"))
    spread = max(float(record.arrays["weight_std"]) for record in shown.values())
    figure, (middle, tails) = subplots(1, 2, height=2.9)
    for row, record in shown.items():
        label = f"{LABELS[row]} (s.d. {record.arrays['weight_std']:.3f})"
        middle.plot(data[row], color=COLOURS[row], label=label)
        tails.plot(data[row].where(data[row] > 0), color=COLOURS[row], lw=0.9)
    middle.set(xlabel="weight", ylabel="density", xlim=(-3 * spread, 3 * spread), ylim=(0, None), title="The middle")
    tails.set(xlabel="weight", xlim=(-7 * spread, 7 * spread), yscale="log", title="The tails, on a log axis")
    figure.legend(loc="outside lower center")
    return Figure(
        "figure3",
        "The trained weights",
        f"All weights and biases of the {_units(shown)}-unit networks after the last epoch. The Bayesian network's are "
        "one draw from its posterior, and dropout's are as used at test time.",
        alt="Densities of the weights of three networks, all centred on zero, on a linear and on a logarithmic axis.",
        figure=figure,
        data=data[(data > 0).any(axis=1)],
        records=list(shown.values()),
        scale=scale,
    )


def row_label(row: str, optimizer: str) -> str:
    return SHORT_LABELS[row] + (", gradient descent" if optimizer == "sgd" else "")


def _compared(records: Sequence[Record]) -> dict[str, Record]:
    found = statistics.by_row(records)
    return {row: found[row] for row in COMPARED if row in found}


def _units(shown: dict[str, Record]) -> int:
    return next(iter(shown.values())).settings["units"]


def _epochs(records: Sequence[Record]) -> int:
    return max(record.settings["epochs"] for record in records)


def _percent(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.2f}"
