"""Each run on the bandit as a dot, since a mean hides the few that stall."""

from collections.abc import Sequence

import numpy as np

from bbb_experiments.bandit.figures import game_of, summaries
from bbb_experiments.presentation import COLOURS, LABELS, Figure, style, subplots
from bbb_experiments.runs import Record

_LINEAR_BELOW = 0.01  # a run may have no regret, which a logarithmic axis would drop
_PANELS = {
    "regret": "Regret at the end",
    "late_rate": "Regret per step\nin the second half",
    "early_share_eaten": "Share eaten in the\nfirst 1,000 steps",
}


def runs_chart(records: Sequence[Record], scale: str) -> Figure:
    data = summaries(records)[["agent", "seed", *_PANELS]]
    figure, panels = subplots(1, len(_PANELS), height=2.5, sharey=True)
    for axes, (column, title) in zip(panels, _PANELS.items(), strict=True):
        for row, (agent, values) in enumerate(data.groupby("agent", sort=False)[column]):
            heights = row + np.linspace(-0.25, 0.25, len(values))
            axes.plot(values, heights, "o", ms=3, color=COLOURS[str(agent)], clip_on=False)
            axes.vlines(values.mean(), row - 0.35, row + 0.35, color=style.INK, lw=1)
        axes.set_title(title)
        axes.grid(axis="x")
    for axes in panels[:2]:
        axes.set_xscale("symlog", linthresh=_LINEAR_BELOW)
        axes.xaxis.set_major_formatter("{x:,g}")
    panels[2].xaxis.set_major_formatter("{x:.0%}")
    agents = data["agent"].unique()
    panels[0].set(yticks=range(len(agents)), yticklabels=map(LABELS.get, agents), ylim=(len(agents) - 0.5, -0.5))
    return Figure(
        "bandit-runs",
        "Every run on the mushroom bandit",
        f"{game_of(records)} A dot is one run, and a bar is the mean. About half of the mushrooms are edible. The first "
        f"two horizontal axes are logarithmic above {_LINEAR_BELOW}.",
        alt="Three panels with a row of dots for each agent: its final regret, its late regret, and how much it eats at first.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )
