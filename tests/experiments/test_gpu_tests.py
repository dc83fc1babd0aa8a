"""The record of ``make test-gpu``: what it counts, when it has passed, and what the book then says."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from toy_experiment import CLEAN_COMMIT, command_fixture, workspace_fixture  # noqa: F401

from bbb_experiments import bench
from bbb_experiments.bench import Bench, gpu_tests
from bbb_experiments.errors import UserError
from bbb_experiments.runs import Record, provenance, runner

SUITE = """
import pytest

def test_sound(): assert 1
def test_broken(): assert 0
def test_without_its_fixture(absent): assert 1
def test_left_out(): pytest.skip()

@pytest.mark.parametrize("chapter", [1, 2])
def test_papermill_runs_it_in_smoke_from_another_folder(chapter): assert chapter

@pytest.mark.parametrize("chapter", [0, 1])
def test_nbval_passes_it(chapter): assert chapter
"""
MS = {"fused": 0.1, "plain": 0.7, "dropout-fused-optimizer": 0.4, "dropout-graph": 0.08, "products-torch": 0.05}
CLEAN = {tool: {"passed": 3, "skipped": 0, "failed": []} for tool in gpu_tests.TOOLS}


def made_up(tests, hardware="A card", date="2030-01-02"):
    """A record such as a GPU would give."""
    settings = Bench(hardware=hardware, threads=(1,), widths=(400,), rounds=1)
    arrays = {"names": np.array([*MS]), "times": np.array([[[ms] for ms in MS.values()]] * 2)}
    source = provenance.describe() | {"commit": CLEAN_COMMIT, "date": date, "hardware": hardware, "device": "cuda"}
    source |= {"duration": 1.0} | ({} if tests is None else {"tests": tests})
    return Record("bench", settings.to_dict(), "", "torch-cuda", 1, settings.summarise(arrays), source, arrays)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    (folder / "test_all.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--junitxml", "report.xml"]
    assert subprocess.run(command, cwd=folder, env={}, capture_output=True, check=False).returncode == 1
    return folder / "report.xml"


def test_each_tool_has_its_own_count(report):
    assert gpu_tests.tally(report) == {
        "pytest": {
            "passed": 1,
            "skipped": 1,
            "failed": ["test_all::test_broken", "test_all::test_without_its_fixture"],
        },
        "papermill": {"passed": 2, "skipped": 0, "failed": []},
        "nbval": {"passed": 1, "skipped": 0, "failed": ["test_all::test_nbval_passes_it[0]"]},
    }


@pytest.mark.parametrize("contents", [None, "{", "<testsuites/>"])
def test_a_report_that_is_missing_damaged_or_empty_is_refused(contents, tmp_path):
    if contents:
        (tmp_path / "report.xml").write_text(contents)
    with pytest.raises(UserError, match="report.xml"):
        gpu_tests.tally(tmp_path / "report.xml")


def test_the_command_keeps_the_record_of_failed_tests_and_fails(command, workspace, report, kernel, monkeypatch):
    monkeypatch.setattr(runner, "make_record", lambda settings, run: made_up(None))
    assert "under nbval, 1 passed, 0 were skipped and 1 failed" in command("bench", "--tests", report, status=1)
    assert Record.load(runner.record_path(made_up(None).key, workspace)).provenance["tests"] == gpu_tests.tally(report)
    monkeypatch.setattr(gpu_tests, "tally", lambda report: CLEAN)
    command("bench", "--tests", report, status=0)


@pytest.mark.parametrize(
    "tests",
    [
        None,
        CLEAN | {"pytest": {"passed": 3, "skipped": 0, "failed": ["one"]}},
        CLEAN | {"papermill": {"passed": 0, "skipped": 3, "failed": []}},
    ],
)
def test_a_record_that_did_not_pass_is_not_reported(workspace, tests):
    made_up(tests).save(runner.SHIPPED)
    assert gpu_tests.last_pass(bench.shipped_from_gpu()).endswith("last passed: none yet.")


def test_a_promoted_record_is_reported_and_verifies(command, workspace):
    on_cpu = made_up(CLEAN, "A chip", "2031-01-01")
    replace(on_cpu, provenance=on_cpu.provenance | {"device": "cpu"}).save(runner.SHIPPED)
    for record in made_up(CLEAN), made_up(CLEAN, "An older card", "2029-01-01"):
        record.save(workspace.out / "records")
    command("promote", "bench")
    assert "3 summary only" in command("verify", "--sample", 0)
    assert "last passed: A card, on 2030-01-02, with torch" in gpu_tests.last_pass(bench.shipped_from_gpu())
    assert bench.shipped().summary["hardware"] == "A chip"


def test_a_gpu_is_held_to_its_own_aims_under_adam():
    record = made_up(CLEAN)
    assert bench.ratio_table(record).frame.values.tolist() == [
        ["≤ 0.5", "0.25", "0.25"],
        ["≤ 1.3", "1.25", "1.25"],
        ["≥ 8", "**7.00**", "**7.00**"],
    ]
    assert "1.2 times as long as dropout in a CUDA graph" in bench.findings(record)
