"""Sweeps: reading grids, ranking, the forecast, and running in local processes or on a Dask cluster."""

import contextlib
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toy_experiment
from toy_experiment import Toy, began, command_fixture, files, make, wait_until, workspace_fixture  # noqa: F401

from bbb_experiments import published, sweep
from bbb_experiments.errors import UserError
from bbb_experiments.records import load_all
from bbb_experiments.registry import settings_class
from bbb_experiments.runs import pool, runner
from bbb_experiments.runs.progress import varying

GRID = 'experiment = "toy"\n[settings]\nsteps = 5\n[[grid]]\nlr = [0.1, 3, 0.5]\nseed = [0, 1]\n'


@pytest.fixture
def grid(tmp_path):
    (path := tmp_path / "rates.toml").write_text(GRID)
    return path


def assert_as_if_run_here(grid, workspace):
    """The workspace holds the grid's records and no others, bit for bit as this process makes them."""
    found = {record.key: record for record in load_all(workspace.out / "records")}
    expected = [make(settings, workspace) for settings in sweep.load(grid)]
    assert found.keys() == {record.key for record in expected}
    for record in expected:
        assert found[record.key].summary == record.summary
        np.testing.assert_equal(found[record.key].arrays, record.arrays)


def test_grids_are_joined_override_the_settings_and_repeat_no_run(workspace, grid):
    grid.write_text(GRID + "[[grid]]\nlr = 3.0\nsteps = [5, 6]\n")
    first = [Toy(steps=5, lr=lr, seed=seed) for lr in (0.1, 3.0, 0.5) for seed in (0, 1)]
    assert sweep.load(grid) == [*first, Toy(steps=6, lr=3.0)]


def test_a_single_grid_may_be_a_plain_table(workspace, grid):
    grid.write_text('\ufeffexperiment = "toy"\n[grid]\nseed = [3]\n', encoding="utf-8")
    assert sweep.load(grid) == [Toy(seed=3)]


def test_the_papers_grid():
    runs = sweep.paper_grid()
    assert len(set(runs)) == 972
    for name, values in {"units": published.WIDTHS, **published.MNIST_GRID}.items():
        assert {getattr(run, name) for run in runs} == set(values)
    fixed = {(run.method, run.optimizer, run.schedule, run.epochs, run.test) for run in runs}
    assert fixed == {("mixture", "sgd", "constant", 600, False)}


def test_an_mnist_sweep_never_sees_the_test_set(grid):
    grid.write_text('experiment = "mnist"\n[[grid]]\nseed = [0]\n')
    assert [run.test for run in sweep.load(grid)] == [False]
    grid.write_text('experiment = "mnist"\n[[grid]]\ntest = [false, true]\n')
    with pytest.raises(UserError, match="test must be false"):
        sweep.load(grid)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experiment = toy", "not valid TOML"),
        ("[[grid]]", "experiment = "),
        ('experiment = "tyo"\n[[grid]]', "got 'tyo'"),
        ('experiment = "toy"\ngrid = 3', "[[grid]]"),
        ('experiment = "toy"\nsettings = 3\n[[grid]]', "settings must be a table"),
        (GRID + "[grids]", "got 'grids'"),
        (GRID + "rate = [1]", "no setting 'rate'"),
        (GRID + "steps = []", "steps needs at least one value"),
        (GRID + "[[grid]]\nlr = [1, -1]", "lr must be positive, got -1"),
        (GRID + '[[grid]]\nlr = ["fast"]', "'lr': 'fast'"),
        (GRID + "[[grid]]\nlr = true", "lr must be a number, got True"),
        (GRID + "steps = [false]", "steps must be a number, got False"),
        (GRID + "steps = [{ a = 1 }]", "wrong type"),
    ],
)
def test_a_bad_file_is_refused_in_one_line_before_any_run(command, grid, tmp_path, text, message):
    grid.write_text(text)
    (line,) = command("sweep", grid, status=2).splitlines()
    assert message in line and str(grid) in line
    assert not began(tmp_path)


def test_an_experiment_with_nothing_to_rank_by_is_refused(command, grid, monkeypatch):
    monkeypatch.setattr(Toy, "rank_by", None)
    assert "cannot be swept" in command("sweep", grid, status=2)


def test_ranking_is_by_mean_validation_error_with_diverged_runs_last(workspace):
    def record(lr, seed, error):
        summary = {"diverged": "inf"} if error is None else {"val_error": error, "test_error": -error}
        return make(Toy(lr=lr, seed=seed), workspace, summary=summary)

    errors = {0.1: (0.0, None), 0.2: (1.0, 6.0), 0.3: (2.0, 3.0)}
    table = sweep.rank([record(lr, seed, error) for lr in errors for seed, error in enumerate(errors[lr])])
    assert list(table) == ["lr", "val_error", "seeds", "diverged", "records"]
    np.testing.assert_equal(table.to_numpy()[:, :4].tolist(), [[0.3, 2.5, 2, 0], [0.2, 3.5, 2, 0], [0.1, np.nan, 2, 1]])


def test_a_ranking_shows_only_the_settings_that_tell_runs_apart():
    mnist = settings_class("mnist")
    assert varying([mnist(method="sgd"), mnist(pi=0.25), mnist(pi=0.5)]) == ["pi", "method"]
    assert varying([mnist(), mnist(train_size=10)]) == ["train_size"]


def test_a_sweep_goes_on_past_divergence_and_skips_what_is_finished(command, grid, workspace, monkeypatch):
    printed = command("sweep", grid)
    assert "6 runs of toy: 0 finished, 6 to do" in printed and "test_error" not in printed
    table = pd.read_csv(workspace.out / "sweep-rates.csv")
    assert table.lr.tolist() == [0.5, 0.1, 3] and table.diverged.tolist() == [0, 0, 2]
    before = files(workspace.out)
    monkeypatch.delattr(toy_experiment, "run")
    assert "6 finished, 0 to do" in command("sweep", grid)
    assert files(workspace.out) == before


@pytest.mark.parametrize("options", [[], ["--no-fused"]])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_rate_beyond_single_precision_is_recorded_as_diverged(command, grid, workspace, optimizer, options):
    small = f'units = 4\nepochs = 1\ndraws = 2\noptimizer = "{optimizer}"'
    grid.write_text(f'experiment = "regression"\n[grid]\n{small}\nlr = [1e40, 1e-5]')
    command("sweep", grid, *options)
    table = pd.read_csv(workspace.out / "sweep-rates.csv")
    assert (table.lr.tolist(), table.diverged.tolist()) == ([1e-5, 1e40], [0, 1])
    assert "2 finished, 0 to do" in command("sweep", grid, "--dry-run", *options)


def test_an_enormous_grid_is_counted_and_refused_before_any_run_is_built(command, grid, monkeypatch):
    thousand = list(range(1, 1001))
    grid.write_text(f'experiment = "toy"\n[[grid]]\nlr = {thousand}\nseed = {thousand}\nsteps = {thousand}')
    monkeypatch.setattr(Toy, "check", lambda self: pytest.fail("a run was built"))
    assert "1,000,000,000 runs, and a sweep may have at most 100,000" in command("sweep", grid, "--dry-run", status=2)


def test_a_sweep_goes_on_past_a_run_too_large_for_memory(command, grid, workspace):
    grid.write_text(f'experiment = "toy"\n[[grid]]\nsteps = [{10**14}, 5]')
    command("sweep", grid)
    table = pd.read_csv(workspace.out / "sweep-rates.csv")
    assert (table.steps.tolist(), table.failed.tolist(), table.diverged.tolist()) == ([5, 10**14], [0, 1], [0, 0])
    assert "1 finished, 1 to do" in command("sweep", grid, "--dry-run")  # a larger machine may manage it


def test_outside_a_sweep_a_run_too_large_for_memory_is_an_error_once_the_others_are_safe(workspace):
    with pytest.raises(UserError, match="too large for memory.*units="):
        workspace.train([settings_class("regression")(units=10**16), Toy()])
    assert [record.experiment for record in load_all(workspace.out / "records")] == ["toy"]


def test_progress_counts_the_runs_and_estimates_the_time_left(workspace, grid, capsys):
    workspace.train(sweep.load(grid))
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("6 of 6 runs, 2 diverged") and last.rstrip().endswith("00:00 left")


def test_a_dry_run_prices_the_work_left_by_whole_runs(command, grid, workspace, tmp_path, monkeypatch):
    assert "cost is unknown" in command("sweep", grid, "--dry-run")
    assert not began(tmp_path)
    make(Toy(steps=5), workspace, provenance={"cpu_time": 600}).save(workspace.out / "records")
    make(Toy(steps=15), workspace, provenance={"cpu_time": 6600}).save(runner.SHIPPED)
    make(Toy(steps=50), workspace, provenance={"cpu_time": 1, "resumed": True}).save(runner.SHIPPED)
    make(Toy(lr=9), workspace, provenance={"cpu_time": 1}).save(runner.SHIPPED)
    monkeypatch.delattr(toy_experiment, "run")
    assert "1 finished, 5 to do. Estimated cost: 2.5 CPU-hours" in command("sweep", grid, "--dry-run")


def test_a_dry_run_of_the_papers_grid_needs_no_data(command, tmp_path):
    assert "972 runs of mnist: 0 finished, 972 to do" in command("sweep", "--dry-run", "--data", tmp_path)


def test_jobs_share_the_gpus():
    assert pool.deal_devices("cuda", jobs=3, gpus=2) == ["cuda:0", "cuda:1", "cuda:0"]
    assert pool.deal_devices("cuda:1", jobs=2, gpus=2) == ["cuda:1", "cuda:1"]
    assert pool.deal_devices("cpu", jobs=2, gpus=0) == ["cpu", "cpu"]


def test_two_jobs_run_at_once_and_give_the_same_records(command, grid, workspace, tmp_path):
    grid.write_text(GRID + f"[[grid]]\nsteps = {10**14}")  # too large for memory, so it leaves no record
    (hold := tmp_path / "hold-0").touch()
    with ThreadPoolExecutor() as thread, contextlib.ExitStack() as cleanup:
        cleanup.callback(hold.unlink)
        running = thread.submit(command, "sweep", grid, "--jobs", 2)
        wait_until(lambda: (began(tmp_path, 0) and began(tmp_path, 1)) or running.done())
    running.result()
    assert len(set(began(tmp_path)) - {os.getpid()}) == 2
    assert pd.read_csv(workspace.out / "sweep-rates.csv").failed.tolist() == [0, 0, 0, 1]
    grid.write_text(GRID)
    assert_as_if_run_here(grid, workspace)


@pytest.fixture
def scheduler():
    """A scheduler on loopback, with no workers."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=0, **options) as scheduler:
        yield scheduler


@pytest.fixture
def cluster(scheduler, tmp_path):
    """Two worker processes with folders of their own: the scheduler's address, and the workers by process id."""
    environment = {name: value for name, value in os.environ.items() if name != "BBB_OUT"}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *filter(None, sys.path)])
    with contextlib.ExitStack() as cleanup:
        workers = {}
        for name in "first", "second":
            (folder := tmp_path / name).mkdir()
            arguments = [scheduler.scheduler_address, "--host=127.0.0.1", "--nthreads=1", "--no-nanny"]
            arguments += ["--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--local-directory={folder}"]
            program = [sys.executable, "-m", "distributed.cli.dask_worker", *arguments]
            worker = cleanup.enter_context(subprocess.Popen(program, cwd=folder, env=environment))
            cleanup.callback(worker.kill)
            workers[worker.pid] = worker
        wait_until(lambda: len(scheduler.scheduler.workers) == 2 or any(w.poll() for w in workers.values()))
        yield scheduler.scheduler_address, workers


def test_a_cluster_that_loses_a_worker_midway_gives_the_same_records(command, grid, workspace, cluster, tmp_path):
    address, workers = cluster
    grid.write_text('experiment = "toy"\n[[grid]]\nseed = [0, 1, 2, 3, 4]\n[[grid]]\nlr = 3\n')
    (hold := tmp_path / "hold-3").touch()
    with ThreadPoolExecutor() as thread, contextlib.ExitStack() as cleanup:
        cleanup.callback(hold.unlink)
        running = thread.submit(command, "sweep", grid, "--scheduler", address)
        wait_until(lambda: (began(tmp_path, 3) and list(workspace.out.glob("records/*.json"))) or running.done())
        (victim,) = began(tmp_path, 3) or [running.result()]
        workers[victim].kill()
        workers[victim].wait()
    assert "0 finished, 6 to do" in running.result()
    assert set(began(tmp_path, 3)) == set(began(tmp_path)) == set(workers)
    assert_as_if_run_here(grid, workspace)

    for path in [*tmp_path.glob("began-*"), *tmp_path.glob("*/*/*/bbb-results/records/*")]:
        path.unlink()
    assert "6 finished, 0 to do" in command("sweep", grid, "--scheduler", address)
    assert not began(tmp_path)

    grid.write_text(f'experiment = "toy"\n[[grid]]\nsteps = [{10**14}, 8]')
    command("sweep", grid, "--scheduler", address)
    assert pd.read_csv(workspace.out / "sweep-rates.csv").failed.tolist() == [0, 1]
    assert len(load_all(workspace.out / "records")) == 6

    assert "no such GPU" in command("sweep", grid, "--scheduler", address, "--device", "cuda:99", status=2)
    with pytest.MonkeyPatch.context() as newer:
        newer.setattr(Toy, "algorithm", 2)
        assert "algorithm 1, not 2" in command("sweep", grid, "--scheduler", address, status=2)


def test_a_scheduler_that_goes_away_is_reported(command, grid, scheduler):
    with ThreadPoolExecutor() as thread, contextlib.closing(scheduler):
        running = thread.submit(command, "sweep", grid, "--scheduler", scheduler.scheduler_address, status=2)
        wait_until(lambda: scheduler.scheduler.tasks or running.done())
    assert "Waiting for a worker" in running.result() and "lost the scheduler" in running.result()


def test_a_scheduler_that_is_not_there_is_reported_in_one_line(command, grid):
    dask = pytest.importorskip("dask")
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        (line,) = command("sweep", grid, "--scheduler", address, status=2).splitlines()
    assert f"cannot reach a Dask scheduler at '{address}'" in line
