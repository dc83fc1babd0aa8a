"""Figure 2, the test error as training goes on, and Figure 3, the weights that it ends with."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from bbb_experiments.mnist import statistics
from bbb_experiments.mnist.captions import optimisers_of, scoring_of, seeds_of
from bbb_experiments.mnist.plans import BASELINES
from bbb_experiments.presentation import COLOURS, LABELS, Figure, subplots
from bbb_experiments.runs import Record

Networks = dict[str, list[Record]]  # the seeds of each


def figure2(records: Sequence[Record], scale: str) -> Figure:
    shown = compared(records)
    data = by_seed(shown, statistics.learning_curve)
    figure, axes = subplots(wide=True, height=3.1)
    for row in shown:
        draw_seeds(axes, data, row, LABELS[row])
    settled = data[data.index.get_level_values("epoch") > records[0].settings["epochs"] // 10]
    axes.set(xlabel="epoch", ylabel="test error (%)", ylim=(0.85 * data.min(axis=None), 1.3 * settled.max(axis=None)))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=3)
    scoring = (scoring_of(seeds[0]) for row, seeds in shown.items() if row not in BASELINES)
    return Figure(
        "figure2",
        "Test error as training goes on",
        " ".join([setting_of(shown), *scoring, "The first epochs may lie above the frame."]),
        alt="Three curves of test error against epoch: no regulariser, dropout, and Bayes by Backprop.",
        figure=figure,
        data=data,
        records=[record for seeds in shown.values() for record in seeds],
        scale=scale,
    )


def figure3(records: Sequence[Record], scale: str) -> Figure:
    shown = compared(records)
    data = by_seed(shown, statistics.weight_density)
    spreads = {row: np.mean([record.arrays["weight_std"] for record in seeds]) for row, seeds in shown.items()}
    figure, axes = subplots(wide=True, height=3.1)
    for row, spread in spreads.items():
        draw_seeds(axes, data, row, f"{LABELS[row]} (s.d. {spread:.3f})")
    reach = 3 * max(spreads.values())
    axes.set(xlabel="weight", ylabel="density", xlim=(-reach, reach), ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=2)
    return Figure(
        "figure3",
        "The trained weights",
        "The density of all weights and biases after the last epoch. The Bayesian network's are one draw from its "
        f"posterior, and dropout's are as used at test time. {setting_of(shown)}",
        alt="Densities of the weights of three networks, all centred on zero.",
        figure=figure,
        data=data[(data > 0).any(axis=1)],
        records=[record for seeds in shown.values() for record in seeds],
        scale=scale,
    )


def compared(records: Sequence[Record]) -> Networks:
    """The widest networks: the two baselines, and one with the mixture prior."""
    found = statistics.seeds_by_row(records)
    bayesian = [row for row in statistics.MIXTURES if row in found][:1]
    return {row: found[row] for row in (*BASELINES, *bayesian) if row in found}


def by_seed(shown: Networks, curve: Callable[[Record], pd.Series]) -> pd.DataFrame:
    """A column for each network, and a row for each seed and point of the curve."""
    curves = {row: {record.settings["seed"]: curve(record) for record in seeds} for row, seeds in shown.items()}
    return pd.DataFrame({row: pd.concat(each, names=["seed"]) for row, each in curves.items()}).dropna(how="all")


def draw_seeds(axes: Axes, data: pd.DataFrame, row: str, label: str) -> None:
    """A line for the mean of a column's seeds, in a band for their range."""
    seeds = data[row].dropna().unstack("seed")
    axes.plot(seeds.mean(axis=1), color=COLOURS[row], label=label)
    axes.fill_between(seeds.index, seeds.min(axis=1), seeds.max(axis=1), color=COLOURS[row], alpha=0.2, lw=0)


def setting_of(shown: Networks) -> str:
    """Sentences for a caption."""
    records = [record for seeds in shown.values() for record in seeds]
    settings, seeds = records[0].settings, seeds_of([*shown.values()])
    return (
        f"The networks have two hidden layers of {settings['units']} units, and train for {settings['epochs']} epochs "
        f"on {statistics.images_of(records)}. {optimisers_of(records)} "
        + (
            f"A line is the mean of {seeds}, and its band is their range."
            if len(records) > len(shown)
            else "Each has one seed."
        )
    )
