"""What the searches on the bandit found."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bbb_experiments import published
from bbb_experiments.presentation import COLOURS, LABELS, Figure, style, subplots
from bbb_experiments.runs import Record
from bbb_experiments.searches.axes import log_scale
from bbb_experiments.searches.results import ranking

_MARKERS = {"thompson": "o", "greedy": "x"}


def starts_wide(choices: pd.DataFrame) -> pd.Series:
    """Whose first sigma is nearly that of the prior's wide part, or more."""
    return choices["init_sigma"] > 0.8 * np.exp(-choices["neg_log_sigma1"])


def agents_chart(short: Sequence[Record], longer: Sequence[Record]) -> Figure:
    """Every setting under Adam of Thompson sampling and of the greedy agent, judged early and judged late."""
    early, late = short[0].settings["steps"], longer[0].settings["steps"]
    titles = {"regret": f"Regret after {early:,} steps", "projected": f"Projected to {published.BANDIT_STEPS:,} steps"}
    stages = [
        [run for run in stage if run.settings["optimizer"] == "adam" and not run.settings["epsilon"]]
        for stage in (short, longer)
    ]
    figure, panels = subplots(1, 2, height=2.8, sharex=True)
    plotted = []
    for axes, runs, (score, title) in zip(panels, stages, titles.items(), strict=True):
        choices = ranking(runs, score)
        for agent, marker in _MARKERS.items():
            own = choices[choices["agent"] == agent]
            axes.plot(own["lr"], own[score], marker, color=COLOURS[agent], label=LABELS[agent])
        wide = choices[starts_wide(choices)]
        axes.plot(wide["lr"], wide[score], "o", ms=9, mfc="none", color=style.INK, label="Starts as wide as its prior")
        axes.set(title=title, xlabel="learning rate", xscale="log")
        axes.grid(axis="y")
        plotted.append(choices.drop(columns=["settings", "seed"]))
    panels[0].set_ylim(0, None)
    panels[0].yaxis.set_major_formatter("{x:,g}")
    log_scale(panels[1])
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return Figure(
        "bandit-search",
        "The search on the mushroom bandit",
        f"A mark is one choice of settings under Adam, as a mean over {len({run.settings['seed'] for run in longer})} "
        f"seeds. The runs on the right last {late:,} steps, and their regret is carried on at the pace of their second "
        "half. Marks at one rate differ in other settings, which the CSV file gives.",
        alt="Two scatter plots of regret against the learning rate. Early on, the highest rate is best for Thompson "
        "sampling. Later the low rates are best for both agents, and wide starts are among the worst.",
        figure=figure,
        data=pd.concat(plotted, ignore_index=True).dropna(axis=1, how="all"),
        records=[run for stage in stages for run in stage],
        scale="short",
    )
