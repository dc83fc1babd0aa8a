"""Figure 2, the test error as training goes on, and Figure 3, the weights that it ends with."""

from collections.abc import Sequence

import pandas as pd
from matplotlib import ticker

from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.outcomes import WEIGHT_EDGES
from bbb_experiments.mnist.statistics import Cell
from bbb_experiments.presentation import COLOURS, LABELS, Figure, subplots
from bbb_experiments.runs import Record

COMPARED = ("sgd", "dropout", "mixture")
ADAM = "_adam"  # ends the name of a baseline that stands beside the paper's


def learning_curves(records: Sequence[Record]) -> pd.DataFrame:
    """Test error in percent: a row for each epoch, and a column for each network."""
    networks = compared(records) | with_adam(records)
    errors = pd.DataFrame({name: 100 * record.arrays["test_error"] for name, record in networks.items()})
    return errors.set_axis(pd.RangeIndex(1, len(errors) + 1, name="epoch"))


def figure2(records: Sequence[Record], scale: str) -> Figure:
    shown, others, data = compared(records), with_adam(records), learning_curves(records)
    panels = {"Baselines by gradient descent": "", "Baselines by Adam": ADAM} if others else {"": ""}
    figure, _ = subplots(1, len(panels), wide=True, height=2.9, sharey=True)
    settled = data.iloc[len(data) // 10 :]  # the first epochs would flatten all the rest
    for axes, (title, suffix) in zip(figure.axes, panels.items(), strict=True):
        for row in shown:
            scored = data.get(row + suffix, data[row]).dropna()
            axes.plot(scored, color=COLOURS[row], label=LABELS[row], lw=1.4 if len(scored) < 100 else 0.8)
        axes.set(title=title, xlabel="epoch", ylim=(0.85 * data.min(axis=None), 1.2 * settled.max(axis=None)))
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
    figure.axes[0].set_ylabel("test error (%)")
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=3)
    return Figure(
        "figure2",
        "Test error as training goes on",
        f"Networks of {width_of(shown)} units, one seed each. {optimisers_of(shown, others, 'on the right')} "
        + scoring_of(shown),
        alt="Three curves of test error against epoch: no regulariser, dropout, and Bayes by Backprop.",
        figure=figure,
        data=data,
        records=[*shown.values(), *others.values()],
        scale=scale,
    )


def figure3(records: Sequence[Record], scale: str) -> Figure:
    shown, others, width = compared(records), with_adam(records), WEIGHT_EDGES[1] - WEIGHT_EDGES[0]
    counts = pd.DataFrame({name: record.arrays["weight_counts"] for name, record in (shown | others).items()})
    data = (counts / counts.sum() / width).set_axis(pd.Index(statistics.centres(WEIGHT_EDGES).round(6), name="weight"))
    spread = max(float(record.arrays["weight_std"]) for record in shown.values())
    figure, (middle, tails) = subplots(1, 2, height=2.9 + 0.15 * len(others))
    for name, record in (shown | others).items():
        row, line = name.removesuffix(ADAM), ":" if name in others else "-"
        label = f"{LABELS[row]}{', by Adam' * (name in others)} (s.d. {record.arrays['weight_std']:.3f})"
        middle.plot(data[name], line, color=COLOURS[row], label=label)
        tails.plot(data[name].where(data[name] > 0), line, color=COLOURS[row], lw=0.9)
    peaks = data[list(shown)].max()
    top = min(1.05 * peaks.max(), 2 * peaks.median())  # one tall peak would flatten the others
    middle.set(xlabel="weight", ylabel="density", xlim=(-3 * spread, 3 * spread), ylim=(0, top), title="The middle")
    tails.set(xlabel="weight", xlim=(-7 * spread, 7 * spread), yscale="log", title="The tails, on a log axis")
    figure.legend(loc="outside lower center")
    return Figure(
        "figure3",
        "The trained weights",
        f"All weights and biases of the {width_of(shown)}-unit networks after the last epoch. The Bayesian network's are "
        "one draw from its posterior, and dropout's are as used at test time. "
        + optimisers_of(shown, others, "as dotted lines")
        + " The tallest peak is cut off on the left." * bool(top < peaks.max()),
        alt="Densities of the weights of three networks, all centred on zero, on a linear and on a logarithmic axis.",
        figure=figure,
        data=data[(data > 0).any(axis=1)],
        records=[*shown.values(), *others.values()],
        scale=scale,
    )


def compared(records: Sequence[Record]) -> dict[str, Record]:
    """The widest network of each of the three methods."""
    found = statistics.by_row(records)
    return {row: found[row] for row in COMPARED if row in found}


def with_adam(records: Sequence[Record]) -> dict[str, Record]:
    """For each of those networks that gradient descent trained, the one that Adam trained."""
    found = statistics.cells(records)
    return {
        row + ADAM: seeds[0]
        for row, record in compared(records).items()
        if record.settings["optimizer"] == "sgd" and (seeds := found.get(Cell(row, record.settings["units"], "adam")))
    }


def optimisers_of(shown: dict[str, Record], others: dict[str, Record], where: str) -> str:
    """Sentences for a caption."""
    return statistics.optimisers_of(list(shown.values())) + f" Adam's baselines are shown {where}." * bool(others)


def width_of(shown: dict[str, Record]) -> int:
    return next(iter(shown.values())).settings["units"]


def scoring_of(shown: dict[str, Record]) -> str:
    """A sentence for a caption."""
    if "mixture" in shown and (draws := shown["mixture"].settings.get("curve_samples")):
        every = shown["mixture"].settings.get("score_every") or draws
        return f"The Bayesian network averages {draws} draws. After its first {every} epochs, one in {every} is scored."
    return "The Bayesian network is scored at its mean weights here, and by averaging draws in Table 1."
