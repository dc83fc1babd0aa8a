"""The mushroom bandit: Figure 6."""

from bbb_experiments.bandit.settings import Bandit

__all__ = ["Bandit"]
