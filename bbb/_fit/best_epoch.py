"""The best epoch of a run, and early stopping."""

import copy
import math
from dataclasses import dataclass

from torch import nn

from bbb import _checks as checks
from bbb._fit.history import History


@dataclass
class BestEpoch:
    """Keeps in the history the state of the ``parts`` at the lowest ``monitor``, which every epoch has if ``required``."""

    parts: dict[str, nn.Module]
    monitor: str
    patience: int | None
    required: bool

    def note(self, history: History) -> None:
        measured = history.epochs[-1]
        if not (self.required or self.patience or self.monitor in measured):
            return
        checks.one_of("monitor", self.monitor, measured)
        best = math.inf if history.best_epoch is None else history.epochs[history.best_epoch - 1][self.monitor]
        if measured[self.monitor] < best:  # never true of NaN
            history.best_epoch = len(history)
            history.best_state = copy.deepcopy({name: part.state_dict() for name, part in self.parts.items()})

    def out_of_patience(self, history: History) -> bool:
        return bool(self.patience and history.best_epoch and len(history) - history.best_epoch >= self.patience)

    def restore(self, history: History) -> None:
        """With patience, put the parts back as they were at the best epoch."""
        for name, state in history.best_state.items() if self.patience else ():
            self.parts[name].load_state_dict(state)
