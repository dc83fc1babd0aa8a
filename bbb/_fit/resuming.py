"""The checkpoint of one call of :func:`fit`: what it must know of the run, and which replica writes it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from torch.optim.lr_scheduler import LRScheduler

from bbb._fit.batches import Batches
from bbb._fit.checkpoints import Checkpoint, read
from bbb._fit.fingerprints import data_fingerprint, details, step_settings
from bbb._fit.history import History
from bbb._fit.replicas import Replicas
from bbb._fit.validation import Validation
from bbb.steps import PlainStep


def began_fused(path: Path) -> bool | None:
    """Whether the run in that file began with the fused step; None if there is no such file."""
    return read(path)["settings"].get("fused") if path.exists() else None


class Resumable:
    def __init__(
        self,
        path: Path,
        step: PlainStep,
        scheduler: LRScheduler | None,
        batches: Batches,
        validation: Validation | None,
        replicas: Replicas,
        arguments: dict[str, Any],
    ) -> None:
        self.step, self.scheduler, self.replicas, self.seed = step, scheduler, replicas, arguments["seed"]
        paths = replicas.gather(path.resolve())
        self.writes = paths.index(path.resolve()) == replicas.rank
        own = arguments | {"batch_size": batches.batch_size, "batches": len(batches)}
        own["scheduler"] = type(scheduler).__name__
        data = data_fingerprint(batches.data), None if validation is None else data_fingerprint(validation.data)
        settings = step_settings(step) | replicas.gather(own)[paths.index(path.resolve())] | details(step, scheduler)
        settings["data"], settings["validation data"] = map(list, zip(*replicas.gather(data), strict=True))
        parts = {
            "model": step.model,
            "likelihood": step.likelihood,
            "optimizer": step.optimizer,
            "scheduler": scheduler,
        }
        parts = {name: part for name, part in parts.items() if part is not None}
        self.checkpoint = Checkpoint(path, settings, parts, batches.generator)

    @contextmanager
    def resumed(self, fresh: History, epochs: int) -> Iterator[History]:
        """The history so far. Inside the block no other run may use the file."""
        with self.checkpoint.claimed() if self.writes else nullcontext():
            history = self.checkpoint.load(epochs) if self.checkpoint.path.exists() else fresh
            self.replicas.check_same("number of saved epochs", len(history))
            if self.seed is not None:
                history.seed = self.seed  # replicas that share a file may each have their own
            yield history
            self.replicas.gather(None)  # none goes on before the last epoch is written

    def save(self, history: History) -> None:
        if self.writes:
            self.checkpoint.save(history, step_settings(self.step) | details(self.step, self.scheduler))
