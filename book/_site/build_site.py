"""Builds the site: papermill executes a copy of each notebook, and Jupyter Book renders the copies."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from addresses import addressed
from chapters import BOOK, CONFIG, execute_all, listed_pages, notebooks_among, usable_cores

from bbb_experiments.errors import UserError
from bbb_experiments.runs import provenance

BIBLIOGRAPHY = BOOK / "bibliography.md"


def stage(pages: list[Path], source: Path, config: Path) -> None:
    """Fill ``source`` with what Sphinx is to read, and note beside it how long each notebook took."""
    shutil.copytree(BOOK / "_site" / "static", source / "_static")
    shutil.copy(BOOK / "references.bib", source)
    for page in pages:
        shutil.copy(page, source)
    cores = usable_cores()
    front_page_last = [*pages[1:], pages[0]]  # its verdicts are on the runs that the chapters make
    seconds = execute_all({page: source / page.name for page in notebooks_among(front_page_last)}, source, config)
    timings = {
        "hardware": provenance.hardware(os.environ.get("BBB_DEVICE") or "cpu"),
        "cores": cores,
        "seconds": seconds,
    }
    profile = os.environ.get("BBB_PROFILE") or "recorded"
    (source.parent / f"timings-{profile}.json").write_text(json.dumps(timings, indent=1) + "\n", encoding="utf-8")


def configure(config: Path, copy: Path) -> Path:
    """Write a copy of the configuration that has its addresses, and pass the site's on to the notebooks' citations."""
    settings = addressed(config, os.environ.get("BBB_GITHUB"))
    extensions = settings["sphinx"]["local_extensions"]
    extensions |= {name: str(config.parent / folder) for name, folder in extensions.items()}
    os.environ["BBB_SITE_URL"] = settings["html"]["baseurl"]
    copy.write_text(yaml.safe_dump(settings), encoding="utf-8")
    return copy


def build(only: list[Path], output: Path, config: Path) -> int:
    source = output / "_build" / "source"
    # The notebooks run in another folder, where a relative path would mean something else.
    os.environ["BBB_OUT"] = os.environ.get("BBB_OUT") or str(output / "bbb-results")
    for name in ("BBB_OUT", "BBB_DATA"):
        if os.environ.get(name):
            os.environ[name] = str(Path(os.environ[name]).expanduser().resolve())

    pages = list(dict.fromkeys([*(page.resolve() for page in only), BIBLIOGRAPHY])) if only else listed_pages()
    if missing := [page.name for page in pages if not page.is_file()]:
        raise UserError(f"no such page: {', '.join(missing)}")
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir(parents=True)
    config = configure(config, source.parent / "config.yml")
    stage(pages, source, config)
    if only:
        toc = {"format": "jb-book", "root": pages[0].name, "chapters": [{"file": page.name} for page in pages[1:]]}
        (source / "_toc.yml").write_text(yaml.safe_dump(toc), encoding="utf-8")
    else:
        shutil.copy(BOOK / "_toc.yml", source)

    for stale in ("html", ".doctrees", "jupyter_execute"):
        shutil.rmtree(output / "_build" / stale, ignore_errors=True)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build", str(source)]
    command += ["--config", str(config), "--path-output", str(output), "--nitpick", "--quiet"]
    # A preview cannot resolve its links to the pages left out, so there a warning is only a warning.
    status = subprocess.call(command if only else [*command, "--warningiserror", "--keep-going"])
    if status == 0:
        print(f"The book is in {output / '_build' / 'html' / pages[0].stem}.html")
    return status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="preview only these pages")
    parser.add_argument("--output", type=Path, default=BOOK.parent, help="the site goes to OUTPUT/_build/html")
    parser.add_argument("--config", type=Path, default=CONFIG)
    arguments = parser.parse_args()
    try:
        sys.exit(build(arguments.pages, arguments.output.resolve(), arguments.config.resolve()))
    except UserError as error:
        sys.exit(f"error: {error}")
