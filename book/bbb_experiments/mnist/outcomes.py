"""All that needs a trained network, measured while it is at hand: the large ones are too big to keep.

Beside the curves of each epoch, a record holds these arrays, where EPOCH is ``best`` or ``last``:

- ``EPOCH_val_wrong`` and ``EPOCH_val_nll``: which validation images were missed, and the mean log loss;
- ``labels``, ``EPOCH_predicted``, ``EPOCH_confidence`` and ``EPOCH_log_prob`` (of the label): one for each test image;
- ``weight_counts``, ``weight_std``, ``snr_counts`` and ``median_sigma``: the last epoch's weights;
- ``pruned_val``: the validation error without each of the ``fractions`` of the weights, for a Bayesian network;
- ``pruned_RANKING``: the test error likewise, for the rankings ``snr``, ``magnitude`` and ``random``;
- ``pruned_wrong``: which test images were missed under ``snr``, with a row for each of the ``fractions``;
- ``kept_by_pixel``: how many weights out of each pixel are left by ``snr``, with a row for each of the ``fractions``;
- ``exported_error``, ``exported_bytes`` and ``dense_bytes``: the pruned means as an ordinary, sparse network.

A tested run that predicts with more than ``MOST_DRAWS_FOR_ASIDES`` draws lacks ``pruned_val`` and the rankings
``magnitude`` and ``random`` of a Bayesian network. They would take most of its measuring time, and decide no verdict.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.distributions import Categorical
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import bbb
from bbb_experiments.config import Config
from bbb_experiments.mnist.settings import Mnist
from bbb_experiments.mnist.training import Images, Trained, classify
from bbb_experiments.runs import Arrays, Run
from bbb_experiments.storage import write_atomically

FRACTIONS = (0.0, 0.5, 0.75, 0.9, 0.95, 0.98, 0.99)
SEARCH_FRACTIONS = (0.75, 0.95, 0.98)
MOST_DRAWS_FOR_ASIDES = 30
WEIGHT_EDGES = np.linspace(-4, 4, 1601)
SNR_EDGES = np.linspace(-8, 4, 601)  # of log10 |mu| / sigma


@torch.no_grad()
def measure(settings: Mnist, trained: Trained, run: Run) -> Arrays:
    last, best = trained.model, copy.deepcopy(trained.model)
    best.load_state_dict(trained.best_state)
    if run.weights is not None and settings.test:
        write_atomically(run.weights, safetensors.torch.save(trained.best_state))
    judge = Judge(settings, run.workspace)
    validation, test = trained.split.validation, trained.split.test
    found: dict[str, Any] = {}
    for epoch, model in {"best": best, "last": last}.items():
        predictive = judge.predict(model, validation)
        found[f"{epoch}_val_wrong"] = predictive.mode != validation[1]
        found[f"{epoch}_val_nll"] = -predictive.log_prob(validation[1]).mean()
        if settings.test:
            predictive = judge.predict(model, test)
            found["labels"] = test[1].byte()
            found[f"{epoch}_predicted"] = predictive.mode.byte()
            found[f"{epoch}_confidence"] = predictive.probs.amax(-1).half()
            found[f"{epoch}_log_prob"] = predictive.log_prob(test[1]).half()

    with bbb.seeded(settings.seed, "weights", device=run.workspace.device):
        found |= distributions(last)
        found["fractions"] = fractions = FRACTIONS if settings.test else SEARCH_FRACTIONS
        asides = settings.test_samples <= MOST_DRAWS_FOR_ASIDES
        if settings.prior and (asides or not settings.test):
            found["pruned_val"] = errors_when_pruned(last, judge, validation, fractions)
        if settings.test:
            found |= _pruning(last, judge, test, compare=asides and settings.method == "mixture")
    return {name: np.asarray(value.cpu() if isinstance(value, Tensor) else value) for name, value in found.items()}


class Judge:
    """Makes every prediction with the same noise, so that two networks differ by their weights alone."""

    def __init__(self, settings: Mnist, workspace: Config) -> None:
        self.settings, self.workspace = settings, workspace

    def predict(self, model: nn.Module, images: Images) -> Categorical:
        with bbb.seeded(self.settings.seed, "prediction", device=self.workspace.device):
            return classify(model, images[0], self.workspace, self.settings.test_samples)

    def wrong(self, model: nn.Module, images: Images) -> Tensor:
        return self.predict(model, images).mode != images[1]

    def error(self, model: nn.Module, images: Images) -> float:
        return self.wrong(model, images).sum().item() / len(images[1])


def errors_when_pruned(
    model: nn.Module, judge: Judge, images: Images, shares: Sequence[float], scores: Tensor | None = None
) -> list[float]:
    """The error without each share of the weights: those with the lowest scores, by default |mu| / sigma."""
    return [judge.error(bbb.prune(model, share, scores), images) for share in shares]


def rankings(model: nn.Module) -> dict[str, Tensor]:
    """Three scores for every weight and bias."""
    mu = parameters_to_vector(q.mu for q in bbb.posteriors(model))
    return {"snr": bbb.signal_to_noise(model), "magnitude": mu.abs(), "random": torch.rand_like(mu)}


@torch.no_grad()
def distributions(model: nn.Module) -> dict[str, Any]:
    """A Bayesian network's weights are one draw. Dropout scales activations in training, so its weights are final."""
    posteriors = bbb.posteriors(model)
    weights = parameters_to_vector([q() for q in posteriors] or model.parameters())
    found = {"weight_counts": _histogram(weights, WEIGHT_EDGES), "weight_std": weights.std()}
    if posteriors:
        found["snr_counts"] = _histogram(bbb.signal_to_noise(model).log10(), SNR_EDGES)
        found["median_sigma"] = parameters_to_vector(q.sigma for q in posteriors).median()
    return found


def _histogram(values: Tensor, edges: np.ndarray) -> np.ndarray:
    """The outer bins take whatever lies beyond them."""
    return np.histogram(values.cpu().double().numpy().clip(edges[0], edges[-1]), edges)[0].astype(np.int32)


def _pruning(model: nn.Module, judge: Judge, test: Images, compare: bool) -> dict[str, Any]:
    if not bbb.posteriors(model):
        return {"pruned_magnitude": [judge.error(_without_smallest(model, share), test) for share in FRACTIONS]}
    scores = rankings(model)
    wrong = torch.stack([judge.wrong(bbb.prune(model, share, scores["snr"]), test) for share in FRACTIONS]).cpu()
    found: dict[str, Any] = {"pruned_wrong": wrong, "pruned_snr": wrong.double().mean(1)}
    for name in ("magnitude", "random") if compare else ():  # with nothing removed, every ranking leaves one network
        pruned = errors_when_pruned(model, judge, test, FRACTIONS[1:], scores[name])
        found[f"pruned_{name}"] = [found["pruned_snr"][0].item(), *pruned]
    exported = [bbb.to_ordinary(bbb.prune(model, share)) for share in FRACTIONS]
    found["kept_by_pixel"] = torch.stack([each.get_parameter("0.weight").count_nonzero(0) for each in exported]).int()
    found["exported_error"] = [judge.error(network, test) for network in exported]
    found["exported_bytes"] = [len(safetensors.torch.save(sparse_tensors(network))) for network in exported]
    found["dense_bytes"] = len(safetensors.torch.save(exported[0].state_dict()))
    return found


def sparse_tensors(model: nn.Module) -> dict[str, Tensor]:
    """An ordinary network's matrices in compressed sparse rows, with 32-bit indices, and its biases as they are."""
    tensors = {}
    for name, value in model.state_dict().items():
        if value.ndim == 2:
            tensors[f"{name}.crow_indices"] = nn.functional.pad(value.count_nonzero(1).cumsum(0), (1, 0)).int()
            tensors[f"{name}.col_indices"] = value.nonzero()[:, 1].int()
            tensors[f"{name}.values"] = value[value != 0]
        else:
            tensors[name] = value
    return tensors


def _without_smallest(model: nn.Module, share: float) -> nn.Module:
    weights, pruned = parameters_to_vector(model.parameters()), copy.deepcopy(model)
    weights[weights.abs().topk(round(share * len(weights)), largest=False, sorted=False).indices] = 0
    vector_to_parameters(weights, pruned.parameters())
    return pruned
