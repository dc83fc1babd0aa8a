"""The method in one picture: Figure 1's two networks, and under each the functions that such a network learns."""

from collections.abc import Sequence

import pandas as pd

from bbb_experiments.presentation import COLOURS, Figure, style, subplots
from bbb_experiments.presentation.figure1 import draw_networks
from bbb_experiments.regression.curve import FAR, GRID
from bbb_experiments.runs import Record, refuse_diverged

DRAWS = 30


def overview(records: Sequence[Record], scale: str) -> Figure:
    """From Figure 5's first seed."""
    refuse_diverged(records)
    first = {record.settings["method"]: record for record in records}
    shown = {"ordinary": first["fixed-noise"], "mixture": first["gaussian"]}  # by Figure 1's colours
    figure, (networks, fits) = subplots(2, 2, height=3.5, height_ratios=(5, 4), sharey="row")
    draw_networks(*networks)
    columns = {"x": GRID}
    for axes, (colour, record) in zip(fits, shown.items(), strict=True):
        functions = record.arrays["outputs"][:DRAWS]
        single = len(functions) == 1
        axes.plot(GRID, functions.T, color=COLOURS[colour], lw=1.4 if single else 0.5, alpha=1 if single else 0.6)
        axes.plot(record.arrays["x"], record.arrays["y"], "x", color=style.INK, ms=2, mew=0.4)
        axes.set(xlim=(GRID[0], FAR), xticks=[], yticks=[], xlabel="input")
        axes.set_title("gives one answer" if single else "gives many, which fan out", loc="center")
        columns |= {f"{record.settings['method']}_{number}": row for number, row in enumerate(functions)}
    fits[0].set_ylabel("output")
    return Figure(
        "overview",
        "Bayes by Backprop in one picture",
        "An ordinary network (left) learns one function. A Bayesian one (right) learns a distribution over its weights, "
        "and each draw from it is another function. The networks above are sketches. The curves come from larger ones, "
        "trained on the crosses.",
        alt="Above: a small network with a number on each connection, and one with a bell curve on each. Below: one curve "
        "through a wavy cloud of points, and a bundle of curves that agree on the points and fan out beyond them.",
        figure=figure,
        data=pd.DataFrame(columns),
        records=list(shown.values()),
        scale=scale,
    )
