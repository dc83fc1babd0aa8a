"""Floats that fit an article of one column or of two. Widths are in ems of its small font."""

from collections.abc import Sequence

from bbb_experiments.presentation.markup import to_latex, to_plain

Sections = Sequence[tuple[str, Sequence[Sequence[str]]]]  # each group's heading, and its rows

_COLUMN, _TEXT = 25.5, 44.0  # style.COLUMN and style.TEXT
_GAP = 0.65  # between two columns of a table
_PROSE = 20.0  # a longer cell has no claim to a wider column
_RAGGED = {"left": r"\raggedright", "right": r"\raggedleft"}


def figure(name: str, caption: str, wide: bool) -> str:
    """A ``figure`` environment that includes ``NAME.pdf``."""
    body = [*_fitted([rf"\includegraphics{{{name}.pdf}}"]), *_caption(caption, f"fig:bbb-{name}")]
    return _float("figure", wide, r"\usepackage{amsmath, amssymb, graphicx}", name, body)


def table(name: str, caption: str, header: Sequence[str], sections: Sections, alignments: Sequence[str]) -> str:
    """A ``table`` environment. It takes one column of the page if only its headings need to wrap for that."""
    columns = list(zip(header, *(row for _, rows in sections for row in rows), strict=True))
    wide = _across([_unwrapped(column) for column in columns]) > _COLUMN
    lines = [rf"\begin{{tabular}}{{{_specification(columns, alignments, _TEXT if wide else _COLUMN)}}}"]
    lines += [r"\toprule", _row(header)]
    for heading, rows in sections:
        across = [rf"\multicolumn{{{len(header)}}}{{l}}{{\textbf{{{to_latex(heading)}}}}} \\"] if heading else []
        lines += [r"\midrule", *across, *map(_row, rows)]
    body = [
        "".join(rf"\providecommand{{\{place}rule}}{{\hline}}" for place in ("top", "mid", "bottom")),
        r"\small\setlength{\tabcolsep}{3pt}\setlength{\belowcaptionskip}{4pt}",
        *_caption(caption, f"tab:bbb-{name}"),
        *_fitted([*lines, r"\bottomrule", r"\end{tabular}"]),
    ]
    needs = r"\usepackage{amsmath, amssymb, array, graphicx}, and looks best with booktabs"
    return _float("table", wide, needs, name, body)


def _float(kind: str, wide: bool, needs: str, name: str, body: list[str]) -> str:
    environment = f"{kind}*" if wide else kind
    notes = [f"% Needs {needs}.", rf"% With the book's bbb.bib, \cite{{bbb-{name}}} credits it."]
    return "\n".join([*notes, rf"\begin{{{environment}}}", r"\centering", *body, rf"\end{{{environment}}}", ""])


def _caption(text: str, label: str) -> list[str]:
    return [rf"\caption{{{to_latex(text)}}}", rf"\label{{{label}}}"]


def _fitted(lines: list[str]) -> list[str]:
    """Shrunk if it is wider than the line, or too tall to share a page with its caption."""
    return [
        r"\resizebox*{!}{\ifdim\totalheight>.65\textheight.65\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        *lines[:-1],
        lines[-1] + "}}",
    ]


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(to_latex, cells)) + r" \\"


def _specification(columns: Sequence[Sequence[str]], alignments: Sequence[str], room: float) -> str:
    """Natural widths if they fit. Otherwise each column gets what cannot wrap, and a share of the room that is left."""
    if _across([max(map(_width, column)) for column in columns]) <= room:
        return "".join(side[0] for side in alignments)
    sides = zip(columns, alignments, strict=True)
    least = [_unwrapped(column) if side == "right" else _longest_word(column) for column, side in sides]
    wishes = [max(1, min(_PROSE, _unwrapped(column)) - need) for column, need in zip(columns, least, strict=True)]
    share = max(0, room - _across(least)) / sum(wishes)
    return "".join(
        rf">{{{_RAGGED[side]}\arraybackslash}}p{{{need + share * wish:.1f}em}}"
        for side, need, wish in zip(alignments, least, wishes, strict=True)
    )


def _across(widths: Sequence[float]) -> float:
    return sum(widths) + _GAP * len(widths)


def _unwrapped(column: Sequence[str]) -> float:
    """The width at which only the heading wraps."""
    return max([_longest_word(column), *map(_width, column[1:])])


def _longest_word(column: Sequence[str]) -> float:
    return max((_ems(word, cell) for cell in column for word in to_plain(cell).split(" ")), default=0)


def _width(cell: str) -> float:
    return _ems(to_plain(cell), cell)


def _ems(text: str, cell: str) -> float:
    """A little more than the width of this part of a cell in Computer Modern, which is wider than Times."""
    narrow = "" if "`" in cell else " .,:;'()[]-fijlrt"  # code has no narrow letters
    widths = (
        0.36 if c in narrow else 0.54 if c.isascii() and c.isalnum() and c.lower() == c != "m" else 0.8 for c in text
    )
    return (sum(widths) + 0.2) * (1.15 if "**" in cell else 1)
