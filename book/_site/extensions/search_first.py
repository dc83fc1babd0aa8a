"""Sphinx extension that puts a chosen page first in a search, for words that its headings lack or spell otherwise.

The setting ``search_first`` maps ``PAGE`` or ``PAGE#ANCHOR`` to those words.
"""

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx


def add_entries(app: Sphinx, doctree: nodes.document) -> None:
    for target, words in app.config.search_first.items():
        page, _, anchor = target.partition("#")
        if page == app.env.docname:
            doctree += addnodes.index(entries=[("single", word, anchor, "main", None) for word in words])


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("search_first", {}, "env")
    app.connect("doctree-read", add_entries)
    return {"parallel_read_safe": True}
