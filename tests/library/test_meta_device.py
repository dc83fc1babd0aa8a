"""Every path on the ``meta`` device, whose tensors have no values.

A tensor left on the CPU is an error there, as on a GPU, and so is reading a value back, which on a GPU is a wait.
"""

import pytest
import torch
from small_problems import GAUSSIAN, MIXTURE, SAMPLINGS, network, ordinary_network, train, two_classes, two_targets
from torch.utils.data import DataLoader, TensorDataset

import bbb
from bbb import _checks as checks
from bbb.steps import PlainStep

TASKS = {
    "classes": lambda: (bbb.CategoricalLikelihood(), two_classes()),
    "fixed noise": lambda: (bbb.GaussianLikelihood(0.1), two_targets()),
    "learned noise": lambda: (bbb.GaussianLikelihood(0.1, learn=True), two_targets()),
    "predicted noise": lambda: (bbb.GaussianLikelihood("predicted"), (two_targets()[0], torch.ones(20))),
}
MODELS = {
    "weights": lambda: network([3, 2]),
    "local": lambda: network([3, 2], sampling="local"),
    "pruned": lambda: bbb.prune(network([3, 2], prior=MIXTURE), 0.5),
    "ordinary": ordinary_network,
}


def assert_a_step_stays_on_the_device(model, task, closed_form=None, samples=1):
    likelihood, (x, y) = TASKS[task]()
    parameters = [*model.to("meta").parameters(), *likelihood.to("meta").parameters()]
    step = PlainStep(model, likelihood, torch.optim.Adam(parameters), samples, closed_form)
    cost = step(x.to("meta"), y.to("meta"), 0.5)
    assert cost.is_meta and cost.shape == () and all(parameter.grad.is_meta for parameter in parameters)


@pytest.mark.parametrize("task", ["classes", "fixed noise"])
@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize(("prior", "closed_form"), [(GAUSSIAN, True), (GAUSSIAN, False), (MIXTURE, None)])
def test_a_step_of_each_objective(prior, closed_form, sampling, task):
    assert_a_step_stays_on_the_device(network([3, 2], prior=prior, sampling=sampling), task, closed_form)


@pytest.mark.parametrize(("model", "task"), [*(("ordinary", task) for task in TASKS), ("pruned", "learned noise")])
def test_a_step_of_the_other_models_and_likelihoods(model, task):
    assert_a_step_stays_on_the_device(MODELS[model](), task, samples=2)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("model", MODELS)
def test_prediction(model, task):
    model, (likelihood, (x, y)) = MODELS[model]().to("meta"), TASKS[task]()
    for at_mean in False, True:
        predictive = bbb.predict(model, likelihood, x, 2, at_mean=at_mean)
        summary = predictive.probs if task == "classes" else predictive.stddev
        assert summary.is_meta and len(summary) == len(y)
    assert bbb.sample_outputs(model, x, 2).is_meta


def test_pruning():
    pruned = bbb.prune(network().to("meta"), 0.5)
    assert all(tensor.is_meta for tensor in pruned.state_dict().values()) and bbb.kl_divergence(pruned).is_meta


@pytest.mark.parametrize("loader", [False, True], ids=["tensors", "loader"])
@pytest.mark.parametrize(("model", "task"), [("weights", "classes"), ("ordinary", "learned noise")])
def test_fit_reads_nothing_back_until_the_epoch_is_over(model, task, loader, monkeypatch):
    """The checks of the data pass over meta tensors, so each call of one on the device is counted as a read too."""
    model, (likelihood, data), events = MODELS[model]().to("meta"), TASKS[task](), []

    def spy_on(owner, name):
        def spy(first, values):
            events.extend(["read"] * values.is_meta)
            original(first, values)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, spy)

    spy_on(checks, "finite")
    spy_on(likelihood, "check_targets")
    optimizer = torch.optim.Adam([*model.parameters(), *likelihood.to("meta").parameters()])
    optimizer.register_step_post_hook(lambda *_: events.append("step"))
    data = DataLoader(TensorDataset(*data), 8) if loader else data
    with pytest.raises(RuntimeError, match=r"item\(\) cannot be called on meta"):
        train(model, data, 1, likelihood, optimizer=optimizer, fused=None)
    assert events[events.index("step") :] == ["step"] * 3
