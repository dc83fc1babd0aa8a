import math

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from small_problems import PRIORS, scales
from torch.distributions import Normal
from torch.testing import assert_close

import bbb

weights = st.lists(st.floats(-20, 20), min_size=1, max_size=6).map(lambda w: torch.tensor(w, dtype=torch.float64))


def value_and_slope(log_prob, w):
    w = w.clone().requires_grad_()
    value = log_prob(w)
    return value.detach(), torch.autograd.grad(value.sum(), w)[0]


def test_the_mixture_does_not_underflow_in_the_tails():
    prior = bbb.ScaleMixturePrior(0.5, math.exp(-1), math.exp(-8))
    value, slope = value_and_slope(prior.log_prob, torch.tensor(5.0))
    assert (value.item(), slope.item()) == pytest.approx((-92.975, -36.945), abs=1e-3)


@given(weights, scales())
def test_the_gaussian_matches_torch_distributions(w, sigma):
    assert_close(bbb.GaussianPrior(sigma).log_prob(w), Normal(0, w.new_tensor(sigma)).log_prob(w))


@given(weights, st.floats(0, 1), scales(), scales())
@example(torch.tensor([0.0, 1e-3, 5.0], dtype=torch.float64), 0.0, 1.0, 1e-3)
@example(torch.tensor([0.0, 1e-3, 5.0], dtype=torch.float64), 1.0, 1e-3, 1.0)
def test_the_mixture_matches_torch_distributions_weight_by_weight(w, pi, sigma1, sigma2):
    def reference(w):
        components = Normal(0, w.new_tensor([sigma1, sigma2])).log_prob(w[:, None])
        return (w.new_tensor([pi, 1 - pi]).log() + components).logsumexp(-1)

    ours = bbb.ScaleMixturePrior(pi, sigma1, sigma2).log_prob
    assert_close(value_and_slope(ours, w), value_and_slope(reference, w), rtol=1e-6, atol=1e-6)


@given(weights, st.sampled_from([0.25, 0.5, 0.75]), scales(-2, 0), scales(-8, -6))
def test_float32_is_accurate_over_the_papers_grid(w, pi, sigma1, sigma2):
    log_prob, w = bbb.ScaleMixturePrior(pi, sigma1, sigma2).log_prob, w.float()
    assert_close(
        value_and_slope(log_prob, w), value_and_slope(log_prob, w.double()), rtol=1e-4, atol=1e-4, check_dtype=False
    )


@pytest.mark.parametrize("prior", PRIORS)
def test_the_density_integrates_to_one(prior):
    w = torch.linspace(-10, 10, 2001, dtype=torch.float64)
    assert torch.trapezoid(PRIORS[prior].log_prob(w).exp(), w).item() == pytest.approx(1)
