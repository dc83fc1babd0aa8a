"""A trained network keeps what it knows, through conversion and through fine-tuning."""

import copy

import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import bbb

CLASSES = bbb.CategoricalLikelihood()


@pytest.fixture(autouse=True)
def seed():
    with bbb.seeded(0):
        yield


@pytest.fixture(scope="module")
def digits():
    x, y = map(torch.as_tensor, load_digits(return_X_y=True))
    return x.float().view(-1, 1, 8, 8), y


@pytest.fixture(scope="module")
def trained(digits):
    """Its first layer's weights are tiny, which the batch norm makes up for."""
    with bbb.seeded(0):
        body = nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8, 1e-12), nn.ReLU(), nn.Flatten(), nn.Linear(288, 64), nn.ReLU()
        net = nn.Sequential(*body, nn.Linear(64, 10))
        bbb.fit(net, CLASSES, (digits[0][:900], digits[1][:900]), 15, lr=3e-3, progress=False)
    with torch.no_grad():
        for part in net[0].weight, net[0].bias, net[1].running_mean, net[1].running_var, net[1].running_var:
            part[:4] *= 0.01
    return net.eval()


def accuracy(model, x, y):
    return (bbb.predict(model, CLASSES, x, 10).mode == y).float().mean().item()


def test_it_must_be_told_what_it_converts(trained):
    with pytest.raises(ValueError, match="pretrained=True keeps.*pretrained=False.*prior"):
        bbb.convert(trained)
    with pytest.raises(ValueError, match="needs pretrained=True"):
        bbb.convert(trained, pretrained=False, fresh="6")
    with pytest.raises(ValueError, match="fresh must hold names.*'head'"):
        bbb.convert(trained, pretrained=True, fresh="head")


@pytest.mark.parametrize("parameters", ["layers", "all"])
def test_the_copy_agrees_wherever_the_original_was_sure(trained, digits, parameters):
    before = bbb.predict(trained, CLASSES, digits[0])
    after = bbb.predict(bbb.convert(trained, pretrained=True, parameters=parameters), CLASSES, digits[0], 10)
    sure = before.probs.amax(1) > 0.8
    assert sure.float().mean() > 0.8 and torch.equal(before.mode[sure], after.mode[sure])


def test_a_new_head_fine_tunes_as_well_as_an_ordinary_one(trained, digits):
    x, y = digits[0][900:], digits[1][900:] % 3
    accuracies = []
    for _ in range(4):  # one head's luck is worth a point or two
        net = copy.deepcopy(trained)
        net[6] = nn.Linear(64, 3)
        model = bbb.convert(net, pretrained=True, fresh="6")
        for each, options in (net, {"lr": 1e-3}), (model, {}):
            bbb.fit(each, CLASSES, (x[::2], y[::2]), 20, progress=False, **options)
        accuracies.append([accuracy(each, x[1::2], y[1::2]) for each in (model, net)])
    assert [type(q.prior) for q in bbb.posteriors(model)] == [bbb.CentredPrior] * 4 + [bbb.GaussianPrior] * 2
    ours, ordinary = torch.tensor(accuracies).mean(0)
    assert ours > ordinary - 0.02 > 0.8


def test_a_fit_of_the_default_length_does_not_drown_what_it_knew(trained, digits):
    (x, y), model = digits, bbb.convert(trained, pretrained=True)
    first = [q.sigma.detach().clone() for q in bbb.posteriors(model)]
    bbb.fit(model, CLASSES, (x[:40], y[:40]), progress=False)
    assert all((q.sigma < 3.2 * sigma).all() for q, sigma in zip(bbb.posteriors(model), first, strict=True))
    assert accuracy(model, x[900:], y[900:]) > accuracy(trained, x[900:], y[900:]) - 0.02


def test_the_intervals_of_a_model_that_can_learn_its_few_rows_by_heart_still_hold():
    x = torch.randn(3000, 10)
    clean = x[:, :1] * x[:, 1:2] + x[:, 2:3]
    net = nn.Sequential(nn.Linear(10, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
    bbb.fit(net, bbb.GaussianLikelihood(1.0), (x[1000:], clean[1000:]), 30, lr=3e-3, progress=False)
    net[4], y = nn.Linear(64, 1), clean + 0.5 * torch.randn(3000, 1)
    model, noise = bbb.convert(net, pretrained=True, fresh="4"), bbb.GaussianLikelihood()
    with pytest.raises(ValueError, match="Give validation data"):
        bbb.fit(model, noise, DataLoader(TensorDataset(x, y)))
    bbb.fit(model, noise, (x[:100], y[:100]), progress=False)
    levels = bbb.predict(model, noise, x[100:1000]).cdf(y[100:1000])
    assert 0.8 < ((levels - 0.5).abs() < 0.45).float().mean() < 0.99
