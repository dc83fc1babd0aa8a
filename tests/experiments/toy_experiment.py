"""An experiment that costs nothing, with the fixtures and helpers that the tests of the command share.

If ``TOY_FOLDER`` is set, each run leaves a file there named ``began-SEED-PID``, then waits while ``hold-SEED`` exists.
"""

import dataclasses
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import bbb
from bbb.training import seeded
from bbb_experiments import registry
from bbb_experiments.cli import main
from bbb_experiments.runs import Run, Settings, runner
from bbb_experiments.workspace import Workspace

CLEAN_COMMIT = "0123456789abcdef" * 2 + "01234567"


@dataclass(frozen=True, kw_only=True)
class Toy(Settings):
    """Noisy gradient descent on x^2 / 2. Its test error ranks the learning rates the other way round."""

    experiment = "toy"
    algorithm = 1
    rank_by = "val_error"

    lr: float = 0.1
    steps: int = 8

    def check(self):
        if self.lr <= 0:
            raise ValueError(f"lr must be positive, got {self.lr}")

    def summarise(self, arrays):
        error = abs(arrays["path"][-1])
        return {"val_error": error, "test_error": -error}

    def relative_cost(self):
        return self.steps


def run(settings, run):
    if folder := os.environ.get("TOY_FOLDER"):
        Path(folder, f"began-{settings.seed}-{os.getpid()}").touch()
        wait_until(lambda: not Path(folder, f"hold-{settings.seed}").exists())
    if settings.steps > 10**12:
        torch.empty(settings.steps * 1000)  # more than any machine can address
    if settings.lr > 2:
        raise bbb.DivergenceError("the loss became inf")
    run.confirm(settings, by_kernel=False, device=run.workspace.device)
    path = [10.0]
    with seeded(settings.seed, device=run.workspace.device):
        for _ in range(settings.steps):
            path.append(path[-1] * (1 - settings.lr) + 0.01 * torch.randn((), device=run.workspace.device).item())
    return {"path": np.array(path)}


def replay(settings, context):
    return run(settings.replace(steps=2), context)


def plan(scale):
    return [Toy(seed=seed) for seed in range(5)]


if "TOY_FOLDER" in os.environ:  # in a worker process, which imports this file when it is sent a Toy
    sys.modules["bbb_experiments.toy"] = sys.modules[__name__]
    registry.EXPERIMENTS["toy"] = registry.Experiment("toy.Toy")


def make(settings, workspace, **changes):
    """The record of a run, as if made at a clean commit, with these of its fields changed."""
    record = runner.make_record(settings, Run(workspace))
    return dataclasses.replace(record, **{"provenance": record.provenance | {"commit": CLEAN_COMMIT}} | changes)


def wait_until(condition, *processes):
    """Poll for progress, while these processes live. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 600
    while not (result := condition()):
        assert all(process.is_alive() for process in processes) or condition(), "a process ended too soon"
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def began(folder, seed="*"):
    """The process of each time that a run of this seed began."""
    return [int(path.name.rpartition("-")[2]) for path in folder.glob(f"began-{seed}-*")]


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(name="workspace")
def workspace_fixture(tmp_path, monkeypatch, device):
    """An empty workspace, which the command uses too. The toy is an experiment, and no record is shipped."""
    monkeypatch.setitem(sys.modules, "bbb_experiments.toy", sys.modules[__name__])
    monkeypatch.setitem(registry.EXPERIMENTS, "toy", registry.Experiment("toy.Toy"))
    monkeypatch.setattr(runner, "SHIPPED", tmp_path / "shipped")
    for name in "BBB_PROFILE", "BBB_JOBS", "BBB_FUSED":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("BBB_OUT", str(tmp_path / "out"))
    monkeypatch.setenv("BBB_DEVICE", str(device))
    monkeypatch.setenv("TOY_FOLDER", str(tmp_path))
    return Workspace.open("smoke")


@pytest.fixture(name="command")
def command_fixture(workspace, capsys):
    """Run ``bbb-reproduce`` in this process, check its exit status, and return what it printed."""

    def command(*arguments, status=0):
        capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert returned == status, printed
        if status == 2:
            assert printed.err.count("bbb-reproduce: error: ") == 1
            return printed.err
        return printed.out

    return command
