"""The one table of experiments. It holds only names, so that listing them imports nothing heavy."""

from importlib import import_module
from typing import Any, NamedTuple

from bbb_experiments.errors import UserError


class Experiment(NamedTuple):
    """The parts of an experiment, by their names in the package that holds its settings.

    That package also has ``run(settings, run)``, which does the work and returns arrays, and ``replay(settings, run)``,
    which redoes the first stretch. Each of its arrays must match the start of the record's.

    Attributes:
        settings: The package, and its subclass of ``Settings``.
        results: Each function that draws a table or figure from ``(records, scale)``, and the plan that it shows.
        plan: ``plan(scale)`` lists the book's runs at the scale "smoke", "quick" or "paper".
        own: A module that draws the results for a user's own runs, if the functions for the book's cannot.
    """

    settings: str
    results: dict[str, str] = {}  # noqa: RUF012
    plan: str | None = "plan"
    own: str | None = None

    def path(self, name: str) -> str:
        return f"{self.settings.rpartition('.')[0]}.{name}"


_ON_MNIST = {"table1": "plan", "table2": "pruned", "figure2": "compared", "figure3": "compared", "figure4": "pruned"}
EXPERIMENTS = {
    "mnist": Experiment("mnist.Mnist", _ON_MNIST, plan="all_runs", own="own"),
    "regression": Experiment("regression.Regression", {"figure5": "judged"}, plan="compared"),
    "bandit": Experiment("bandit.Bandit", {"figure6": "plan"}),
    "calibration": Experiment("calibration.Calibration"),
    "nuts": Experiment("nuts.Nuts"),
    "tables": Experiment("tables.Tables"),
    "bench": Experiment("bench.Bench", plan=None),
}

# Each result's experiment, the function that lists its runs, and the one that draws it. Figure 1 needs no run.
RESULTS: dict[str, tuple[str | None, str | None, str]] = {"figure1": (None, None, "presentation.figure1.figure1")} | {
    result: (name, experiment.path(plan), experiment.path(result))
    for name, experiment in EXPERIMENTS.items()
    for result, plan in experiment.results.items()
}


def lookup(name: str) -> Experiment:
    if name not in EXPERIMENTS:
        raise UserError(f"experiment must be one of {', '.join(EXPERIMENTS)}, got {name!r}")
    return EXPERIMENTS[name]


def planned() -> list[str]:
    """The experiments that have a plan."""
    return [name for name, experiment in EXPERIMENTS.items() if experiment.plan]


def settings_class(experiment: str) -> Any:
    return load(lookup(experiment).settings)


def function(experiment: str, role: str) -> Any:
    """The experiment's "run", "replay" or "plan"."""
    entry = lookup(experiment)
    return load(entry.path(str(entry.plan) if role == "plan" else role))


def load(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"bbb_experiments.{module}"), name)
