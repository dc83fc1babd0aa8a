"""The five methods. Each gives some draws of the logits, and its prediction is the mean of their probabilities."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn

import bbb
from bbb.fast import for_inference
from bbb_experiments.config import Config
from bbb_experiments.mnist.training import Images

NAMES = {
    "bayesian": "Bayes by Backprop",
    "sgd": "Ordinary network",
    "temperature": "Temperature scaling",
    "mc-dropout": "MC dropout",
    "ensemble": "Ensemble",
}
AVERAGING = ("bayesian", "mc-dropout", "ensemble")  # those with several draws, which can disagree
TEMPERATURES = (0.05, 20)  # without a bound, a network that makes no mistake would be cooled for ever


class Prediction(NamedTuple):
    r"""The mean :math:`\bar p` of the draws' probabilities :math:`p_s`, and how unsure it is."""

    log_probs: Tensor
    doubt: Tensor  # one less the largest probability
    entropy: Tensor  # H[mean p_s], in nats
    epistemic: Tensor  # H[mean p_s] - mean H[p_s]; the rest of the entropy is aleatoric


def average(logits: Tensor) -> Prediction:
    """From logits of shape (draws, ..., classes). A doubt of 1e-30 is still told from one of 1e-20."""
    mean = bbb.PredictedClasses.averaging(logits.cpu().double())  # Apple's GPUs have no double precision
    return Prediction(mean.logits, mean.probs.sort().values[..., :-1].sum(-1), mean.entropy(), mean.epistemic)


def fit_temperature(logits: Tensor, labels: Tensor) -> float:
    """The T that gives ``softmax(logits / T)`` the least log loss."""

    def log_loss(log_temperature: float) -> float:
        return nn.functional.cross_entropy(logits.cpu().double() / math.exp(log_temperature), labels.cpu()).item()

    return math.exp(minimize_scalar(log_loss, bounds=[math.log(bound) for bound in TEMPERATURES]).x)


class Methods:
    """The trained networks, ready to predict. The temperature is fitted on ``validation``."""

    def __init__(
        self,
        bayesian: nn.Module,
        dropout: nn.Module,
        members: Sequence[nn.Module],
        validation: Images,
        samples: int,
        seed: int,
        workspace: Config,
    ) -> None:
        models = [bayesian, dropout.train(), *members]
        self.bayesian, self.dropout, *self.members = map(for_inference, models) if workspace.fuses else models
        self.samples, self.seed = samples, seed
        self.temperature = fit_temperature(bbb.sample_outputs(self.members[0], validation[0], 1)[0], validation[1])

    @torch.no_grad()
    def logits(self, x: Tensor) -> dict[str, Tensor]:
        """Each method's draws. Every call draws the same Bayesian weights."""
        members = torch.cat([bbb.sample_outputs(member, x, 1) for member in self.members])
        with bbb.seeded(self.seed, "weights", device=x.device):
            bayesian = bbb.sample_outputs(self.bayesian, x, self.samples)
        with bbb.seeded(self.seed, "masks", device=x.device):  # sample_outputs would switch the dropout off
            dropout = torch.stack([self.dropout(x) for _ in range(self.samples)])
        return {
            "bayesian": bayesian,
            "sgd": members[:1],
            "temperature": members[:1] / self.temperature,
            "mc-dropout": dropout,
            "ensemble": members,
        }
