import copy
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from small_problems import MIXTURE, PRIORS, SAMPLINGS, constant_layer, flat, gradients, network, train, two_classes
from torch import nn
from torch.testing import assert_close

import bbb

X, Y = two_classes()


@pytest.fixture(params=SAMPLINGS)
def sampling(request):
    return request.param


def seeded_output(model, x=X):
    with bbb.seeded(0):
        return model(x)


def test_a_one_by_one_layer_has_four_trainable_scalars(sampling):
    layer = bbb.BayesLinear(1, 1, sampling=sampling)
    layer(torch.ones(1, 1))
    assert sum(p.numel() for _, p in layer.named_parameters(remove_duplicate=False) if p.requires_grad) == 4
    assert list(layer.state_dict()) == ["weight.mu", "weight.rho", "bias.mu", "bias.rho"]


@pytest.mark.parametrize(
    "assign",
    [
        lambda q, mu: setattr(q, "mu", nn.Parameter(mu)),
        lambda q, mu: setattr(q.mu, "data", mu),
        lambda q, mu: q.mu.detach().copy_(mu),
    ],
    ids=["parameter", "data", "copy"],
)
def test_the_output_follows_assigned_means(sampling, assign):
    layer = constant_layer(2, 0.0, 1e-9, sampling=sampling)
    layer(torch.ones(2))
    assign(layer.weight, torch.tensor([[2.0, -3.0]]))
    assert layer(torch.tensor([10.0, 1.0])).item() == pytest.approx(17)


def test_assigning_sigma_is_an_error_rather_than_ignored():
    with pytest.raises(AttributeError, match="sigma"):
        bbb.BayesLinear(1, 1).weight.sigma = torch.ones(1, 1)


def test_the_first_means_have_the_spread_asked_for():
    assert network([400, 50])[0].weight.mu.std().item() == pytest.approx(400**-0.5, rel=0.03)
    assert network([400, 50], init_mu_std=0.3)[0].weight.mu.std().item() == pytest.approx(0.3, rel=0.03)


@given(st.lists(st.integers(0, 3), max_size=3), st.integers(1, 4), st.booleans(), st.sampled_from(SAMPLINGS))
def test_shapes_are_those_of_nn_linear(batch, outputs, bias, sampling):
    x = torch.ones(*batch, 2)
    assert bbb.BayesLinear(2, outputs, bias, sampling=sampling)(x).shape == nn.Linear(2, outputs, bias)(x).shape


def outputs_of_many_draws(model, x, draws=40_000):
    with bbb.seeded(0), torch.no_grad():
        return torch.vmap(lambda _: model(x), randomness="different")(torch.empty(draws))


def uneven_network(sizes, prior, sampling):
    model = network(sizes, prior=PRIORS[prior], sampling=sampling)
    for q in bbb.posteriors(model):
        q.rho.detach().copy_(torch.linspace(-2, 0, q.rho.numel()).view_as(q.rho))
    return model


@pytest.mark.parametrize("prior", PRIORS)
def test_each_sampler_has_the_exact_mean_and_variance(prior, sampling):
    layer, x = uneven_network([3, 2], prior, sampling)[0], X[:4]
    outputs = outputs_of_many_draws(layer, x)
    assert_close(outputs.mean(0), x @ layer.weight.mu.T + layer.bias.mu, atol=0.03, rtol=0)
    assert_close(outputs.var(0), x**2 @ layer.weight.sigma.T**2 + layer.bias.sigma**2, atol=0, rtol=0.03)


@pytest.mark.parametrize("prior", PRIORS)
def test_the_samplers_agree_through_a_hidden_layer(prior):
    weights, local = (outputs_of_many_draws(uneven_network([3, 4, 2], prior, s), X[:4]) for s in SAMPLINGS)
    assert_close(weights.mean(0), local.mean(0), atol=0.05, rtol=0)
    assert_close(weights.var(0), local.var(0), atol=0, rtol=0.06)


def test_examples_share_drawn_weights_but_not_local_noise(sampling):
    outputs = outputs_of_many_draws(constant_layer(3, 0.0, 1.0, sampling=sampling), torch.ones(2, 3))
    assert outputs[..., 0].T.corrcoef()[0, 1].item() == pytest.approx(1 if sampling == "weights" else 0, abs=0.02)


def test_local_sampling_has_finite_gradients_at_zero_variance():
    layer = constant_layer(2, 0.5, 0.1, sampling="local")
    x = torch.tensor([[0.0, 0.0], [1.0, 2.0]], requires_grad=True)
    output = layer(x)
    output.sum().backward()
    assert gradients(layer).isfinite().all() and x.grad.isfinite().all()
    assert output[0].item() == pytest.approx(0)


def test_a_layer_draws_in_eval_mode_too(sampling):
    model = network(sampling=sampling).eval()
    assert not torch.equal(model(X), model(X))


def test_an_mlp_alternates_layers_and_activations_and_can_be_sliced():
    model = network(prior=MIXTURE, activation=nn.Tanh)
    assert [type(part) for part in model] == [bbb.BayesLinear, nn.Tanh, bbb.BayesLinear]
    assert [q.prior for q in bbb.posteriors(model)] == [MIXTURE] * 4
    assert torch.equal(seeded_output(nn.Sequential(model[:2], model[-1])), seeded_output(model))


@pytest.mark.parametrize("stepped", [False, True], ids=["new", "after a step"])
class TestAnOrdinaryModule:
    @pytest.fixture
    def model(self, sampling, stepped):
        model = network(prior=MIXTURE, sampling=sampling, init_sigma=0.1)
        if stepped:
            train(model, epochs=1, batch_size=20)
            model(X)  # a graph that a careless layer would keep
        return model

    def test_copies_are_equal_and_independent(self, model):
        loaded = bbb.BayesMLP([3, 4, 2], prior=MIXTURE, sampling=model[0].sampling)
        loaded.load_state_dict(model.state_dict())
        for other in loaded, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
            assert torch.equal(seeded_output(other), seeded_output(model))
            nn.init.zeros_(other[0].weight.mu)
            assert model[0].weight.mu.all()

    @pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
    def test_to_moves_everything(self, model, dtype, device):
        model.to(device, dtype)
        results = model(X.to(device, dtype)), bbb.kl_divergence(model)
        for result, expected in zip(results, (dtype, torch.promote_types(dtype, torch.float32)), strict=True):
            assert (result.dtype, result.device.type) == (expected, device.type) and result.isfinite().all()

    def test_it_can_be_built_without_memory_and_then_loaded(self, model):
        with torch.device("meta"):
            empty = bbb.BayesMLP([3, 4, 2], sampling=model[0].sampling)
        empty.load_state_dict(model.state_dict(), assign=True)
        assert torch.equal(seeded_output(empty), seeded_output(model))

    def test_functional_call_uses_the_given_parameters(self, model):
        other = network(sampling=model[0].sampling, init_mu_std=2.0)
        called = seeded_output(lambda x: torch.func.functional_call(model, other.state_dict(), x))
        assert torch.equal(called, seeded_output(other))

    def test_a_frozen_layer_stays_put(self, model):
        first, last = flat(model[0].requires_grad_(False)), flat(model[2])
        train(model, epochs=1)
        assert torch.equal(flat(model[0]), first) and not torch.equal(flat(model[2]), last)

    def test_it_compiles_to_one_graph(self, model):
        torch.compiler.reset()
        compiled = torch.compile(model, fullgraph=True, backend="eager")
        outputs = [seeded_output(version) for version in (compiled, model)]
        assert_close(*outputs)
        assert_close(*(torch.autograd.grad(output.square().sum(), list(model.parameters())) for output in outputs))
        assert not torch.equal(compiled(X), compiled(X))
