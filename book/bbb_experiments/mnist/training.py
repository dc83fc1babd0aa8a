"""Splits MNIST as the paper does, and trains on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import bbb
from bbb.fast import for_inference
from bbb_experiments.data import load_mnist
from bbb_experiments.data.environment import switch
from bbb_experiments.experiment import Run
from bbb_experiments.records import Arrays
from bbb_experiments.workspace import Workspace

if TYPE_CHECKING:
    from bbb_experiments.mnist.settings import Mnist

Images = tuple[Tensor, Tensor]  # flat pixels, and labels


class Split(NamedTuple):
    train: Images
    validation: Images
    test: Images


class Trained(NamedTuple):
    model: nn.Sequential  # as the last epoch left it
    best_state: dict[str, Tensor]
    split: Split
    curves: Arrays


def split(folder: Path | str | None = None, device: str = "cpu", size: int | None = None) -> Split:
    """The last sixth of the training images validates. Pixels are divided by 126. ``size`` cuts each set short."""
    digits = load_mnist(folder)
    cut = len(digits.train_labels) * 5 // 6
    parts = (
        (digits.train_images[:cut], digits.train_labels[:cut]),
        (digits.train_images[cut:], digits.train_labels[cut:]),
        (digits.test_images, digits.test_labels),
    )
    return Split(*((x[:size].to(device).flatten(1) / 126, y[:size].to(device)) for x, y in parts))


def classify(model: nn.Module, x: Tensor, workspace: Workspace, samples: int | None = None) -> Categorical:
    """The prediction from that many draws, or at the mean weights."""
    network = for_inference(model) if workspace.fuses else model
    predictive = bbb.predict(network, bbb.CategoricalLikelihood(), x, samples or 1, at_mean=samples is None)
    assert isinstance(predictive, Categorical)
    return predictive


def train(settings: Mnist, run: Run, epochs: int) -> Trained:
    """Train for the first ``epochs`` of the settings' schedule. A curve holds NaN where an epoch was not scored."""
    workspace = run.workspace
    images = split(workspace.data, workspace.device, settings.train_size)
    model, likelihood = settings.network().to(workspace.device), _NotingLikelihood()
    optimizer = settings.optimizer_for(model, settings.weight_decay or 0)
    cosine = settings.schedule == "cosine"
    scored = {"val": images.validation} | ({"test": images.test} if settings.test else {})

    def score(epoch: int) -> dict[str, float]:
        draws = settings.curve_samples
        if draws and draws < epoch < settings.epochs and epoch % draws:
            return {}
        with bbb.seeded(settings.seed, "curve", device=workspace.device):  # epochs differ by their weights alone
            scores = {
                part: likelihood.scores(classify(model, x, workspace, draws), y) for part, (x, y) in scored.items()
            }
        return {f"{part}_{name}": value for part in scores for name, value in scores[part].items()}

    with _denormals_flushed():
        history = bbb.fit(
            model,
            likelihood,
            images.train,
            epochs,
            batch_size=settings.batch_size,
            optimizer=optimizer,
            scheduler=torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.epochs) if cosine else None,
            samples=settings.samples or 1,
            kl_shares="geometric" if settings.kl_shares == "geometric" else "uniform",
            kl_scale=1.0 if settings.kl_scale is None else settings.kl_scale,
            closed_form=settings.closed_form,
            on_epoch=score,
            monitor="val_error",
            seed=settings.seed,
            checkpoint=run.checkpoint,
            fused=fused_option(settings, workspace),
            progress=run.progress,
        )
    curves = {name: np.array(history[name]) for name in history.epochs[0] if name != "loss"}
    curves["first_costs"] = np.array([cost.item() for cost in likelihood.first_costs])
    return Trained(model, history.best_state["model"], images, curves)


def fused_option(settings: Mnist, workspace: Workspace) -> bool | None:
    """For :func:`bbb.fit`. On a GPU the compiled pass is taken only with BBB_COMPILE=1, as it has not run on one."""
    if not workspace.fused:
        return False
    if settings.sampling == "local":
        return workspace.fuses
    return True if workspace.device != "cpu" and settings.sampling == "weights" and switch("BBB_COMPILE") else None


class _NotingLikelihood(bbb.CategoricalLikelihood):
    """Keeps the costs of the first steps: they can be compared tightly, before rounding has sent two runs apart."""

    def __init__(self) -> None:
        super().__init__()
        self.first_costs: list[Tensor] = []

    def nll(self, output: Tensor, y: Tensor) -> Tensor:
        cost = super().nll(output, y)
        if len(self.first_costs) < 8:
            self.first_costs.append(cost.detach())
        return cost

    def get_extra_state(self) -> list[Tensor]:
        return self.first_costs

    def set_extra_state(self, state: list[Tensor]) -> None:
        self.first_costs = state


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Geometric shares and the prior's spike make denormals, which slow the plain step down."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
