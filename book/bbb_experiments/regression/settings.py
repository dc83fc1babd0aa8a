"""One regression run: a network fitted to points from the paper's curve."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

import bbb
from bbb import checks
from bbb_experiments.experiment import Run
from bbb_experiments.recipe import Recipe
from bbb_experiments.records import Arrays
from bbb_experiments.regression.curve import training_data
from bbb_experiments.regression.predictions import band_summary, outcomes, predictor
from bbb_experiments.workspace import Workspace

_BAYESIAN = {"neg_log_sigma1": 0.0, "init_sigma": 0.01, "samples": 1, "kl_shares": "uniform", "kl_scale": 1.0}
DEFAULTS: dict[str, dict[str, Any]] = {
    "mixture": _BAYESIAN | {"noise_sd": None, "rho_lr": None, "pi": 0.5, "neg_log_sigma2": 6.0, "closed_form": None},
    "ordinary": {"weight_decay": 0.0},
    "gaussian": _BAYESIAN | {"noise_sd": None, "rho_lr": None},
    "fixed-noise": {"weight_decay": 0.0, "noise_sd": None},
}
METHODS = ("mixture", "ordinary")
OPENING_EPOCHS = 3


@dataclass(frozen=True, kw_only=True)
class Regression(Recipe):
    """The seed decides the data too, so both methods meet the same points. The learning rate falls along a cosine.

    Attributes:
        method: "mixture" or "gaussian" for Bayes by Backprop with that prior; "ordinary" for an ordinary network whose
            second output is its noise; "fixed-noise" for an ordinary network with one noise for all inputs.
        points: The number of training points.
        noise_sd: The observation noise, where there is one for all inputs. With None it is learned.
        weight_decay: An ordinary network's, against a loss that is summed over the batch.
        draws: Draws of the weights for prediction.
    """

    experiment = "regression"
    algorithm = 1
    rank_by = "log_loss"

    method: str = "mixture"
    points: int = 200
    units: int = 100
    epochs: int = 800
    batch_size: int = 40
    lr: float = 0.003
    noise_sd: float | None = None
    weight_decay: float | None = None
    draws: int = 500

    def check(self) -> None:
        checks.one_of("method", self.method, DEFAULTS)
        self.fill_in(self.method, DEFAULTS)
        super().check()
        for name in ("points", "epochs", "draws"):
            checks.count(name, getattr(self, name))
        self.check_each(checks.positive, "noise_sd")
        self.check_each(checks.non_negative, "weight_decay")
        if self.kl_shares is not None:
            checks.one_of("kl_shares", self.kl_shares, ("uniform", "geometric"))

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
        if self.method == "ordinary":
            return self.perceptron(1, 2), bbb.GaussianLikelihood("predicted")
        return self.perceptron(1, 1), bbb.GaussianLikelihood(self.noise_sd or 0.1, learn=self.noise_sd is None)

    def _train(self, model: nn.Module, likelihood: bbb.Likelihood, epochs: int, run: Run) -> Arrays:
        """Each epoch's two costs. A run takes seconds, and keeps no checkpoint."""
        learned = nn.ModuleList([model, likelihood]).to(run.workspace.device)
        optimizer = self.optimizer_for(learned, self.weight_decay or 0)
        options = ("samples", "kl_shares", "kl_scale", "closed_form") if self.prior else ()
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
            **{name: getattr(self, name) for name in options},
        )
        return {name: np.array(history[name], np.float32) for name in ("nll", "kl")}
