"""A network that predicts rewards and learns from them: by the plain step, or by the fused one looped in C."""

import math
from ctypes import CDLL, byref, c_double, c_float, c_int64
from pathlib import Path

import torch
from torch import Tensor

import bbb
from bbb.fast import build
from bbb.fast.kernel import address
from bbb.fast.native import NativePass
from bbb.fast.network import NativeNetwork
from bbb.fast.step import FusedStep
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
    step: FusedStep

    def __init__(self, step: PlainStep, inputs: Tensor, reward_sd: float, library: CDLL) -> None:
        super().__init__(FusedStep(step), inputs, reward_sd)
        assert isinstance(self.step.network, NativeNetwork) and isinstance(self.step.update, NativePass)
        self.network, self.update, self.library = self.step.network, self.step.update, library
        library.bandit_learn.restype = c_double

    def values(self, mushroom: int, draws: int) -> Tensor:
        total = torch.zeros(2, 1)
        for _ in range(draws):
            total += self.network.forward(self._both_actions(mushroom))
            self.library.bbb_draw(byref(self.update.update))  # no draw serves twice
        return total[:, 0] / draws

    def learn(self, rows: Tensor, rewards: Tensor, kl_weights: Tensor) -> float:
        updates, batch = rows.shape
        self.network.reserve(batch)
        given = self.inputs, rows.long().contiguous(), rewards.float().contiguous(), kl_weights.float().contiguous()
        room = torch.empty(batch, self.inputs.shape[1]), torch.empty(batch)
        squares = self.library.bandit_learn(
            byref(self.network.network),
            byref(self.update.update),
            *map(address, given),
            *map(c_int64, (updates, batch)),
            c_float(self.reward_sd**-2),
            *map(address, room),
        )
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
    library = build.load(Path(__file__).with_name("updates.c")) if fused else None
    return FusedLearner(step, inputs, reward_sd, library) if library else Learner(step, inputs, reward_sd)
