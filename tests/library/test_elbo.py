import math

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from small_problems import (
    GAUSSIAN,
    MIXTURE,
    PRIORS,
    SAMPLINGS,
    constant_layer,
    gradients,
    network,
    ordinary_network,
    two_classes,
    two_targets,
)
from torch import nn
from torch.distributions import MultivariateNormal
from torch.testing import assert_close

import bbb

CLASSES = bbb.CategoricalLikelihood()
X, Y = two_classes(10)


def seeded_loss(model, x=X, y=Y, likelihood=CLASSES, **options):
    with bbb.seeded(0):
        return bbb.negative_elbo(model, likelihood, x, y, **{"kl_weight": 1} | options)


@pytest.mark.parametrize(("weights", "expected"), [(8, 15.461), (1, 1.933)])
def test_the_kl_is_summed_and_runs_from_posterior_to_prior(weights, expected):
    layer = constant_layer(weights, 0.5, 0.1, prior=bbb.GaussianPrior(1.0))
    loss = seeded_loss(
        layer, torch.ones(5, weights), torch.ones(5), bbb.GaussianLikelihood(1.0), kl_weight=0.1, samples=3
    )
    assert [loss.kl.item(), bbb.kl_divergence(layer, 3).item()] == pytest.approx([expected] * 2, abs=1e-3)
    with bbb.seeded(0), torch.no_grad():
        estimate = bbb.kl_divergence(layer, 400, closed_form=False).item()
    assert estimate == pytest.approx(expected, abs=0.15 * weights**0.5)


def test_the_shares_of_three_batches():
    assert bbb.kl_weights(3, "geometric") == pytest.approx([4 / 7, 2 / 7, 1 / 7])
    assert bbb.kl_weights(3) == pytest.approx([1 / 3] * 3)


@given(st.integers(1, 5000), st.sampled_from(["uniform", "geometric"]))
@example(1, "geometric")
@example(100_000, "geometric")
def test_the_shares_sum_to_one(batches, scheme):
    shares = bbb.kl_weights(batches, scheme)
    assert len(shares) == batches and min(shares) >= 0 and math.fsum(shares) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("scheme", ["uniform", "geometric"])
@pytest.mark.parametrize("prior", PRIORS)
def test_ragged_batches_sum_to_the_full_loss(scheme, prior):
    model = network(prior=PRIORS[prior], init_sigma=0.3)
    batches = zip(X.split(4), Y.split(4), bbb.kl_weights(3, scheme), strict=True)
    assert_close(
        sum(seeded_loss(model, x, y, kl_weight=share).total for x, y, share in batches), seeded_loss(model).total
    )


@given(st.floats(0, 1), st.floats(0, 10))
def test_the_total_weights_and_scales_the_kl_alone(kl_weight, kl_scale):
    model = network(prior=MIXTURE)
    plain, loss = seeded_loss(model), seeded_loss(model, kl_weight=kl_weight, kl_scale=kl_scale)
    assert_close(plain.total, plain.nll + plain.kl)
    assert_close(tuple(loss), (plain.nll + kl_weight * kl_scale * plain.kl, plain.nll, plain.kl))


def test_an_ordinary_network_has_no_complexity_cost():
    model = ordinary_network(dropout=0)
    assert_close(seeded_loss(model).total, nn.functional.cross_entropy(model(X), Y, reduction="sum"))
    assert seeded_loss(model).kl == bbb.kl_divergence(model) == 0


class HalfSquare(bbb.Likelihood):
    def nll(self, output, y):
        return output.square().sum() / 2


@pytest.mark.parametrize("samples", [1, 2, 10])
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_the_mean_gradient_for_rho_is_the_same_for_any_number_of_draws(samples, sampling):
    layer = network([1, 50_000], sampling=sampling, init_mu_std=0, init_sigma=math.log(2))[0]  # mu = rho = 0
    layer.bias = None
    seeded_loss(layer, torch.ones(1, 1), None, HalfSquare(), kl_weight=0, samples=samples).total.backward()
    assert layer.weight.rho.grad.mean().item() == pytest.approx(0.347, abs=0.008)
    assert layer.weight.rho.grad.std().item() == pytest.approx(0.347 * (2 / samples) ** 0.5, rel=0.04)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_several_draws_are_the_mean_of_single_draws(sampling):
    model = network(prior=MIXTURE, sampling=sampling, init_sigma=0.3)
    with bbb.seeded(0):
        singles = torch.stack([torch.stack(bbb.negative_elbo(model, CLASSES, X, Y, 1)) for _ in range(3)])
    assert_close(torch.stack(seeded_loss(model, samples=3)), singles.mean(0))


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_the_loss_keeps_each_layers_way_of_sampling(sampling):
    model, outputs = network([3, 1], sampling=sampling, init_sigma=1.0), []
    model.register_forward_hook(lambda _module, _inputs, output: outputs.append(output))
    seeded_loss(model, torch.ones(10, 3), None, HalfSquare())
    assert (outputs[0].std() > 0.1) == (sampling == "local")


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize(("prior", "closed_form"), [(GAUSSIAN, True), (GAUSSIAN, False), (MIXTURE, None)])
@pytest.mark.parametrize("task", ["classes", "learned noise", "predicted noise"])
def test_gradcheck(sampling, prior, closed_form, task):
    model = network([3, 2, 2], prior=prior, sampling=sampling, init_sigma=0.2, activation=nn.Tanh).double()
    likelihood, y = {
        "classes": (CLASSES, Y),
        "learned noise": (bbb.GaussianLikelihood(0.5, learn=True).double(), two_targets(10)[1]),
        "predicted noise": (bbb.GaussianLikelihood("predicted"), X[:, 0]),
    }[task]

    def loss(*_parameters):  # gradcheck moves them in place
        return seeded_loss(model, X.double(), y, likelihood, kl_weight=0.3, closed_form=closed_form).total

    assert torch.autograd.gradcheck(loss, [*model.parameters(), *likelihood.parameters()], fast_mode=True)


@pytest.mark.parametrize("closed_form", [True, False])
def test_the_kl_vanishes_when_the_posterior_is_the_prior(closed_form):
    model = network(prior=GAUSSIAN, init_mu_std=0, init_sigma=GAUSSIAN.sigma)
    loss = seeded_loss(model, X[:0], Y[:0], closed_form=closed_form)
    assert loss.total.item() == pytest.approx(0, abs=1e-5)


@given(st.integers(0, 1000))
def test_at_the_true_posterior_every_draw_gives_minus_the_log_evidence(seed):
    """Orthogonal features make the true posterior independent, so q can equal it, and the gap to the evidence closes."""
    x, y = two_targets(10, seed)
    x, y, noise = torch.linalg.qr(x.double()).Q * torch.tensor([1, 2, 3]), y[:, 0].double(), 0.5
    evidence = MultivariateNormal(0 * y, GAUSSIAN.sigma**2 * x @ x.T + noise**2 * torch.eye(10)).log_prob(y)
    variance = 1 / (x.square().sum(0) / noise**2 + GAUSSIAN.sigma**-2)
    layer = bbb.BayesLinear(3, 1, bias=False, prior=GAUSSIAN, dtype=torch.float64)
    layer.weight.load_state_dict(
        {"mu": (variance * (y @ x) / noise**2)[None], "rho": variance.sqrt().expm1().log()[None]}
    )
    with bbb.seeded(seed):
        loss = bbb.negative_elbo(layer, bbb.GaussianLikelihood(noise), x, y, 1, closed_form=False)
    assert (loss.total + evidence).item() == pytest.approx(0, abs=1e-5)


def test_the_whole_loss_compiles_to_one_graph():
    model = network([3, 2], prior=MIXTURE)
    compiled = torch.compile(bbb.negative_elbo, fullgraph=True, backend="eager")
    results = []
    for loss_of in compiled, bbb.negative_elbo:
        model.zero_grad()
        with bbb.seeded(0):
            loss = loss_of(model, CLASSES, X, Y, 0.5).total
        loss.backward()
        results.append((loss, gradients(model)))
    assert_close(*results)
