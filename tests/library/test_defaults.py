"""The shortest calls give the right answers."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine
from small_problems import network, train, two_classes
from torch import nn
from torch.optim.lr_scheduler import ChainedScheduler, CyclicLR, OneCycleLR
from torch.utils.data import DataLoader, RandomSampler, TensorDataset, WeightedRandomSampler

import bbb
from bbb._fit.batches import Batches
from bbb._fit.schedule import Schedule


@pytest.fixture(autouse=True)
def seed():
    with bbb.seeded(0):
        yield


@pytest.mark.parametrize(("rows", "noise"), [(100, 1.0), (1000, 0.6), (1000, 0.05), (50_000, 0.1)])
def test_a_linear_model_gets_its_exact_posterior(rows, noise):
    x, model = torch.randn(rows, 1), bbb.BayesLinear(1, 1, bias=False)
    y = 0.8 * x + noise * torch.randn(rows, 1)
    bbb.fit(model, bbb.GaussianLikelihood(noise), (x, y), progress=False)
    sd = (1 + x.square().sum() / noise**2).rsqrt().item()
    assert model.weight.mu.item() == pytest.approx((x * y).sum().item() * (sd / noise) ** 2, abs=sd)
    assert model.weight.sigma.item() == pytest.approx(sd, rel=0.2)


def test_each_output_finds_its_own_noise_in_its_own_units_and_keeps_it_when_saved():
    x, noise = torch.randn(2000, 3), torch.tensor([0.01, 30.0])
    model, likelihood = bbb.BayesLinear(3, 2), bbb.GaussianLikelihood()
    bbb.fit(model, likelihood, (x, x[:, :2] + noise * torch.randn(2000, 2)), 150, progress=False)
    assert likelihood.sigma.tolist() == pytest.approx(noise.tolist(), rel=0.1)
    (loaded := bbb.GaussianLikelihood()).load_state_dict(likelihood.state_dict())
    assert torch.equal(loaded.sigma, likelihood.sigma)


def test_raw_wines_are_classified_with_a_confidence_near_the_accuracy():
    (x, y), classes, scores = load_wine(return_X_y=True), bbb.CategoricalLikelihood(), []
    held_out = np.arange(len(y)) % 3 == 0
    for model in (bbb.BayesMLP([13, 50, 3]) for _ in range(3)):
        bbb.fit(model, classes, (x[~held_out], y[~held_out]), progress=False)
        predictive = bbb.predict(model, classes, x[held_out])
        scores.append([np.mean(predictive.mode.numpy() == y[held_out]), predictive.probs.amax(1).mean().item()])
    accuracy, confidence = np.mean(scores, 0)
    assert accuracy > 0.9 and confidence == pytest.approx(accuracy, abs=0.1)


@pytest.mark.parametrize(
    "sampler", [WeightedRandomSampler(torch.ones(200), 2000), RandomSampler(range(200), True, 2000)]
)
def test_a_sampler_that_repeats_rows_adds_no_evidence(sampler):
    x, model = torch.ones(200, 1), bbb.BayesLinear(1, 20, bias=False)
    loader = DataLoader(TensorDataset(x, torch.randn(200, 20)), 100, sampler=sampler)
    bbb.fit(model, bbb.GaussianLikelihood(1.0), loader, 25, lr=0.03, progress=False)
    assert model.weight.sigma.mean().item() == pytest.approx(201**-0.5, rel=0.2)


def test_a_batch_norm_never_gets_a_batch_of_one_row():
    model, sizes = nn.Sequential(network(), nn.BatchNorm1d(2)), []
    model.register_forward_hook(lambda module, x, _: sizes.append(len(x[0])) if module.training else None)
    train(model, two_classes(129), 1, batch_size=128)
    assert sizes == [65, 64]
    with pytest.raises(ValueError, match="change batch_size"):
        train(model, DataLoader(TensorDataset(*two_classes(129)), 128), 1)


def test_a_loop_by_hand_refuses_probabilities_too():
    with pytest.raises(ValueError, match="remove its last softmax"):
        bbb.negative_elbo(nn.Sequential(network(), nn.Softmax(1)), bbb.CategoricalLikelihood(), *two_classes(), 1)


@pytest.mark.parametrize(
    ("likelihood", "x", "y", "message"),
    [
        (bbb.GaussianLikelihood, np.ones((4, 1)), np.ones(4), "with its brackets"),
        (bbb.GaussianLikelihood(), np.ones(4), np.ones(4), r"x\[:, None\]"),
        (bbb.BernoulliLikelihood(), np.ones((4, 1)), np.array([*"abab"]), "y must hold arrays of numbers"),
    ],
)
def test_a_first_slip_is_named(likelihood, x, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bbb.fit(bbb.BayesLinear(1, 1), likelihood, (x, y))


@pytest.mark.parametrize(
    ("build", "steps"),
    [
        (lambda adam: OneCycleLR(adam, 0.1, epochs=4, steps_per_epoch=3), 12),
        (lambda adam: OneCycleLR(adam, 0.1, total_steps=4), 4),
        (lambda adam: CyclicLR(adam, 0.01, 0.1), 12),
    ],
)
def test_a_schedule_is_stepped_as_it_was_built_to_be(build, steps):
    adam = torch.optim.Adam((model := network()).parameters())
    train(model, epochs=4, optimizer=adam, scheduler=(schedule := build(adam)), fused=None)
    assert schedule.last_epoch == steps


def test_a_schedule_of_another_length_is_refused():
    adam = torch.optim.Adam((model := network()).parameters())
    for epochs, message in (4, "build it with epochs=4, steps_per_epoch=3"), (None, "needs the epochs"):
        with pytest.raises(ValueError, match=message):
            train(model, epochs=epochs, optimizer=adam, scheduler=OneCycleLR(adam, 0.1, total_steps=100))


@pytest.mark.parametrize("build", [lambda adam: OneCycleLR(adam, 0.1, 12), lambda adam: CyclicLR(adam, 0.01, 0.1)])
def test_a_schedule_that_counts_batches_is_refused_inside_another(build):
    adam = torch.optim.Adam((model := network()).parameters())
    with pytest.raises(ValueError, match="counts batches, but a ChainedScheduler is stepped once an epoch"):
        train(model, epochs=4, optimizer=adam, scheduler=ChainedScheduler([build(adam)]))


def test_raw_inputs_slow_the_layer_that_meets_them_wherever_it_is_declared():
    class Net(nn.ModuleDict):
        def forward(self, x):
            return self.head(self.body(x).relu())

    (x, y), layers = two_classes(), {"body": bbb.BayesLinear(3, 8), "head": bbb.BayesLinear(8, 2)}
    rates = []
    for order in ("body", "head"), ("head", "body"):
        model = Net({name: layers[name] for name in order})
        batches = Batches("data", model, bbb.CategoricalLikelihood(), (1000 * x, y), 128)
        groups = Schedule(nn.ModuleDict({"model": model}), batches, 1, None, None, None).optimizer.param_groups
        rates.append({group["params"][0]: group["peak_lr"] for group in groups})
    assert rates[0] == rates[1] and rates[0][model.body.weight.mu] == pytest.approx(0.01 / 3**0.5)


def test_the_noise_may_be_given_as_a_tensor_of_one_number():
    assert bbb.GaussianLikelihood(torch.tensor(0.5)).sigma == 0.5
