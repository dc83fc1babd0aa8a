"""The closed-form slab is the paper's objective by another estimator: the same expected value and gradient."""

import math

import pytest
import torch

import bbb

EPS = torch.linspace(-9, 9, 200_001, dtype=torch.float64)  # fine enough to resolve a spike of e^-8
PRIORS = [(0.75, math.exp(-2), math.exp(-8)), (0.5, 1.0, 0.1), (0.25, 0.05, 0.5), (1.0, 0.3, 0.01), (0.0, 0.3, 0.1)]


def by_quadrature(prior, mu, sigma, closed_form, monkeypatch):
    """The estimate's expectation, and its gradient's by mu and rho: one weight stands at each node."""
    weights = torch.distributions.Normal(0.0, 1.0).log_prob(EPS).exp() * (EPS[1] - EPS[0])
    q = bbb.GaussianPosterior(torch.full_like(EPS, mu), sigma, prior)
    q.mask = weights  # the mask multiplies each weight's cost
    monkeypatch.setattr(torch, "randn_like", lambda _: EPS)
    kl = q.draw_with_kl(closed_form)[1]
    return [kl.item(), *(grad.sum().item() for grad in torch.autograd.grad(kl, (q.mu, q.rho)))]


def exact(numbers, mu, sigma):
    """The same three from the definition, with torch's own densities, over a fixed grid of weights."""
    mu, rho = (
        torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in (mu, math.log(math.expm1(sigma)))
    )
    w = mu.item() + sigma * EPS
    log_q = torch.distributions.Normal(mu, torch.nn.functional.softplus(rho)).log_prob(w)
    pi, *sigmas = torch.tensor(numbers, dtype=torch.float64)
    parts = torch.stack([torch.distributions.Normal(0, each).log_prob(w) for each in sigmas], -1)
    kl = torch.trapezoid(log_q.exp() * (log_q - (parts + torch.stack([pi, 1 - pi]).log()).logsumexp(-1)), w)
    return [kl.item(), *(grad.item() for grad in torch.autograd.grad(kl, (mu, rho)))]


@pytest.mark.parametrize(("mu", "sigma"), [(0.02, 0.07), (-0.4, 0.2), (1e-4, 5e-4)])
@pytest.mark.parametrize("numbers", PRIORS)
@pytest.mark.parametrize("closed_form", [None, "slab"])
def test_both_estimators_have_the_true_expectation_and_gradient(closed_form, numbers, mu, sigma, monkeypatch):
    found = by_quadrature(bbb.ScaleMixturePrior(*numbers), mu, sigma, closed_form, monkeypatch)
    assert found == pytest.approx(exact(numbers, mu, sigma), rel=1e-5, abs=1e-6)


def test_it_pulls_an_idle_mean_towards_zero_where_the_drawn_cost_tosses_a_coin():
    q = bbb.GaussianPosterior(torch.full((10_000,), 0.002), 0.07, bbb.ScaleMixturePrior(*PRIORS[0]))
    with bbb.seeded(0):
        drawn, slab = (torch.autograd.grad(q.draw_with_kl(form)[1], q.mu)[0] > 0 for form in (None, "slab"))
    assert drawn.float().mean() < 0.55 and slab.float().mean() > 0.98


def test_under_a_gaussian_prior_it_is_the_closed_form():
    layer = bbb.BayesLinear(3, 2)
    assert bbb.kl_divergence(layer, closed_form="slab") == bbb.kl_divergence(layer, closed_form=True)


@pytest.mark.parametrize(
    ("prior", "closed_form", "message"),
    [
        (torch.distributions.Laplace(0, 1), "slab", "needs a ScaleMixturePrior"),
        (bbb.GaussianPrior(), "slap", "closed_form must be one of 'slab', got 'slap'"),
    ],
)
def test_it_is_refused_where_it_has_no_meaning(prior, closed_form, message):
    with pytest.raises(ValueError, match=message):
        bbb.kl_divergence(bbb.BayesLinear(1, 1, prior=prior), closed_form=closed_form)
