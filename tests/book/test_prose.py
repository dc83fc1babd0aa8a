"""The prose is plain Markdown, and its numbers are those of the shipped records."""

import ast
import re

import nbformat
import prose as site_prose
import pytest
from book_tools import every_chapter
from chapters import BOOK, FOLDED
from nbformat.v4 import new_markdown_cell, new_notebook

from bbb_experiments.errors import UserError


def read(chapter):
    return nbformat.read(chapter, as_version=4)


def prose(notebook):
    return "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


@every_chapter
def test_its_numbers_are_the_records_and_its_statements_hold(chapter):
    site_prose.glue(fresh := read(chapter), chapter.stem)
    assert prose(read(chapter)) == prose(fresh), "run `make numbers`"


def test_a_check_that_quotes_nothing_on_its_page_is_named(tmp_path):
    (tmp_path / "tiny.py").write_text('assert 1, "no band is wide"\nassert 1, "some band"\nassert 1')
    with pytest.raises(UserError) as failure:
        site_prose.glue(new_notebook(cells=[new_markdown_cell("So *some*\nband is wide.")]), "tiny", tmp_path)
    assert str(failure.value).splitlines() == [
        'facts/tiny.py, line 1, checks "no band is wide", which tiny.ipynb does not say',
        'facts/tiny.py, line 3, checks "", which tiny.ipynb does not say',
    ]


@every_chapter
def test_each_check_in_a_folded_cell_says_what_it_guards(chapter):
    cells = [cell for cell in read(chapter).cells if FOLDED & set(cell.metadata.get("tags", []))]
    checks = [node for cell in cells for node in ast.walk(ast.parse(cell.source)) if isinstance(node, ast.Assert)]
    assert [ast.unparse(check) for check in checks if not check.msg] == []


@every_chapter
def test_at_most_a_tenth_of_it_comes_from_code(chapter):
    notebook = read(chapter)
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    computed = sum(len(data.get("text/markdown", "").split()) for data in outputs)
    assert computed <= 0.1 * (computed + len(site_prose.FACT.sub("0", prose(notebook)).split()))


@every_chapter
def test_it_needs_no_sphinx_and_links_to_pages_that_exist(chapter):
    text = prose(read(chapter))
    assert re.findall(r"\{[a-z:]+\}`|```\{|^:::|^\([\w-]+\)=$|\$\$ *\(", text, re.MULTILINE) == []
    assert [link for link in re.findall(r"\]\((?!https://)([^)#]+)", text) if not (BOOK / link).is_file()] == []


@every_chapter
def test_what_the_site_hides_is_folded_in_jupyter(chapter):
    hidden = [cell for cell in read(chapter).cells if FOLDED & set(cell.metadata.get("tags", []))]
    assert all(cell.metadata.jupyter.source_hidden for cell in hidden)


def test_a_stale_number_is_replaced_and_an_unknown_one_named(tmp_path):
    (tmp_path / "tiny.py").write_text("error = {'mixture': 1.326}")
    notebook = new_notebook(cells=[new_markdown_cell('It is <span data-fact="error[mixture]:.2f">9</span>%.')])
    site_prose.glue(notebook, "tiny", tmp_path)
    assert prose(notebook) == 'It is <span data-fact="error[mixture]:.2f">1.33</span>%.'
    with pytest.raises(UserError, match=r"other\.py does not give the fact 'error"):
        site_prose.glue(notebook, "other", tmp_path)


def test_each_failed_check_is_named_until_one_leaves_nothing_to_go_on_with(tmp_path):
    checks = ['assert 1 > 2, "one is more"', 'assert 1 < 2, "one is less"', 'assert [], "it has members"', "[][0]"]
    (tmp_path / "tiny.py").write_text("\n".join(checks))
    with pytest.raises(UserError) as failure:
        site_prose.glue(new_notebook(), "tiny", tmp_path)
    assert str(failure.value).splitlines() == [
        'tiny.ipynb says "one is more", which no longer holds (facts/tiny.py, line 1)',
        'tiny.ipynb says "it has members", which no longer holds (facts/tiny.py, line 3)',
        "the later checks could not be made: IndexError('list index out of range') (facts/tiny.py, line 4)",
    ]


def test_a_fact_of_several_lines_is_refused(tmp_path):
    (tmp_path / "tiny.py").write_text('tries = "a\\nframe"')
    notebook = new_notebook(cells=[new_markdown_cell('<span data-fact="tries">7</span>')])
    with pytest.raises(UserError, match="several lines for the fact 'tries'"):
        site_prose.glue(notebook, "tiny", tmp_path)
