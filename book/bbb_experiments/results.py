"""The paper's tables and figures by name, and the runs that each is drawn from."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bbb_experiments.errors import UserError
from bbb_experiments.workspace import Workspace

if TYPE_CHECKING:
    from bbb_experiments.experiment import Settings
    from bbb_experiments.presentation import Exhibit

# Each name's experiment, the function that lists its runs at a scale, and the one that draws it from their records.
# They are imported on demand, so that listing the names is instant.
RESULTS = {
    "table1": ("mnist", "mnist.plan", "mnist.table1"),
    "table2": ("mnist", "mnist.widest", "mnist.table2"),
    "figure1": (None, None, "method.figure1"),
    "figure2": ("mnist", "mnist.widest", "mnist.figure2"),
    "figure3": ("mnist", "mnist.widest", "mnist.figure3"),
    "figure4": ("mnist", "mnist.widest", "mnist.figure4"),
    "figure5": ("regression", "regression.plan", "regression.figure5"),
    "figure6": ("bandit", "bandit.plan", "bandit.figure6"),
}


def check_name(name: str) -> None:
    if name not in RESULTS:
        raise UserError(f"there is no result {name!r}; there are {', '.join(RESULTS)}")


def needs(name: str, workspace: Workspace) -> list["Settings"]:
    """The runs behind a result, under the workspace's profile."""
    return _shown(name, workspace)[0]


def exhibit(name: str, workspace: Workspace) -> "Exhibit":
    """The table or figure, after training whatever it still lacks."""
    runs, scale = _shown(name, workspace)
    experiment, _, draw = RESULTS[name]
    return _find(draw)(workspace.records(runs), scale) if experiment else _find(draw)()


def _shown(name: str, workspace: Workspace) -> tuple[list["Settings"], str]:
    check_name(name)
    experiment, plan, _ = RESULTS[name]
    return workspace.shown(experiment, _find(plan)) if experiment and plan else ([], "paper")


def _find(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"bbb_experiments.{module}"), name)
