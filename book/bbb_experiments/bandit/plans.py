"""The runs behind Figure 6, at each scale."""

from typing import Any

from bbb_experiments import published
from bbb_experiments.bandit.settings import Bandit
from bbb_experiments.config import check_scale

SCALES: dict[str, dict[str, Any]] = {
    "smoke": {"steps": 100, "updates": 4},
    "quick": {"steps": 4000},
    "paper": {"steps": published.BANDIT_STEPS},
}
RUNS = {"smoke": 2, "quick": 3, "paper": published.BANDIT_RUNS}
EPSILONS = (0.0, 0.01, 0.05)

# Each agent's settings with the lowest projected regret in the last stage of the search that it had: bandit-final.toml,
# or with exploration bandit-long.toml and bandit-priors.toml together. Those were searched at 1%, and 5% borrows them.
CHOSEN: dict[str, dict[str, Any]] = {
    "thompson": {"lr": 1e-5, "kl_shares": "geometric"},
    "greedy": {"lr": 5e-6, "init_mu_std": 0.15},
    "exploring": {"lr": 3e-6, "init_mu_std": 0.2},
}


def plan(scale: str) -> list[Bandit]:
    """Each of the four agents on each seed."""
    check_scale(scale)
    agents = [Bandit(agent="thompson", **CHOSEN["thompson"])]
    agents += [Bandit(agent="greedy", epsilon=rate, **CHOSEN["exploring" if rate else "greedy"]) for rate in EPSILONS]
    return [agent.replace(seed=seed, **SCALES[scale]) for agent in agents for seed in range(RUNS[scale])]


def two_buffers() -> list[Bandit]:
    """Thompson sampling's first full run, and the same with a buffer that holds every step: see bandit-asides.toml."""
    first = plan("paper")[0]
    return [first, first.replace(buffer=first.steps)]
