"""The search for one network that is both accurate and prunable."""

from collections.abc import Sequence

import pandas as pd

from bbb_experiments.presentation import Table
from bbb_experiments.runs import Record
from bbb_experiments.searches.results import frame

SCORED = {"last_val_error": "Whole", "pruned_95": "95% pruned", "pruned_98": "98% pruned"}


def pruning_ranking(searched: Sequence[Record]) -> pd.DataFrame:
    """A row for each run, best first. Its score is the mean of three validation errors of the last epoch."""
    runs = frame(searched).reset_index()
    return runs.assign(score=runs[list(SCORED)].mean(axis=1, skipna=False)).sort_values("score", ignore_index=True)


def estimators_table(searched: Sequence[Record]) -> Table:
    data = pruning_ranking(searched)
    cells = {
        "Complexity cost": ["closed-form slab" if form == "slab" else "drawn" for form in data["closed_form"]],
        "Draws": data["samples"],
        r"Rate for $\mu$": data["lr"].map("{:g}".format),
        r"Rate for $\rho$": data["rho_lr"].map("{:g}".format),
    } | {title: data[name].map("{:.2f}".format) for name, title in (SCORED | {"score": "Score"}).items()}
    return Table(
        "mnist-estimators",
        "Accuracy and pruning together",
        f"Validation error in percent, at {data['units'].max()} units after {data['epochs'].max()} epochs, on one seed. "
        "The score is the mean of the three errors, and was fixed before the runs.",
        frame=pd.DataFrame(cells),
        data=data.dropna(axis=1, how="all"),
        records=searched,
    )
