"""Refreshes what is committed with the notebooks: the numbers in their prose, their copied cells, and their outputs."""

import argparse
import difflib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import listings
import nbformat
import prose
import torch
from chapters import GPU_NOTEBOOK, execute_all, fill_addresses, listed_pages, notebooks_among
from nbformat import NotebookNode

from bbb_experiments.errors import UserError
from bbb_experiments.runs import provenance

DIRTY = re.compile(r"\b[0-9a-f]{12,}-dirty")


def numbers(paths: list[Path]) -> None:
    """Check each chapter's prose, and rewrite the numbers in it. A chapter whose checks fail is left as it is."""
    failures = []
    for path in paths:
        notebook = nbformat.read(path, as_version=4)
        before = [cell.source for cell in notebook.cells]
        try:
            prose.glue(notebook, path.stem)
        except UserError as error:
            failures.append(str(error))
        else:
            save(notebook, path, before)
    if failures:
        raise UserError("\n".join(failures))


def copied_cells(path: Path) -> None:
    """Copy the listings from their modules, and the addresses from the configuration. Only what git holds may go."""
    notebook = nbformat.read(path, as_version=4)
    before = [cell.source for cell in notebook.cells]
    listings.update(notebook)
    fill_addresses(notebook)
    safe = committed_cells(path)
    for old, cell in zip(before, notebook.cells, strict=True):
        if old != cell.source and old not in safe:
            raise UserError(
                f"a cell of {path.name} has been edited, but it is a copy, and would be rewritten like this:\n"
                f"{difference(old, cell.source)}\n"
                "Make the edit at its source (the module that the cell names, or else _config.yml or "
                "book/_site/chapters.py), or commit the notebook to let the cell be rewritten."
            )
    save(notebook, path, before)


def outputs(paths: list[Path]) -> None:
    """Replace the outputs by those of a run under ``recorded``, with no data."""
    os.environ.update(BBB_PROFILE="recorded", BBB_DEVICE="cpu", BBB_AS_PUBLISHED="1")
    for name in ("BBB_OUT", "BBB_DATA"):
        os.environ.pop(name, None)
    before = {path: path.read_bytes() for path in paths}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BBB_CACHE"] = str(Path(folder, "cache"))
        copies = {path: Path(folder, path.name) for path in paths}
        try:
            execute_all(copies, Path(folder))
        finally:  # one chapter's failure does not cost the others their runs
            spoilt = [
                path.name for path, copy in copies.items() if copy.exists() and not keep(copy, path, before[path])
            ]
    if spoilt:
        raise UserError(f"not refreshed, as the notebook or the code was edited during the run: {', '.join(spoilt)}")


def keep(executed: Path, path: Path, before: bytes) -> bool:
    """Put the executed notebook in place, unless that would undo an edit or cite code that no commit holds."""
    cells = nbformat.read(executed, as_version=4).cells
    if path.read_bytes() != before or DIRTY.search(str([cell.get("outputs") for cell in cells])):
        return False
    path.write_bytes(executed.read_bytes())
    return True


def notebooks(paths: list[Path]) -> None:
    if provenance.commit().endswith("-dirty"):
        raise UserError(
            "the outputs cite the commit of bbb and book/bbb_experiments, so commit your changes there first"
        )
    for path in [*paths, GPU_NOTEBOOK]:
        copied_cells(path)
    numbers(paths)
    outputs(paths)


def committed_cells(path: Path) -> list[str]:
    shown = subprocess.run(["git", "show", f"HEAD:./{path.name}"], cwd=path.parent, capture_output=True, check=False)
    return [] if shown.returncode else [cell.source for cell in nbformat.reads(shown.stdout.decode(), 4).cells]


def save(notebook: NotebookNode, path: Path, before: list[str]) -> None:
    """Write the notebook if any cell's source has changed, and show the change."""
    changes = [difference(old, cell.source) for old, cell in zip(before, notebook.cells, strict=True)]
    if any(changes):
        print(f"Rewrote in {path.name}:", *filter(None, changes), sep="\n", flush=True)
        nbformat.write(notebook, path)


def difference(old: str, new: str) -> str:
    return "\n".join([*difflib.unified_diff(old.split("\n"), new.split("\n"), n=0, lineterm="")][2:])


def chosen(names: list[str]) -> list[Path]:
    """The chapters with these names, or all of them."""
    chapters = {path.stem: path for path in notebooks_among(listed_pages())}
    if unknown := [name for name in names if name not in chapters]:
        raise UserError(f"there is no chapter {unknown[0]!r}; the chapters are {', '.join(chapters)}")
    return [path for name, path in chapters.items() if name in names or not names]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chapters", nargs="*", help="such as pruning; by default, all")
    parser.add_argument("--numbers", action="store_true", help="only the numbers in the prose: execute no notebook")
    arguments = parser.parse_args()
    torch.set_num_threads(
        1
    )  # the checks run here first, and OpenMP's threads would hang the workers that are then forked
    try:
        (numbers if arguments.numbers else notebooks)(chosen(arguments.chapters))
    except UserError as error:
        sys.exit(f"error: {error}")
