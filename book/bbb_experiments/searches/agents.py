"""What the searches on the bandit found."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bbb_experiments import published
from bbb_experiments.bandit import Bandit
from bbb_experiments.presentation import COLOURS, LABELS, Figure, Table, subplots
from bbb_experiments.runs import Record, settings_of
from bbb_experiments.searches.figures import ABBREVIATIONS
from bbb_experiments.searches.results import frame

NO_BREAK = "\N{NO-BREAK SPACE}"
PRIOR = ("pi", "neg_log_sigma1", "neg_log_sigma2")
FORMS = {  # how a setting is written in a label
    "kl_shares": "{}",
    "init_sigma": "σ {:g}",
    "init_mu_std": "weights {:g}",
    "kl_scale": "KL × {:g}",
    "rho_lr": "ρ at {:g}",
    "beta2": "β₂ {:g}",
    "reward_sd": "noise {:g}",
    "closed_form": "closed-form {}",
}


def projected_regret(record: Record) -> float:
    """The regret at the paper's last step, if it went on growing as it did in the run's second half."""
    if record.diverged:
        return math.nan
    steps_left = published.BANDIT_STEPS - record.settings["steps"]
    return record.summary["regret"] + steps_left * record.summary["late_rate"]


def projections(searched: Sequence[Record]) -> pd.DataFrame:
    """A row for each choice of settings, with its means over the seeds, lowest projected regret first.

    A choice that diverged on any seed has no means, and comes last.
    """
    runs = pd.DataFrame(
        {"settings": settings_of(record).replace(seed=0), "projected": projected_regret(record)}
        | ({} if record.diverged else record.summary)
        for record in searched
    )
    means = runs.groupby("settings", sort=False).agg(pd.Series.mean, skipna=False)
    means = means.sort_values("projected").reset_index()
    return means.assign(agent=[settings.name for settings in means["settings"]])


def projections_table(
    searched: Sequence[Record], name: str = "bandit-long-search", title: str = "The longer search on the bandit"
) -> Table:
    means, steps = projections(searched), searched[0].settings["steps"]
    runs = frame(searched).reset_index().dropna(axis=1, how="all")
    rows = [
        {
            "Agent": LABELS[run.agent],
            "Settings": ", ".join(part.replace(" ", NO_BREAK) for part in _describe(run.settings.to_dict())),
            "Regret": f"{run.regret:,.0f}",
            "Per step, second half": f"{run.late_rate:.3f}",
            "Projected": f"{run.projected:,.0f}" if beaten else f"**{run.projected:,.0f}**",
        }
        for run, beaten in zip(means.itertuples(), means["agent"].duplicated(), strict=True)
    ]
    return Table(
        name,
        title,
        f"Means over {runs['seed'].nunique()} seeds, after {steps:,} steps. The last column carries the second "
        f"half's rate on to step {published.BANDIT_STEPS:,}. Each agent's lowest in this table is in bold. A row names "
        r"the optimiser and its rate, then any other rate for $\rho$, first $\sigma$, or spread of the first weights. "
        r"A mixture is given by $\pi$, $-\ln \sigma_1$ and $-\ln \sigma_2$. The CSV file has every run.",
        frame=pd.DataFrame(rows),
        data=runs.assign(projected=[*map(projected_regret, searched)]),
        records=searched,
        scale="quick",
    )


def agents_chart(searched: Sequence[Record]) -> Figure:
    """Every setting of both kinds of agent, best first."""
    regret = frame(searched)["regret"].unstack("seed")
    regret = regret.assign(mean=regret.mean(axis=1, skipna=False)).sort_values("mean").reset_index()
    seeds = sorted({record.settings["seed"] for record in searched})
    figure, axes = subplots(wide=True, height=0.9 + 0.16 * len(regret))
    for agent, runs in regret.groupby("agent"):
        axes.plot(runs[seeds], runs.index, "|", color=COLOURS[str(agent)], ms=6)
        axes.plot(runs["mean"], runs.index, "o", color=COLOURS[str(agent)], label=LABELS[str(agent)])
    names = [", ".join(_describe(run)) + " (diverged)" * pd.isna(run["mean"]) for run in regret.to_dict("records")]
    axes.set_yticks(regret.index, names, fontsize=7)
    axes.set(xlabel=f"regret after {searched[0].settings['steps']:,} steps", xlim=(0, None), ylim=(len(regret), -1))
    axes.grid(axis="x")
    figure.legend(loc="outside upper right", ncols=2)
    return Figure(
        "bandit-search",
        "The search on the bandit",
        "Dots are means, and ticks are the single seeds. A label gives the optimiser and its learning rate, and then the "
        r"KL shares and the initial $\sigma$, or for a greedy agent the spread of its initial weights.",
        alt="A ranked dot plot of the regret of each setting, coloured by the kind of agent.",
        figure=figure,
        data=regret.dropna(axis=1, how="all"),
        records=searched,
        scale="quick",
    )


def _describe(run: Mapping[Any, Any]) -> list[str]:
    """The settings that the searches vary."""
    optimiser = f"{ABBREVIATIONS[run['optimizer']]} {run['lr']:g}"
    always = ("init_mu_std",) if run["agent"] == "greedy" else ("kl_shares", "init_sigma")
    usual = vars(Bandit(agent=run["agent"]))
    changed = {name for name in usual if pd.notna(run.get(name)) and run[name] != usual[name]}
    parts = [form.format(run[name]) for name, form in FORMS.items() if name in (*always, *changed)]
    if run["pi"] == 1:
        parts.append(f"Gaussian prior {math.exp(-run['neg_log_sigma1']):.2g}")
    elif changed.intersection(PRIOR):
        parts.append("mixture " + " / ".join(f"{run[name]:g}" for name in PRIOR))
    return [part.replace("e-", "e\N{MINUS SIGN}") for part in (optimiser, *parts)]
