"""The environment variables that say where the data are and what may be done to get them."""

import os
from pathlib import Path

import platformdirs

from ..errors import UserError


def switch(name: str) -> bool:
    """Whether the environment variable ``name`` is on. Unset means off."""
    value = os.environ.get(name, "")
    if value.strip().lower() in ("1", "true", "yes", "on"):
        return True
    if value.strip().lower() in ("", "0", "false", "no", "off"):
        return False
    raise UserError(f"{name} must be 1 or 0, got {value!r}")


def user_folder(folder: Path | str | None) -> Path | None:
    """The folder that the user named, as an argument or else in ``BBB_DATA``."""
    named = folder or os.environ.get("BBB_DATA")
    return Path(os.path.expanduser(named)).absolute() if named else None


def cache_folder() -> Path:
    """Where downloads and unpacked copies are kept."""
    return Path(os.path.expanduser(os.environ.get("BBB_CACHE") or platformdirs.user_cache_dir("bbb"))).absolute()
