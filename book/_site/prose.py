"""Glues numbers into a notebook's Markdown, in a form that reads as plain text wherever the notebook is opened.

In ``<span data-fact="error[mixture]:.2f">1.38</span>`` the attribute is a field for ``str.format``, and its names are
those of the script ``facts/CHAPTER.py``. That script reads shipped records only, and asserts what the prose says of
them. So no profile, and no change that a reader makes to the notebook, can fail those checks. Each has the form
``assert condition, "a phrase of the sentence, word for word"``.
"""

import ast
import re
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from bbb_experiments.errors import UserError

FOLDER = Path(__file__).resolve().parent / "facts"
FACT = re.compile(r'<span data-fact="([^"]+)">.*?</span>', re.DOTALL)


def checked_facts(script: Path) -> dict[str, Any]:
    """The names that the script defines. It goes on after a failed check, so that one message can name them all."""
    names: dict[str, Any] = {}
    failures = []
    for statement in ast.parse(script.read_text(encoding="utf-8")).body:
        place = f"facts/{script.name}, line {statement.lineno}"
        try:
            exec(compile(ast.Module([statement], []), script, "exec", optimize=0), names)  # noqa: S102
        except AssertionError as phrase:
            failures.append(f'{script.stem}.ipynb says "{phrase}", which no longer holds ({place})')
        except Exception as error:
            if not failures:
                raise
            failures.append(f"the later checks could not be made: {error!r} ({place})")
            break
    if failures:
        raise UserError("\n".join(failures))
    return names


def _unquoted(script: Path, notebook: NotebookNode) -> list[str]:
    """A check whose phrase is not on the page no longer guards a sentence."""
    page = _words(" ".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown"))
    checks = (node for node in ast.walk(ast.parse(script.read_text(encoding="utf-8"))) if isinstance(node, ast.Assert))
    phrases = {check.lineno: getattr(check.msg, "value", "") for check in checks}
    return [
        f'facts/{script.name}, line {line}, checks "{phrase}", which {script.stem}.ipynb does not say'
        for line, phrase in phrases.items()
        if not phrase or _words(phrase) not in page
    ]


def _words(markdown: str) -> str:
    """Without markup and line breaks."""
    return " ".join(re.sub(r"</?span[^>]*>|\]\([^)]*\)|[][*`]", "", markdown).split())


def glue(notebook: NotebookNode, chapter: str, folder: Path = FOLDER) -> None:
    """Run the chapter's checks, and bring each of its numbers up to date."""
    script = folder / f"{chapter}.py"
    names = checked_facts(script) if script.is_file() else {}

    def filled(fact: re.Match[str]) -> str:
        try:
            text = f"{{{fact[1]}}}".format_map(names)
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            raise UserError(f"{script.name} does not give the fact {fact[1]!r}: {error!r}") from error
        if "\n" in text:
            raise UserError(f"{script.name} gives several lines for the fact {fact[1]!r}; is its name used twice?")
        return f'<span data-fact="{fact[1]}">{text}</span>'

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = FACT.sub(filled, cell.source)
    if script.is_file() and (faults := _unquoted(script, notebook)):
        raise UserError("\n".join(faults))
