"""The file of a checkpoint: claimed by one run, replaced in one move, and read without running any code."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from numbers import Real
from pathlib import Path
from typing import Any

import torch

from bbb._fit.history import History

FORMAT_VERSION = 1
RESTORED = ("schedule[", "group ", "shapes", "pruning")  # settings that the saved state brings back


@dataclass
class Checkpoint:
    """A file that holds a run's history and the state of its ``parts``: model, likelihood, optimiser and schedule.

    Each epoch's randomness follows from the seed and the epoch's number, so torch's generators need no saving.
    """

    path: Path
    settings: dict[str, Any]
    parts: dict[str, Any]
    generator: torch.Generator | None
    probe: dict[str, float] = field(default_factory=dict)  # as it was loaded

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

    def save(self, history: History, now: dict[str, Any] | None = None, probe: dict[str, float] | None = None) -> None:
        """Replace the file in one move, so that a crash or a full disk leaves the earlier one whole.

        ``now`` gives the settings' present values, as training may have moved some.
        """
        contents = {
            "format": FORMAT_VERSION,
            "settings": self.settings,
            "moved": {name: value for name, value in (now or {}).items() if self.settings.get(name, value) != value},
            "probe": probe or {},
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
        self.settings, self.probe = self.settings | contents["settings"], contents.get("probe", {})
        for name, state in contents["parts"].items():
            self.parts[name].load_state_dict(state)
        if self.generator is not None and contents["generator"] is not None:
            self.generator.set_state(contents["generator"])
        return History(**contents["history"])

    def _check_settings(self, first: dict[str, Any], moved: dict[str, Any]) -> None:
        """Each must be as the run left it, or as it began if the saved state restores it. Unknown ones are passed over."""
        for name, began in first.items():
            saved = moved.get(name, began)
            given = self.settings.get(name, saved)
            is_state = name in moved and name.startswith(RESTORED) and (given == began or not name.endswith("lr"))
            if given != saved and not is_state:
                if name in ("layers", "options", "groups"):  # long lists, of which the first difference says enough
                    saved, given = next(pair for pair in zip_longest(saved, given) if pair[0] != pair[1])
                cure = "make that change again before you resume" if name in moved else "give another run another path"
                how = "had come to" if name in moved else "was made with"
                raise ValueError(f"the checkpoint {self.path} {how} {name}={saved!r}, got {given!r}; {cure}")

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
