"""Captions and table cells are written once, in inline Markdown with ``$maths$``, and converted here."""

import re
from collections.abc import Iterable, Sequence
from html import escape, unescape
from typing import Any

from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pylatexenc.latexencode import unicode_to_latex

_PARSER = MarkdownIt("commonmark", {"html": False}).use(dollarmath_plugin)
_LATEX_OF_TOKEN = {
    "strong_open": r"\textbf{",
    "strong_close": "}",
    "em_open": r"\emph{",
    "em_close": "}",
    "softbreak": " ",
    "hardbreak": " ",
}


def _render_maths(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return f'<span class="math">\\({escape(tokens[index].content)}\\)</span>'


_PARSER.add_render_rule("math_inline", _render_maths)


def listed(parts: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *first, last = list(parts) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def to_html(markdown: str) -> str:
    """HTML whose maths both JupyterLab and the site typeset."""
    return _PARSER.renderInline(markdown)


def with_mathml(html: str) -> str:
    """The same HTML with its maths as MathML, which a browser typesets by itself."""
    return re.sub(r'<span class="math">\\\((.*?)\\\)</span>', lambda maths: convert(unescape(maths[1])), html)


def to_latex(markdown: str) -> str:
    """LaTeX in plain ASCII. Of a link, only the text is kept."""
    return "".join(_latex(token) for line in _PARSER.parseInline(markdown) for token in line.children or [])


def without_html(markdown: str) -> str:
    """The same text for a renderer that allows HTML, in which no ``<`` can open a tag. Code needs no such care."""

    def escaped(part: re.Match[str]) -> str:
        return r"\<" if part[0] == "<" else part[0].replace("<", r"\lt ") if part[0][0] == "$" else part[0]

    return re.sub(r"\\.|(`+).+?\1|\$[^$]+\$|<", escaped, markdown)


def to_plain(markdown: str) -> str:
    """Roughly the characters that a reader sees."""
    tokens = (token for line in _PARSER.parseInline(markdown) for token in line.children or [])
    return "".join(_plain_maths(t.content) if t.type == "math_inline" else t.content for t in tokens)


def _plain_maths(tex: str) -> str:
    return re.sub(r"[{}_^ ]", "", re.sub(r"\\[a-zA-Z]+", "x", tex))


def _latex(token: Token) -> str:
    if token.type == "math_inline":
        return f"${token.content}$"
    text = unicode_to_latex(token.content, unknown_char_policy="replace").replace("|", r"\textbar{}")
    text = text.replace("et al. ", r"et al.\ ")  # not the end of a sentence
    text = text.replace("[", "{[}")  # at the start of a row it would be read as an argument of \\
    return rf"\texttt{{{text}}}" if token.type == "code_inline" else _LATEX_OF_TOKEN.get(token.type, text)
