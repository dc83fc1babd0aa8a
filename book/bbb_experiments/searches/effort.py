"""How many settings each method tried."""

from collections.abc import Sequence

import pandas as pd

from bbb_experiments.mnist.error_tables import SHORT_LABELS
from bbb_experiments.presentation import LABELS, Table
from bbb_experiments.regression.figures import NAMES
from bbb_experiments.runs import Record, Settings, settings_of
from bbb_experiments.searches.tables import names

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


def _place(settings: Settings) -> tuple[str, str, str]:
    heading, method, labels = _EXPERIMENTS[settings.experiment]
    return heading, labels[getattr(settings, method)], vars(settings)["optimizer"]
