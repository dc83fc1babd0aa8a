"""How many settings each method tried, and what the best of them scored."""

from collections.abc import Sequence

import pandas as pd

from bbb_experiments.mnist.error_tables import SHORT_LABELS, row_label
from bbb_experiments.presentation import LABELS, Table
from bbb_experiments.regression.figures import NAMES
from bbb_experiments.runs import Record, Settings, settings_of
from bbb_experiments.searches.results import frame
from bbb_experiments.searches.tables import names

STAGES = ("mnist-short", "mnist-long", "mnist-wide")  # of the search on MNIST for accuracy
_EXPERIMENTS = {  # a heading, the attribute of the settings that names a method, and the methods' labels
    "mnist": ("MNIST", "row", SHORT_LABELS),
    "bandit": ("The bandit", "name", LABELS),
    "regression": ("Regression", "method", NAMES),
}
_OPTIMISERS = {"adam": "Adam", "sgd": "Gradient descent"}
_ONLY_EXPLAIN = ("mnist-probes", "bandit-asides")


def choosing() -> list[str]:
    """The searches whose runs could have been chosen."""
    return [name for name in names() if name not in _ONLY_EXPLAIN]


def effort_table(searched: Sequence[Record]) -> Table:
    choices = dict.fromkeys(settings_of(record).replace(seed=0) for record in searched)
    tried = pd.DataFrame(map(_place, choices), columns=["Experiment", "Method", "optimizer"])
    by_optimiser = pd.get_dummies(tried.set_index(["Experiment", "Method"])["optimizer"])
    counts = by_optimiser.groupby(["Experiment", "Method"]).sum()
    return Table(
        "settings-tried",
        "The settings that each method tried",
        "The number of choices of settings under each optimiser. A choice counts again at another width or length, "
        "but not on another seed.",
        frame=counts.rename(columns=_OPTIMISERS),
        group="Experiment",
        records=searched,
        scale="short",
    )


def best_table(searched: Sequence[Record]) -> Table:
    """For one stage of the search on MNIST."""
    errors = _errors(searched).groupby("Method", sort=False)["val_error"]
    data = errors.agg(Settings="count", Best="min", Median="median", Worst="max")
    return Table(
        "mnist-search",
        "How far the settings move each method",
        f"Validation error in percent on MNIST, at the best epoch, for one stage of the search: {_stage(searched)}. "
        "Each choice has one seed, and any that diverged is left out. The optimiser is Adam unless a row says otherwise.",
        frame=data.map("{:.2f}".format).assign(Settings=data["Settings"]),
        data=data,
        records=searched,
        scale="short",
    )


def stages_table(stages: Sequence[Sequence[Record]]) -> Table:
    best = {_stage(stage): _errors(stage).groupby("Method", sort=False)["val_error"].min() for stage in stages}
    data = pd.concat(best, axis=1)
    return Table(
        "mnist-stages",
        "The best of each stage of the search",
        "The lowest validation error in percent on MNIST, at the best epoch and on one seed. The "
        "optimiser is Adam unless a row says otherwise.",
        frame=data.map("{:.2f}".format, na_action="ignore").fillna("–"),
        data=data,
        records=[record for stage in stages for record in stage],
        scale="short",
    )


def _errors(searched: Sequence[Record]) -> pd.DataFrame:
    runs = frame(searched).sort_values("optimizer", kind="stable")
    return runs.assign(Method=[row_label(run.row, run.optimizer) for run in runs["settings"]])


def _stage(searched: Sequence[Record]) -> str:
    return "{epochs} epochs at {units} units".format_map(searched[0].settings)


def _place(settings: Settings) -> tuple[str, str, str]:
    heading, method, labels = _EXPERIMENTS[settings.experiment]
    return heading, labels[getattr(settings, method)], vars(settings)["optimizer"]
