"""What a notebook or a command asks for records."""

from collections.abc import Iterable

from bbb_experiments.config import Config
from bbb_experiments.runs import Record, Settings, pool, runner


class Workspace(Config):
    """A :class:`Config` that can hand settings to the runner. Build one with :meth:`open`."""

    def records(self, settings: Iterable[Settings]) -> list[Record]:
        """One record for each of the settings: shipped under ``recorded``, and otherwise trained if not yet there."""
        return list(map(runner.shipped_record, settings)) if self.profile == "recorded" else self.train(settings)

    def train(self, settings: Iterable[Settings]) -> list[Record]:
        """As :meth:`records`, but never from the shipped records: for live chapters, and for your own settings."""
        return pool.run_all(list(settings), self)
