"""What can be told of the notebooks without executing them. After editing one, run ``make notebooks``."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import yaml
from book_tools import PARAMETERS, code_cells, every_chapter, run
from chapters import BOOK, install_cell, listed_pages

import bbb

LOCAL_PATH = re.compile(
    r"(?<![\w.:/<)-])/(?:home|Users|root|tmp|var|work|opt|mnt|private)/\S+|\b[A-Z]:\\\w+\\|site-packages"
)


def texts(output):
    """What an output says, without its pictures."""
    data = {kind: str(value) for kind, value in output.get("data", {}).items() if kind.startswith("text/")}
    return [re.sub(r"base64,[^\"]+", "", text) for text in [output.get("text", ""), *data.values()]]


def test_the_contents_list_every_page():
    assert sorted(listed_pages()) == sorted([*BOOK.glob("*.ipynb"), *BOOK.glob("*.md")])


def test_the_api_page_lists_every_public_name_once():
    page = (BOOK / "api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\.\. auto\w+:: bbb\.(\w+)$", page, re.MULTILINE)) == sorted(bbb.__all__)


@every_chapter
def test_it_starts_with_the_install_and_parameters_cells(chapter):
    install, parameters, *rest = code_cells(chapter)
    assert "install" in install.metadata.tags and install.source == install_cell()
    assert "parameters" in parameters.metadata.tags
    defaults = {line.targets[0].id: ast.literal_eval(line.value) for line in ast.parse(parameters.source).body}
    assert defaults.items() >= dict.fromkeys(PARAMETERS).items()
    assert not any({"parameters", "injected-parameters"} & set(cell.metadata.get("tags", [])) for cell in rest)


@every_chapter
def test_no_cell_escapes_nbval(chapter):
    """nbval passes a cell that was never executed, or that asks to be let off, without comparing anything."""
    for cell in code_cells(chapter):
        assert cell.execution_count is not None, cell.source
        assert not re.search("nbval|raises.exception|validate.ignore", f"{cell.metadata}{cell.source}", re.IGNORECASE)


@every_chapter
def test_its_outputs_hold_no_error_warning_or_local_path(chapter):
    outputs = [output for cell in code_cells(chapter) for output in cell.outputs]
    assert [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"] == []
    said = [text for output in outputs for text in texts(output)]
    assert "Profile: recorded" in said
    assert LOCAL_PATH.findall("\n".join(said)) == []


@pytest.mark.parametrize(
    "text", ["saved to /tmp/a1/x.npz", 'href="/home/me/x.pdf"', r"C:\Users\me", "lib/site-packages"]
)
def test_a_local_path_would_be_seen(text):
    assert LOCAL_PATH.search(text)


def test_without_the_package_the_first_cell_says_how_to_install_it(tmp_path):
    result = run(sys.executable, "-I", "-S", "-c", install_cell(), cwd=tmp_path)
    assert result.returncode == 1
    assert result.stdout.splitlines()[-1].endswith('In a clone of the repository, run: pip install ".[book]"')


def test_on_colab_the_first_cell_installs_from_the_repository_and_holds_what_is_imported(tmp_path, monkeypatch):
    config, commands = tmp_path / "_config.yml", []
    config.write_text(yaml.safe_dump({"repository": {"url": "https://example.org/owner/name/", "branch": "trunk"}}))
    cell = install_cell(config)
    monkeypatch.setitem(sys.modules, "google.colab", sys)
    monkeypatch.setattr(subprocess, "check_call", lambda words: commands.append((words, Path(words[-2]).read_text())))
    exec(cell, {})  # noqa: S102
    assert commands == []
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    exec(cell, {})  # noqa: S102
    requirement = "bbb[experiments,nuts] @ git+https://example.org/owner/name@trunk"
    [(words, pins)] = commands
    assert [*words[:-2], words[-1]] == [sys.executable, "-m", "pip", "install", "--constraint", requirement]
    assert f"numpy=={numpy.__version__}" in pins.splitlines()  # imported, so it must stay
    assert "ruff==" not in pins
