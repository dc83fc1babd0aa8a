"""Tiny models and data, shared by the library's tests."""

import math

import torch
from hypothesis import strategies as st
from torch import nn

import bbb

GAUSSIAN = bbb.GaussianPrior(0.7)
MIXTURE = bbb.ScaleMixturePrior(0.25, 1.0, 0.1)
PRIORS = {"gaussian": GAUSSIAN, "mixture": MIXTURE}
SAMPLINGS = ("weights", "local")


def scales(low=-8, high=2):
    """A strategy for standard deviations, even in their logarithm."""
    return st.floats(low, high).map(math.exp)


def network(sizes=(3, 4, 2), **options):
    """The same Bayesian network every time."""
    with bbb.seeded("network"):
        return bbb.BayesMLP(sizes, **options)


def ordinary_network(dropout=0.1):
    with bbb.seeded("network"):
        return nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Dropout(dropout), nn.Linear(8, 2))


def constant_layer(inputs, mu, sigma, **options):
    """One output and no bias, with every weight distributed as N(mu, sigma^2)."""
    layer = bbb.BayesLinear(inputs, 1, bias=False, init_sigma=sigma, **options)
    nn.init.constant_(layer.weight.mu, mu)
    return layer


def two_classes(rows=20, seed=0):
    """Three features, and whether the first exceeds the second."""
    x = torch.randn(rows, 3, generator=torch.Generator().manual_seed(seed))
    return x, (x[:, 0] > x[:, 1]).long()


def two_targets(rows=20, seed=0):
    """Three features, and two linear functions of them."""
    x, _ = two_classes(rows, seed)
    return x, x[:, :2] - x[:, 1:]


def train(model, data=None, epochs=2, likelihood=None, **options):
    """``fit`` with small, quiet and repeatable defaults, on the plain step."""
    options = {"batch_size": 8, "seed": 0, "fused": False, "progress": False} | options
    options = options if "optimizer" in options else {"lr": 1e-3} | options
    data = two_classes() if data is None else data
    return bbb.fit(model, likelihood or bbb.CategoricalLikelihood(), data, epochs, **options)


def flat(model):
    """A copy of all the parameters, as one vector on the CPU."""
    return nn.utils.parameters_to_vector(model.parameters()).detach().cpu()


def gradients(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
