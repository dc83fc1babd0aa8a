"""The search behind Figure 5: four networks, scored on fresh points from x = 0 to 1.2."""

from collections.abc import Sequence

import pandas as pd

from bbb_experiments.presentation import Table
from bbb_experiments.regression.curve import EDGE, FAR
from bbb_experiments.regression.figures import NAMES
from bbb_experiments.regression.predictions import collapsed, scores
from bbb_experiments.runs import Record, refuse_diverged, settings_of

_SEARCHED = ("lr", "pi", "neg_log_sigma1", "neg_log_sigma2", "init_sigma", "init_mu_std", "weight_decay")


def band_ranking(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each choice of settings, best first by ``score``: the mean over its seeds of the log loss to ``FAR``."""
    refuse_diverged(records)
    runs = pd.DataFrame(
        {
            "settings": settings_of(record).replace(seed=0),
            "method": record.settings["method"],
            "score": scores(record.arrays, 0, FAR)[0],
            "log_loss": record.summary["log_loss"],
            "collapsed": collapsed(record.arrays),
        }
        for record in records
    )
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
