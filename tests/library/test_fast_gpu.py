"""The fused step for GPUs. Without one, Triton's interpreter runs its kernels, and a tape stands in for the graph."""

import copy
import importlib
import json
import os
import subprocess
import sys
import warnings
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import taped_graph
import torch
from test_fast_step import MIXTURE, OPTIMISERS, PRIORS, assert_same_path, batch, kernel_noise, perceptron, steps
from torch import nn
from torch.testing import assert_close

import bbb
from bbb.fast import choice, gpu, graphs
from bbb.fast.step import FusedStep

pytestmark = pytest.mark.usefixtures("kernel", "triton_kernels")


@pytest.fixture(scope="module")
def triton_kernels(device):
    if sys.platform != "linux":
        pytest.skip("Triton comes with torch on Linux alone")
    with pytest.MonkeyPatch.context() as patch:
        if device.type != "cuda":
            patch.setenv("TRITON_INTERPRET", "1")
            patch.setattr(graphs, "capture", taped_graph.capture)
            if version("triton").startswith("3.6."):
                mend_interpreter(patch)
        yield importlib.reload(importlib.import_module("bbb.fast.triton_kernels"))


def mend_interpreter(patch):
    """It calls int() on an array of one number, which NumPy 2.4 refuses."""
    interpreter = importlib.import_module("triton.runtime.interpreter")
    prepare = interpreter._patch_lang_tensor

    def mended(tensor, scope):
        prepare(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

    patch.setattr(interpreter, "_patch_lang_tensor", mended)


def twins(model, optimiser, device, samples=1, closed_form=None, likelihood=None):
    """The step in Triton on the device, and the step in C."""
    first, second = steps(model, optimiser, samples, closed_form, likelihood)
    first.model.to(device), first.likelihood.to(device)
    return FusedStep(first, compiled=True), FusedStep(second)


def assert_same_epochs(ours, theirs, device, between=lambda step: None, targets=lambda y: y):
    """Two epochs, each of a few full batches and a short one."""
    x, y = batch(rows=77)
    for epoch in range(2):
        found = []
        for step, place in (ours, device), (theirs, "cpu"):
            with bbb.seeded(epoch):
                batches = zip(x.to(place).split(16), targets(y).to(place).split(16), strict=True)
                costs = step.epoch(batches, bbb.kl_weights(5, "geometric"))
            parameters = [*step.model.parameters(), *step.likelihood.parameters()]
            found.append((costs, parameters, [p.grad for p in parameters], step.optimizer.state_dict()["state"]))
        assert_close(*found, rtol=2e-4, atol=2e-4, check_device=False)
        assert_close(found[0][1], found[1][1], rtol=1e-5, atol=1e-5, check_device=False)
        between(ours), between(theirs)


def dropout_network():
    with bbb.seeded(0):
        return nn.Sequential(
            nn.Dropout(0.2), nn.Linear(21, 37), nn.ReLU(), nn.Dropout(0.5), nn.Linear(37, 3, bias=False)
        )


def small(prior=MIXTURE, **options):
    with bbb.seeded(0):
        return bbb.BayesMLP([21, 27, 3], prior=prior, init_sigma=0.05, **options)


def test_the_noise_is_the_c_kernels(device):
    ours, theirs = twins(perceptron(), "sgd", device, samples=2)
    for step in ours, theirs:
        with bbb.seeded(0):
            step.begin_epoch()
    assert_close(
        [noise[sample].cpu() for sample in range(2) for noise in ours.update.noise],
        kernel_noise(theirs),
        rtol=0,
        atol=2e-5,
    )


@pytest.mark.parametrize(
    ("prior", "optimiser", "samples"),
    [("mixture", "adam", 1), ("mixture-slab", "adam-decay", 2), ("gaussian", "sgd", 1), ("gaussian-sampled", "sgd", 1)],
)
def test_a_bayesian_perceptron_follows_its_twin_in_c(prior, optimiser, samples, device):
    prior, closed_form = PRIORS[prior]
    ours, theirs = twins(small(prior), optimiser, device, samples, closed_form)
    assert_same_epochs(ours, theirs, device)
    assert len(ours.graphs.captured) == 1 and sum(ours.graphs.seen.values()) == 8  # one capture served both epochs


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_dropout_follows_its_twin_in_c(optimiser, device):
    ours, theirs = twins(dropout_network(), optimiser, device)
    assert_same_epochs(ours, theirs, device)
    assert ours.graphs.captured


CHANGES = {
    "the rate": lambda step: step.optimizer.param_groups[0].update(lr=0.01),
    "the dropout": lambda step: setattr(step.model[0], "p", 0.6),
    "a weight's place": lambda step: setattr(step.model[1].weight, "data", 2 * step.model[1].weight.data),
    "Adam's state": lambda step: step.optimizer.load_state_dict(copy.deepcopy(step.optimizer.state_dict())),
    "the noise": lambda step: setattr(step.likelihood, "log_sigma", step.likelihood.log_sigma + 1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_no_graph_outlives_what_it_was_captured_with(change, device):
    ours, theirs = twins(dropout_network(), "adam", device, likelihood=bbb.GaussianLikelihood(2.0))
    assert_same_epochs(ours, theirs, device, CHANGES[change], lambda y: y[:, None].expand(-1, 3).float())


def test_any_module_and_a_learned_noise_take_the_pass_without_a_graph(device):
    model = nn.Sequential(small(activation=nn.Tanh), nn.LayerNorm(3))
    model.register_forward_hook(lambda model, _, output: output + model[0][0].bias.sigma.sum())
    ours, theirs = twins(model, "adam", device, likelihood=bbb.GaussianLikelihood(learn=True))
    assert_same_epochs(ours, theirs, device, targets=lambda y: y[:, None].expand(-1, 3).float())
    assert ours.network is None and not ours.graphs.captured


@pytest.mark.parametrize(
    ("prior", "rho"), [("mixture", None), ("mixture-slab", None), ("gaussian", [-200, -20.5, -4, 0, 3, 100])]
)
def test_it_follows_autograd(prior, rho, device):
    prior, closed_form = PRIORS[prior]
    model = small(prior).to(device)
    if rho:
        model[0].weight.rho.data[:6] = torch.tensor(rho)[:, None]
    first, plain = steps(model, "adam-decay", 2, closed_form)
    x, y = (part.to(device) for part in batch())

    def noise(step):
        return [each[sample].clone() for sample in range(2) for each in step.update.noise]

    assert_same_path(FusedStep(first, compiled=True), plain, x / 100 if rho else x, y, [0.5] * 4, noise, atol=1e-5)


def test_local_sampling_follows_its_twin_in_c(device):
    """A GPU draws the outputs with a generator of its own, so there the noise must be too small to show."""
    model = small(bbb.GaussianPrior(0.5), sampling="local")
    for q in bbb.posteriors(model) if device.type == "cuda" else ():
        nn.init.constant_(q.rho, -20)
    assert_same_epochs(*twins(model, "adam-decay", device), device)


def test_a_nan_is_not_hidden(device):
    ours, _ = twins(small(), "sgd", device)
    ours.model[0].weight.rho.data[0, 0] = torch.nan
    assert ours(*(part.to(device) for part in batch()), 0.1).isnan()


def test_the_trial_passes_even_under_inference_mode_and_leaves_the_generator_alone(device):
    state = torch.get_rng_state()
    with torch.inference_mode():
        assert choice.trial(torch.empty(0, device=device).device) is None
    assert torch.equal(torch.get_rng_state(), state)


def stale_graph(work, x, y):
    return graphs.Captured(x, y, work(x, y), lambda: None)


def refuse(*_):
    raise RuntimeError("no kernel image")


@pytest.mark.filterwarnings("ignore:bbb cannot capture")
@pytest.mark.parametrize(
    ("owner", "name", "fault", "reason"),
    [
        (gpu, "launch", refuse, "RuntimeError: no kernel image"),
        (gpu, "_reset", lambda counter, seed: None, "its numbers differ"),
        (graphs, "capture", stale_graph, "its numbers differ"),
        (graphs, "capture", refuse, "no step was captured"),
    ],
)
def test_the_trial_finds_a_planted_fault(owner, name, fault, reason, device, monkeypatch):
    monkeypatch.setattr(owner, name, fault)
    assert reason in choice.trial(torch.empty(0, device=device).device)


def test_a_failed_trial_is_reported_once(monkeypatch):
    monkeypatch.setattr(choice, "trial", lambda device: "its numbers differ")
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [choice.fault_on(torch.device("cuda", 99)) for _ in range(2)] == ["its numbers differ"] * 2
    assert len(caught) == 1 and "takes the slower plain one" in str(caught[0].message)


@pytest.mark.parametrize(
    "watcher",
    [lambda: torch.autograd.set_detect_anomaly(True), lambda: nn.modules.module.register_module_forward_hook(print)],
    ids=["anomaly", "hook"],
)
def test_the_trial_waits_until_nothing_watches_and_then_says_that_it_compiles(watcher, monkeypatch, capsys):
    monkeypatch.setattr(choice, "trial", lambda device: None)
    monkeypatch.setattr(choice, "_tried", {})
    with watcher():
        assert choice.fault_on(torch.device("cuda", 99)) == choice.WATCHED
    assert choice.fault_on(torch.device("cuda", 99)) is None and capsys.readouterr().err.count("is compiling") == 1


def test_a_failed_capture_leaves_the_card_sound(device):
    if device.type != "cuda":
        pytest.skip("needs a GPU")
    x, stream = torch.ones(3, device=device), torch.cuda.current_stream(device)
    with pytest.raises(RuntimeError):
        graphs.capture(lambda x, y: x * (x + y).sum().item(), x, x)  # no capture may read a value back
    torch.cuda.empty_cache()
    assert torch.cuda.current_stream(device) == stream and torch.randn_like(x).isfinite().all()


def test_a_failed_capture_puts_back_the_stream_the_generator_and_the_allocator(monkeypatch):
    cuda, stop = MagicMock(), MagicMock()
    monkeypatch.setattr(graphs, "torch", SimpleNamespace(cuda=cuda))
    monkeypatch.setattr(graphs.internals, "stop_allocating_to", stop)
    with pytest.raises(RuntimeError, match="no kernel image"), graphs._sound_afterwards(torch.device("cuda", 0), 6, 7):
        refuse()
    generator = cuda.default_generators[0]
    cuda.set_stream.assert_called_once_with(cuda.current_stream())
    generator.graphsafe_set_state.assert_called_once_with(generator.clone_state())
    stop.assert_called_once_with(7, torch.device("cuda", 0))


def test_a_fused_run_on_the_device_resumes_as_if_it_had_never_stopped(device, monkeypatch, tmp_path):
    if device.type == "cpu":
        monkeypatch.setattr(bbb.fast, "fuse", lambda plain, fused: FusedStep(plain, compiled=True))
    options, found = {"batch_size": 8, "lr": 0.01, "seed": 0, "device": device, "progress": False}, []
    for epochs, name in (2, "whole"), (1, "stopped"), (2, "stopped"):
        model = small()
        history = bbb.fit(model, bbb.CategoricalLikelihood(), batch(), epochs, checkpoint=tmp_path / name, **options)
        found.append(model.state_dict())
    assert history.fused
    assert_close(found[0], found[2], rtol=1e-5, atol=1e-6)


def test_a_capture_that_fails_later_costs_only_speed(device, monkeypatch):
    monkeypatch.setattr(graphs, "capture", refuse)
    with pytest.warns(UserWarning, match="goes on without") as caught:
        assert_same_epochs(*twins(dropout_network(), "adam", device), device)
    assert len(caught) == 1


def test_fit_on_the_device_starts_as_its_twin_on_the_cpu(device, monkeypatch):
    options = {"batch_size": 16, "seed": 0, "progress": False}
    expected = bbb.fit(small(), bbb.CategoricalLikelihood(), batch(rows=77), 2, **options)
    if device.type == "cpu":
        monkeypatch.setattr(bbb.fast, "fuse", lambda plain, fused: FusedStep(plain, compiled=True))
    history = bbb.fit(small(), bbb.CategoricalLikelihood(), batch(rows=77), 2, device=device, **options)
    assert history.fused and history["nll"] == pytest.approx(expected["nll"], rel=1e-4)


def test_a_default_regression_on_the_device_finds_the_noise_of_its_twin(device, monkeypatch):
    """The noise moves between replays of one graph. Each device measures it with draws of its own."""
    (x, _), found = batch(rows=32), []
    for place in "cpu", device:
        noise = bbb.GaussianLikelihood()
        history = bbb.fit(small(), noise, (x, 9 * x[:, :3]), 4, batch_size=16, seed=0, device=place, progress=False)
        found.append((history.fused, history["nll"], noise.sigma))
        if device.type == "cpu":
            monkeypatch.setattr(bbb.fast, "fuse", lambda plain, fused: FusedStep(plain, compiled=True))
    assert_close(*found, rtol=0.1, atol=0, check_device=False)


def test_every_form_of_the_kernels_builds_for_t4_a100_and_h100_and_nothing_spills(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), "75", "80", "90"]
    cards = json.loads(subprocess.check_output(command, env=environment | {"TRITON_CACHE_DIR": str(tmp_path)}))
    for forms in map(cards.get, ("75", "80", "90")):
        assert {form["name"] for form in forms} == {"tick", "update", "drop"}
        assert all(form["STACK"] == form["LOCAL"] == 0 and form["REG"] <= 128 for form in forms), forms
        assert all(form["wide_loads"] for form in forms if form["name"] == "update")
