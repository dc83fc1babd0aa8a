"""What a run may use besides its settings, and the check that it used the backend that its record will name."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

import bbb
from bbb_experiments import registry
from bbb_experiments.config import Config
from bbb_experiments.records import Arrays
from bbb_experiments.runs.backend import Backend, resolve
from bbb_experiments.runs.settings import Settings


def expect_under_training() -> None:
    """Silence the warning that a regression's residuals outgrow its noise, which any brief run earns."""
    warnings.filterwarnings("ignore", "the residuals are", bbb.FitWarning)


@dataclass
class Run:
    """``checkpoint`` is a file of its own, to resume from if it exists. ``weights`` is where to keep its network."""

    workspace: Config
    checkpoint: Path | None = None
    weights: Path | None = None
    progress: bool = False
    _backends: dict[Settings, Backend] = field(default_factory=dict, init=False, repr=False)
    _confirmed: bool = field(default=False, init=False, repr=False)

    def backend(self, settings: Settings) -> Backend:
        """Resolved when first asked for, so that the key, the training and the record all get the same answer."""
        if settings not in self._backends:
            self._backends[settings] = resolve(settings.kernels(), self.workspace)
        return self._backends[settings]

    def fit(self, settings: Settings, model: torch.nn.Module, *arguments: Any, **options: Any) -> bbb.History:
        """:func:`bbb.fit` on this run's backend."""
        kernel, device, _ = self.backend(settings)
        with warnings.catch_warnings():
            expect_under_training()  # smoke runs, replays and searches stop early, and a record scores its own fit
            history = bbb.fit(model, *arguments, device=device, fused=bool(kernel), progress=self.progress, **options)
        self.confirm(settings, history.fused, next(model.parameters()).device)
        return history

    def confirm(self, settings: Settings, by_kernel: bool, device: torch.device | str) -> None:
        """Say what is really doing the work. A run that does not train through :meth:`fit` must call this."""
        backend = self.backend(settings)
        if (by_kernel, torch.device(device).type) != (bool(backend.kernel), torch.device(backend.device).type):
            raise RuntimeError(f"{'a kernel' if by_kernel else 'the plain step'} ran on {device}, not {backend}")
        self._confirmed = True

    def perform(self, settings: Settings) -> Arrays:
        """The outcomes of the whole run."""
        self._confirmed = False
        arrays = registry.function(settings.experiment, "run")(settings, self)
        if not self._confirmed:
            raise RuntimeError(f"{settings.experiment} must call run.fit or run.confirm, or its backend is unknown")
        return arrays

    def replay(self, settings: Settings) -> Arrays:
        """The outcomes of its first stretch."""
        return registry.function(settings.experiment, "replay")(settings, self)
