"""Figure 6, and where each agent's regret comes from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from bbb_experiments import published
from bbb_experiments.bandit import world
from bbb_experiments.bandit.settings import Bandit
from bbb_experiments.presentation import COLOURS, LABELS, Figure, Table, style, subplots
from bbb_experiments.runs import BAYESIAN_SETTINGS, Record, refuse_diverged, refuse_mixing

POINTS = 500  # of a curve
SPREAD = "a line is the median over the seeds, and its band holds the middle half of the runs"


def settings_table(runs: Sequence[Bandit], scale: str) -> Table:
    names = ("optimizer", "lr", "halving", "init_mu_std", "reward_sd", "draws", *BAYESIAN_SETTINGS)
    rows = {"All": runs[0].describe("steps", "units", "buffer", "updates", "batch_size")}
    for run in runs:
        rows[LABELS[run.name]] = run.describe(*names)
    return Table(
        "bandit-settings",
        "Settings for the bandit",
        "Each step is followed by `updates` minibatches. Thompson sampling averages `draws` networks to choose, as in the "
        "paper. The rate `lr` is halved after every `halving` steps. `reward_sd` is the noise of the Gaussian likelihood, "
        r"and the prior's widths are given as $-\ln \sigma$.",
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


def game_of(records: Sequence[Record]) -> str:
    """Sentences for a caption."""
    settings, seeds = records[0].settings, len({record.settings["seed"] for record in records})
    return (
        f"Each agent plays {settings['steps']:,} steps with the UCI mushrooms, on {seeds} seed{'s' * (seeds > 1)}. "
        "Regret is the expected reward lost against an oracle."
    )


def figure6(records: Sequence[Record], scale: str) -> Figure:
    data = curves(records)
    figure, (axes, typical) = subplots(1, 2, height=3.2, sharey=True)
    draw_runs(axes, data, "regret")
    draw_runs(typical, data, "regret", spread=True)
    typical.set_title("Median and quartiles")
    lowest = data[data["step"] == data["step"].max()].groupby("agent")["regret"].quantile(0.25).min()
    axes.set(title="Mean", yscale="log", ylabel="cumulative regret")
    axes.set_ylim(bottom=max(1, lowest / 5))
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 3, 5)))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_minor_locator(ticker.NullLocator())
    figure.legend(handles=axes.lines, loc="outside upper center", ncols=4)
    starts = sorted({record.settings.get("init_sigma") or 0 for record in records} - {0})
    return Figure(
        "figure6",
        "Regret on the mushroom bandit",
        f"{game_of(records)} On the left is the mean over the seeds, as in Blundell et al. (2015), who average "
        f"{published.BANDIT_RUNS} runs. On the right, {SPREAD}. One run that stops eating can lift a mean far above the "
        f"median. The vertical axis is logarithmic. Each network has two hidden layers of {records[0].settings['units']} "
        "units."
        + "".join(
            f" Thompson sampling uses Bayes by Backprop. Its posterior starts with a standard deviation of {sigma:g}, "
            "where the paper's starts near the prior."
            for sigma in starts
        ),
        alt="Two panels of cumulative regret against steps, for Thompson sampling and for greedy agents: means and medians.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )


def regret_parts(records: Sequence[Record], scale: str) -> Figure:
    data = curves(records)
    figure, panels = subplots(1, 2, height=2.7, sharey=True)
    for axes, part in zip(panels, ("poison_eaten", "food_passed_up"), strict=True):
        draw_runs(axes, data, part, spread=True)
        axes.set_title(part.replace("_", " ").capitalize())
    panels[0].set(ylabel="cumulative regret", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return Figure(
        "regret-parts",
        "The two ways to lose",
        f"The regret of Figure 6, split into its causes, on a linear axis. In each panel, {SPREAD}.",
        alt="Two panels of cumulative regret for each agent: from eating poisonous mushrooms, and from leaving edible ones.",
        figure=figure,
        data=data,
        records=records,
        scale=scale,
    )


def regret_table(records: Sequence[Record], scale: str) -> Table:
    data = summaries(records).groupby("agent", sort=False)["regret"].agg(["mean", "median", "min", "max"])
    frame = data.map("{:,.0f}".format).set_axis(["Mean", "Median", "Best run", "Worst run"], axis=1)
    return Table(
        "regret",
        "Regret at the end",
        game_of(records),
        frame=frame.rename(index=LABELS).rename_axis("Agent"),
        data=data,
        records=records,
        scale=scale,
    )


def draw_runs(axes: Axes, data: pd.DataFrame, column: str, spread: bool = False) -> None:
    """Each agent's mean, or with ``spread`` its median and the band between its quartiles."""
    for agent, runs in data.groupby("agent", sort=False):
        lines, colour = runs.pivot(index="step", columns="seed", values=column), COLOURS.get(str(agent), style.GREY)
        middle = lines.median(axis=1) if spread else lines.mean(axis=1)
        axes.plot(middle, color=colour, lw=1.8, label=LABELS.get(str(agent), agent))
        if spread:
            axes.fill_between(
                lines.index, *lines.quantile([0.25, 0.75], axis=1).to_numpy(), color=colour, alpha=0.15, lw=0
            )
    axes.locator_params(axis="x", nbins=3)
    axes.set(xlabel="step", xlim=(0, data["step"].max()))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="y")
