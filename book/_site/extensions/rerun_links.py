"""Sphinx extension that puts a link to the page on rerunning under the title of every chapter."""

from docutils import nodes
from sphinx.application import Sphinx

RERUNNING = "rerunning"


def link_to_rerunning(app: Sphinx, doctree: nodes.document, page: str) -> None:
    is_chapter = str(app.env.doc2path(page)).endswith(".ipynb") and page not in (app.config.root_doc, RERUNNING)
    if is_chapter and RERUNNING in app.env.found_docs:
        address = app.builder.get_relative_uri(page, RERUNNING)
        html = f'<p class="rerun">This chapter is a notebook. <a href="{address}">Run it yourself</a>.</p>'
        title = next(doctree.findall(nodes.title))
        title.parent.insert(title.parent.index(title) + 1, nodes.raw("", html, format="html"))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-resolved", link_to_rerunning)
    return {"parallel_read_safe": True}
