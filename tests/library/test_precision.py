"""Costs, variances and averages over draws are taken in float32 at least."""

import pytest
import torch
from small_problems import MIXTURE, SAMPLINGS, constant_layer, network, ordinary_network, train, two_classes
from torch.testing import assert_close

import bbb

HALVES = (torch.float16, torch.bfloat16)
LIKELIHOODS = (bbb.CategoricalLikelihood(), bbb.BernoulliLikelihood(), bbb.GaussianLikelihood(0.1))
X, Y = two_classes()


@pytest.mark.parametrize("likelihood", LIKELIHOODS, ids=repr)
@pytest.mark.parametrize("how", ["autocast", "parameters"])
def test_many_draws_in_bfloat16_average_as_they_should(how, likelihood):
    model = network([3, 2], init_sigma=0.5).to(torch.bfloat16 if how == "parameters" else torch.float32)
    with torch.autocast("cpu", torch.bfloat16, enabled=how == "autocast"):
        with bbb.seeded(0):
            draws = bbb.sample_outputs(model, X, 500)
        with bbb.seeded(0):
            predictive = bbb.predict(model, likelihood, X, 500)
    assert draws.dtype == torch.bfloat16
    if isinstance(likelihood, bbb.GaussianLikelihood):
        assert_close(predictive.variance, draws.float().var(0, correction=0) + 0.01)
    else:
        each = (
            draws.float().softmax(-1) if isinstance(likelihood, bbb.CategoricalLikelihood) else draws.float().sigmoid()
        )
        assert_close(predictive.probs, each.mean(0))


@pytest.mark.parametrize("make", [*(lambda s=s: network([3, 2], sampling=s) for s in SAMPLINGS), ordinary_network])
def test_fit_learns_inside_autocast(make):
    model, held_out = make(), two_classes(200, seed=1)
    with torch.autocast("cpu", torch.bfloat16):
        model(X)  # autocast now holds copies of the first weights
        history = train(model, two_classes(200), 3, lr=0.05, fused=None, validation=held_out)
        guesses = bbb.predict(model, LIKELIHOODS[0], held_out[0]).mode
    assert history["val_error"][-1] < 0.1 and (guesses != held_out[1]).float().mean() < 0.1


def test_a_loop_of_ones_own_learns_inside_autocast():
    model = network([3, 2], sampling="local")
    optimizer, costs = torch.optim.Adam(model.parameters(), lr=0.1), []
    with bbb.seeded(0), torch.autocast("cpu", torch.bfloat16):
        for _ in range(30):
            optimizer.zero_grad()
            costs.append(bbb.negative_elbo(model, LIKELIHOODS[0], X, Y, 0.01))
            costs[-1].total.backward()
            optimizer.step()
    assert costs[-1].nll < costs[0].nll / 3


@pytest.mark.parametrize("dtype", HALVES)
def test_local_noise_and_its_gradient_survive_autocast(dtype):
    def noise_and_gradient(enabled):
        layer = constant_layer(50, 0.5, 1e-4, sampling="local")
        with bbb.seeded(0), torch.autocast("cpu", dtype, enabled=enabled):
            output = layer(torch.ones(1000, 50))
        (output - 25).square().sum().backward()
        return output.std(), layer.weight.rho.grad

    assert_close(noise_and_gradient(True), noise_and_gradient(False), rtol=0.01, atol=0)
    assert noise_and_gradient(True)[0].item() == pytest.approx(1e-4 * 50**0.5, rel=0.1)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(("prior", "closed_form"), [(bbb.GaussianPrior(), None), (MIXTURE, None), (MIXTURE, "slab")])
def test_the_kl_of_a_large_half_precision_layer(prior, closed_form, dtype):
    layer = network([200, 100], prior=prior).to(dtype)
    with bbb.seeded(0):
        half, full = (bbb.kl_divergence(layer.to(each), closed_form=closed_form) for each in (dtype, torch.float32))
    assert half.dtype == torch.float32 and half.item() == pytest.approx(full.item(), rel=0.01)


def test_the_likelihood_cost_of_a_half_precision_model_keeps_its_targets_digits():
    model, noise = torch.nn.Linear(1, 1, bias=False).half(), bbb.GaussianLikelihood(1.0)
    torch.nn.init.zeros_(model.weight)
    loss = bbb.negative_elbo(model, noise, torch.zeros(10, 1).half(), torch.full((10,), 1000.3), 1)
    assert loss.nll.item() == pytest.approx(10 * (1000.3**2 / 2 + 0.9189), rel=1e-6)
