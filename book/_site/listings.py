"""Keeps the code on a page the same as the code that ``bbb-reproduce`` runs.

A *listing* is a cell that starts ``# From bbb_experiments.MODULE``. It holds that module's own text of each function,
class or constant that it names. A subclass that the module lacks holds its base's own text of each method that it names.
To change a listing for good, edit the module, commit it, and run ``make notebooks``.
"""

import ast
import inspect
import re
from importlib import import_module
from types import FunctionType, ModuleType

from nbformat import NotebookNode

from bbb_experiments.errors import UserError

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
            texts = [own.get(name) or _subclass(text, module) for name, text in definitions(cell.source).items()]
            cell.source = f"# From {module.__name__}\n" + "\n\n\n".join(texts)


def inherited(text: str, module: ModuleType) -> list[FunctionType]:
    """The base's functions for the methods that a subclass names."""
    heading = text.splitlines()[0]
    match ast.parse(text).body:
        case [ast.ClassDef(bases=[ast.Name(id=base)], body=body)]:
            methods = [getattr(getattr(module, base), part.name) for part in body if isinstance(part, ast.FunctionDef)]
            return [getattr(method, "fget", method) for method in methods]
    raise UserError(f"a listing shows {heading!r}, which {module.__name__} does not define")


def _subclass(text: str, module: ModuleType) -> str:
    return text.splitlines()[0] + "\n" + "\n".join(map(inspect.getsource, inherited(text, module))).rstrip()
