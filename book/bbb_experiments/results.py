"""The paper's tables and figures by name, and the runs that each is drawn from."""

from bbb_experiments.errors import UserError
from bbb_experiments.presentation import Exhibit
from bbb_experiments.registry import RESULTS, load
from bbb_experiments.runs import Settings
from bbb_experiments.workspace import Workspace


def check_name(name: str) -> None:
    if name not in RESULTS:
        raise UserError(f"there is no result {name!r}; there are {', '.join(RESULTS)}")


def needs(name: str, workspace: Workspace) -> list[Settings]:
    """The runs behind a result, under the workspace's profile."""
    check_name(name)
    plan = RESULTS[name][1]
    return load(plan)(workspace.scale()) if plan else []


def exhibit(name: str, workspace: Workspace) -> Exhibit:
    """The table or figure, after training whatever it still lacks."""
    runs, draw = needs(name, workspace), load(RESULTS[name][2])
    return draw(workspace.records(runs), workspace.scale()) if runs else draw()
