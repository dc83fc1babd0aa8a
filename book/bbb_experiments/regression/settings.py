"""One regression run: a network fitted to points from the paper's curve."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

import bbb
from bbb import checks
from bbb_experiments.experiment import Run, Settings
from bbb_experiments.records import Arrays
from bbb_experiments.regression.curve import training_data
from bbb_experiments.regression.predictions import band_summary, outcomes, predictor
from bbb_experiments.workspace import Workspace

METHODS = ("mixture", "ordinary")
OPENING_EPOCHS = 3


@dataclass(frozen=True, kw_only=True)
class Regression(Settings):
    """The seed decides the data too, so both methods meet the same points.

    Attributes:
        method: ``"mixture"`` is Bayes by Backprop with the scale mixture prior. ``"ordinary"`` is an ordinary network
            with a second output, for its noise; it ignores the settings from ``noise_sd`` on.
        points: Training points.
        width: Units in each of the two hidden layers.
        lr: Adam's first learning rate, which falls to zero along a cosine.
        weight_decay: For the ordinary network, against a loss that is summed over the batch.
        noise_sd: The likelihood's standard deviation. With None it is learned.
        init_sigma: The first standard deviation of every weight.
        draws: Draws of the weights for prediction.
    """

    experiment = "regression"
    algorithm = 1
    rank_by = "log_loss"

    method: str = "mixture"
    points: int = 200
    width: int = 100
    epochs: int = 800
    batch_size: int = 40
    lr: float = 0.003
    weight_decay: float = 0.0
    noise_sd: float | None = None
    pi: float = 0.5
    neg_log_sigma1: float = 0.0
    neg_log_sigma2: float = 6.0
    init_sigma: float = 0.01
    draws: int = 500

    def check(self) -> None:
        checks.one_of("method", self.method, METHODS)
        for name in ("points", "width", "epochs", "batch_size", "draws"):
            checks.count(name, getattr(self, name))
        for name in ("lr", "init_sigma"):
            checks.positive(name, getattr(self, name))
        for name in ("neg_log_sigma1", "neg_log_sigma2"):
            if not (isinstance(value := getattr(self, name), float) and abs(value) < 40):
                raise ValueError(f"{name} must be a number between -40 and 40, got {value!r}")
        if self.noise_sd is not None:
            checks.positive("noise_sd", self.noise_sd)
        checks.fraction("pi", self.pi)
        checks.non_negative("weight_decay", self.weight_decay)
        if self.weight_decay and self.method == "mixture":
            raise ValueError(f"weight_decay must be 0 where there is a prior, got {self.weight_decay!r}")

    def run(self, run: Run) -> Arrays:
        data = training_data(self.points, self.seed)
        model, likelihood = self._network()
        costs = self._train(model, likelihood, self.epochs, run)
        return costs | outcomes(predictor(model, likelihood, self.draws, self.seed), data, self.seed)

    def summarise(self, arrays: Arrays) -> dict[str, Any]:
        return band_summary(arrays)

    def opening(self, run: Run) -> Arrays:
        return self._train(*self._network(), min(OPENING_EPOCHS, self.epochs), run)

    def work(self) -> float:
        return self.epochs * (4 + math.ceil(self.points / self.batch_size))  # an epoch's overhead is some four steps

    def noise(self, workspace: Workspace) -> str:
        return "threefry" if workspace.fuses else super().noise(workspace)

    def _network(self) -> tuple[nn.Module, bbb.GaussianLikelihood]:
        width = self.width
        with bbb.seeded(self.seed):
            if self.method == "ordinary":
                layers = nn.Linear(1, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2)
                return nn.Sequential(*layers), bbb.GaussianLikelihood("predicted")
            prior = bbb.ScaleMixturePrior(self.pi, math.exp(-self.neg_log_sigma1), math.exp(-self.neg_log_sigma2))
            model = bbb.BayesMLP([1, width, width, 1], prior=prior, init_sigma=self.init_sigma)
            return model, bbb.GaussianLikelihood(self.noise_sd or 0.1, learn=self.noise_sd is None)

    def _train(self, model: nn.Module, likelihood: bbb.Likelihood, epochs: int, run: Run) -> Arrays:
        """Each epoch's two costs. A run takes seconds, and keeps no checkpoint."""
        parameters = nn.ModuleList([model, likelihood]).to(run.workspace.device).parameters()
        optimizer = torch.optim.Adam(parameters, self.lr, weight_decay=self.weight_decay)
        x, y = map(torch.as_tensor, training_data(self.points, self.seed))
        history = bbb.fit(
            model,
            likelihood,
            (x, y),
            epochs,
            batch_size=self.batch_size,
            optimizer=optimizer,
            scheduler=torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, self.epochs),
            seed=self.seed,
            fused=None if run.workspace.fused else False,
            progress=run.progress,
        )
        return {name: np.array(history[name], np.float32) for name in ("nll", "kl")}
