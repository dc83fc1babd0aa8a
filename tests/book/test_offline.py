"""The command for a GPU machine with no network leaves evidence, however it ends."""

import math
import time
from importlib import import_module
from types import SimpleNamespace

import pytest
import test_chapters_run
from book_tools import ROOT
from chapters import listed_pages, notebooks_among

from bbb_experiments.bench import gpu_tests


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests" / "offline")
    return import_module("run")


def test_it_has_a_job_for_every_chapter_under_both_tools(offline):
    tests = [name for name in vars(test_chapters_run) if name.startswith("test_")]
    wanted = {f"{test}[{chapter.stem}]" for test in tests for chapter in notebooks_among(listed_pages())}
    assert {job[0].partition("::")[2] for job in offline.jobs()} - {""} == wanted


def test_the_report_holds_what_finished_and_fails_what_did_not(offline, tmp_path, monkeypatch):
    bodies = {"sound": "pass", "broken": "assert 1 > 2", "late": "pass"}
    for name, body in bodies.items():
        (tmp_path / f"test_{name}.py").write_text(f"def test_it(): {body}")
    python, jobs = offline.python, [[str(tmp_path / f"test_{name}.py")] for name in bodies]
    monkeypatch.setattr(offline, "python", lambda a, end, **v: python(a, 0 if "test_late" in a[2] else end, **v))
    assert not offline.run_tests(jobs, tmp_path, tmp_path, time.monotonic() + 600, workers=1)
    counts, log = gpu_tests.tally(tmp_path / "tests.xml")["pytest"], (tmp_path / "log.txt").read_text()
    assert (counts["passed"], len(counts["failed"])) == (1, 2)
    assert "assert 1 > 2" in log and "OUT OF TIME" in log


def test_a_process_is_killed_at_the_deadline(offline):
    assert offline.python(["-c", "import time; time.sleep(600)"], time.monotonic() + 0.1)[0] is None


def test_it_refuses_a_bundle_of_other_code(offline, tmp_path, monkeypatch):
    (tmp_path / "code.sha256").write_text("of another commit")
    monkeypatch.setattr(offline, "BUNDLE", tmp_path)
    monkeypatch.setattr("sys.argv", ["run.py"])
    with pytest.raises(SystemExit, match="make bundle"):
        offline.main()


def test_a_stop_ends_the_command_as_the_deadline_does(offline, monkeypatch, tmp_path):
    monkeypatch.setattr(offline, "STOPPED", SimpleNamespace(is_set=(started := tmp_path / "started").exists))
    sleeper = f"import os, time; os.symlink('.', {str(started)!r}); time.sleep(600)"
    assert offline.python(["-c", sleeper], math.inf)[0] is None and started.exists()
