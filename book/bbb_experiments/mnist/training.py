"""Splits MNIST as the paper does, and trains on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical
from torch.optim.lr_scheduler import CosineAnnealingLR

import bbb
from bbb.fast import for_inference
from bbb_experiments.config import Config
from bbb_experiments.data import load_images
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.runs import Arrays, Run

Images = tuple[Tensor, Tensor]  # flat pixels, and labels
FIRST_STEPS = 8


class Split(NamedTuple):
    train: Images
    validation: Images
    test: Images


class Trained(NamedTuple):
    model: nn.Sequential  # as the last epoch left it
    best_state: dict[str, Tensor]
    split: Split
    curves: Arrays


class NotingLikelihood(bbb.CategoricalLikelihood):
    """Keeps the costs of the first steps: they can be compared tightly, before rounding has sent two runs apart."""

    def __init__(self) -> None:
        super().__init__()
        self.first_costs: list[Tensor] = []

    @property
    def capturable(self) -> bool:
        """A graph replays no Python, so it must wait until there is nothing left to note."""
        return len(self.first_costs) == FIRST_STEPS

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        cost = super().nll(output, y)
        if len(self.first_costs) < FIRST_STEPS and torch.is_grad_enabled():  # a checkpoint's probe is no step
            self.first_costs.append(cost.detach())
        return cost

    def get_extra_state(self) -> list[Tensor]:
        return self.first_costs

    def set_extra_state(self, state: list[Tensor]) -> None:
        self.first_costs = state


def split(
    folder: Path | str | None = None, device: str = "cpu", size: int | None = None, images: str | None = None
) -> Split:
    """The last sixth of the training images validates. Pixels are divided by 126. ``size`` cuts each set short."""
    digits = load_images(images or "mnist", folder)
    cut = digits.validation_start
    parts = (
        (digits.train_images[:cut], digits.train_labels[:cut]),
        (digits.train_images[cut:], digits.train_labels[cut:]),
        (digits.test_images, digits.test_labels),
    )
    return Split(*((x[:size].to(device).flatten(1) / 126, y[:size].to(device)) for x, y in parts))


def classify(model: nn.Module, x: Tensor, workspace: Config, samples: int | None = None) -> Categorical:
    """The prediction from that many draws, or at the mean weights."""
    network = for_inference(model) if workspace.fuses else model
    predictive = bbb.predict(network, bbb.CategoricalLikelihood(), x, samples or 1, at_mean=samples is None)
    assert isinstance(predictive, Categorical)
    return predictive


def train(settings: Mnist, run: Run, epochs: int, likelihood: NotingLikelihood | None = None) -> Trained:
    """Train for the first ``epochs`` of the settings' schedule. A curve holds NaN where an epoch was not scored."""
    workspace = run.workspace
    images = split(workspace.data, workspace.device, settings.train_size, settings.images)
    model, likelihood = settings.network().to(workspace.device), likelihood or NotingLikelihood()
    optimizer = settings.optimizer_for(model, settings.weight_decay or 0)
    cosine = CosineAnnealingLR(optimizer, settings.epochs) if settings.schedule == "cosine" else None
    scored = {"val": images.validation} | ({"test": images.test} if settings.test else {})

    def score(epoch: int) -> dict[str, float]:
        if not settings.scores(epoch):
            return {}
        draws = settings.curve_samples
        with bbb.seeded(settings.seed, "curve", device=workspace.device):  # epochs differ by their weights alone
            seen = {part: likelihood.scores(classify(model, x, workspace, draws), y) for part, (x, y) in scored.items()}
        return {f"{part}_{name}": value for part in seen for name, value in seen[part].items()}

    options = {"optimizer": optimizer, "scheduler": cosine, "on_epoch": score, "monitor": "val_error"}
    options |= settings.fit_options
    with denormals_flushed():
        history = run.fit(settings, model, likelihood, images.train, epochs, checkpoint=run.checkpoint, **options)
    curves = {name: np.array(history[name]) for name in history.epochs[0] if name != "loss"}
    curves["first_costs"] = np.array([cost.item() for cost in likelihood.first_costs])
    return Trained(model, history.best_state["model"], images, curves)


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Geometric shares and the prior's spike make denormals, which slow the plain step down."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
