"""The backend is resolved once for a run, and a record names only the one that made it."""

import warnings
from dataclasses import replace

import pytest
import torch
import toy_experiment
from toy_experiment import Toy, make, workspace_fixture  # noqa: F401

import bbb
from bbb.fast import build
from bbb_experiments import calibration
from bbb_experiments.bandit import Bandit
from bbb_experiments.mnist import Mnist
from bbb_experiments.nuts import Nuts
from bbb_experiments.regression import Regression
from bbb_experiments.runs import Run, context, runner
from bbb_experiments.runs.backend import NOISE_GENERATORS

SMALL = Regression(units=4, epochs=1, draws=2)
COMPILE, PLAIN = {"BBB_COMPILE": "1"}, {"fused": False}
CUDA, TRITON, FAULTY = {"device": "cuda"}, ("gpu", "cuda", "threefry-cuda"), "cuda:7"


@pytest.fixture
def on_cpu(workspace, kernel):
    return replace(workspace, device="cpu")


@pytest.mark.parametrize(
    ("settings", "changes", "variables", "expected"),
    [
        (Mnist(), {}, COMPILE, ("c", "cpu", "threefry")),
        (Mnist(sampling="local"), {}, {}, ("c", "cpu", "threefry")),
        (Mnist(), PLAIN, {}, (None, "cpu", "torch-cpu")),
        (Mnist(), {}, {"BBB_COMPILE": "0"}, ("c", "cpu", "threefry")),
        (Mnist(), {"device": "cuda:1"}, {}, ("gpu", "cuda:1", "threefry-cuda")),
        (Mnist(), CUDA, COMPILE, TRITON),
        (Mnist(), CUDA, {"BBB_COMPILE": "0"}, (None, "cuda", "torch-cuda")),
        (Mnist(), CUDA | PLAIN, COMPILE, (None, "cuda", "torch-cuda")),
        (Mnist(), {"device": FAULTY}, COMPILE, (None, FAULTY, "torch-cuda")),
        (Mnist(), {"device": "mps"}, COMPILE, (None, "mps", "torch-mps")),
        (Mnist(method="dropout"), CUDA, {}, TRITON),
        (Mnist(method="sgd"), CUDA, {}, TRITON),
        (Mnist(sampling="local"), CUDA, {}, TRITON),
        (SMALL, CUDA, {}, TRITON),
        (calibration.plan("smoke")[0], CUDA, {}, TRITON),
        (Nuts(method="gaussian"), CUDA, {}, TRITON),
        (Bandit(), CUDA, {}, ("c-loop", "cpu", "threefry")),
        (Bandit(), CUDA | PLAIN, {}, (None, "cuda", "torch-cuda")),
        (Nuts(), {"device": "cuda"} | PLAIN, {}, ("jax", "cpu", "threefry")),
        (Nuts(method="gaussian"), PLAIN, {}, (None, "cpu", "torch-cpu")),
        (Toy(), {}, {}, (None, "cpu", "torch-cpu")),
    ],
)
def test_which_backend_a_run_gets(on_cpu, monkeypatch, settings, changes, variables, expected):
    monkeypatch.setenv("BBB_COMPILE", variables.get("BBB_COMPILE", ""))
    monkeypatch.setattr(bbb.fast, "available", lambda device: device != FAULTY)
    assert Run(replace(on_cpu, **changes)).backend(settings) == expected
    assert expected[-1] in NOISE_GENERATORS


@pytest.mark.parametrize("noise", ["torch-cuda", "torch-cuda-compiled", "torch-mps-compiled", "threefry-cuda"])
def test_a_record_from_any_gpu_backend_is_found(on_cpu, noise):
    path = make(Toy(), on_cpu, noise=noise).save(runner.SHIPPED)
    assert runner.shipped_path(Toy()) == path and runner.shipped_record(Toy()).noise == noise


def test_asked_for_a_gpu_the_bandit_makes_the_cpus_record_and_says_so(on_cpu, any_data, capsys):
    settings, here = Bandit(steps=2, units=4), replace(on_cpu, data=any_data)
    [record] = replace(here, **CUDA).train([settings])
    assert (record.key, record.provenance["device"]) == (runner.key_here(settings, here), "cpu")
    assert "bandit: its compiled loop runs on the CPU, not on cuda." in capsys.readouterr().err
    here.train([settings.replace(seed=1)])
    assert "on the CPU" not in capsys.readouterr().err


def test_without_the_fused_step_the_bandit_runs_on_the_device(workspace, any_data, device):
    [record] = replace(workspace, data=any_data, **PLAIN).train([Bandit(steps=2, units=4, updates=2)])
    assert (record.noise, record.provenance["device"]) == (f"torch-{device.type}", device.type)


def test_a_brief_run_gives_no_warning_of_under_training(on_cpu, monkeypatch):
    brief = SMALL.replace(noise_sd=0.001)
    with warnings.catch_warnings(action="error", category=bbb.FitWarning):
        Run(on_cpu).replay(brief)
        monkeypatch.setattr(context, "expect_under_training", lambda: None)
        with pytest.raises(bbb.FitWarning):
            Run(on_cpu).replay(brief)


def test_a_run_asks_once(on_cpu, monkeypatch):
    answers, resolve = [], context.resolve
    monkeypatch.setattr(context, "resolve", lambda *given: answers.append(resolve(*given)) or answers[-1])
    record = runner.run_once(SMALL, on_cpu, progress=False)
    assert [answer.noise for answer in answers] == [record.noise]


def test_without_a_compiler_the_record_names_the_plain_step(on_cpu, monkeypatch):
    monkeypatch.setattr(build, "load", lambda *sources: None)
    assert on_cpu.train([SMALL])[0].noise == "torch-cpu"


def assert_refused(settings, workspace, error, message):
    with pytest.raises(error, match=message):
        workspace.train([settings])
    assert not list(workspace.out.glob("records/*"))


def test_a_network_that_the_kernel_cannot_train_gets_no_record_in_its_name(on_cpu, monkeypatch):
    monkeypatch.setattr(Regression, "optimizer_for", lambda self, model, decay: torch.optim.RMSprop(model.parameters()))
    assert_refused(SMALL, on_cpu, ValueError, "RMSprop")


def test_a_fit_that_falls_back_gets_no_record_in_the_kernels_name(on_cpu, monkeypatch):
    fit = bbb.fit
    monkeypatch.setattr(bbb, "fit", lambda *given, **options: fit(*given, **options | PLAIN))
    assert_refused(SMALL, on_cpu, RuntimeError, "the plain step ran")


def test_a_bandit_whose_loop_cannot_be_built_gets_no_record_in_the_kernels_name(on_cpu, any_data, kernel, monkeypatch):
    monkeypatch.setattr(build, "load", lambda *sources: None if sources else kernel)
    assert_refused(Bandit(steps=2, units=4), replace(on_cpu, data=any_data), RuntimeError, "the plain step ran")


def test_a_run_that_does_not_say_what_did_its_work_gets_no_record(workspace, monkeypatch):
    monkeypatch.setattr(toy_experiment, "run", lambda settings, run: {"path": [1.0]})
    assert_refused(Toy(), workspace, RuntimeError, "must call run.fit or run.confirm")
