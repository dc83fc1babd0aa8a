"""Real processes are stopped at chosen moments, and the same command must end as if they never had been."""

import contextlib
import itertools
import multiprocessing
import os
import resource
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import toy_experiment
from toy_experiment import Toy, began, command_fixture, files, make, wait_until, workspace_fixture  # noqa: F401

from bbb.fast.step import FusedStep
from bbb.steps import PlainStep
from bbb_experiments import registry, sweep
from bbb_experiments.bandit.play import Agent
from bbb_experiments.cli import main
from bbb_experiments.records import load_all
from bbb_experiments.runs import runner
from bbb_experiments.workspace import Workspace

GRIDS = {  # each real one is three stretches of four steps
    "mnist": 'experiment = "mnist"\n[grid]\nunits = 16\nepochs = 3\ntrain_size = 128\nbatch_size = 32\ntest_samples = 1',
    "bandit": 'experiment = "bandit"\n[grid]\nunits = 16\nsteps = 12\nstretch = 4\nupdates = 2\nlr = 0.01',
    "toy": 'experiment = "toy"\n[grid]',
}
STEPS = (PlainStep, "__call__"), (FusedStep, "__call__")

# Where a process is held: once these files exist, at the second step or the first flush to disk or tidying.
MOMENTS = {
    "in training": ("step", ["running/*.checkpoint"]),
    "writing a checkpoint": ("flush", ["running/*.checkpoint", "running/*.partial"]),
    "writing the arrays": ("flush", ["records/.*.npz.*.partial"]),
    "writing the header": ("flush", ["records/.*.json.*.partial"]),
    "before tidying": ("tidy", ["records/*.json"]),
}


def child(arguments, environment, threads, folder, log, moment):
    """``bbb-reproduce`` in its own process group. It prints a line at each step, and "held" on reaching the moment."""
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), sys.stderr.fileno())
    torch.set_num_threads(threads)
    sys.modules["bbb_experiments.toy"], registry.EXPERIMENTS["toy"] = toy_experiment, registry.Experiment("toy.Toy")
    event, patterns = MOMENTS.get(moment, (None, []))
    chances = itertools.count(-1 if event == "step" else 0)

    def watch(kind, owner, name):
        function = getattr(owner, name)

        def watched(*given):
            print(f"\n<{kind}>", file=sys.stderr, flush=True)
            if kind == event and all(any(folder.glob(pattern)) for pattern in patterns) and next(chances) == 0:
                print("\n<held>", file=sys.stderr, flush=True)
                wait_until(lambda: False)
            return function(*given)

        setattr(owner, name, watched)

    for step in [(Agent, "interact")] if arguments[1].endswith("bandit.toml") else STEPS:
        watch("step", *step)
    watch("flush", os, "fsync")
    watch("tidy", runner, "_remove")
    sys.exit(main(arguments))


@pytest.fixture
def start(workspace, tmp_path):
    """Start a process, forked from a server that has done the slow imports. Returns it and its standard error."""
    context, numbers = multiprocessing.get_context("forkserver"), itertools.count()
    slow = ["pytest", "torch._dynamo", "bbb_experiments.sweep", "bbb_experiments.mnist"]
    slow += ["bbb_experiments.bandit", "bbb_experiments.cli.commands"]
    context.set_forkserver_preload(slow)

    def start(*arguments, moment=None):
        (log := tmp_path / f"log-{next(numbers)}").touch()
        given = list(map(str, arguments)), dict(os.environ), torch.get_num_threads(), workspace.out, log, moment
        process = context.Process(target=child, args=given)
        process.start()
        cleanup.callback(process.join)
        cleanup.callback(process.kill)
        return process, log

    with contextlib.ExitStack() as cleanup:
        yield start


@pytest.fixture
def grid(workspace, tmp_path, generated_data, monkeypatch):
    """Write an experiment's sweep of one run, which will be on the generated data."""
    monkeypatch.setenv("BBB_DATA", str(generated_data))
    monkeypatch.setenv("BBB_ALLOW_OTHER_DATA", "1")

    def grid(name):
        (path := tmp_path / f"{name}.toml").write_text(GRIDS[name])
        return path

    return grid


def assert_stopped(process, log, sent):
    process.join()
    if sent == signal.SIGKILL:
        assert process.exitcode == -signal.SIGKILL
    else:
        assert process.exitcode == 130 and "Traceback" not in log.read_text()
        assert log.read_text().splitlines()[-1] == "Interrupted. Give the same command again to carry on."


def assert_as_if_never_stopped(grid, workspace):
    (record,) = load_all(workspace.out / "records")
    expected = make(*sweep.load(grid), Workspace.open())
    assert (record.key, record.summary) == (expected.key, expected.summary) and not record.diverged
    assert {name: array.tobytes() for name, array in record.arrays.items()} == {
        name: np.asarray(array).tobytes() for name, array in expected.arrays.items()
    }
    assert {path.suffix for path in files(workspace.out)} - {".lock", ".csv"} == {".json", ".npz"}


@pytest.mark.parametrize(
    ("name", "sent", "fused"),
    [
        ("mnist", signal.SIGKILL, "1"),
        ("mnist", signal.SIGINT, "0"),
        ("bandit", signal.SIGINT, "1"),
        ("bandit", signal.SIGKILL, "0"),
    ],
)
def test_a_run_stopped_again_and_again_ends_bit_for_bit_the_same(
    start, command, grid, workspace, monkeypatch, name, sent, fused
):
    monkeypatch.setenv("BBB_FUSED", fused)
    steps = []
    for moment in MOMENTS:
        process, log = start("sweep", grid(name), moment=moment)
        wait_until(lambda log=log: "<held>" in log.read_text(), process)
        os.kill(process.pid, sent)
        assert_stopped(process, log, sent)
        steps.append(log.read_text().count("<step>"))
        assert len(load_all(workspace.out / "records")) == (moment == "before tidying")
    assert steps == [4 + 2, 4, 4 + 4, 0, 0]  # only what no checkpoint held is done again
    command("sweep", grid(name))
    assert_as_if_never_stopped(grid(name), workspace)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_command(start, grid, workspace, tmp_path, sent):
    (tmp_path / "hold-0").touch()
    process, log = start("sweep", grid("toy"), "--jobs", 2)
    (worker,) = wait_until(lambda: began(tmp_path), process)
    key = runner.key_here(Toy(), workspace)
    assert worker != process.pid and runner.under_way(key, workspace)
    (os.killpg if sent == signal.SIGINT else os.kill)(process.pid, sent)  # a terminal sends Ctrl-C to them all
    assert_stopped(process, log, sent)
    wait_until(lambda: not runner.under_way(key, workspace))
    assert not load_all(workspace.out / "records")


def test_a_worker_that_dies_is_reported_in_one_line(start, grid, tmp_path):
    (tmp_path / "hold-0").touch()
    process, log = start("sweep", grid("toy"), "--jobs", 2)
    os.kill(*wait_until(lambda: began(tmp_path), process), signal.SIGKILL)
    process.join()
    assert process.exitcode == 2 and "a worker process died" in log.read_text().splitlines()[-1]


@pytest.mark.parametrize("first_dies", [False, True])
def test_of_two_processes_that_want_one_run_the_second_waits(start, grid, workspace, tmp_path, first_dies):
    (hold := tmp_path / "hold-0").touch()
    first, _ = start("sweep", grid("toy"))
    wait_until(lambda: began(tmp_path), first)
    second, log = start("sweep", grid("toy"))
    wait_until(lambda: "Waiting for another process" in log.read_text(), first, second)
    if first_dies:
        first.kill()
        first.join()
    hold.unlink()
    first.join(), second.join()
    assert (first.exitcode, second.exitcode) == (-signal.SIGKILL if first_dies else 0, 0)
    assert set(began(tmp_path)) == ({first.pid, second.pid} if first_dies else {first.pid})
    assert_as_if_never_stopped(grid("toy"), workspace)


@contextlib.contextmanager
def room_for(size):
    """The system refuses to let a file grow beyond this size, part of the way through a write, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def stop_at_first_checkpoint(command, grid, workspace):
    def interrupt(source, target, replace=Path.replace):
        if replace(source, target).suffix == ".checkpoint":
            raise KeyboardInterrupt
        return target

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", interrupt)
        command("sweep", grid, status=130)
    (checkpoint,) = workspace.out.glob("running/*.checkpoint")
    return checkpoint


@pytest.mark.parametrize("name", ["mnist", "bandit", "toy"])
def test_a_full_disk_loses_no_record_and_no_checkpoint(command, grid, workspace, name):
    earlier = make(Toy(seed=1), workspace).save(workspace.out / "records")
    if name != "toy":  # which has no checkpoint, and so fails on its record
        stop_at_first_checkpoint(command, grid(name), workspace)
    before, path = files(workspace.out), grid(name)
    with room_for(100):
        line = command("sweep", path, status=2).splitlines()[-1]
    assert "cannot write" in line and str(workspace.out) in line
    assert {path: data for path, data in files(workspace.out).items() if data or path in before} == before
    earlier.unlink()
    command("sweep", grid(name))
    assert_as_if_never_stopped(grid(name), workspace)


@pytest.mark.parametrize("name", ["mnist", "bandit"])
def test_a_damaged_checkpoint_is_named_and_kept(command, grid, workspace, name):
    checkpoint = stop_at_first_checkpoint(command, grid(name), workspace)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert f"{checkpoint} is damaged" in command("sweep", grid(name), status=2).splitlines()[-1]
    assert not load_all(workspace.out / "records")
    checkpoint.unlink()
    command("sweep", grid(name))
    assert_as_if_never_stopped(grid(name), workspace)


@pytest.mark.parametrize("name", ["mnist", "bandit"])
def test_verify_passes_a_real_run_and_fails_it_once_its_training_changes(command, grid, workspace, monkeypatch, name):
    command("sweep", grid(name))
    assert "1 passed" in command("verify", "--records", workspace.out / "records")

    def by_descent(self, model, weight_decay=0):
        return torch.optim.SGD(model.parameters(), lr=self.lr / 100)

    monkeypatch.setattr(registry.settings_class(name), "optimizer_for", by_descent)
    assert "1 FAILED" in command("verify", "--records", workspace.out / "records", status=1)
