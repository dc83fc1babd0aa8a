"""The script behind ``make notebooks`` and ``make numbers``, on tiny chapters in a repository of their own."""

import os
import shutil
from functools import partial

import nbformat
import prose
import pytest
import refresh
from book_tools import ROOT, code_cells, commit_all, run, tool, write_notebook
from chapters import BOOK, GPU_NOTEBOOK
from nbformat.v4 import new_markdown_cell, new_output

from bbb_experiments.errors import UserError

LISTING = "# From bbb_experiments.regression.curve\nEDGE = 9"
COMMIT = "0123456789" * 4


@pytest.fixture
def chapter(tmp_path, monkeypatch):
    """A committed chapter with a stale listing and a stale number."""
    tool("git")
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(prose, "glue", partial(prose.glue, folder=tmp_path))
    monkeypatch.setattr(refresh, "GPU_NOTEBOOK", tmp_path / GPU_NOTEBOOK.name)
    monkeypatch.setattr(refresh.provenance, "commit", lambda: COMMIT)
    shutil.copy(GPU_NOTEBOOK, tmp_path)
    (tmp_path / "tiny.py").write_text("answer = 42")
    notebook = nbformat.read(path := write_notebook(tmp_path / "tiny.ipynb", LISTING, "print(EDGE)"), as_version=4)
    notebook.cells.append(new_markdown_cell('It is <span data-fact="answer">7</span>.'))
    nbformat.write(notebook, path)
    commit_all(tmp_path)
    return path


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))
    return path.read_text()


def test_a_refresh_renews_the_listing_the_number_and_the_output_and_shows_what_it_rewrote(chapter, capsys):
    edit(chapter, "It is", "Now it is")
    refresh.notebooks([chapter])
    assert code_cells(chapter)[-1].outputs[0].text == "0.5\n"
    assert nbformat.read(chapter, as_version=4).cells[-1].source == 'Now it is <span data-fact="answer">42</span>.'
    assert "-EDGE = 9\n+EDGE = 0.5" in capsys.readouterr().out


@pytest.mark.parametrize("text", ["EDGE = 9", "import find_spec"], ids=["listing", "install cell"])
def test_an_edit_of_a_copied_cell_that_git_does_not_hold_is_refused(text, chapter):
    edited = edit(chapter, text, f"{text}  # mine")
    with pytest.raises(UserError, match=r"(?s)a cell of tiny\.ipynb has been edited.*# mine"):
        refresh.notebooks([chapter])
    assert chapter.read_text() == edited


def test_the_numbers_change_nothing_else_and_go_on_past_a_chapter_that_fails(chapter):
    failing = write_notebook(chapter.with_name("failing.ipynb"))
    failing.with_suffix(".py").write_text('assert 1 > 2, "one is more"')
    edited = edit(chapter, "EDGE = 9", "EDGE = 8")
    with pytest.raises(UserError, match=r'failing\.ipynb says "one is more"'):
        refresh.numbers([failing, chapter])
    assert chapter.read_text() == edited.replace(">7<", ">42<")


def test_uncommitted_code_is_refused_before_anything_changes(chapter, monkeypatch):
    monkeypatch.setattr(refresh.provenance, "commit", lambda: f"{COMMIT}-dirty")
    before = chapter.read_text()
    with pytest.raises(UserError, match="commit your changes"):
        refresh.notebooks([chapter])
    assert chapter.read_text() == before


def test_an_edit_during_the_run_is_neither_lost_nor_cited_and_the_other_chapters_are_kept(chapter, monkeypatch):
    dirty, sound = (write_notebook(chapter.with_name(f"{name}.ipynb")) for name in ("dirty", "sound"))

    def execute_all(copies, _folder):
        for source, target in copies.items():
            notebook = nbformat.read(source, as_version=4)
            notebook.cells[1].outputs = [new_output("stream", text=COMMIT + "-dirty" * (source == dirty))]
            nbformat.write(notebook, target)
        edit(chapter, "It is", "Now it is")

    monkeypatch.setattr(refresh, "execute_all", execute_all)
    with pytest.raises(UserError, match=r"edited during the run: tiny\.ipynb, dirty\.ipynb$"):
        refresh.outputs([chapter, dirty, sound])
    assert "Now it is" in chapter.read_text()
    assert [COMMIT in path.read_text() for path in (chapter, dirty, sound)] == [False, False, True]


def test_a_chapter_is_chosen_by_its_name():
    assert refresh.chosen(["pruning"]) == [BOOK / "pruning.ipynb"]
    assert set(refresh.chosen([])) == set(BOOK.glob("*.ipynb"))
    with pytest.raises(UserError, match="no chapter 'prunning'; the chapters are index, "):
        refresh.chosen(["prunning"])


@pytest.mark.parametrize(("target", "arguments"), [("notebooks", "pruning"), ("numbers", "--numbers pruning")])
def test_make_passes_the_chapter_on(target, arguments):
    result = run(tool("make"), "--silent", target, "CHAPTER=pruning", "PYTHON=echo", cwd=ROOT)
    assert result.stdout == f"book/_site/refresh.py {arguments}\n"
