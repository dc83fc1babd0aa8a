"""Executes the book's notebooks. As a script, it refreshes the outputs that are committed with them."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import papermill
import yaml
from nbformat import NotebookNode
from traitlets.config import Config

BOOK = Path(__file__).resolve().parents[1]
CONFIG = BOOK.parent / "_config.yml"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}

INSTALL_CELL = """\
# This notebook needs the book's package. In a clone of the repository: pip install ".[book]"
import subprocess
import sys
from importlib.util import find_spec

repository = "{repository}"
if not (find_spec("bbb") and find_spec("bbb_experiments")):
    if not (repository and "google.colab" in sys.modules):
        raise ModuleNotFoundError('The package is missing. In a clone of the repository, run: pip install ".[book]"')
    subprocess.check_call([sys.executable, "-m", "pip", "install", f"bbb[experiments,nuts] @ git+{{repository}}"])"""


def install_cell(config: Path = CONFIG) -> str:
    """The first code cell of every notebook, which knows the repository's address if the book does."""
    repository = yaml.safe_load(config.read_text(encoding="utf-8"))["repository"]
    return INSTALL_CELL.format(
        repository=repository["url"] and f"{repository['url'].rstrip('/')}@{repository['branch']}"
    )


def execute(source: Path, folder: Path, config: Path = CONFIG) -> NotebookNode:
    """Run a copy of a notebook in ``folder``, under this process's ``BBB_*`` variables, and return the copy."""
    notebook = nbformat.read(source, as_version=4)
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        if "install" in cell.metadata.get("tags", []):
            cell.source = install_cell(config)
    print(f"Executing {source.name}", end=" ", flush=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        nbformat.write(notebook, copy := Path(scratch, source.name))
        # Where it can, the kernel listens on private socket files rather than on TCP ports.
        sockets = {"transport": "ipc", "ip": str(Path(scratch, "kernel"))} if os.name == "posix" else {}
        try:
            executed = papermill.execute_notebook(
                copy, None, kernel_name="python3", cwd=folder, progress_bar=False, config=Config(KernelManager=sockets)
            )
        except papermill.PapermillExecutionError as error:
            details = error.evalue if error.ename == "ParameterError" else error
            sys.exit(f"\n{source.name} failed: {details}")
    print(f"({time.monotonic() - start:.0f} s)")
    return without_traces(executed)


def without_traces(notebook: NotebookNode) -> NotebookNode:
    """Drop the timings and paths that execution leaves in the metadata, and number the cells' ids."""
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python", "pygments_lexer": "ipython3"}}
    notebook.nbformat_minor = 5
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {key: value for key, value in cell.metadata.items() if key in ("tags", "mystnb") and value}
    return notebook


def refresh(path: Path) -> None:
    """Replace a notebook's outputs by those of a fresh run in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        nbformat.write(execute(path, Path(folder)), path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Refresh the notebooks' outputs, under the recorded profile.")
    parser.add_argument("notebooks", nargs="*", type=Path, default=sorted(BOOK.glob("*.ipynb")))
    os.environ.update(BBB_PROFILE="recorded", BBB_DEVICE="cpu")
    for name in ("BBB_OUT", "BBB_DATA"):
        os.environ.pop(name, None)
    for path in parser.parse_args().notebooks:
        refresh(path)
