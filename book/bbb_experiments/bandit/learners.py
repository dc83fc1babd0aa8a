"""A network that predicts rewards and learns from them: by the plain step, or by the fused one looped in C."""

import math
from ctypes import CDLL
from pathlib import Path

import torch
from torch import Tensor

import bbb
from bbb.fast import NativeLoop
from bbb.posterior import ClosedForm
from bbb.steps import PlainStep


class Learner:
    """``inputs`` holds every possible input of the network, and the methods name them by row."""

    def __init__(self, step: PlainStep, inputs: Tensor, reward_sd: float) -> None:
        self.step, self.inputs, self.reward_sd = step, inputs, reward_sd

    def values(self, mushroom: int, draws: int) -> Tensor:
        """The expected rewards of leaving and of eating it, averaged over fresh draws of the weights."""
        with torch.no_grad():
            return torch.stack([self.step.model(self._both_actions(mushroom)) for _ in range(draws)]).mean(0)[:, 0]

    def learn(self, rows: Tensor, rewards: Tensor, kl_weights: Tensor) -> float:
        """One update for each row of ``rows`` and ``rewards``. Returns their mean likelihood cost."""
        batches = zip(self.inputs[rows], rewards.to(self.inputs.device), kl_weights.tolist(), strict=True)
        return torch.stack([self.step(*batch) for batch in batches]).mean().item()

    def _both_actions(self, mushroom: int) -> Tensor:
        return self.inputs[2 * mushroom : 2 * mushroom + 2]


class FusedLearner(Learner):
    def __init__(self, step: PlainStep, inputs: Tensor, reward_sd: float, library: CDLL) -> None:
        self.loop = NativeLoop(step, library)
        super().__init__(self.loop.step, inputs, reward_sd)

    def values(self, mushroom: int, draws: int) -> Tensor:
        return torch.stack([self.loop.output(self._both_actions(mushroom)) for _ in range(draws)]).sum(0)[:, 0] / draws

    def learn(self, rows: Tensor, rewards: Tensor, kl_weights: Tensor) -> float:
        (updates, batch), (lowest, highest) = rows.shape, map(int, rows.aminmax())
        if lowest < 0 or highest >= len(self.inputs) or rewards.shape != rows.shape or len(kl_weights) != updates:
            raise ValueError("each update needs rows of the inputs, a reward for each, and a weight for the KL")
        given = self.inputs, rows.long().contiguous(), rewards.float().contiguous(), kl_weights.float().contiguous()
        room = self.inputs.new_empty(batch, self.inputs.shape[1]), self.inputs.new_empty(batch)
        squares = self.loop.call("bandit_learn", batch, *given, updates, batch, self.reward_sd**-2.0, *room)
        return squares + batch * math.log(self.reward_sd * math.sqrt(2 * math.pi))


def learner(
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    inputs: Tensor,
    reward_sd: float,
    samples: int,
    fused: bool,
    closed_form: ClosedForm = None,
) -> Learner:
    step = PlainStep(model, bbb.GaussianLikelihood(reward_sd).to(inputs.device), optimizer, samples, closed_form)
    library = NativeLoop.compile(Path(__file__).with_name("updates.c")) if fused else None
    return FusedLearner(step, inputs, reward_sd, library) if library else Learner(step, inputs, reward_sd)
