"""The methods with which settings were released. Programs may still call them, and subclasses override them."""

from collections.abc import Callable
from typing import Any

from bbb_experiments import registry
from bbb_experiments.runs.backend import resolve

RENAMED = {"work": "relative_cost", "looser": "drift_tolerances"}


class ReleasedMethods:
    def __init_subclass__(cls) -> None:
        for old, new in RENAMED.items():
            if method := vars(cls).get(old) or vars(cls).get(new):
                setattr(cls, old, method)
                setattr(cls, new, method)

    def run(self: Any, run: Any) -> Any:
        return registry.function(self.experiment, "run")(self, run)

    def opening(self: Any, run: Any) -> Any:
        return registry.function(self.experiment, "replay")(self, run)

    def device(self: Any, workspace: Any) -> str:
        return resolve(self.kernels(), workspace).device

    def noise(self: Any, workspace: Any) -> str:
        return resolve(self.kernels(), workspace).noise


def overridden(settings: ReleasedMethods, name: str) -> Callable | None:
    """The method, if the settings' class has its own."""
    method = getattr(type(settings), name)
    return None if method is getattr(ReleasedMethods, name) else method
