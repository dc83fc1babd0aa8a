"""Table 1, its settings, and the same errors as a chart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bbb_experiments import published
from bbb_experiments.mnist import own, statistics
from bbb_experiments.mnist.plans import BASELINES, SEVERAL_DRAWS
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.mnist.statistics import Cell
from bbb_experiments.presentation import COLOURS, LABELS, Figure, Table, style, subplots
from bbb_experiments.runs import BAYESIAN_SETTINGS, Record

ROWS = (*published.TABLE1, *SEVERAL_DRAWS, "control", "weight-decay", "local", "scaled")
SHORT_LABELS = LABELS | {
    "gaussian": "Gaussian prior",
    "mixture": "Scale mixture",
    "two-draws": "Two draws",
    "five-draws": "Five draws",
    "control": "One draw",
    "scaled": "Scaled KL (a departure)",
}
TUNED = ("lr", "beta2", "init_mu_std", "weight_decay", "input_dropout", "hidden_dropout", *BAYESIAN_SETTINGS)
# The table of settings names these only where a run has another value.
_USUAL = {"rho_lr": None, "samples": 1, "sampling": "weights", "closed_form": None, "curve_samples": None}


def settings_table(runs: Sequence[Mnist], scale: str) -> Table:
    def described(run: Mnist) -> str:
        return run.describe(*TUNED, *(name for name, usual in _USUAL.items() if getattr(run, name) != usual))

    widths: dict[str, dict[str, set[int]]] = {}  # by method and settings
    for cell, run in zip(statistics.places(runs), runs, strict=True):
        widths.setdefault(row_label(cell.row, cell.optimizer), {}).setdefault(described(run), set()).add(run.units)
    rows = [
        (method + f", at {' and '.join(map(str, sorted(units)))} units" * (len(recipes) > 1), settings)
        for method, recipes in widths.items()
        for settings, units in recipes.items()
    ]
    return Table(
        "mnist-settings",
        "Settings for MNIST",
        f"Each run has {runs[0].epochs} epochs, and a Bayesian prediction averages {runs[0].test_samples} draws. The "
        r"prior's standard deviations are given as $-\ln \sigma$. Learning rates are for a loss that is summed over the "
        "batch, and the optimiser is Adam unless a row says otherwise. Without an `init_mu_std`, the initial weights have a "
        "variance of one over a layer's inputs.",
        frame=pd.DataFrame(rows, columns=["Method", "Settings"]),
        scale=scale,
        seeds=sorted({run.seed for run in runs}),
    )


def errors(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each cell that we or the paper have, with errors in percent. Table 1 shows the ``judged`` optimiser."""
    found = statistics.cells(records)
    used = dict.fromkeys(ROWS, "adam") | {row: name for row, _, name in statistics.cells(statistics.judged(records))}
    quoted = [Cell(row, units, used[row]) for row in published.TABLE1 for units in published.WIDTHS]
    judged = {cell: cell.optimizer == used[cell.row] for cell in (*quoted, *found)}
    rows = []
    for cell in sorted(judged, key=lambda cell: (ROWS.index(cell.row), not judged[cell], cell.units)):
        row = {"method": cell.row, "units": cell.units, "optimiser": cell.optimizer, "judged": judged[cell]}
        for source, table in ("paper", published.TABLE1), ("poster", published.POSTER):
            row[source] = table.get(cell.row, {}).get(cell.units, np.nan) if statistics.on_mnist(records) else np.nan
        if seeds := found.get(cell):
            row["ours"] = statistics.mean(seeds)
            row["low"], row["high"] = statistics.interval(statistics.mean(seeds), len(seeds[0].arrays["labels"]))
            row["last_epoch"] = statistics.mean(seeds, "last_test_error")
            each = [seed.summary["test_error"] for seed in seeds]
            row |= {"seeds": len(each), "best_seed": min(each), "worst_seed": max(each)}
            row["each_seed"] = " / ".join(f"{error:.2f}" for error in each)
            row["chosen_epoch"] = " / ".join(str(seed.summary["best_epoch"]) for seed in seeds)
        rows.append(row)
    return pd.DataFrame(rows)


def table1(records: Sequence[Record], scale: str) -> Table:
    if not statistics.on_mnist(records):
        return own.table1(records, scale)
    found = errors(records)
    with_adam = found.query("optimiser == 'adam' and not judged").set_index(["method", "units"])["ours"].to_dict()
    data = found[found["method"].isin(published.TABLE1) & found["judged"]].drop(columns="judged")
    if with_adam:
        data["adam_instead"] = [with_adam.get(cell) for cell in zip(data["method"], data["units"], strict=True)]
    rows = [
        {
            "Method": SHORT_LABELS[row["method"]],
            "Units": row["units"],
            "Paper": _percent(row["paper"]),
            "Ours": "–" if pd.isna(row["ours"]) else f"**{row['ours']:.2f}**",
            "Seeds": "–" if pd.isna(row["ours"]) else f"{row['seeds']:.0f}",
            "Their range": f"{row['best_seed']:.2f}–{row['worst_seed']:.2f}" if row["seeds"] > 1 else "–",
        }
        | ({"Adam instead": _percent(row["adam_instead"])} if with_adam else {})
        for row in data.to_dict("records")
    ]
    return Table(
        "table1",
        "Classification error on MNIST",
        f"Test error in percent. Ours is the mean over the seeds, trained for {_epochs(records)} epochs and taken "
        "at the epoch that the validation set chose. “No regulariser” is the paper's “SGD”, and the two priors are Bayes "
        f"by Backprop. {statistics.optimisers_of(statistics.judged(records))}{estimator_of(records)}"
        + " The last column trains the baselines by Adam, and decides no verdict."
        * bool(with_adam),
        frame=pd.DataFrame(rows),
        data=data,
        group="Method",
        records=records,
        scale=scale,
    )


def details_table(records: Sequence[Record], scale: str) -> Table:
    """Table 1's runs and the added ones, with their intervals and epochs."""
    data = errors(records).dropna(subset="ours")
    rows = [
        {
            "Method": row_label(row["method"], row["optimiser"]),
            "Units": row["units"],
            "Ours": f"**{row['ours']:.2f}**",
            "95% interval": f"{row['low']:.2f}–{row['high']:.2f}",
            "At epoch": row["chosen_epoch"].replace(" /", ","),
            "Last epoch": _percent(row["last_epoch"]),
            "Poster": _percent(row["poster"]),
        }
        for row in data.to_dict("records")
    ]
    return Table(
        "mnist-details",
        f"Every network on {statistics.images_of(records)}",
        "Test error in percent, with Adam unless a heading says otherwise. The interval covers the luck of the test set, "
        "and not of the seed. “At epoch” is the one that the validation set chose for each seed, and “Last epoch” is the "
        "error without that early stopping. “Poster” is the replication by Wang et al. (2022).",
        frame=pd.DataFrame(rows),
        data=data,
        group="Method",
        records=records,
        scale=scale,
    )


def error_chart(records: Sequence[Record], scale: str) -> Figure:
    """Our cells of Table 1 with their intervals, beside the published ones."""
    data = errors(records).dropna(subset="ours").reset_index(drop=True)
    figure, axes = subplots(wide=True, height=0.95 + 0.22 * len(data))
    for place, row in enumerate(data.to_dict("records")):
        colour = COLOURS[row["method"]]
        axes.plot([row["low"], row["high"]], [place, place], color=colour, lw=2, alpha=0.5)
        axes.plot(row["ours"], place, "o", color=colour, ms=5)
    axes.plot([], [], "o-", color=style.GREY, label="ours, with its 95% interval")
    axes.plot(data["paper"], data.index, "D", color=style.INK, label="paper")
    axes.plot(data["poster"], data.index, "x", color=style.INK, label="poster")
    names = [f"{row_label(row['method'], row['optimiser'])}, {row['units']}" for row in data.to_dict("records")]
    axes.set(yticks=data.index, yticklabels=names, ylim=(len(data) - 0.5, -0.5), xlabel="test error (%)")
    axes.grid(axis="x")
    figure.legend(loc="outside upper right", ncols=3)
    return Figure(
        "errors",
        "Table 1 as a picture",
        f"Test error by method and number of units, after at most {_epochs(records)} epochs. The optimiser is Adam "
        "unless a row says otherwise.",
        alt="A dot with a horizontal interval for each of our error rates, and marks for the published ones.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )


def row_label(row: str, optimizer: str) -> str:
    """A baseline always names its optimiser, because Table 1's is not the one that the other rows have."""
    return SHORT_LABELS[row] + (", gradient descent" if optimizer == "sgd" else ", Adam" * (row in BASELINES))


def estimator_of(records: Sequence[Record]) -> str:
    """A sentence for a caption, if the mixture was not trained by the paper's estimator."""
    closed = any(record.settings.get("closed_form") for record in records)
    return " Our mixture is trained with the closed-form slab, another estimator of the paper's objective." * closed


def _epochs(records: Sequence[Record]) -> int:
    return max(record.settings["epochs"] for record in records)


def _percent(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.2f}"
