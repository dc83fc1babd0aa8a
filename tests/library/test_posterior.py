import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from small_problems import MIXTURE, PRIORS, SAMPLINGS, gradients, network, scales, two_classes
from torch import nn
from torch.distributions import Laplace, Normal, kl_divergence
from torch.testing import assert_close

import bbb


def posterior(mu, sigma, prior, size=1):
    return bbb.GaussianPosterior(torch.full((size,), mu, dtype=torch.float64), sigma, prior)


@pytest.fixture(params=[False, True], ids=["denormals", "flushed"])
def denormals(request):
    torch.set_flush_denormal(request.param)
    yield
    torch.set_flush_denormal(False)


@given(scales(-60, 7))
def test_sigma_starts_where_it_is_asked_to(sigma):
    assert posterior(0.0, sigma, MIXTURE).sigma.item() == pytest.approx(sigma, rel=1e-6, abs=0)


def test_a_draw_is_mu_plus_softplus_of_rho_times_noise():
    q = posterior(0.3, 0.5, MIXTURE, size=5)
    with bbb.seeded(0):
        expected = q.mu + torch.log(1 + q.rho.exp()) * torch.randn(5, dtype=torch.float64)
    for draw in q, lambda: q.draw_with_kl()[0]:
        with bbb.seeded(0):
            assert_close(draw(), expected)


@given(st.floats(-5, 5), scales(-30, 3), scales())
def test_the_closed_form_matches_torch_distributions(mu, sigma, prior_sigma):
    q = posterior(mu, sigma, bbb.GaussianPrior(prior_sigma), size=3)
    exact = kl_divergence(Normal(q.mu, q.sigma), Normal(0, q.mu.new_tensor(prior_sigma))).sum()
    assert_close(q.draw_with_kl()[1], exact)


@given(st.floats(-5, 5), scales(), st.sampled_from([*PRIORS.values(), Laplace(0.0, 1.0)]))
def test_the_estimate_is_log_q_minus_log_p_at_the_draw(mu, sigma, prior):
    q = posterior(mu, sigma, prior, size=3)
    with bbb.seeded(0):
        w, kl = q.draw_with_kl(closed_form=False)
    assert_close(kl, (Normal(q.mu, q.sigma).log_prob(w) - prior.log_prob(w)).sum())


@pytest.mark.parametrize("prior", PRIORS)
def test_the_estimate_averages_to_the_integral(prior):
    prior, size = PRIORS[prior], 100_000
    w = torch.linspace(-3, 3, 2001, dtype=torch.float64)
    log_q = Normal(0.2, 0.3).log_prob(w)
    exact = torch.trapezoid(log_q.exp() * (log_q - prior.log_prob(w)), w).item()
    with bbb.seeded(0):
        assert posterior(0.2, 0.3, prior, size).draw_with_kl(False)[1].item() / size == pytest.approx(exact, abs=0.01)


@pytest.mark.usefixtures("denormals")
@pytest.mark.parametrize("rho", [-200, -100, 100])
@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("prior", [bbb.GaussianPrior(), bbb.ScaleMixturePrior(0.5, math.exp(-1), math.exp(-8))])
def test_extreme_rho_gives_a_finite_loss_and_gradients(rho, sampling, prior):
    model = network(prior=prior, sampling=sampling)
    for q in bbb.posteriors(model):
        nn.init.constant_(q.rho, rho)
    with bbb.seeded(0):
        loss = bbb.negative_elbo(model, bbb.CategoricalLikelihood(), *two_classes(), 1).total
    loss.backward()
    assert loss.isfinite() and gradients(model).isfinite().all()
    if rho < 0:  # only the entropy still depends on rho, and it pushes sigma back up
        assert_close(model[0].weight.rho.grad, -torch.ones(4, 3))


def test_the_closed_form_is_refused_where_there_is_none():
    with pytest.raises(ValueError, match="closed_form=True needs a GaussianPrior, got ScaleMixturePrior"):
        bbb.kl_divergence(network(prior=MIXTURE), closed_form=True)


def test_a_prior_needs_a_density():
    with pytest.raises(TypeError, match=r"prior must have a log_prob method, got 0\.1"):
        network(prior=0.1)


def test_a_shared_posterior_is_listed_once():
    model = network([3, 3, 3])
    model[2].weight = model[0].weight
    assert bbb.posteriors(model) == [model[0].weight, model[0].bias, model[2].bias]


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_mean_weights_give_the_ordinary_network_twice(sampling):
    model, x = network([3, 2], sampling=sampling, init_sigma=1.0), two_classes()[0]
    with bbb.mean_weights(model):
        first, second = model(x), model(x)
    assert torch.equal(first, second)
    assert_close(first, x @ model[0].weight.mu.T + model[0].bias.mu)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_one_draw_lasts_for_its_block_and_blocks_nest(sampling):
    model, x = network(sampling=sampling, init_sigma=1.0), two_classes()[0]
    with bbb.one_draw(model):
        drawn = model(x)
        with bbb.mean_weights(model):
            assert not torch.equal(model(x), drawn)
        assert torch.equal(model(x), drawn)
    assert not torch.equal(model(x), drawn)


@pytest.mark.parametrize("block", [bbb.mean_weights, bbb.one_draw])
def test_a_block_passes_gradients_registers_nothing_and_ends_on_an_error(block):
    model, x = network([3, 2]), two_classes()[0]
    names = list(model.state_dict())
    with pytest.raises(ZeroDivisionError), block(model):
        assert list(model.state_dict()) == names
        model(x).sum().backward()
        raise ZeroDivisionError
    assert_close(model[0].bias.mu.grad, torch.full((2,), 20.0))
    assert not torch.equal(model(x), model(x))
