"""Training against Bayesian linear regression, where the answer is known."""

import pytest
import torch
from small_problems import train, two_classes
from torch.testing import assert_close

import bbb


def converge(layer, data, noise, epochs, **options):
    optimizer = torch.optim.Adam(layer.parameters(), lr=0.05, betas=(0.9, 0.99))
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    train(layer, data, epochs, bbb.GaussianLikelihood(noise), optimizer=optimizer, scheduler=scheduler, **options)


def test_one_point_gives_the_textbook_posterior_and_predictive(device):
    """One hundred outputs are one hundred copies of the problem, whose average leaves little of the training noise."""
    with bbb.seeded(0, device=device):
        layer = bbb.BayesLinear(1, 100, bias=False, init_sigma=0.3).to(device)
        converge(layer, (torch.ones(1, 1), torch.ones(1, 100)), noise=1.0, epochs=200)
        predictive = bbb.predict(layer, bbb.GaussianLikelihood(1.0), torch.ones(1, 1), 300)
    found = [part.mean().item() for part in (layer.weight.mu, layer.weight.sigma, predictive.stddev)]
    assert found == pytest.approx([0.5, 0.707, 1.225], abs=0.02)


@pytest.mark.parametrize(
    ("sampling", "options"),
    [
        ("weights", {}),
        ("weights", {"closed_form": False, "kl_shares": "geometric"}),
        ("weights", {"fused": True, "device": "cpu", "samples": 2}),
        ("local", {"closed_form": False}),
    ],
)
def test_minibatches_find_the_best_independent_posterior(sampling, options, device):
    """It has the true posterior's mean, and the diagonal of its precision. The prior is strong enough to matter."""
    x, _ = two_classes(10)
    x[:, 1] += x[:, 0]
    y, noise, prior = x @ torch.tensor([2.0, -1.0, 1.0]), 1.5, bbb.GaussianPrior(0.5)
    precision = x.T @ x / noise**2 + torch.eye(3) / prior.sigma**2
    with bbb.seeded(0):
        layer = bbb.BayesLinear(3, 100, bias=False, prior=prior, sampling=sampling, init_sigma=0.1)
    converge(layer, (x, y[:, None].expand(-1, 100)), noise, 120, **{"batch_size": 4, "device": device} | options)
    assert_close(layer.weight.mu.mean(0).cpu(), torch.linalg.solve(precision, x.T @ y / noise**2), atol=0.03, rtol=0)
    assert_close(layer.weight.sigma.mean(0).cpu(), precision.diagonal().rsqrt(), atol=0, rtol=0.04)
