"""One regression run: fit a network to points from the curve. It takes seconds, and keeps no checkpoint."""

import numpy as np
import torch
from torch import nn
from torch.optim.lr_scheduler import CosineAnnealingLR

import bbb
from bbb_experiments.regression.curve import training_data
from bbb_experiments.regression.predictions import outcomes, predictor
from bbb_experiments.regression.settings import OPENING_EPOCHS, Regression
from bbb_experiments.runs import Arrays, Run


def run(settings: Regression, run: Run) -> Arrays:
    """Train, and keep the draws on a grid of inputs and the scores of fresh points."""
    model, likelihood, costs = train(settings, run, settings.epochs)
    predict = predictor(model, likelihood, settings.draws, settings.seed)
    return costs | outcomes(predict, training_data(settings.points, settings.seed), settings.seed)


def replay(settings: Regression, run: Run) -> Arrays:
    return train(settings, run, min(OPENING_EPOCHS, settings.epochs))[2]


def train(settings: Regression, run: Run, epochs: int) -> tuple[nn.Module, bbb.GaussianLikelihood, Arrays]:
    """The network and its likelihood after the first ``epochs`` of the schedule, and each epoch's two costs."""
    if settings.method == "ordinary":
        model, likelihood = settings.perceptron(1, 2), bbb.GaussianLikelihood("predicted")
    else:
        model = settings.perceptron(1, 1)
        likelihood = bbb.GaussianLikelihood(settings.noise_sd or 0.1, learn=settings.noise_sd is None)
    learned = nn.ModuleList([model, likelihood]).to(run.workspace.device)
    optimizer = settings.optimizer_for(learned, settings.weight_decay or 0)
    data = tuple(map(torch.as_tensor, training_data(settings.points, settings.seed)))
    options = {"optimizer": optimizer, "scheduler": CosineAnnealingLR(optimizer, settings.epochs)}
    history = run.fit(settings, model, likelihood, data, epochs, **options, **settings.fit_options)
    return model, likelihood, {name: np.array(history[name], np.float32) for name in ("nll", "kl")}
