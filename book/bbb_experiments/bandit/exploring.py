"""A reader's own short run on the bandit, beside the start of the shipped ones."""

import pandas as pd

from bbb_experiments.bandit import world
from bbb_experiments.bandit.plans import plan
from bbb_experiments.bandit.settings import Bandit
from bbb_experiments.presentation import Figure, style, subplots
from bbb_experiments.runs import Arrays, runner


def beside_shipped(settings: Bandit, arrays: Arrays) -> Figure:
    shipped = [run for run in plan("paper") if run.agent == "thompson"]
    shipped.sort(key=lambda run: run.seed != settings.seed)  # the reader's seed first, if the book has it
    runs = {f"seed {run.seed}": runner.shipped_record(run).arrays for run in shipped} | {"yours": arrays}
    regrets = {name: pd.Series(sum(world.regrets(run["edible"], run["eaten"]))) for name, run in runs.items()}
    data = pd.DataFrame(regrets).cumsum().head(settings.steps)
    data.index = pd.RangeIndex(1, len(data) + 1, name="step")
    figure, axes = subplots(wide=True, height=2.7)
    axes.plot(data.iloc[:, 0], color=style.BLUE, label=f"The book's agent, {data.columns[0]}")
    axes.plot(data.iloc[:, 1:-1], color=style.BLUE, lw=0.5, alpha=0.55)[0].set_label("Its other seeds")
    axes.plot(data["yours"], color=style.PINK, lw=2, label="Yours")
    axes.set(xlabel="step", ylabel="cumulative regret", xlim=(0, len(data)), ylim=(0, None))
    axes.legend(loc="upper left")
    return Figure(
        "your-agent",
        "Your agent beside the book's",
        f"This is a short run, on one seed: {settings.steps:,} steps of the paper's {shipped[0].steps:,}. It shows how an "
        f"agent starts, and not where it would end. Yours differs in "
        f"{settings.differences(shipped[0].replace(steps=settings.steps))}.",
        alt="Rising curves of cumulative regret: yours, and the start of each of the book's runs of Thompson sampling.",
        figure=figure,
        data=data,
        scale="short",
        seeds=[settings.seed],
    )
