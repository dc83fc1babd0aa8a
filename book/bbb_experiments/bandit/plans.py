"""The runs behind Figure 6 at each scale, and those that explain it."""

from typing import Any

from bbb_experiments import study
from bbb_experiments.bandit.settings import Bandit
from bbb_experiments.config import check_scale

SCALES: dict[str, dict[str, Any]] = {"smoke": {"steps": 100, "updates": 4}, "quick": {"steps": 4000}, "paper": {}}
SEEDS = {"smoke": study.BANDIT_SEEDS[:2], "quick": study.BANDIT_SEEDS[:3], "paper": study.BANDIT_SEEDS}


def plan(scale: str) -> list[Bandit]:
    """The study's four agents on each seed."""
    check_scale(scale)
    return [run.replace(**SCALES[scale]) for run in study.figure6() if run.seed in SEEDS[scale]]


def two_buffers() -> list[Bandit]:
    """Thompson sampling's first full run, and the same with a buffer that holds every step: see bandit-asides.toml."""
    first = plan("paper")[0]
    return [first, first.replace(buffer=first.steps)]
