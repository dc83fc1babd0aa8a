"""``fit`` refuses, with the cure, what would give wrong numbers. It warns of a noise that the data contradict."""

import warnings

import pytest
import torch
from small_problems import network, train, two_classes, two_targets
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import bbb

X, Y = two_classes(200)
VALUES = two_targets(200)[1]


def warnings_of(model, data, likelihood, epochs=3, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        train(model, data, epochs, likelihood, **{"batch_size": 50, "fused": None} | options)
    assert all(each.category is bbb.FitWarning and each.filename.endswith("small_problems.py") for each in caught)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize("loader", [False, True])
@pytest.mark.parametrize("scale", [30, torch.tensor([0.3, 30])], ids=["both outputs", "one output"])
def test_targets_in_the_tens_under_a_noise_of_one(scale, loader):
    data = DataLoader(TensorDataset(X, scale * VALUES), 50) if loader else (X, scale * VALUES)
    [message] = warnings_of(network(), data, bbb.GaussianLikelihood(1.0))
    assert "far too narrow" in message and "GaussianLikelihood(), with no arguments" in message


@pytest.mark.parametrize(
    ("last", "outputs", "likelihood", "cure"),
    [
        ([nn.Softmax(-1)], 2, bbb.CategoricalLikelihood(), "last softmax"),
        ([nn.Sigmoid()], 2, bbb.CategoricalLikelihood(), "last sigmoid"),
        ([nn.Sigmoid()], 1, bbb.BernoulliLikelihood(), "last sigmoid"),
        ([nn.Sigmoid(), nn.Flatten(0)], 1, bbb.BernoulliLikelihood(), "last sigmoid"),
    ],
)
def test_outputs_that_are_already_probabilities(last, outputs, likelihood, cure):
    with pytest.raises(ValueError, match=f"already probabilities.*{cure}"):
        train(nn.Sequential(network([3, outputs]), *last), (X, Y), likelihood=likelihood)


def test_predicting_through_a_softmax():
    with pytest.raises(ValueError, match="already probabilities.*last softmax"):
        bbb.predict(nn.Sequential(network(), nn.Softmax(-1)), bbb.CategoricalLikelihood(), X)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_parameters(dtype):
    with pytest.raises(ValueError, match=f"{dtype} cannot learn.*autocast"):
        train(network().to(dtype))


def test_a_loss_without_its_kl_weight():
    with pytest.raises(TypeError, match="kl_weight"):
        bbb.negative_elbo(network(), bbb.CategoricalLikelihood(), X, Y)


def test_a_noise_that_no_fit_has_found():
    for use in bbb.predict, lambda *problem: bbb.negative_elbo(*problem, VALUES, 1):
        with pytest.raises(ValueError, match="has no noise yet.*sigma or learn=True"):
            use(network(), bbb.GaussianLikelihood(), X)


def test_too_many_draws_are_refused_at_once():
    model, classes = network(), bbb.CategoricalLikelihood()
    for call in (
        lambda draws: bbb.predict(model, classes, X, draws),
        lambda draws: bbb.sample_outputs(model, X, draws),
        lambda draws: bbb.negative_elbo(model, classes, X, Y, 1, draws),
        lambda draws: train(model, samples=draws),
        lambda draws: train(model, validation=(X, Y), validation_samples=draws),
    ):
        with pytest.raises(ValueError, match="samples must be at most 100,000, got 1,000,000,000"):
            call(10**9)


def test_a_healthy_fit_never_warns():
    outliers = VALUES.clone()
    outliers[::20] += 30
    in_the_unit_interval = bbb.BayesLinear(3, 1, init_mu_std=0.0)
    nn.init.constant_(in_the_unit_interval.bias.mu, 0.5)
    for model, y, likelihood, options in (
        (network(), Y, bbb.CategoricalLikelihood(), {}),
        (nn.Sequential(network(), nn.LogSoftmax(-1)), Y, bbb.CategoricalLikelihood(), {}),
        (in_the_unit_interval, Y, bbb.BernoulliLikelihood(), {}),
        (network(), VALUES, bbb.GaussianLikelihood(1.0), {}),
        (network([3, 2]), VALUES, bbb.GaussianLikelihood(0.1), {"lr": 0.1, "epochs": 20}),
        (network([3, 2]), outliers, bbb.GaussianLikelihood(1.0), {}),
        (network([3, 4]), VALUES, bbb.GaussianLikelihood("predicted"), {"lr": 0.05, "epochs": 10}),
    ):
        assert warnings_of(model, (X, y), likelihood, **options) == []
