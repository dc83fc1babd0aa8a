"""Sphinx extension that makes the outputs of ``Chapter.show`` a part of the site.

Each export is published as ``downloads/NAME.SUFFIX``, and each anchor becomes a target for links and for the search.
Every exhibit's BibTeX entry goes into one file.
"""

import os
import shutil
from itertools import pairwise
from pathlib import Path
from typing import cast

import nbformat
from bs4 import BeautifulSoup, Tag
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.domains.std import StandardDomain
from sphinx.util import logging

from bbb_experiments.presentation import credit

FORMATS = {"tex": "LaTeX", "md": "Markdown"}
logger = logging.getLogger(__name__)

BIB = "downloads/bbb.bib"


def publish_exhibits(app: Sphinx, doctree: nodes.document) -> None:
    raws = [node for node in doctree.findall(nodes.raw) if '<figure class="exhibit"' in node.astext()]
    pictures = pictures_of(Path(app.env.doc2path(app.env.docname))) if raws else {}
    for node in raws:
        picture, output = pictures.get(node.astext()), node.parent.parent
        figure = one(parse(node.astext()), "figure")
        anchor, heading = str(figure["id"]), one(figure, "figcaption strong").text.removesuffix(".")
        links = publish_files(app, figure)
        if picture:
            output.parent.remove(output.previous_sibling())
            image = one(parse('<a><img class="dark-light"></a>'), "a")
            image["href"] = links["png"]
            one(image, "img").attrs |= {"src": links["png"], **picture}
            figure.insert(0, image)
        one(figure, "figcaption").append(
            parse(f' <a class="exhibit-anchor" href="#{anchor}" title="Permanent link">#</a>')
        )
        note_citation(app, figure)
        register_anchor(app, anchor, heading)
        node.replace_self([search_entries(app, anchor, heading), nodes.raw("", str(figure), **node.attributes)])


def pictures_of(path: Path) -> dict[str, dict[str, str]]:
    """The width and the alt text of each picture in a notebook, by the HTML that follows it."""
    cells = nbformat.read(path, as_version=4).cells
    pairs = (pair for cell in cells for pair in pairwise(cell.get("outputs", [])))
    return {
        caption.get("data", {}).get("text/html"): picture.metadata["image/png"]
        for picture, caption in pairs
        if "alt" in picture.get("metadata", {}).get("image/png", {})
    }


def publish_files(app: Sphinx, figure: Tag) -> dict[str, str]:
    """Copy the exports into the site, put links in place of their names, and return each suffix's address."""
    named, links = one(figure, ".exhibit-files"), {}
    (app.outdir / "downloads").mkdir(parents=True, exist_ok=True)
    for name in named.select("code"):
        export = Path(app.srcdir, os.environ.get("BBB_OUT") or "bbb-results", name.text)
        links[export.suffix[1:]] = address = f"downloads/{export.name}"
        shutil.copyfile(export, app.outdir / address)
    labels = {suffix: FORMATS.get(suffix, suffix.upper()) for suffix in links}
    anchors = " · ".join(f'<a download href="{links[suffix]}">{label}</a>' for suffix, label in labels.items())
    named.replace_with(parse(f"<p>Download: {anchors}</p>"))
    return links


def note_citation(app: Sphinx, figure: Tag) -> None:
    """Lead the citation's address to the exhibit itself, and keep its entry for the book's file."""
    cite, page = one(figure, ".exhibit-cite"), app.env.docname
    if site := app.config.html_baseurl:
        for block in cite.select("pre"):
            block.string = block.text.replace(site, f"{site}{page}.html#{figure['id']}")
    app.env.metadata[page].setdefault("bibtex", {})[figure["id"]] = one(cite, ".bibtex").text
    cite.append(parse(f'<p><a href="{BIB}">bbb.bib</a> holds this entry, all the others, and the paper\'s.</p>'))


def register_anchor(app: Sphinx, anchor: str, heading: str) -> None:
    page, labels = app.env.docname, cast(StandardDomain, app.env.get_domain("std"))
    app.env.metadata[page].setdefault("myst_slugs", {})[anchor] = (0, anchor, heading)
    if page == app.config.root_doc and anchor in labels.labels:
        return  # the front page may repeat a chapter's exhibit
    if anchor in labels.labels and labels.labels[anchor][0] != app.config.root_doc:
        logger.warning(f"two exhibits or labels are named {anchor!r}", location=page)
    labels.labels[anchor] = (page, anchor, heading)
    labels.anonlabels[anchor] = (page, anchor)


def search_entries(app: Sphinx, anchor: str, heading: str) -> addnodes.index:
    """The exhibit's number and its title. The search puts a main entry first, so the front page's copy is not one."""
    main = "" if app.env.docname == app.config.root_doc else "main"
    return addnodes.index(entries=[("single", part, anchor, main, None) for part in heading.split(": ", 1)])


def write_bib(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        pages = sorted(app.env.found_docs, key=lambda page: (page != app.config.root_doc, page))
        entries = {
            anchor: entry for page in pages for anchor, entry in app.env.metadata[page].get("bibtex", {}).items()
        }
        (app.outdir / BIB).parent.mkdir(exist_ok=True)
        (app.outdir / BIB).write_text(credit.bib_file(entries[anchor] for anchor in sorted(entries)), encoding="utf-8")


def parse(html: str) -> BeautifulSoup:
    return BeautifulSoup(html, "html.parser")


def one(parent: Tag, selector: str) -> Tag:
    return parent.select(selector, limit=1)[0]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", publish_exhibits)
    app.connect("build-finished", write_bib)
    return {"parallel_read_safe": True}
