"""papermill and nbval, run as they are on the chapters, fail when a number or a cell is broken."""

import shutil

import nbformat
import pytest
from book_tools import OPENING, code_cells, nbval, papermill, verdicts, write_notebook
from chapters import BOOK
from nbformat.v4 import new_output

from bbb_experiments.presentation.page import varying


def page(first, between, last, inner=0):
    """Two marked regions, the first of which holds another, with a number between them."""
    return f"{varying(f'{varying(inner)} {first}')} {between} {varying(last)}"


def picture(pixels, alt):
    return f'<img src="data:image/png;base64,{pixels}" alt="{alt}">'


# The kind of output, what is committed, what the cell gives now, and whether nbval should pass it.
CASES = {
    "same number": ("stdout", "1.32", "1.32", True),
    "printed number": ("stdout", "1.32", "1.33", False),
    "number in prose": ("text/markdown", "It is 1.32%.", "It is 1.33%.", False),
    "number in a table": ("text/html", "<td>1.32</td>", "<td>1.33</td>", False),
    "marked numbers": ("text/html", page(1, 2, 3, inner=4), page(5, 2, 6, inner=7), True),
    "marked numbers in prose": ("text/markdown", varying(1.32), varying(1.33), True),
    "number between marked ones": ("text/html", page(1, 2, 3), page(1, 9, 3), False),
    "pixels": ("text/html", picture("AAAA", "A curve"), picture("BBBB", "A curve"), True),
    "pixels of an image output": ("image/png", "AAAA", "BBBB", True),
    "text after pixels": ("text/html", picture("AAAA", "A curve"), picture("AAAA", "A line"), False),
    "remark on the machine": ("stderr", "", "no compiler", True),
}
BROKEN_CELLS = ["assert abs(1.32 - 2) < 0.1", "undefined_name"]


@pytest.fixture(scope="module")
def tampered(tmp_path_factory):
    """A notebook with a cell for each case, and then the broken cells."""
    folder = tmp_path_factory.mktemp("tampered")
    shutil.copy(BOOK / "conftest.py", folder)
    sources, outputs = [], []
    for kind, committed, now, _ in CASES.values():
        if "/" in kind:
            sources.append(f"display({ {kind: now}!r}, raw=True)")
            outputs.append(new_output("display_data", {kind: committed}))
        else:
            sources.append(f"import sys; print({now!r}, end='', file=sys.{kind}, flush=True)")
            outputs.append(new_output("stream", name=kind, text=committed))
    path = write_notebook(folder / "tampered.ipynb", *sources, *BROKEN_CELLS)
    notebook = nbformat.read(path, as_version=4)
    for cell, output in zip(notebook.cells[3:], outputs, strict=False):
        cell.update(execution_count=1, outputs=[output])
    nbformat.write(notebook, path)
    return path


def passed_cells(result):
    """Whether each case passed, and then whether each broken cell did."""
    return dict(zip([*CASES, *BROKEN_CELLS], verdicts(result), strict=True))


def test_strict_nbval_fails_on_just_the_broken_numbers_and_cells(tampered):
    expected = {name: case[-1] for name, case in CASES.items()} | dict.fromkeys(BROKEN_CELLS, False)
    assert passed_cells(nbval(tampered, strict=True)) == expected


def test_lax_nbval_fails_on_a_broken_assertion_or_cell(tampered):
    assert passed_cells(nbval(tampered, strict=False)) == dict.fromkeys(CASES, True) | dict.fromkeys(
        BROKEN_CELLS, False
    )


def test_papermill_fails_on_a_broken_assertion(tmp_path):
    result = papermill(write_notebook(tmp_path / "broken.ipynb", BROKEN_CELLS[0]), tmp_path, {"profile": "smoke"})
    assert result.returncode == 1 and "AssertionError" in result.stdout.strip().splitlines()[-1]


def test_a_misspelling_gives_one_clear_line(tmp_path):
    line = "error: unknown parameter 'profil'; this notebook takes profile, data, device, out"
    result = papermill(write_notebook(tmp_path / "tiny.ipynb", OPENING), tmp_path, {"profil": "quick"})
    assert result.returncode == 1 and result.stdout.strip().splitlines()[-1] == line
    (error,) = code_cells(tmp_path / "executed.ipynb")[-1].outputs
    assert error.traceback == [line]
