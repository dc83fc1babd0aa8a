"""Sphinx extension that links what plain Markdown only mentions.

Code such as ``bbb.fit`` leads to the API reference, and "Gal and Ghahramani (2016)" to the bibliography.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import cast

from docutils import nodes
from pybtex.database import Entry
from pybtex.richtext import Text
from sphinx.application import Sphinx
from sphinx.domains.python import PythonDomain
from sphinx.util.nodes import make_refnode
from sphinxcontrib.bibtex.domain import BibtexDomain

API_NAME = re.compile(r"(bbb\.[\w.]+)(\(.*\))?")
LINK_OR_CODE = re.compile(r"<a .*?</a>|<code>(.*?)</code>", re.DOTALL)


def link_api_names(app: Sphinx, doctree: nodes.document, page: str) -> None:
    objects = cast(PythonDomain, app.env.get_domain("py")).objects

    def address(code: str) -> str | None:
        name = API_NAME.fullmatch(code)
        target = objects.get(name[1]) if name else None
        return f"{app.builder.get_relative_uri(page, target.docname)}#{target.node_id}" if target else None

    def linked(html: re.Match[str]) -> str:
        return f'<a href="{to}">{html[0]}</a>' if (to := address(html[1] or "")) else html[0]

    for literal in list(doctree.findall(nodes.literal)):
        if is_prose(literal) and (to := address(literal.astext())):
            literal.parent.replace(literal, nodes.reference("", "", literal.deepcopy(), refuri=to, internal=True))
    for raw in list(doctree.findall(nodes.raw)):
        if "<code>bbb." in (html := raw.astext()):
            raw[:] = [nodes.Text(LINK_OR_CODE.sub(linked, html))]


def link_citations(app: Sphinx, doctree: nodes.document, page: str) -> None:
    domain = cast(BibtexDomain, app.env.get_domain("cite"))
    if not (works := domain.citations):
        return
    mention = re.compile("|".join(f"({author_and_year(work.entry)})" for work in works))

    def pieces(text: str) -> Iterator[nodes.Node]:
        end = 0
        for found in mention.finditer(text):
            work = works[cast(int, found.lastindex) - 1]
            yield nodes.Text(text[end : found.start()])
            yield make_refnode(app.builder, page, work.bibliography_key.docname, work.citation_id, nodes.Text(found[0]))
            end = found.end()
        yield nodes.Text(text[end:])

    for paragraph in filter(is_prose, list(doctree.findall(nodes.paragraph))):
        children: list[nodes.Node] = []
        for is_text, (*run,) in groupby(paragraph.children, key=lambda child: isinstance(child, nodes.Text)):
            children += pieces("".join(map(str, run))) if is_text else run  # each line is a node of its own
        paragraph[:] = children


def author_and_year(entry: Entry) -> str:
    """A pattern for both "Nix and Weigend (1994)" and "Nix and Weigend, 1994"."""
    first, *others = (" ".join(person.prelast_names + person.last_names) for person in entry.persons["author"])
    names = f"{first} et al." if len(others) > 1 else " and ".join([first, *others])
    words, year = Text.from_latex(names).render_as("text").split(), entry.fields["year"]
    return r"\b" + r"\s+".join(map(re.escape, words)) + rf"(?:\s+\({year}\)|,\s+{year})"


def is_prose(node: nodes.Element) -> bool:
    """Whether a link may go here: not in another, in a heading, or in the bibliography itself."""
    outer = node.parent
    return outer is None or (not isinstance(outer, nodes.reference | nodes.title | nodes.citation) and is_prose(outer))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-resolved", link_api_names)
    app.connect("doctree-resolved", link_citations)
    return {"parallel_read_safe": True}
