"""Checkpoints, from which a run resumes exactly."""

import os
import zipfile
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import torch

from bbb.history import History
from bbb.layers import BayesLayer
from bbb.posterior import posteriors
from bbb.priors import GaussianPrior, ScaleMixturePrior
from bbb.steps import PlainStep

FORMAT_VERSION = 1


@dataclass
class Checkpoint:
    """A file that holds a run's history and the state of its ``parts``: model, likelihood, optimiser and schedule.

    Each epoch's randomness follows from the seed and the epoch's number, so torch's generators need no saving.
    """

    path: Path
    settings: dict[str, Any]
    parts: dict[str, Any]
    generator: torch.Generator | None

    def save(self, history: History) -> None:
        """Replace the file in one move, so that a crash or a full disk leaves the earlier one whole."""
        contents = {
            "format": FORMAT_VERSION,
            "settings": self.settings,
            "history": vars(history),
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
            "generator": None if self.generator is None else self.generator.get_state(),
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_name(self.path.name + ".partial")
        try:
            with partial.open("wb") as file:
                torch.save(_without_numpy(contents), file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        except (OSError, RuntimeError) as error:  # torch reports a failed write as a RuntimeError
            raise OSError(f"cannot write the checkpoint {self.path}: {error.__context__ or error}") from error
        finally:
            partial.unlink(missing_ok=True)

    def load(self, epochs: int) -> History:
        """Put every part back as it was, and return the history so far, of a run that is to last ``epochs``."""
        contents = self._read()
        if (done := len(contents["history"]["epochs"])) > epochs:
            raise ValueError(f"the checkpoint {self.path} holds {done} epochs already, got epochs={epochs}")
        for name, saved in contents["settings"].items():
            if self.settings.get(name, saved) != saved:
                raise ValueError(
                    f"the checkpoint {self.path} was made with {name}={saved!r}, got {self.settings[name]!r}"
                )
        for name, state in contents["parts"].items():
            self.parts[name].load_state_dict(state)
        if self.generator is not None and contents["generator"] is not None:
            self.generator.set_state(contents["generator"])
        return History(**contents["history"])

    def _read(self) -> dict[str, Any]:
        with self.path.open("rb") as file:  # a folder, or a file that may not be read, is not damaged
            try:
                if damaged := zipfile.ZipFile(file).testzip():  # torch.load does not verify checksums
                    raise zipfile.BadZipFile(f"bad checksum of {damaged}")
                file.seek(0)
                contents = torch.load(file, map_location="cpu", weights_only=True)
            except Exception as error:
                raise ValueError(
                    f"the checkpoint {self.path} is damaged ({error}); move it away to start again"
                ) from error
        version = contents.get("format") if isinstance(contents, dict) else None
        if type(version) is not int:
            raise ValueError(f"checkpoint must be a file that fit wrote, got {self.path}")
        if version > FORMAT_VERSION:
            raise ValueError(f"the checkpoint {self.path} has format {version}, which needs a newer bbb")
        return contents


def step_settings(step: PlainStep) -> dict[str, Any]:
    """What a step depends on. Were one to differ on resuming, the saved state would override it or clash with it."""
    model, priors, options = step.model, [q.prior for q in posteriors(step.model)], step.optimizer.defaults.items()
    return {
        "optimizer": type(step.optimizer).__name__,
        **{name: value for name, value in options if name != "fused" and not torch.is_tensor(value)},
        "shapes": [tuple(tensor.shape) for tensor in (*model.parameters(), *model.buffers())],
        "priors": [vars(p) if type(p) in (GaussianPrior, ScaleMixturePrior) else type(p).__name__ for p in priors],
        "sampling": [layer.sampling for layer in model.modules() if isinstance(layer, BayesLayer)],
        "likelihood": repr(step.likelihood),
        "samples": step.samples,
        "closed_form": step.closed_form,
    }


def _without_numpy(value: Any) -> Any:
    """NumPy's numbers, such as a learning rate from ``np.logspace``, as Python's: safe loading refuses NumPy's."""
    if type(value) is dict:
        return {key: _without_numpy(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_without_numpy, value))
    return value.item() if isinstance(value, Real) and hasattr(value, "item") else value
