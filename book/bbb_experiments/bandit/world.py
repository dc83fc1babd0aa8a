"""The mushroom bandit: what each step shows, what it pays, and what a choice costs against the oracle."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import bbb

FOOD, POISON = 5, -35  # a poisonous mushroom pays either, with equal chance; leaving a mushroom pays nothing
POISON_REGRET = -(FOOD + POISON) / 2


class Encounters(NamedTuple):
    mushrooms: Tensor  # rows of the data set
    payoffs: Tensor  # what eating each would bring


def encounters(edible: Tensor, steps: int, seed: int) -> Encounters:
    """The seed alone fixes them, so all agents of a run meet the same mushrooms, and a longer run starts the same."""
    with bbb.seeded(seed, "mushrooms"):
        mushrooms = torch.randint(len(edible), (steps,))
    with bbb.seeded(seed, "luck"):
        lucky = torch.randint(2, (steps,)).bool()
    return Encounters(mushrooms, torch.where(edible[mushrooms] | lucky, FOOD, POISON))


def with_actions(features: Tensor) -> Tensor:
    """Every input of the network: row ``2 m + a`` is mushroom ``m`` with a one-hot action, 0 to leave or 1 to eat."""
    return torch.cat([features.float().repeat_interleave(2, dim=0), torch.eye(2).repeat(len(features), 1)], dim=1)


def regrets(edible: np.ndarray, eaten: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each step's expected regret against an oracle that eats just the edible ones: poison eaten, food passed up."""
    return POISON_REGRET * (eaten & ~edible), float(FOOD) * (edible & ~eaten)
