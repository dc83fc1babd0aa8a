"""The code on a page is the code that ``bbb-reproduce`` runs, and a reader's change to it shows its effect."""

import ast
import builtins
import dis
import inspect
from types import CodeType

import listings
import nbformat
import pandas as pd
import pytest
from book_tools import assert_succeeded, papermill
from chapters import BOOK
from nbformat.v4 import new_code_cell, new_notebook

from bbb_experiments import registry

# What each chapter must list.
SHOWN = {
    "classification": {"perceptron", "optimizer_for", "train", "figure2", "figure3"},
    "pruning": {"rankings", "errors_when_pruned", "figure4"},
    "regression": {"perceptron", "train", "run", "figure5"},
    "bandits": {"perceptron", "interact", "values", "learn", "play", "figure6"},
}
each_result_chapter = pytest.mark.parametrize("name", SHOWN)


def read(name):
    return nbformat.read(BOOK / f"{name}.ipynb", as_version=4)


def originals(cell):
    """The package's own function for each that the listing shows."""
    module = listings.module_of(cell)
    for name, text in listings.definitions(cell.source).items():
        if not hasattr(module, name):
            yield from listings.inherited(text, module)
        elif inspect.isclass(thing := getattr(module, name)):
            yield from filter(inspect.isfunction, vars(thing).values())
        else:
            yield inspect.unwrap(thing)


def global_names(code):
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(global_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


@each_result_chapter
def test_each_listing_is_the_packages_text(name):
    listings.update(fresh := read(name))
    assert [cell.source for cell in read(name).cells] == [cell.source for cell in fresh.cells], "run `make notebooks`"


@each_result_chapter
def test_the_listed_code_means_on_the_page_what_it_means_in_the_package(name):
    """The same text could differ by its imports, or by a name that another cell takes over."""
    cells = [cell for cell in read(name).cells if cell.cell_type == "code"][2:]
    shown = [cell for cell in cells if listings.module_of(cell)]
    listed = {each: listings.module_of(cell) for cell in shown for each in listings.definitions(cell.source)}
    statements = [line for cell in cells if cell not in shown for line in ast.parse(cell.source).body]
    imports = [line for line in statements if isinstance(line, ast.Import | ast.ImportFrom)]
    exec(compile(ast.Module(imports, []), name, "exec"), page := {})  # noqa: S102
    page |= {each: getattr(module, each, None) for each, module in listed.items()}
    nodes = [node for line in statements for node in ast.walk(line)]
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    functions = [function for cell in shown for function in originals(cell)]
    assert SHOWN[name] <= {function.__name__ for function in functions}
    for function in functions:
        for used in global_names(function.__code__) - set(dir(builtins)):
            assert page[used] is function.__globals__[used] and used not in assigned, (function, used)


def test_the_command_draws_each_figure_with_a_listed_function():
    cells = [cell for name in SHOWN for cell in read(name).cells if listings.module_of(cell)]
    listed = {function for cell in cells for function in originals(cell)}
    assert {registry.load(registry.RESULTS[f"figure{number}"][2]) for number in range(2, 7)} <= listed


def test_a_listing_that_has_drifted_is_copied_afresh_and_an_unknown_one_refused():
    heading = "# From bbb_experiments.regression.curve\n"
    listings.update(notebook := new_notebook(cells=[new_code_cell(f"{heading}EDGE = 9")]))
    assert notebook.cells[0].source.startswith(f"{heading}EDGE = 0.5")
    with pytest.raises(ValueError, match="twin"):
        listings.update(new_notebook(cells=[new_code_cell(f"{heading}def twin(): ...")]))


PRIORS = {  # a line of each chapter's settings, and the table of numbers behind the reader's figure
    "classification": ("neg_log_sigma1=2,", "neg_log_sigma1=4,", "your-training"),
    "pruning": ("neg_log_sigma1=2,", "neg_log_sigma1=4,", "your-pruning"),
    "regression": ('"gaussian": {"neg_log_sigma1": 0,', '"gaussian": {"neg_log_sigma1": 4,', "your-band"),
    "bandits": ("neg_log_sigma1=0,", "neg_log_sigma1=4,", "your-agent"),
}


@each_result_chapter
def test_a_reader_who_changes_the_prior_gets_their_own_run(name, any_data, tmp_path):
    """Under the default profile. The runs are cut short, and nothing else is changed."""
    before, after, exhibit = PRIORS[name]
    notebook = read(name)
    [settings] = (cell for cell in notebook.cells if before in cell.source and cell.cell_type == "code")
    settings.source = settings.source.replace(before, after).replace("range(10)", "range(1)")
    settings.source += (
        "\nSHORT = {'steps': 30}" if name == "bandits" else "\nSHORT = dict(units=8, epochs=2, train_size=500)"
    )
    settings.source = settings.source.replace('"epochs": 800', '"epochs": 20')
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    assert_succeeded(papermill("changed.ipynb", tmp_path, {"data": any_data}, BBB_AS_PUBLISHED=0))
    executed = (tmp_path / "executed.ipynb").read_text(encoding="utf-8")
    assert "<code>neg_log_sigma1=4.0</code>" in executed  # the caption of the reader's figure
    assert ("No record ships" if name == "regression" else "You have set `neg_log_sigma1=4.0`") in executed
    assert "yours" in pd.read_csv(tmp_path / "bbb-results" / f"{exhibit}.csv").to_string().lower()
