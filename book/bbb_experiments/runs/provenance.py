"""Where a number came from: the code, the libraries and the hardware."""

import json
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

ROOT = Path(__file__).resolve().parents[3]
CODE = ("bbb", "book/bbb_experiments", ":!book/bbb_experiments/recorded")


def describe(device: str = "cpu") -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in ("bbb", "torch", "numpy")}
    if torch.device(device).type == "cuda":
        versions |= {"cuda": str(torch.version.cuda), "triton": version("triton")}
    return {
        "commit": commit(),
        "date": datetime.now(UTC).date().isoformat(),
        "hardware": hardware(device),
        "device": torch.device(device).type,
        "threads": torch.get_num_threads(),
        "versions": versions,
    }


def commit() -> str:
    """The commit of the code in use, with "-dirty" if it has been edited since; "unknown" where git cannot tell."""
    with suppress(OSError, subprocess.CalledProcessError):
        if (ROOT / ".git").exists() and (ROOT / "bbb").is_dir():
            return _git("rev-parse", "HEAD") + ("-dirty" if _git("status", "--porcelain", "--", *CODE) else "")
    with suppress(metadata.PackageNotFoundError, KeyError):  # pip notes the commit when it installs from git
        return json.loads(metadata.distribution("bbb").read_text("direct_url.json") or "{}")["vcs_info"]["commit_id"]
    return "unknown"


def hardware(device: str = "cpu") -> str:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    name = platform.processor() or platform.machine()
    with suppress(OSError, KeyError):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
        name = f"{fields['model name']}, family {fields['cpu family']}"
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"


def version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.strip()
