"""Sphinx extension that mends links to a page's source, such as ``pruning.ipynb#table2``, where MyST does not.

In HTML outputs they must lead to the page. A downloaded notebook has no chapters beside it, so there they lead to the
published site or, if that has no address, become plain text.
"""

import re
from functools import partial

import nbformat
from docutils import nodes
from sphinx.application import Sphinx

TARGET = r"(?P<page>[\w./-]+)\.(?:ipynb|md)(?:#(?P<anchor>[^\s\")]*))?"
HTML_LINK = re.compile(rf'<a href="{TARGET}">(?P<text>.*?)</a>', re.DOTALL)
MARKDOWN_LINK = re.compile(rf"\[(?P<text>(?:[^\[\]]|\[[^\[\]]*\])*)\]\({TARGET}\)")
HTML_FORM, MARKDOWN_FORM = '<a href="{address}">{text}</a>', "[{text}]({address})"


def address_of(app: Sphinx, link: re.Match[str]) -> str:
    """Relative to the site. A heading's id there can differ from its anchor in Markdown."""
    slug = app.env.metadata.get(link["page"], {}).get("myst_slugs", {}).get(link["anchor"])
    anchor = slug[1] if slug else link["anchor"]
    return f"{link['page']}.html" + (f"#{anchor}" if anchor else "")


def link_outputs(app: Sphinx, doctree: nodes.document, _page: str) -> None:
    def to_page(link: re.Match[str]) -> str:
        return HTML_FORM.format(address=address_of(app, link), text=link["text"])

    for node in list(doctree.findall(nodes.raw)):
        if HTML_LINK.search(html := node.astext()):
            node[:] = [nodes.Text(HTML_LINK.sub(to_page, html))]


def detach_notebooks(app: Sphinx, error: Exception | None) -> None:
    def to_site(form: str, link: re.Match[str]) -> str:
        if not app.config.html_baseurl or link["page"] not in app.env.found_docs:
            return link["text"]
        return form.format(address=app.config.html_baseurl + address_of(app, link), text=link["text"])

    def detached(text: str) -> str:
        return MARKDOWN_LINK.sub(partial(to_site, MARKDOWN_FORM), HTML_LINK.sub(partial(to_site, HTML_FORM), text))

    for path in () if error else (app.outdir / "_sources").glob("*.ipynb"):
        notebook = nbformat.read(path, as_version=4)
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = detached(cell.source)
            for data in (output.get("data", {}) for output in cell.get("outputs", [])):
                data.update({kind: detached(data[kind]) for kind in ("text/html", "text/markdown") if kind in data})
        nbformat.write(notebook, path)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-resolved", link_outputs)
    app.connect("build-finished", detach_notebooks)
    return {"parallel_read_safe": True}
