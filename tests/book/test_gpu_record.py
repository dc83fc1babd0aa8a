"""From ``make test-gpu`` to the README, with stand-ins for the programs that need a card."""

import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
import test_chapters_run
import yaml
from book_tools import ROOT, commit_all, run, tool
from chapters import CONFIG, GPU_NOTEBOOK, fill_addresses

from bbb_experiments import bench


def program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def with_address(config=CONFIG):
    fill_addresses(notebook := nbformat.read(GPU_NOTEBOOK, as_version=4), config)
    return notebook


def test_the_readme_names_the_gpu_of_the_shipped_record():
    sentence = bench.gpu_tests.last_pass(bench.shipped_from_gpu())
    assert sentence in " ".join((ROOT / "README.md").read_text(encoding="utf-8").split()), f"it must say: {sentence}"


def test_the_record_knows_the_tests_that_run_the_chapters():
    assert {name for name in vars(test_chapters_run) if name.startswith("test_")} == {*bench.gpu_tests.CHAPTER_TESTS}


@pytest.mark.parametrize(("status", "recorded"), [(0, True), (1, True), (2, False), (4, False)])
def test_make_ends_with_the_record_unless_pytest_could_not_finish(status, recorded, tmp_path):
    python = program(tmp_path / "python", f'echo "ran $BBB_DEVICE: $*"; [ "$2" != pytest ] || exit {status}')
    (report := tmp_path / "report.xml").write_text("of an earlier run")
    result = run(tool("make"), "test-gpu", f"PYTHON={python}", f"GPU_REPORT={report}", cwd=ROOT)
    tests, *rest = (line for line in result.stdout.splitlines() if line.startswith("ran "))
    assert tests.startswith("ran cuda: -m pytest") and tests.endswith(f"--junitxml {report}") and not report.exists()
    assert [line.endswith(f"bench --device cuda --tests {report}") for line in rest] == [True] * recorded
    assert (result.returncode == 0) == recorded


def test_the_colab_notebook_asks_for_a_gpu_and_has_the_books_address():
    committed = nbformat.read(GPU_NOTEBOOK, as_version=4)
    assert committed == with_address() and committed.metadata.accelerator == "GPU"


@pytest.fixture
def colab(tmp_path, monkeypatch):
    """Runs the notebook's cells on a tiny repository with this recipe for ``test-gpu``, and returns the downloads."""
    origin, config, downloads, git, make = tmp_path / "origin", tmp_path / "_config.yml", [], tool("git"), tool("make")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(program(tmp_path / "bin" / "python", 'echo "$*" > asked')))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{Path(git).parent}:{Path(make).parent}:/bin")
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(files=SimpleNamespace(download=downloads.append)))
    program(tmp_path / "bin" / "nvidia-smi", "echo A card")

    def run_all(recipe, address=None):
        origin.mkdir()
        (origin / "Makefile").write_text(f"test-gpu:\n\t{recipe}\n")
        commit_all(origin)
        url = origin.as_uri() if address is None else address
        config.write_text(yaml.safe_dump({"repository": {"url": url, "branch": "trunk"}}))
        exec("\n".join(cell.source for cell in with_address(config=config).cells if cell.cell_type == "code"), {})  # noqa: S102
        return downloads

    return run_all


@pytest.mark.parametrize(("status", "verdict"), [(0, "The tests passed."), (1, "Some tests failed")])
def test_on_colab_it_installs_the_clone_and_downloads_the_record(colab, status, verdict, capsys):
    [download] = colab(f"mkdir -p bbb-results/records; cp asked bbb-results/records/bench-0.json; exit {status}")
    with zipfile.ZipFile(download) as archive:
        assert archive.read("bench-0.json") == b"-m pip install --quiet --editable .[dev]\n"
    assert capsys.readouterr().out.splitlines()[-1].startswith(verdict)


def test_on_colab_it_says_when_no_record_was_made(colab):
    with pytest.raises(RuntimeError, match="No record was made"):
        colab("exit 1")


def test_on_colab_it_asks_for_an_address(colab):
    with pytest.raises(ValueError, match="address"):
        colab("true", address="")


def test_on_colab_it_asks_for_a_gpu(colab, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None)
    with pytest.raises(RuntimeError, match="Change runtime type"):
        colab("true")
