"""Keeps the code on a page the same as the code that ``bbb-reproduce`` runs.

A *listing* is a cell that starts ``# From bbb_experiments.MODULE``. It holds that module's own text of each function,
class or constant that it names. To change one for good, edit the module and run ``make notebooks``.
"""

import ast
import inspect
import re
from importlib import import_module
from types import ModuleType

from nbformat import NotebookNode

HEADING = re.compile(r"# From (bbb_experiments[\w.]*)\n")


def module_of(cell: NotebookNode) -> ModuleType | None:
    """None if the cell is no listing."""
    heading = HEADING.match(cell.source) if cell.cell_type == "code" else None
    return import_module(heading[1]) if heading else None


def definitions(source: str) -> dict[str, str]:
    """The text of each name that the source defines at its top level, with its decorators."""
    lines, found = source.splitlines(), {}
    for node in ast.parse(source).body:
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
            ):
                found[name] = "\n".join(lines[first - 1 : node.end_lineno])
    return found


def update(notebook: NotebookNode) -> None:
    """Copy each listing afresh from its module."""
    for cell in notebook.cells:
        if module := module_of(cell):
            own = definitions(inspect.getsource(module))
            if missing := [name for name in definitions(cell.source) if name not in own]:
                raise ValueError(f"a listing shows {missing[0]}, which {module.__name__} does not define")
            texts = [own[name] for name in definitions(cell.source)]
            cell.source = f"# From {module.__name__}\n" + "\n\n\n".join(texts)
