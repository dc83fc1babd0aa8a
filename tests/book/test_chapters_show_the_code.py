"""The code on a page is the code that ``bbb-reproduce`` runs, and a reader's change to it shows its effect."""

import ast
import builtins
import dis
import inspect
import re
from types import CodeType

import listings
import matplotlib as mpl
import nbformat
import pandas as pd
import pytest
from chapters import BOOK
from nbformat.v4 import new_code_cell, new_notebook

from bbb_experiments import registry
from bbb_experiments.errors import UserError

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
    with pytest.raises(UserError, match="twin"):
        listings.update(new_notebook(cells=[new_code_cell(f"{heading}def twin(): ...")]))


PRIORS = {  # a line of each chapter's settings, and the table of numbers behind the reader's figure
    "classification": ("neg_log_sigma1=1,", "neg_log_sigma1=4,", "your-training"),
    "pruning": ("neg_log_sigma1=2,", "neg_log_sigma1=4,", "your-pruning"),
    "regression": ('"gaussian": {"neg_log_sigma1": 0,', '"gaussian": {"neg_log_sigma1": 4,', "your-band"),
    "bandits": ("neg_log_sigma1=0,", "neg_log_sigma1=4,", "your-agent"),
}


@each_result_chapter
def test_a_reader_who_changes_the_prior_gets_their_own_run(name, any_data, tmp_path, monkeypatch):
    """Under the default profile. The runs are cut short, and the book's own exhibits are left to nbval."""
    before, after, exhibit = PRIORS[name]
    cells = [cell for cell in read(name).cells if cell.cell_type == "code"][2:]
    [settings] = (cell for cell in cells if before in cell.source)
    settings.source = settings.source.replace(before, after).replace("range(10, 20)", "range(10, 11)")
    settings.source += (
        "\nSHORT = {'steps': 30}" if name == "bandits" else "\nSHORT = dict(units=8, epochs=2, train_size=500)"
    )
    settings.source = settings.source.replace('"epochs": 800', '"epochs": 20')
    [mine] = (cell for cell in cells if cell.source.startswith("mine = "))
    needed = [cell for cell in cells[: cells.index(mine)] if not re.search(r"book\.(show|explore)\(", cell.source)]
    shown, page = [], {"profile": "recorded", "data": any_data, "device": None, "out": tmp_path}
    monkeypatch.setenv("BBB_AS_PUBLISHED", "0")
    monkeypatch.setattr("bbb_experiments.notebook.display", lambda data, **_: shown.append(data))
    with mpl.rc_context():
        exec("\n".join(cell.source for cell in [*needed, mine]), page)  # noqa: S102
    assert "<code>neg_log_sigma1=4.0</code>" in shown[-1]["text/html"]  # the caption of the reader's figure
    assert ("No record ships" if name == "regression" else "You have set `neg_log_sigma1=4.0`") in str(shown)
    assert "yours" in pd.read_csv(tmp_path / f"{exhibit}.csv").to_string().lower()
