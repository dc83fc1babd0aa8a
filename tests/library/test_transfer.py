"""Priors centred on given weights, or on an earlier posterior."""

import pytest
import torch
from small_problems import network
from test_exact_posteriors import converge
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

import bbb


def test_two_stages_give_the_conjugate_posterior_of_all_the_data():
    """One weight, a unit prior and unit noise. A hundred outputs are a hundred copies of the problem."""
    x, y = torch.tensor([[1.0], [2.0], [-1.0], [0.5]]), torch.tensor([[3.0], [4.0], [0.0], [-1.0]]).expand(-1, 100)
    with bbb.seeded(0):
        layer = bbb.BayesLinear(1, 100, bias=False, init_sigma=0.3)
    converge(layer, (x[:2], y[:2]), 1.0, 200)
    layer = bbb.centre_prior(layer)
    converge(layer, (x[2:], y[2:]), 1.0, 200, fused=None)
    precision = 1 + x.square().sum().item()
    found = layer.weight.mu.mean().item(), layer.weight.sigma.mean().item()
    assert found == pytest.approx(((x * y)[:, 0].sum().item() / precision, precision**-0.5), abs=0.02)


def test_the_kl_from_given_weights_exact_and_drawn():
    given = network()
    model = bbb.centre_prior(given, sigma=0.2)
    for q in bbb.posteriors(model):
        q.mu.detach().add_(0.3)
    pairs = zip(bbb.posteriors(model), bbb.posteriors(given), strict=True)
    expected = sum(kl_divergence(Normal(q.mu, q.sigma), Normal(old.mu, 0.2)).sum() for q, old in pairs)
    assert_close(bbb.kl_divergence(model), expected)
    with bbb.seeded(0):
        assert_close(bbb.kl_divergence(model, 300, closed_form=False), expected, rtol=0.01, atol=0)
    assert all(type(q.prior) is bbb.GaussianPrior for q in bbb.posteriors(given))


def test_the_prior_moves_and_is_saved_with_the_model():
    model, other = bbb.centre_prior(network()).double(), bbb.centre_prior(bbb.BayesMLP([3, 4, 2]), 1.0).double()
    other.load_state_dict(model.state_dict())
    assert other[0].weight.prior.mean.dtype == torch.float64 and bbb.kl_divergence(other).item() == pytest.approx(
        0, abs=1e-4
    )


def test_a_prior_of_another_shape_is_refused():
    class Summed:
        def log_prob(self, w):
            return -w.square().sum()

    with pytest.raises(ValueError, match=r"the prior has shape \(3, 3\), but its weights have \(3,\)"):
        bbb.kl_divergence(bbb.BayesLinear(3, 3, prior=bbb.CentredPrior(torch.ones(3, 3), 0.1)))
    with pytest.raises(ValueError, match=r"log_prob must have the shape \(3, 3\), got \(\)"):
        bbb.kl_divergence(bbb.BayesLinear(3, 3, prior=Summed()))
    with pytest.raises(ValueError, match="convert it first"):
        bbb.centre_prior(torch.nn.Linear(1, 1))
