"""Glues numbers into a notebook's Markdown, in a form that reads as plain text wherever the notebook is opened.

In ``<span data-fact="error[mixture]:.2f">1.38</span>`` the attribute is a field for ``str.format``, and its names are
those of the script ``facts/CHAPTER.py``. That script reads shipped records only, and asserts what the prose says of
them. So no profile, and no change that a reader makes to the notebook, can fail those checks.
"""

import re
import runpy
from pathlib import Path

from nbformat import NotebookNode

FOLDER = Path(__file__).resolve().parent / "facts"
FACT = re.compile(r'<span data-fact="([^"]+)">.*?</span>', re.DOTALL)


def glue(notebook: NotebookNode, chapter: str, folder: Path = FOLDER) -> None:
    """Run the chapter's checks, and bring each of its numbers up to date."""
    script = folder / f"{chapter}.py"
    names = runpy.run_path(str(script)) if script.is_file() else {}

    def filled(fact: re.Match[str]) -> str:
        try:
            text = f"{{{fact[1]}}}".format_map(names)
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"{script.name} does not give the fact {fact[1]!r}: {error!r}") from error
        if "\n" in text:
            raise ValueError(f"{script.name} gives several lines for the fact {fact[1]!r}; is its name used twice?")
        return f'<span data-fact="{fact[1]}">{text}</span>'

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = FACT.sub(filled, cell.source)
