"""A profile, a device and a user's folders: the place where settings are turned into records."""

import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from bbb_experiments.errors import UserError

if TYPE_CHECKING:
    from bbb_experiments.experiment import Settings
    from bbb_experiments.records import Record

Planned = TypeVar("Planned", bound="Settings")

PROFILES = ("recorded", "smoke", "quick", "paper")

# For each experiment, the largest scale at which all of its runs are shipped.
SHIPPED_SCALE = {"mnist": "paper", "calibration": "paper", "bandit": "paper", "regression": "paper", "nuts": "paper"}


@dataclass(frozen=True)
class Workspace:
    """Build one with :meth:`open`. Under ``out`` go the exported figures, ``records/``, ``weights/`` and ``running/``."""

    profile: str
    out: Path
    data: Path | None
    device: str
    jobs: int
    fused: bool = True

    @staticmethod
    def open(
        profile: str | None = None,
        out: Path | str | None = None,
        data: Path | str | None = None,
        device: str | None = None,
        jobs: int | None = None,
        fused: bool | None = None,
    ) -> "Workspace":
        """Check the arguments. None falls back on BBB_PROFILE, BBB_OUT, BBB_DATA, BBB_DEVICE, BBB_JOBS or BBB_FUSED."""
        profile = profile or os.environ.get("BBB_PROFILE") or "recorded"
        if profile not in PROFILES:
            raise UserError(f"profile must be one of {', '.join(PROFILES)}, got {profile!r}")
        count = str(os.environ.get("BBB_JOBS") or 1 if jobs is None else jobs)
        if not count.isdecimal() or int(count) < 1:
            raise UserError(f"jobs must be a whole number of at least 1, got {count!r}")
        data = data or os.environ.get("BBB_DATA")
        return Workspace(
            profile=profile,
            device=_usable_device(device or os.environ.get("BBB_DEVICE") or "cpu"),
            out=_writable_folder(Path(out or os.environ.get("BBB_OUT") or "bbb-results").expanduser()),
            data=Path(data).expanduser().absolute() if data else None,
            jobs=int(count),
            fused=os.environ.get("BBB_FUSED") != "0" if fused is None else fused,
        )

    @property
    def fuses(self) -> bool:
        """Whether runs take the C kernel where it applies: on a CPU, if it can be built and is not switched off."""
        from bbb.fast import build

        return self.fused and self.device == "cpu" and build.load() is not None

    def scale(self, experiment: str) -> str:
        """The size of this experiment's runs: "smoke", "quick" or "paper"."""
        return SHIPPED_SCALE[experiment] if self.profile == "recorded" else self.profile

    def shown(self, experiment: str, plan: Callable[[str], list[Planned]]) -> tuple[list[Planned], str]:
        """The runs of a plan that the book shows, and their scale.

        ``recorded`` prefers those runs at the paper's scale that are shipped, even while others are not.
        """
        from bbb_experiments import runner

        scale = self.scale(experiment)
        if (
            self.profile == "recorded"
            and scale != "paper"
            and (runs := list(filter(runner.shipped_path, plan("paper"))))
        ):
            return runs, "paper"
        return plan(scale), scale

    def records(self, settings: Iterable["Settings"]) -> list["Record"]:
        """One record for each of the settings: shipped under ``recorded``, and otherwise trained if not yet there."""
        from bbb_experiments import runner

        if self.profile == "recorded":
            return [runner.shipped_record(each) for each in settings]
        return runner.run_all(list(settings), self)

    def train(self, settings: Iterable["Settings"]) -> list["Record"]:
        """As :meth:`records`, but never from the shipped records: for live chapters, and for your own settings."""
        return replace(self, profile="quick" if self.profile == "recorded" else self.profile).records(settings)


def _usable_device(name: str) -> str:
    if name == "cpu":
        return name
    import torch

    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise UserError(f"device must be like 'cpu', 'cuda' or 'cuda:1', got {name!r}") from None
    found = torch.accelerator.current_accelerator(check_available=True)
    if found is None or found.type != device.type or (device.index or 0) >= torch.accelerator.device_count():
        raise UserError(f"device {name!r} was asked for, but torch finds no such GPU here; use 'cpu'")
    return name


def _writable_folder(folder: Path) -> Path:
    if folder.resolve().is_relative_to(Path(__file__).resolve().parent):
        raise UserError(f"the output folder must lie outside the package, got {folder}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"cannot write to the output folder {folder}: {error.strerror}") from None
    return folder.absolute()
