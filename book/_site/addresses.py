"""Fills in the addresses of the repository and of the site, where the configuration leaves them empty."""

import re
from pathlib import Path
from typing import Any

import yaml

from bbb_experiments.errors import UserError


def addressed(config: Path, github: str | None) -> dict[str, Any]:
    """The configuration, for the repository on GitHub that is named ``OWNER/NAME``, if there is one."""
    settings = yaml.safe_load(config.read_text(encoding="utf-8"))
    repository, html = settings["repository"], settings.setdefault("html", {})
    if github:
        if not re.fullmatch(r"[\w-]+/[\w.-]+", github):
            raise UserError(f"BBB_GITHUB must be like OWNER/NAME, got {github!r}")
        owner, name = github.split("/")
        host = f"{owner.lower()}.github.io"
        html["baseurl"] = html.get("baseurl") or f"https://{host}/{'' if name.lower() == host else name}"
        if not repository["url"]:
            repository["url"] = f"https://github.com/{github}"
            # Colab would open a committed notebook, which does not know where to install the package from.
            settings["launch_buttons"]["colab_url"] = ""
    html["baseurl"] = f"{html['baseurl'].rstrip('/')}/" if html.get("baseurl") else ""
    return settings
