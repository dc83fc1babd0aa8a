"""Checkpoints, from which a run resumes exactly."""

import io
import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import zip_longest
from numbers import Real
from pathlib import Path
from typing import Any

import torch

from bbb._fit.fingerprints import step_settings  # noqa: F401  (released here)
from bbb._fit.history import History

FORMAT_VERSION = 1
ATTRIBUTES = ("model.", "likelihood.", "scheduler.")
RESTORED = ("scheduler.", "group ", "shapes", "pruning")


@dataclass
class Checkpoint:
    """A file that holds a run's history and the state of its ``parts``: model, likelihood, optimiser and schedule.

    Each epoch's randomness follows from the seed and the epoch's number, so torch's generators need no saving.
    """

    path: Path
    settings: dict[str, Any]
    parts: dict[str, Any]
    generator: torch.Generator | None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Inside the block, any other claim on the file is refused. A process that is killed leaves no claim behind."""
        from filelock import FileLock, Timeout  # it comes with torch

        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self.path.parent, os.W_OK):  # a finished run can still be read from there
            yield
            return
        lock = FileLock(self._beside(".lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise ValueError(f"the checkpoint {self.path} is in use by another run; give each its own path") from None
        try:
            yield
        finally:
            with suppress(OSError):
                self._beside(".lock").unlink()
            lock.release()

    def save(self, history: History, now: dict[str, Any] | None = None) -> None:
        """Replace the file in one move, so that a crash or a full disk leaves the earlier one whole.

        ``now`` gives the settings' present values, as training may have moved some.
        """
        contents = {
            "format": FORMAT_VERSION,
            "settings": self.settings,
            "moved": {name: value for name, value in (now or {}).items() if self.settings.get(name, value) != value},
            "history": vars(history),
            "parts": {name: part.state_dict() for name, part in self.parts.items()},
            "generator": None if self.generator is None else self.generator.get_state(),
        }
        archive = io.BytesIO()  # given a file, torch would hide the cause of a failed write, and Ctrl-C too
        torch.save(_without_numpy(contents), archive)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self._beside(".partial")
        try:
            with partial.open("wb") as file:
                file.write(archive.getbuffer())
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path)
        except OSError as error:
            raise OSError(error.errno, f"cannot write the checkpoint {self.path}: {error.strerror or error}") from error
        finally:
            partial.unlink(missing_ok=True)

    def load(self, epochs: int) -> History:
        """Put every part back as it was, and return the history so far, of a run that is to last ``epochs``."""
        contents = read(self.path)
        if (done := len(contents["history"]["epochs"])) > epochs:
            raise ValueError(f"the checkpoint {self.path} holds {done} epochs already, got epochs={epochs}")
        self._check_settings(contents["settings"], contents.get("moved", {}))
        self.settings = self.settings | contents["settings"]
        for name, state in contents["parts"].items():
            self.parts[name].load_state_dict(state)
        if self.generator is not None and contents["generator"] is not None:
            self.generator.set_state(contents["generator"])
        return History(**contents["history"])

    def _check_settings(self, first: dict[str, Any], moved: dict[str, Any]) -> None:
        """A run may resume with new objects, as it began, or with its old ones, as it left them.

        A file knows nothing of settings that are newer than itself. An attribute that training moved, such as
        ``scheduler.last_epoch``, is state and not a setting.
        """
        for name, saved in first.items():
            given = self.settings.get(name, saved)
            if given != saved and not (name in moved and (given == moved[name] or name.startswith(ATTRIBUTES))):
                if name == "layers":  # a long list, of which the first difference says enough
                    saved, given = next(pair for pair in zip_longest(saved, given) if pair[0] != pair[1])
                raise ValueError(
                    f"the checkpoint {self.path} was made with {name}={saved!r}, got {given!r}; "
                    "give another run another path"
                )
        # A counter of the user's moves too, but decides nothing. The optimiser and the schedule are restored.
        lost = [name for name in moved if self.settings.get(name) == first.get(name) and not name.startswith(RESTORED)]
        if lost := [name for name in lost if not name.startswith(ATTRIBUTES) or isinstance(moved[name], float)]:
            warnings.warn(
                f"the run in {self.path} had changed {', '.join(lost)}, which a checkpoint does not restore. Make those "
                "changes again, such as freezing or thawing a layer, before you resume.",
                stacklevel=2,
            )

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)


def read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:  # a folder, or a file that may not be read, is not damaged
        try:
            if damaged := zipfile.ZipFile(file).testzip():  # torch.load does not verify checksums
                raise zipfile.BadZipFile(f"bad checksum of {damaged}")
            file.seek(0)
            contents = torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:
            raise ValueError(f"the checkpoint {path} is damaged ({error}); move it away to start again") from error
    version = contents.get("format") if isinstance(contents, dict) else None
    if type(version) is not int:
        raise ValueError(f"checkpoint must be a file that fit wrote, got {path}")
    if version > FORMAT_VERSION:
        raise ValueError(f"the checkpoint {path} has format {version}, which needs a newer bbb")
    return contents


def _without_numpy(value: Any) -> Any:
    """NumPy's numbers, such as a learning rate from ``np.logspace``, as Python's: safe loading refuses NumPy's."""
    if type(value) is dict:
        return {key: _without_numpy(part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_without_numpy, value))
    return value.item() if isinstance(value, Real) and hasattr(value, "item") else value
