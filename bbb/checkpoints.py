"""Checkpoints, from which a run resumes exactly."""

import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from bbb.history import History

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
                torch.save(contents, file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        except RuntimeError as error:  # how torch reports a failed write
            raise OSError(f"cannot write the checkpoint {self.path}: {error.__context__ or error}") from error
        finally:
            partial.unlink(missing_ok=True)

    def load(self) -> History:
        """Put every part back as it was, and return the history so far."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                if damaged := archive.testzip():  # torch.load does not verify checksums
                    raise zipfile.BadZipFile(f"bad checksum of {damaged}")
            contents = torch.load(self.path, map_location="cpu", weights_only=True)
            version = contents["format"]
        except Exception as error:
            raise ValueError(f"the checkpoint {self.path} is damaged ({error}); delete it to start again") from error
        if version > FORMAT_VERSION:
            raise ValueError(f"the checkpoint {self.path} has format {version}, which needs a newer bbb")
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
