"""The command line: its mistakes, and the commands ``run``, ``status``, ``verdicts`` and ``bench``."""

import json
import subprocess
import sys
from importlib import metadata
from types import SimpleNamespace

import pandas as pd
import pytest
import toy_experiment
from toy_experiment import Toy, began, command_fixture, make, plan, workspace_fixture  # noqa: F401

from bbb_experiments import results
from bbb_experiments.claims.verdicts import Verdict
from bbb_experiments.presentation import Table
from bbb_experiments.registry import planned
from bbb_experiments.runs import runner
from bbb_experiments.workspace import Workspace


@pytest.fixture
def toy_table(workspace, monkeypatch):
    """The toy's runs are planned, and drawn as the result ``toy-table``."""

    def table(records, scale):
        frame = pd.DataFrame([record.summary for record in records])
        return Table("toy-table", "Errors", "One row a seed.", frame, records=records, scale=scale)

    monkeypatch.setattr(toy_experiment, "table", table, raising=False)
    monkeypatch.setitem(results.RESULTS, "toy-table", ("toy", "toy.plan", "toy.table"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [(["--help"], "promote"), (["run", "--help"], "figure6"), (["--version"], metadata.version("bbb"))],
)
def test_help_and_version_import_nothing_heavy(arguments, expected):
    program = [sys.executable, "-X", "importtime", "-m", "bbb_experiments.cli", *arguments]
    done = subprocess.run(program, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert expected in done.stdout
    assert "argparse" in imported and not imported & {"torch", "numpy", "matplotlib"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "COMMAND"),
        ("rnu", "'rnu'"),
        ("run toy-table tabel1 --profile smoke", "'tabel1'"),
        ("run --profile fast", "'fast'"),
        ("run --prof smoke", "--prof"),
        ("run --profile smoke --device cuda:99", "'cuda:99'"),
        ("run --profile smoke --device gpu", "'gpu'"),
        ("run --profile smoke --jobs 0", "'0'"),
        ("run --profile smoke --jobs many", "'many'"),
        ("run --profile smoke --out file/out", "cannot write to the output folder"),
        ("run toy-table figure6 --profile smoke --data nowhere", "nowhere does not exist"),
        ("run toy-table table1 --profile smoke --data empty", "BBB_DATA"),
        ("run toy-table", "no record is shipped"),
        ("status mnsit", "'mnsit'"),
        ("verify --sample -1", "'-1'"),
        ("sweep missing.toml", "cannot read missing.toml"),
        ("sweep --scheduler tcp://127.0.0.1:0 --jobs 2 --dry-run", "--jobs"),
        ("promote", "there is no record"),
    ],
)
def test_a_mistake_gives_one_line_before_any_training(command, toy_table, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BBB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "file").touch()
    (tmp_path / "empty").mkdir()
    (line,) = command(*arguments.split(), status=2).splitlines()
    assert message in line
    assert not began(tmp_path)


def test_a_missing_extra_is_named(command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "bbb_experiments.sweep.cluster", raising=False)
    monkeypatch.delattr("bbb_experiments.sweep.cluster", raising=False)
    (grid := tmp_path / "grid.toml").write_text('experiment = "toy"\n[grid]')
    assert 'pip install ".[cluster]"' in command("sweep", grid, "--scheduler", "tcp://127.0.0.1:0", status=2)


def test_recorded_draws_from_the_shipped_records_and_other_profiles_never_do(command, toy_table, workspace):
    for settings in plan("paper"):
        make(settings, workspace, summary={"val_error": 99}).save(runner.SHIPPED)
    assert command("run", "toy-table") == f"{workspace.out / 'toy-table'}.{{csv,tex,md}}\n"
    assert set(pd.read_csv(workspace.out / "toy-table.csv").val_error) == {99}
    assert not (workspace.out / "records").exists()

    command("run", "toy-table", "--profile", "smoke")
    table = pd.read_csv(workspace.out / "toy-table.csv")
    assert table.val_error.tolist() == pytest.approx([make(each, workspace).summary["val_error"] for each in plan("")])
    assert set(table.profile) == {"smoke"}


@pytest.mark.parametrize(
    ("options", "variable", "fused"),
    [([], "", True), ([], "yes", True), (["--no-fused"], "1", False), ([], "0", False), ([], " False ", False)],
)
def test_no_fused_reaches_the_run(command, toy_table, monkeypatch, options, variable, fused):
    seen, run = set(), toy_experiment.run
    monkeypatch.setenv("BBB_FUSED", variable)
    monkeypatch.setattr(toy_experiment, "run", lambda toy, how: seen.add(how.workspace.fused) or run(toy, how))
    command("run", "toy-table", "--profile", "smoke", *options)
    assert seen == {fused}


def test_a_numbered_cpu_is_the_cpu(workspace):
    assert Workspace.open(device="cpu:0") == Workspace.open(device="cpu")


def test_a_switch_that_says_neither_yes_nor_no_is_refused(command, monkeypatch):
    monkeypatch.setenv("BBB_FUSED", "never")
    assert "BBB_FUSED must be 1 or 0, got 'never'" in command("status", status=2)


def test_a_damaged_record_stops_a_run_before_any_training(command, toy_table, workspace, tmp_path):
    (path := make(Toy(seed=4), workspace).save(workspace.out / "records")).write_text("")
    assert f"{path} is damaged" in command("run", "toy-table", "--profile", "smoke", status=2)
    assert not began(tmp_path, 0)


def test_status_tells_every_state_apart(command, toy_table, workspace):
    def states(profile, status=0):
        lines = command("status", "toy", "--profile", profile, status=status).splitlines()
        return [line.partition("toy-")[0].strip() for line in lines if line.startswith("  ")], lines

    keys = [runner.key_here(settings, workspace) for settings in plan("smoke")]
    make(Toy(seed=0), workspace).save(runner.SHIPPED)
    path = make(Toy(seed=1), workspace).save(workspace.out / "records")
    with runner.claim(keys[2], workspace):
        runner.checkpoint_path(keys[3], workspace).touch()
        assert states("recorded")[0] == ["shipped", "finished", "under way", "interrupted", "missing"]
        make(Toy(seed=2), workspace).save(workspace.out / "records")
    path.write_text("[]")
    found, lines = states("smoke", status=1)
    assert found == ["missing", "damaged", "finished", "interrupted", "missing"]
    assert lines[1] == "toy, at smoke scale: 2 missing, 1 damaged, 1 finished, 1 interrupted"
    assert f"{path} is damaged" in lines[-1]


def test_status_needs_no_data(command, tmp_path):
    printed = command("status", "--profile", "paper", "--data", tmp_path)
    assert all(f"\n{experiment}, at paper scale: " in printed for experiment in planned())
    assert "missing" in printed and "finished" not in printed


def test_verdicts_are_printed_as_text_or_json(command, monkeypatch):
    fields = {"id": "table1", "verdict": "partly", "paper": "1.32%", "ours": "1.40%"}
    judged = [Verdict(claim="The error rates", **fields, within_noise=True), Verdict(claim="More", **fields)]
    monkeypatch.setitem(sys.modules, "bbb_experiments.claims", SimpleNamespace(judge=lambda workspace: judged))
    assert json.loads(command("verdicts", "--json")) == [fields | {"within_noise": each} for each in (True, False)]
    text = command("verdicts")
    assert text.startswith("table1: partly\n  but:   within noise\n")
    assert "table1: partly\n  claim: More\n  paper: 1.32%\n  ours:  1.40%\nA range in brackets" in text


def test_the_benchmark_is_printed_as_text_or_json(command, workspace, monkeypatch):
    record = make(Toy(), workspace)
    bench = SimpleNamespace(measure=lambda workspace, tests: record, report=lambda record: f"Report of {record.key}")
    monkeypatch.setitem(sys.modules, "bbb_experiments.bench", bench)
    assert json.loads(command("bench", "--json")) == record.summary
    assert command("bench") == f"Report of {record.key}\n"
