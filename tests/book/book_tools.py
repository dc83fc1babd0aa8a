"""Running the book's tools as a reader does, and tiny notebooks to run them on."""

import os
import re
import shutil
import subprocess
import sys

import nbformat
import pytest
from chapters import BOOK, KERNEL, install_cell, listed_pages, notebooks_among
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from bbb_experiments.config import switch

ROOT = BOOK.parent
PARAMETERS = ("profile", "data", "device", "out")
OPENING = "from bbb_experiments.notebook import open_chapter\n\nbook = open_chapter(profile, data, device, out)"
STAND_IN = {"PYTHONSTARTUP": ROOT / "tests" / "book" / "with_stand_in.py"}  # a notebook then has the device "standin"

every_chapter = pytest.mark.parametrize("chapter", notebooks_among(listed_pages()), ids=lambda path: path.stem)


def lacking(what):
    (pytest.fail if switch("BBB_REQUIRE_TOOLS") else pytest.skip)(f"needs {what}")


def tool(*names):
    """The path of the first of these programs that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or lacking(names[0])


def run(*command, cwd, **variables):
    """Run a command, with its two streams joined. It inherits no folder, profile or option from this test run."""
    dropped = ("PYTEST_", "BBB_DATA", "BBB_OUT", "BBB_PROFILE", "BBB_JOBS", "MAKE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    environment |= {name: str(value) for name, value in variables.items()}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    return subprocess.run(list(map(str, command)), cwd=cwd, env=environment, check=False, **options)


def assert_succeeded(result):
    if result.returncode:
        pytest.fail(result.stdout[-20_000:], pytrace=False)


def papermill(notebook, folder, parameters, **variables):
    """Execute the notebook from ``folder``, into ``executed.ipynb`` there."""
    options = [word for name, value in parameters.items() for word in ("-p", name, value)]
    options += ["--no-progress-bar", "--no-request-save-on-cell-execute"]
    return run(sys.executable, "-m", "papermill", notebook, "executed.ipynb", *options, cwd=folder, **variables)


def nbval(notebook, *, strict, **variables):
    """Execute the notebook where it lies. If ``strict``, compare the outputs with those that it holds."""
    options = ["--nbval" if strict else "--nbval-lax", "--nbval-current-env", "-rA", "--color=no"]
    options += ["-p", "nbval.plugin", "-p", "no:cacheprovider"]
    variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    return run(sys.executable, "-m", "pytest", notebook.name, *options, cwd=notebook.parent, **variables)


def verdicts(result):
    """Whether nbval, which failed, passed each cell after the install and parameters cells."""
    assert result.returncode == 1, result.stdout
    words = {
        int(cell): word for word, cell in re.findall(r"^(PASSED|FAILED) .*::Cell (\d+)", result.stdout, re.MULTILINE)
    }
    return [words[cell] == "PASSED" for cell in range(2, len(words))]


def write_notebook(path, *sources):
    """A chapter with these code cells after its install and parameters cells."""
    cells = [
        new_markdown_cell("# A tiny chapter"),
        new_code_cell(install_cell(), metadata={"tags": ["install", "remove-cell"]}),
        new_code_cell("\n".join(f"{name} = None" for name in PARAMETERS), metadata={"tags": ["parameters"]}),
        *map(new_code_cell, sources),
    ]
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": KERNEL}), path)
    return path


def commit_all(folder):
    """Commit what the folder holds, in a repository of its own."""
    author = "-c", "user.name=A reader", "-c", "user.email=reader@example.org"
    for command in ("init", "--initial-branch", "trunk"), ("add", "."), (*author, "commit", "--message", "Save"):
        assert_succeeded(run("git", *command, cwd=folder))


def uses_the_experiments(path):
    """False of a chapter that needs ``bbb`` alone. It has no install cell and no profile."""
    return any("bbb_experiments" in cell.source for cell in code_cells(path))


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
