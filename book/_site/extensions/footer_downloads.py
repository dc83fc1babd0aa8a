"""Sphinx extension that offers the book's source, and its BibTeX file, at the foot of every page."""

import subprocess
from html import escape
from pathlib import Path
from typing import Any

from exhibits import BIB
from sphinx.application import Sphinx

ROOT = Path(__file__).resolve().parents[3]
SOURCE = "downloads/bbb-source.tar.gz"


def archive_source(app: Sphinx) -> None:
    """Pack the last commit. Outside a clone nothing tells the source from a user's files, so none is offered."""
    if (ROOT / ".git").exists():
        (target := app.outdir / SOURCE).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "archive", "--prefix=bbb/", f"--output={target}", "HEAD"], cwd=ROOT, check=True)


def extend_footer(app: Sphinx, _page: str, _template: str, context: dict[str, Any], _doctree: object) -> None:
    def link(path: str, text: str) -> str:
        return f'<a download href="{context["pathto"](path, 1)}">{text}</a>'

    offers = [f"To cite the book or any figure or table in it, take {link(BIB, Path(BIB).name)}."]
    if (archive := app.outdir / SOURCE).is_file():
        site = app.config.html_baseurl
        package = f"bbb[experiments] @ {site}{SOURCE}" if site else f"./{archive.name}[experiments]"
        command = escape(f'pip install "{package}"')
        size = f"{archive.stat().st_size / 1e6:.0f} MB"
        offers.insert(0, f"{link(SOURCE, 'Download the source')} ({size}), and install it with <code>{command}</code>.")
    context["theme_extra_footer"] = f'<p class="site-downloads">{" ".join(offers)}</p>{context["theme_extra_footer"]}'


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", archive_source)
    app.connect("html-page-context", extend_footer)
    return {"parallel_read_safe": True}
