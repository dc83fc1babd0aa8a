"""What happens between epochs: measuring, keeping the best, saving, and the progress bar."""

import copy
import math
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from bbb import _checks as checks
from bbb._fit.history import History
from bbb._fit.replicas import Replicas
from bbb._fit.schedule import Schedule
from bbb._fit.validation import Validation
from bbb._torch.modes import frozen_parts, mode
from bbb._torch.seeding import forked, reseed
from bbb.steps import PlainStep

COSTS = ("nll", "kl", "loss")


class DivergenceError(FloatingPointError):
    """The loss stopped being finite. The checkpoint, if there is one, still holds the last good epoch."""


@dataclass
class Journal:
    """``parts`` holds the model and the likelihood. The other fields are :func:`bbb.fit`'s arguments, or made of them."""

    step: PlainStep
    schedule: Schedule
    parts: nn.ModuleDict
    replicas: Replicas
    validation: Validation | None
    on_epoch: Callable[[int], Mapping[str, float] | None] | None
    monitor: str
    patience: int | None

    def __post_init__(self) -> None:
        if self.patience is not None:
            checks.count("patience", self.patience)
            if not (self.validation or self.on_epoch) and self.monitor.startswith("val_"):
                raise ValueError(f"patience={self.patience} needs validation data to measure {self.monitor!r}")

    @contextmanager
    def open(self, seed: int | None, checkpoint: Any, progress: bool) -> Iterator[Iterator[int]]:
        """The epochs that are left. With patience, the block ends by putting the parts back as at their best epoch."""
        seed = self.replicas.gather(int(torch.randint(2**62, ())))[0] if seed is None else seed
        fresh, epochs, self.checkpoint = History(seed=seed, fused=self.step.fused), self.schedule.epochs, checkpoint
        device = next(self.parts.parameters()).device
        with checkpoint.resumed(fresh) if checkpoint else nullcontext(fresh) as self.history:
            bar = tqdm(total=epochs, initial=len(self.history), unit="epoch", **({} if progress else {"disable": True}))
            with (
                bar as self.bar,
                self.replicas.sharing(self.parts),
                forked(device),
                closing(self._left(device)) as left,
            ):
                yield left
        for name, state in self.history.best_state.items() if self.patience else ():
            self.parts[name].load_state_dict(state)

    def _left(self, device: torch.device) -> Generator[int, None, None]:
        """Each epoch runs in training mode, on a seed of its own. Tiny ones are reviewed in stretches, if nobody looks."""
        length = self.schedule.save_every if self.checkpoint else self.schedule.stretch
        length = length if self.step.undisturbed and not (self.patience or self.monitor in COSTS) else 1
        while not self._is_over():
            last = min(len(self.history) + length, self.schedule.epochs)
            with mode(self.step.model, training=True, unchanged=frozen_parts(self.step.model, self.step.optimizer)):
                for epoch in range(len(self.history) + 1, last + 1):
                    reseed(self.history.seed, epoch, device=device)
                    self.is_watching = epoch == last
                    yield epoch
            self._end_stretch()

    def add(self, costs: Tensor, passes: float, kl_scale: float) -> None:
        """An epoch, whose batches had these likelihood costs."""
        kl, nlls = self.step.complexity(), costs.tolist()
        for step, cost in enumerate([*nlls[:-1], nlls[-1] + kl], start=1):
            if not math.isfinite(cost):
                where = f"at step {step} of epoch {len(self.history) + 1}"
                raise DivergenceError(f"the loss became {cost} {where}; try a lower learning rate")
        measured = self.replicas.mean({"nll": sum(nlls) / passes, "kl": kl})
        self.history.epochs.append(measured | {"loss": measured["nll"] + kl_scale * measured["kl"]})
        self.history.fused &= self.step.fused

    def _end_stretch(self) -> None:
        self.schedule.end_epoch(self._review())
        done, last = len(self.history), self.history.epochs[-1]
        if self.checkpoint and (done % self.schedule.save_every == 0 or self._is_over()):
            self.checkpoint.save(self.history)
        self.bar.set_postfix({name: last[name] for name in ("loss", self.monitor) if name in last}, refresh=False)
        self.bar.update(done - self.bar.n)

    def _review(self) -> float:
        """Score the last epoch, and keep its weights if they are the best. Returns what is monitored, or else the loss."""
        history, epoch, measured = self.history, len(self.history), self.history.epochs[-1]
        if self.validation is not None:
            measured |= self.validation.scores(self.replicas)
        if self.on_epoch is not None:
            measured |= self.replicas.mean({name: float(value) for name, value in (self.on_epoch(epoch) or {}).items()})
        if self.validation or self.patience or self.monitor in measured:
            checks.one_of("monitor", self.monitor, measured)
            best = math.inf if history.best_epoch is None else history.epochs[history.best_epoch - 1][self.monitor]
            if measured[self.monitor] < best:  # never true of NaN
                history.best_epoch = epoch
                history.best_state = copy.deepcopy({name: part.state_dict() for name, part in self.parts.items()})
        return measured.get(self.monitor, measured["loss"])

    def _is_over(self) -> bool:
        done, best = len(self.history), self.history.best_epoch
        return done >= self.schedule.epochs or bool(self.patience and best and done - best >= self.patience)
