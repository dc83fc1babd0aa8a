"""The backend is resolved once for a run, and a record names only the one that made it."""

from dataclasses import replace

import pytest
import torch
import toy_experiment
from toy_experiment import Toy, workspace_fixture  # noqa: F401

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


@pytest.fixture
def on_cpu(workspace, kernel):
    return replace(workspace, device="cpu")


@pytest.mark.parametrize(
    ("settings", "changes", "variables", "expected"),
    [
        (Mnist(), {}, COMPILE, ("c", "cpu", "threefry")),
        (Mnist(sampling="local"), {}, {}, ("c", "cpu", "threefry")),
        (Mnist(), PLAIN, {}, (None, "cpu", "torch-cpu")),
        (Mnist(), {"device": "cuda:1"}, {}, (None, "cuda:1", "torch-cuda")),
        (Mnist(), {"device": "cuda"}, COMPILE, ("gpu", "cuda", "torch-cuda-compiled")),
        (Mnist(), {"device": "cuda"} | PLAIN, COMPILE, (None, "cuda", "torch-cuda")),
        (Mnist(method="dropout"), {"device": "cuda"}, COMPILE, (None, "cuda", "torch-cuda")),
        (calibration.plan("smoke")[0], {"device": "cuda"}, COMPILE, ("gpu", "cuda", "torch-cuda-compiled")),
        (Bandit(), {"device": "mps"}, COMPILE, (None, "mps", "torch-mps")),
        (Nuts(), {"device": "cuda"} | PLAIN, {}, ("jax", "cpu", "threefry")),
        (Nuts(method="gaussian"), PLAIN, {}, (None, "cpu", "torch-cpu")),
        (Toy(), {}, {}, (None, "cpu", "torch-cpu")),
    ],
)
def test_which_backend_a_run_gets(on_cpu, monkeypatch, settings, changes, variables, expected):
    monkeypatch.setenv("BBB_COMPILE", variables.get("BBB_COMPILE", "0"))
    assert Run(replace(on_cpu, **changes)).backend(settings) == expected
    assert expected[-1] in NOISE_GENERATORS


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
