"""Figure 6, and where each agent's regret comes from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from bbb_experiments.bandit import world
from bbb_experiments.bandit.settings import Bandit
from bbb_experiments.presentation import COLOURS, LABELS, Figure, Table, style, subplots
from bbb_experiments.runs import BAYESIAN_SETTINGS, Record, refuse_diverged, refuse_mixing

POINTS = 500  # of a curve


def settings_table(runs: Sequence[Bandit], scale: str) -> Table:
    names = ("optimizer", "lr", "init_mu_std", "reward_sd", "draws", *BAYESIAN_SETTINGS)
    rows = {"All": runs[0].describe("steps", "units", "buffer", "updates", "batch_size")}
    for run in runs:
        rows[LABELS["thompson"] if run.prior else "ε-greedy" if run.epsilon else "Greedy"] = run.describe(*names)
    return Table(
        "bandit-settings",
        "Settings for the bandit",
        "Each step is followed by `updates` minibatches. Thompson sampling averages `draws` networks to choose, as in the "
        r"paper. `reward_sd` is the noise of the Gaussian likelihood, and the prior's widths are given as $-\ln \sigma$.",
        frame=pd.DataFrame(rows.items(), columns=["Agents", "Settings"]),
        scale=scale,
        seeds=sorted({run.seed for run in runs}),
    )


def by_agent(records: Sequence[Record]) -> dict[str, list[Record]]:
    refuse_diverged(records)
    found: dict[str, list[Record]] = {}
    runs = [Bandit.from_dict(record.settings) for record in records]
    refuse_mixing(runs)
    for run, record in zip(runs, records, strict=True):
        found.setdefault(run.name, []).append(record)
    return found


def summaries(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each run."""
    agents = by_agent(records).items()
    return pd.DataFrame({"agent": name, "seed": r.settings["seed"]} | r.summary for name, runs in agents for r in runs)


def curves(records: Sequence[Record]) -> pd.DataFrame:
    """Each run's cumulative regret and its two parts, at evenly spaced steps."""
    frames = []
    for agent, runs in by_agent(records).items():
        for record in runs:
            poison, food = (part.cumsum() for part in world.regrets(record.arrays["edible"], record.arrays["eaten"]))
            at = np.unique(np.linspace(0, len(food), POINTS + 1)[1:].round().clip(1).astype(int)) - 1
            columns = {"regret": poison[at] + food[at], "poison_eaten": poison[at], "food_passed_up": food[at]}
            frames.append(pd.DataFrame({"agent": agent, "seed": record.settings["seed"], "step": at + 1} | columns))
    return pd.concat(frames, ignore_index=True)


def figure6(records: Sequence[Record], scale: str) -> Figure:
    data = curves(records)
    figure, axes = subplots(wide=True, height=3.2)
    draw_runs(axes, data, "regret")
    means = data.groupby(["agent", "step"])["regret"].mean()
    axes.set(yscale="log", ylabel="cumulative regret", ylim=(max(1, 0.8 * means[:, data["step"].min()].min()), None))
    if (floor := means[:, data["step"].max()].min() / 8) > axes.get_ylim()[0]:
        axes.set_ylim(floor, 1.15 * data["regret"].max())
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 3, 5)))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_minor_locator(ticker.NullLocator())
    figure.legend(loc="outside upper center", ncols=4)
    return Figure(
        "figure6",
        "Regret on the mushroom bandit",
        f"Expected regret against an oracle, on a logarithmic axis. Thick lines are means over the seeds ({data['seed'].nunique()} "
        "for each agent), and thin lines are single runs. On a given seed, all agents meet the same mushrooms.",
        alt="Rising curves of cumulative regret against steps, for Thompson sampling and for greedy agents.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )


def regret_parts(records: Sequence[Record], scale: str) -> Figure:
    data = curves(records)
    figure, panels = subplots(1, 2, height=2.7, sharey=True)
    for axes, part in zip(panels, ("poison_eaten", "food_passed_up"), strict=True):
        draw_runs(axes, data, part)
        axes.set_title(part.replace("_", " ").capitalize())
        axes.locator_params(axis="x", nbins=3)
    highest_mean = data.groupby(["agent", "step"])[["poison_eaten", "food_passed_up"]].mean().max(axis=None)
    panels[0].set(ylabel="cumulative regret", ylim=(0, 1.1 * max(highest_mean, 1)))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return Figure(
        "regret-parts",
        "The two ways to lose",
        "The regret of Figure 6, split into its causes, on a linear axis. Thin lines are single runs, and may leave the "
        "top.",
        alt="Two panels of cumulative regret for each agent: from eating poisonous mushrooms, and from leaving edible ones.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )


def regret_table(records: Sequence[Record], scale: str) -> Table:
    agents = summaries(records).groupby("agent", sort=False)
    each = agents["regret"].agg(lambda regrets: " / ".join(map("{:g}".format, regrets)))
    rows = [
        {
            "Agent": LABELS.get(str(agent), agent),
            "Mean regret": f"**{runs['regret'].mean():,.0f}**",
            "Each run": " / ".join(f"{regret:,.0f}" for regret in runs["regret"]),
            "Poison eaten": f"{runs['poison_eaten'].mean():,.0f}",
            "Food passed up": f"{runs['food_passed_up'].mean():,.0f}",
            "Per step, second half": f"{runs['late_rate'].mean():.3f}",
        }
        for agent, runs in agents
    ]
    return Table(
        "regret",
        "Regret at the end",
        f"Expected regret after {records[0].settings['steps']:,} steps. All columns but the third are means over the runs. "
        "Poison eaten and food passed up are the two parts of the regret, and not counts of mushrooms.",
        frame=pd.DataFrame(rows),
        data=agents.mean().drop(columns="seed").assign(each_run=each),
        records=records,
        scale=scale,
    )


def draw_runs(axes: Axes, data: pd.DataFrame, column: str) -> None:
    """A thin line for each run, and a thick one for each agent's mean."""
    for agent, runs in data.groupby("agent", sort=False):
        lines, colour = runs.pivot(index="step", columns="seed", values=column), COLOURS.get(str(agent), style.GREY)
        axes.plot(lines, color=colour, lw=0.5, alpha=0.55)
        axes.plot(lines.mean(axis=1), color=colour, lw=2, label=LABELS.get(str(agent), agent))
    axes.set(xlabel="step", xlim=(0, data["step"].max()))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="y")
