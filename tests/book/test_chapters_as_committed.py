"""What can be told of the notebooks without executing them. After editing one, run ``make notebooks``."""

import ast
import re
import sys
from types import SimpleNamespace

import numpy
import pytest
import yaml
from book_tools import PARAMETERS, code_cells, every_chapter, run, uses_the_experiments
from chapters import BOOK, install_cell, listed_pages
from IPython.core.inputtransformer2 import TransformerManager
from refresh import DIRTY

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
def test_it_has_one_parameters_cell_which_follows_the_install_cell_if_it_needs_one(chapter):
    cells = code_cells(chapter)
    [parameters] = (
        cell for cell in cells if {"parameters", "injected-parameters"} & set(cell.metadata.get("tags", []))
    )
    defaults = {line.targets[0].id: ast.literal_eval(line.value) for line in ast.parse(parameters.source).body}
    assert "parameters" in parameters.metadata.tags and "device" in defaults
    if uses_the_experiments(chapter):
        assert "install" in cells[0].metadata.tags and cells[0].source == install_cell()
        assert parameters is cells[1] and defaults.items() >= dict.fromkeys(PARAMETERS).items()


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
    assert ("Profile: recorded" in said) == uses_the_experiments(chapter)
    assert LOCAL_PATH.findall("\n".join(said)) == []


@every_chapter
def test_its_outputs_cite_no_dirty_commit(chapter):
    said = [text for cell in code_cells(chapter) for output in cell.outputs for text in texts(output)]
    assert set(DIRTY.findall("\n".join(said))) == set(), "commit the code, and run `make notebooks`"


@pytest.mark.parametrize(
    "text", ["saved to /tmp/a1/x.npz", 'href="/home/me/x.pdf"', r"C:\Users\me", "lib/site-packages"]
)
def test_a_local_path_would_be_seen(text):
    assert LOCAL_PATH.search(text)


def test_without_the_package_the_first_cell_says_how_to_install_it(tmp_path):
    result = run(sys.executable, "-I", "-S", "-c", install_cell(), cwd=tmp_path)
    assert result.returncode == 1
    assert result.stdout.splitlines()[-1].endswith('In a clone of the repository, run: pip install ".[book]"')


def test_on_colab_alone_a_few_lines_install_from_the_repository_and_hold_numpy(tmp_path, monkeypatch):
    config, commands, installed = tmp_path / "_config.yml", [], []
    config.write_text(yaml.safe_dump({"repository": {"url": "https://example.org/owner/name/", "branch": "trunk"}}))
    code = TransformerManager().transform_cell(install_cell(config))

    def magic(name, line):
        commands.append(f"{name} {line.format_map(names)}")
        installed.append("bbb_experiments")

    names = {"get_ipython": lambda: SimpleNamespace(run_line_magic=magic)}
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name in installed)
    with pytest.raises(ModuleNotFoundError, match="In a clone"):
        exec(code, names)  # noqa: S102
    monkeypatch.setitem(sys.modules, "google.colab", sys)
    for _ in "installs", "finds it installed":
        exec(code, names)  # noqa: S102
    requirement = "bbb[experiments,nuts] @ git+https://example.org/owner/name@trunk"
    assert commands == [f'pip install --quiet "{requirement}" numpy=={numpy.__version__}']
    assert len(install_cell(config).splitlines()) < 10
