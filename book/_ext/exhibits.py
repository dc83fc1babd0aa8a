"""Sphinx extension that makes the HTML of ``Chapter.show`` a part of the site.

Each export is published as ``downloads/NAME.SUFFIX``, and each anchor becomes a target that other pages can link to.
"""

import re
import shutil
from html import unescape
from pathlib import Path
from typing import cast
from urllib.parse import unquote

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.domains.std import StandardDomain
from sphinx.util import logging

logger = logging.getLogger(__name__)

EXHIBIT = re.compile(r'<figure class="exhibit" id="([^"]+)">.*?<figcaption><strong>(.*?)\.</strong>', re.DOTALL)
DOWNLOAD = re.compile(r'<a download href="([^"]+)"')
PREVIEW = re.compile(r'<img src="data:image/png;base64,[^"]+"([^>]*)>')
CHAPTER_LINK = re.compile(r'(href="[\w-]+)\.(?:ipynb|md)(?=[#"])')


def publish_exhibits(app: Sphinx, doctree: nodes.document) -> None:
    for node in list(doctree.findall(nodes.raw)):
        if found := EXHIBIT.search(html := node.astext()):
            register_anchor(app, found[1], unescape(re.sub("<[^>]+>", "", found[2])))
            node.children = []
            node += nodes.Text(CHAPTER_LINK.sub(r"\1.html", publish_files(app, html)))


def register_anchor(app: Sphinx, anchor: str, heading: str) -> None:
    page, labels = app.env.docname, cast(StandardDomain, app.env.get_domain("std"))
    app.env.metadata[page].setdefault("myst_slugs", {})[anchor] = (0, anchor, heading)
    if page == app.config.root_doc and anchor in labels.labels:
        return  # the front page may repeat a chapter's exhibit
    if anchor in labels.labels and labels.labels[anchor][0] != app.config.root_doc:
        logger.warning(f"two exhibits or labels are named {anchor!r}", location=page)
    labels.labels[anchor] = (page, anchor, heading)
    labels.anonlabels[anchor] = (page, anchor)


def publish_files(app: Sphinx, html: str) -> str:
    """Copy the exports into the site, link to the copies, and show the full-size picture in place of the preview."""
    (app.outdir / "downloads").mkdir(parents=True, exist_ok=True)
    for link in DOWNLOAD.findall(html):
        export = Path(app.srcdir, unquote(unescape(link)))
        address = f"downloads/{export.name}"
        shutil.copyfile(export, app.outdir / address)
        html = html.replace(f'href="{link}"', f'href="{address}"')
        if export.suffix == ".png":
            html = PREVIEW.sub(rf'<a href="{address}"><img src="{address}" class="dark-light"\1></a>', html)
    return html


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", publish_exhibits)
    return {"parallel_read_safe": True}
