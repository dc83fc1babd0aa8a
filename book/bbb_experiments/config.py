"""Where and how to run: a profile, a device and a user's folders. It imports nothing heavy until it must."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bbb_experiments.errors import UserError

PROFILES = ("recorded", "smoke", "quick", "paper")
_WORDS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


@dataclass(frozen=True)
class Config:
    """Build one with :meth:`open`. Under ``out`` go the exported figures, ``records/``, ``weights/`` and ``running/``."""

    profile: str
    out: Path
    data: Path | None
    device: str
    jobs: int
    fused: bool = True

    @classmethod
    def open(
        cls,
        profile: str | None = None,
        out: Path | str | None = None,
        data: Path | str | None = None,
        device: str | None = None,
        jobs: int | None = None,
        fused: bool | None = None,
    ) -> Self:
        """Check the arguments. None falls back on BBB_PROFILE, BBB_OUT, BBB_DATA, BBB_DEVICE, BBB_JOBS or BBB_FUSED."""
        profile = profile or os.environ.get("BBB_PROFILE") or "recorded"
        if profile not in PROFILES:
            raise UserError(f"profile must be one of {', '.join(PROFILES)}, got {profile!r}")
        count = str(os.environ.get("BBB_JOBS") or 1 if jobs is None else jobs)
        if not count.isdecimal() or int(count) < 1:
            raise UserError(f"jobs must be a whole number of at least 1, got {count!r}")
        data = data or os.environ.get("BBB_DATA")
        return cls(
            profile=profile,
            device=_usable_device(device or os.environ.get("BBB_DEVICE") or "cpu"),
            out=_writable_folder(Path(out or os.environ.get("BBB_OUT") or "bbb-results").expanduser()),
            data=Path(data).expanduser().absolute() if data else None,
            jobs=int(count),
            fused=switch("BBB_FUSED", default=True) if fused is None else fused,
        )

    @property
    def fuses(self) -> bool:
        """Whether runs take the C kernel where it applies: on a CPU, if it can be built and is not switched off."""
        from bbb.fast import build

        return self.fused and self.device == "cpu" and build.load() is not None

    def scale(self, experiment: str | None = None) -> str:
        """The size of the runs, which is the same for every experiment: "smoke", "quick" or "paper"."""
        return "paper" if self.profile == "recorded" else self.profile


def switch(name: str, default: bool = False) -> bool:
    """Whether the environment variable ``name`` is on. Unset or empty means the default."""
    value = os.environ.get(name, "")
    if (word := value.strip().lower()) and word not in _WORDS:
        raise UserError(f"{name} must be 1 or 0, got {value!r}")
    return _WORDS.get(word, default)


def check_scale(scale: str) -> None:
    if scale not in PROFILES[1:]:
        raise UserError(f"scale must be one of {', '.join(PROFILES[1:])}, got {scale!r}")


def _usable_device(name: str) -> str:
    if name == "cpu":
        return name
    import torch

    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise UserError(f"device must be like 'cpu', 'cuda' or 'cuda:1', got {name!r}") from None
    if device.type == "cpu":  # "cpu:0"
        return "cpu"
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
