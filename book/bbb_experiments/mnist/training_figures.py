"""Figure 2, the test error as training goes on, and Figure 3, the weights that it ends with."""

from collections.abc import Sequence

import pandas as pd
from matplotlib import ticker

from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.outcomes import WEIGHT_EDGES
from bbb_experiments.presentation import COLOURS, LABELS, Figure, subplots
from bbb_experiments.runs import Record

COMPARED = ("sgd", "dropout", "mixture")


def learning_curves(records: Sequence[Record]) -> pd.DataFrame:
    """Test error in percent: a row for each epoch, and a column for each of the three networks."""
    errors = pd.DataFrame({row: 100 * record.arrays["test_error"] for row, record in compared(records).items()})
    return errors.set_axis(pd.RangeIndex(1, len(errors) + 1, name="epoch"))


def figure2(records: Sequence[Record], scale: str) -> Figure:
    shown, data = compared(records), learning_curves(records)
    figure, axes = subplots(wide=True, height=2.7)
    for row, curve in data.items():
        scored = curve.dropna()
        axes.plot(scored, color=COLOURS[str(row)], label=LABELS[str(row)], lw=1.4 if len(scored) < 100 else 0.8)
    settled = data.iloc[len(data) // 10 :]  # the first epochs would flatten all the rest
    axes.set(xlabel="epoch", ylabel="test error (%)", ylim=(0.85 * data.min(axis=None), 1.2 * settled.max(axis=None)))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    axes.legend()
    return Figure(
        "figure2",
        "Test error as training goes on",
        f"Networks of {width_of(shown)} units, one seed each. {scoring_of(shown)}",
        alt="Three curves of test error against epoch: no regulariser, dropout, and Bayes by Backprop.",
        figure=figure,
        data=data,
        records=list(shown.values()),
        scale=scale,
    )


def figure3(records: Sequence[Record], scale: str) -> Figure:
    shown, width = compared(records), WEIGHT_EDGES[1] - WEIGHT_EDGES[0]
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
        f"All weights and biases of the {width_of(shown)}-unit networks after the last epoch. The Bayesian network's are "
        "one draw from its posterior, and dropout's are as used at test time.",
        alt="Densities of the weights of three networks, all centred on zero, on a linear and on a logarithmic axis.",
        figure=figure,
        data=data[(data > 0).any(axis=1)],
        records=list(shown.values()),
        scale=scale,
    )


def compared(records: Sequence[Record]) -> dict[str, Record]:
    """The widest network of each of the three methods."""
    found = statistics.by_row(records)
    return {row: found[row] for row in COMPARED if row in found}


def width_of(shown: dict[str, Record]) -> int:
    return next(iter(shown.values())).settings["units"]


def scoring_of(shown: dict[str, Record]) -> str:
    """A sentence for a caption."""
    if "mixture" in shown and (draws := shown["mixture"].settings.get("curve_samples")):
        return f"The Bayesian network averages {draws} draws. After its first {draws} epochs, one in {draws} is scored."
    return "The Bayesian network is scored at its mean weights here, and by averaging draws in Table 1."
