"""``bbb-reproduce promote`` ships only what can be traced to a commit and the published data, and loses nothing."""

import shutil
import subprocess

import numpy as np
import pytest
from toy_experiment import CLEAN_COMMIT, Toy, command_fixture, files, make, workspace_fixture  # noqa: F401

from bbb_experiments.runs import provenance, runner


@pytest.fixture
def finished(workspace):
    def finish(seed=0, **changes):
        return make(Toy(seed=seed), workspace, **changes).save(workspace.out / "records")

    return finish


def test_runs_are_copied_byte_for_byte_and_once(command, workspace, finished):
    first, _ = finished(0), finished(1)
    assert "1 copied" in command("promote", first.stem)
    assert "1 copied" in (printed := command("promote", "toy")) and "1 there already" in printed
    assert files(runner.SHIPPED / "toy") == files(workspace.out / "records")
    assert runner.shipped_record(Toy()).key == first.stem


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"provenance": {"commit": f"{CLEAN_COMMIT}-dirty"}}, "-dirty"),
        ({"provenance": {"commit": "unknown"}}, "its commit is unknown"),
        ({"data": "other"}, "published data"),
        ({"algorithm": 0}, "stale"),
        ({"summary": {"val_error": 0.0}}, "summary"),
        ({"seed": 0, "noise": "threefry"}, "same settings"),
    ],
)
def test_one_refusal_stops_them_all(command, finished, changes, message):
    finished(0)
    refused = finished(**{"seed": 1} | changes)
    (line,) = command("promote", status=2).splitlines()
    assert message in line and refused.stem in line
    assert not runner.SHIPPED.exists()


def test_a_damaged_record_is_refused(command, finished):
    (path := finished()).with_suffix(".npz").write_bytes(b"")
    assert f"{path} is damaged" in command("promote", status=2)
    assert not runner.SHIPPED.exists()


@pytest.mark.parametrize("changes", [{"arrays": {"path": np.ones(9)}}, {"noise": "threefry"}])
def test_a_different_shipped_record_is_neither_overwritten_nor_shadowed(command, workspace, finished, changes):
    shipped = make(Toy(), workspace, **changes).save(runner.SHIPPED)
    before = files(runner.SHIPPED)
    finished()
    assert f"first delete {shipped}" in command("promote", status=2)
    assert files(runner.SHIPPED) == before


def test_the_same_numbers_from_another_day_leave_the_shipped_record_alone(command, workspace, finished):
    make(Toy(), workspace, provenance={"commit": CLEAN_COMMIT, "date": "2015-05-20"}).save(runner.SHIPPED)
    before = files(runner.SHIPPED)
    finished()
    assert "0 copied" in command("promote")
    assert files(runner.SHIPPED) == before


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_commit_is_dirty_once_the_code_changes_but_not_when_a_record_is_shipped(tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True).strip()

    monkeypatch.setattr(provenance, "ROOT", tmp_path)
    (code := tmp_path / "bbb").mkdir()
    (shipped := tmp_path / "book/bbb_experiments/recorded").mkdir(parents=True)
    (code / "layers.py").touch()
    git("init"), git("add", "."), git("commit", "-m", "Start")
    (shipped / "toy-0.json").touch()
    assert provenance.commit() == git("rev-parse", "HEAD")
    (code / "layers.py").write_text("changed")
    assert provenance.commit() == git("rev-parse", "HEAD") + "-dirty"


def test_weights_go_beside_their_record_only_when_asked_for(command, workspace, finished):
    key = finished().stem
    assert "there is no" in command("promote", "--weights", status=2) and not runner.SHIPPED.exists()
    (weights := runner.weights_path(key, workspace)).parent.mkdir()
    weights.write_bytes(b"trained")
    command("promote")
    assert not (runner.SHIPPED / "toy" / weights.name).exists()
    assert "Weights: 1 copied" in command("promote", key, "--weights")
    assert (runner.SHIPPED / "toy" / weights.name).read_bytes() == b"trained"
