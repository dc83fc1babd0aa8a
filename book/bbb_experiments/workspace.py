"""What a notebook or a command asks for records."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from bbb_experiments.config import PROFILES, Config  # noqa: F401  # PROFILES was released here
from bbb_experiments.registry import planned
from bbb_experiments.runs import Record, Settings, pool, runner

Planned = TypeVar("Planned", bound=Settings)
SHIPPED_SCALE = dict.fromkeys(planned(), "paper")  # released; nothing reads it


class Workspace(Config):
    """A :class:`Config` that can hand settings to the runner. Build one with :meth:`open`."""

    def records(self, settings: Iterable[Settings]) -> list[Record]:
        """One record for each of the settings: shipped under ``recorded``, and otherwise trained if not yet there."""
        return list(map(runner.shipped_record, settings)) if self.profile == "recorded" else self.train(settings)

    def train(self, settings: Iterable[Settings]) -> list[Record]:
        """As :meth:`records`, but never from the shipped records: for live chapters, and for your own settings."""
        return pool.run_all(list(settings), self)

    def shown(self, experiment: str, plan: Callable[[str], list[Planned]]) -> tuple[list[Planned], str]:
        """Released: ``plan(scale)`` and ``scale``."""
        return plan(self.scale()), self.scale()
