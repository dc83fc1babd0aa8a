"""The environment variables that say where the data are and what may be done to get them."""

import os
from pathlib import Path

import platformdirs

from ..config import switch  # noqa: F401  # released here


def user_folder(folder: Path | str | None) -> Path | None:
    """The folder that the user named, as an argument or else in ``BBB_DATA``."""
    named = folder or os.environ.get("BBB_DATA")
    return Path(os.path.expanduser(named)).absolute() if named else None


def cache_folder() -> Path:
    """Where downloads and unpacked copies are kept."""
    return Path(os.path.expanduser(os.environ.get("BBB_CACHE") or platformdirs.user_cache_dir("bbb"))).absolute()
