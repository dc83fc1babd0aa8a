"""``fit`` warns, once and with the cure, of a run that is not to be trusted, and never of a healthy one."""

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
def test_targets_in_the_tens_under_the_default_noise(scale, loader):
    data = DataLoader(TensorDataset(X, scale * VALUES), 50) if loader else (X, scale * VALUES)
    [message] = warnings_of(network(), data, bbb.GaussianLikelihood())
    assert "far too narrow" in message and "Standardise" in message and "learn=True" in message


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
    [message] = warnings_of(nn.Sequential(network([3, outputs]), *last), (X, Y), likelihood)
    assert "already probabilities" in message and cure in message


def test_half_precision_parameters():
    [message] = warnings_of(network().bfloat16(), (X, Y), bbb.CategoricalLikelihood())
    assert "torch.bfloat16 cannot learn" in message and "autocast" in message


def test_a_healthy_fit_never_warns():
    outliers = VALUES.clone()
    outliers[::20] += 30
    in_the_unit_interval = bbb.BayesLinear(3, 1, init_mu_std=0.0)
    nn.init.constant_(in_the_unit_interval.bias.mu, 0.5)
    for model, y, likelihood, options in (
        (network(), Y, bbb.CategoricalLikelihood(), {}),
        (nn.Sequential(network(), nn.LogSoftmax(-1)), Y, bbb.CategoricalLikelihood(), {}),
        (in_the_unit_interval, Y, bbb.BernoulliLikelihood(), {}),
        (network(), VALUES, bbb.GaussianLikelihood(), {}),
        (network([3, 2]), VALUES, bbb.GaussianLikelihood(0.1), {"lr": 0.1, "epochs": 20}),
        (network([3, 2]), outliers, bbb.GaussianLikelihood(), {}),
        (network([3, 4]), VALUES, bbb.GaussianLikelihood("predicted"), {"lr": 0.05, "epochs": 10}),
    ):
        assert warnings_of(model, (X, y), likelihood, **options) == []
