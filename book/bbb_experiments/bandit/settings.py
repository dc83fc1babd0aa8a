"""The settings of one agent's run on the mushroom bandit."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

import bbb
from bbb import _checks as checks
from bbb_experiments import published
from bbb_experiments.bandit import world
from bbb_experiments.runs import BAYESIAN, MIXTURE, Arrays, Recipe

AGENTS: dict[str, dict[str, Any]] = {  # each one's own settings, with their defaults
    "greedy": {"epsilon": 0.0},
    "thompson": BAYESIAN | MIXTURE | {"neg_log_sigma1": 0.0, "draws": 2},
}


@dataclass(frozen=True, kw_only=True)
class Bandit(Recipe):
    """An agent that learns which mushrooms to eat. :class:`Recipe` has the rest of its settings.

    Attributes:
        agent: "thompson", with Bayes by Backprop, or "greedy", with an ordinary network. ``pi=1`` is a Gaussian prior.
        epsilon: The chance that a greedy agent acts at random.
        draws: The draws of the weights that Thompson sampling averages to choose.
        updates: The minibatches after every step, drawn with replacement from the last ``buffer`` steps.
        reward_sd: The standard deviation of the Gaussian likelihood.
        kl_shares: "uniform" or "geometric" over the updates of a step, or "exact": a batch's share of the buffer.
        stretch: The steps between checkpoints. Each stretch has its own seed, so another length gives other noise.
        halving: The learning rates halve after every this many steps, a multiple of ``stretch``; None keeps them.
    """

    experiment: ClassVar[str] = "bandit"
    algorithm: ClassVar[int] = 1
    dataset: ClassVar[tuple[str, ...]] = ("mushroom",)
    rank_by: ClassVar[str] = "regret"
    tolerance: ClassVar[float] = 2e-5
    allowed_shares: ClassVar[tuple[str, ...]] = ("uniform", "geometric", "exact")

    agent: str = "thompson"
    steps: int = published.BANDIT_STEPS
    epsilon: float | None = None
    draws: int | None = None
    units: int = 100
    updates: int = 64
    batch_size: int = 64
    buffer: int = 4096
    lr: float = 1e-4
    init_mu_std: float | None = 0.1
    reward_sd: float = 1.0
    stretch: int = 500
    halving: int | None = None

    def check(self) -> None:
        checks.one_of("agent", self.agent, AGENTS)
        self.fill_in(self.agent, AGENTS)
        super().check()
        self.check_each(checks.count, "steps", "draws", "updates", "buffer", "stretch", "halving")
        if self.halving and self.halving % self.stretch:
            raise ValueError(f"halving must be a multiple of stretch={self.stretch}, got {self.halving}")
        self.check_each(checks.fraction, "epsilon")
        checks.positive("reward_sd", self.reward_sd)

    @property
    def name(self) -> str:
        """Its line in Figure 6: "thompson", "greedy", or like "epsilon-5" for 5% exploration."""
        return f"epsilon-{100 * self.epsilon:g}" if self.epsilon else self.agent

    def place(self) -> str:
        return self.name

    def rates(self, step: int) -> list[float]:
        """The learning rate of each of the optimiser's groups, after this many steps."""
        halvings = step // self.halving if self.halving else 0
        return [rate / 2**halvings for rate in (self.lr, self.rho_lr) if rate]

    def kl_weights(self, held: int) -> Tensor:
        """The weight of the complexity cost in each update of a step, when the buffer holds this many rewards."""
        if self.kl_shares == "exact":
            shares = [self.batch_size / held] * self.updates
        else:
            shares = bbb.kl_weights(self.updates, "geometric" if self.kl_shares == "geometric" else "uniform")
        return (self.kl_scale or 0) * torch.tensor(shares)

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        """Regrets are expected ones. ``late_rate`` is the regret per step over the second half of the run."""
        poison, food = world.regrets(arrays["edible"], arrays["eaten"])
        return {
            "regret": float(poison.sum() + food.sum()),
            "poison_eaten": float(poison.sum()),
            "food_passed_up": float(food.sum()),
            "late_rate": round(float((poison + food)[len(food) // 2 :].mean()), 6),
            "early_share_eaten": round(float(arrays["eaten"][:1000].mean()), 6),
        }

    def kernels(self) -> tuple[str, ...]:
        """Millions of tiny updates, with a decision after every few: a GPU would spend its time waiting for Python."""
        return ("c-loop",)

    def relative_cost(self) -> float:
        per_update = 0.3 + 1.3 * self.samples if self.samples else 1
        return per_update * self.steps * self.updates * self.batch_size * self.units * (120 + self.units) / 1e9
