"""Executes the book's notebooks."""

import os
import tempfile
import time
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import chdir
from pathlib import Path

import nbformat
import papermill
import prose
import yaml
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from traitlets.config import Config

from bbb_experiments.errors import UserError
from bbb_experiments.workspace import Workspace

BOOK = Path(__file__).resolve().parents[1]
CONFIG = BOOK.parent / "_config.yml"
GPU_NOTEBOOK = BOOK / "colab" / "test-gpu.ipynb"  # no chapter: it runs the chapters' tests
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
FOLDED = {"hide-input", "hide-cell", "remove-input", "remove-cell"}  # the tags of cells that only keep the books

INSTALL_CELL = """\
{imports}from importlib.util import find_spec

{on_colab}if not find_spec("bbb_experiments"):
    raise ModuleNotFoundError('The package is missing. In a clone of the repository, run: pip install ".[book]"')"""
ON_COLAB = """\
if "google.colab" in sys.modules and not find_spec("bbb_experiments"):
    held = f"numpy=={{version('numpy')}}"  # Colab has imported it already, so it must not be upgraded
    %pip install --quiet "bbb[experiments,nuts] @ git+{address}" {{held}}
"""
USER_ERRORS = ("UserError", "ParameterError", "DataError", "RecordError", "MissingExtra", "OutOfMemory")


def listed_pages() -> list[Path]:
    """The source of each page in the table of contents."""
    toc = yaml.safe_load((BOOK / "_toc.yml").read_text(encoding="utf-8"))
    return [BOOK / toc["root"], *(BOOK / chapter["file"] for part in toc["parts"] for chapter in part["chapters"])]


def notebooks_among(pages: list[Path]) -> list[Path]:
    return [page for page in pages if page.suffix == ".ipynb"]


def install_cell(config: Path = CONFIG) -> str:
    """The source of a cell tagged ``install``. If the book knows its repository, Colab installs the package from there."""
    repository = yaml.safe_load(config.read_text(encoding="utf-8"))["repository"]
    if not repository["url"]:
        return INSTALL_CELL.format(imports="", on_colab="")
    address = f"{repository['url'].rstrip('/')}@{repository['branch']}"
    return INSTALL_CELL.format(
        imports="import sys\nfrom importlib.metadata import version\n", on_colab=ON_COLAB.format(address=address)
    )


def fill_addresses(notebook: NotebookNode, config: Path = CONFIG) -> None:
    """Write the cells that hold the repository's address, if the notebook has any."""
    repository = yaml.safe_load(config.read_text(encoding="utf-8"))["repository"]
    for cell in notebook.cells:
        if "install" in (tags := cell.metadata.get("tags", [])):
            cell.source = install_cell(config)
        elif "repository" in tags:
            cell.source = f'repository, branch = "{repository["url"]}", "{repository["branch"]}"'


def share_cores(profile: str, cores: int, jobs: int) -> tuple[int, dict[str, str]]:
    """How many notebooks to execute at once, and their environment, so that ``jobs`` processes share the cores.

    The long profiles spend their time in runs that several chapters need. A second chapter would only wait for the
    first, so there the runs go side by side instead.
    """
    if profile in ("quick", "paper"):
        return 1, {"BBB_JOBS": str(jobs)}
    return jobs, {"BBB_JOBS": "1", "OMP_NUM_THREADS": str(max(1, cores // jobs))}


def usable_cores() -> int:
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(threads))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def execute_all(copies: dict[Path, Path], folder: Path, config: Path = CONFIG) -> dict[str, int]:
    """Execute each notebook in ``folder``, write it to the path that it maps to, and return the seconds that each took.

    The first failure ends it.
    """
    cores = usable_cores()
    os.environ["BBB_JOBS"] = os.environ.get("BBB_JOBS") or str(min(2, cores, len(copies) or 1))
    with chdir(folder):
        workspace = Workspace.open()
    at_once, environment = share_cores(workspace.profile, cores, workspace.jobs)
    os.environ.update(environment)
    waiting = list(copies.items())[::-1]
    running: set[Future[dict[str, int]]] = set()
    seconds: dict[str, int] = {}
    with ProcessPoolExecutor(at_once) as pool:  # not threads, because papermill changes the working directory
        while waiting or running:
            while waiting and len(running) < at_once:
                running.add(pool.submit(execute, *waiting.pop(), folder, config))
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for future in finished:
                seconds |= future.result()
    return {source.stem: seconds[source.stem] for source in copies}


def execute(source: Path, target: Path, folder: Path, config: Path) -> dict[str, int]:
    notebook = nbformat.read(source, as_version=4)
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    fill_addresses(notebook, config)
    prose.glue(notebook, source.stem)
    print(f"Executing {source.name}", flush=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        nbformat.write(notebook, copy := Path(scratch, source.name))
        # Where it can, the kernel listens on private socket files rather than on TCP ports.
        sockets = {"transport": "ipc", "ip": str(Path(scratch, "kernel"))} if os.name == "posix" else {}
        try:
            executed = papermill.execute_notebook(
                copy,
                None,
                kernel_name="python3",
                cwd=folder,
                progress_bar=False,
                config=Config(KernelManager=sockets),
                shutdown_kernel="immediate",  # a graceful one can log the interrupt that it sends as an error
            )
        except papermill.PapermillExecutionError as error:
            for_the_user = error.ename in USER_ERRORS
            raise UserError(f"{source.name} failed: {error.evalue if for_the_user else error}") from None
        except DeadKernelError:
            raise UserError(f"{source.name} failed: its kernel died, perhaps for lack of memory") from None
    nbformat.write(without_traces(executed), target)
    seconds = round(time.monotonic() - start)
    print(f"Finished {source.name} in {seconds} s", flush=True)
    return {source.stem: seconds}


def without_traces(notebook: NotebookNode) -> NotebookNode:
    """Drop the timings and paths that execution leaves in the metadata, number the cells' ids, and fold the bookkeeping."""
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python", "pygments_lexer": "ipython3"}}
    notebook.nbformat_minor = 5
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {key: value for key, value in cell.metadata.items() if key in ("tags", "mystnb") and value}
        if FOLDED & set(cell.metadata.get("tags", [])):
            cell.metadata |= {"jupyter": {"source_hidden": True}, "cellView": "form"}  # for JupyterLab, and for Colab
        if "parameters" in cell.metadata.get("tags", []):
            cell.metadata["mystnb"] = {
                f"code_prompt_{verb}": f"{verb.title()} the parameters" for verb in ("show", "hide")
            }
    return notebook
