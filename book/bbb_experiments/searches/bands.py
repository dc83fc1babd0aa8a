"""The search behind Figure 5: four networks, scored on fresh points from x = 0 to 1.2."""

from collections.abc import Sequence

import pandas as pd

from bbb_experiments.mnist.error_tables import SHORT_LABELS
from bbb_experiments.presentation import COLOURS, Figure, Table, style, subplots
from bbb_experiments.regression.curve import EDGE, FAR
from bbb_experiments.regression.figures import NAMES
from bbb_experiments.runs import Record, refuse_diverged
from bbb_experiments.searches.results import frame

_SEARCHED = ("lr", "pi", "neg_log_sigma1", "neg_log_sigma2", "init_sigma", "init_mu_std", "weight_decay")


def band_ranking(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each choice of settings, best first by ``score``: the mean over its seeds of the log loss to ``FAR``."""
    refuse_diverged(records)
    runs = frame(records).rename(columns={"whole_log_loss": "score"})
    runs["settings"] = [settings.replace(seed=0) for settings in runs["settings"]]
    choices = runs.groupby(["settings", "method"], sort=False).agg(
        score=("score", "mean"),
        best_seed=("score", "min"),
        worst_seed=("score", "max"),
        log_loss=("log_loss", "mean"),
        collapsed=("collapsed", "sum"),
    )
    return choices.reset_index().sort_values("score", kind="stable", ignore_index=True)


def bands_table(records: Sequence[Record]) -> Table:
    ranking = band_ranking(records)
    rows = [
        {
            "Network": NAMES[str(method)],
            "Winning settings": (best := tries.iloc[0])["settings"].describe(*_SEARCHED),
            "Score": f"{best['score']:.3f}",
            "Over its seeds": f"{best['best_seed']:.2f} to {best['worst_seed']:.2f}",
            "Runner-up": f"{tries['score'].iloc[1]:.3f}",
            "Median of all": f"{tries['score'].median():.2f}",
        }
        for method, tries in ranking.groupby("method", sort=False)
    ]
    described = [settings.describe(*_SEARCHED) for settings in ranking["settings"]]
    return Table(
        "regression-bands",
        "The search over the whole range",
        f"The score is the log loss on fresh points from 0 to {FAR}, in nats for each point, as a mean over the search's "
        f"seeds; lower is better. The training data end at {EDGE}. The download has every choice of settings.",
        frame=pd.DataFrame(rows),
        data=ranking.assign(settings=described),
        records=records,
        scale="paper",
    )


def bands_chart(records: Sequence[Record]) -> Figure:
    """How the Bayesian networks do on the data, against how they do over the whole range."""
    bayesian = [record for record in records if record.settings["init_sigma"]]
    choices = band_ranking(bayesian)
    figure, axes = subplots(wide=True, height=2.6)
    for method, own in choices.groupby("method"):
        look = {"color": COLOURS[str(method)], "mfc": "white" if method == "gaussian" else None}
        axes.plot(own["log_loss"], own["score"], "o", label=SHORT_LABELS[str(method)], **look)
    winners = choices.drop_duplicates("method")
    axes.plot(winners["log_loss"], winners["score"], "o", ms=10, mfc="none", color=style.INK, label="Chosen")
    axes.set(xlabel=f"log loss on the data, from 0 to {EDGE}", ylabel=f"log loss from 0 to {FAR}")
    axes.set_yscale("symlog", linthresh=1, linscale=0.5)
    axes.set_yticks([0, 1, 3, 10, 30], ["0", "1", "3", "10", "30"])
    axes.set_ylim(-0.5, 40)
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=3, columnspacing=0.8, handletextpad=0.1)
    return Figure(
        "regression-priors",
        "The fit on the data, and beyond them",
        "A dot is one choice of the prior, the first values and the learning rate. Both losses are on fresh points of "
        f"the paper's curve, in nats for each point, as means over {len(bayesian) // len(choices)} seeds. Lower is better, "
        "and above one nat the vertical axis is logarithmic.",
        alt="A scatter plot. Settings that fit the data about equally well differ widely over the whole range.",
        figure=figure,
        data=choices.assign(settings=[settings.describe(*_SEARCHED) for settings in choices["settings"]]),
        records=bayesian,
        scale="paper",
    )
