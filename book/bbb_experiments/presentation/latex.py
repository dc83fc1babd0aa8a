"""Floats that fit an article of one column or of two. LaTeX measures them, and shrinks what is too large."""

import textwrap
from collections.abc import Sequence

from bbb_experiments.presentation.markup import to_latex, to_plain

Sections = Sequence[tuple[str, Sequence[Sequence[str]]]]  # each group's heading, and its rows

_PROSE = 24  # the characters beyond which a cell is set as a paragraph
_HEADING = 10  # the characters in a line of a heading
_RAGGED = {"left": r"\raggedright", "right": r"\raggedleft"}


def figure(name: str, key: str, caption: str, wide: bool) -> str:
    """A ``figure`` environment that includes ``NAME.pdf``."""
    environment = "figure*" if wide else "figure"
    lines = [
        *_notes(key, r"\usepackage{amsmath, amssymb, graphicx}"),
        rf"\begin{{{environment}}}\centering",
        *_fitted(rf"\includegraphics{{{name}.pdf}}"),
        *_caption(caption, f"fig:bbb-{name}"),
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def table(
    name: str, key: str, caption: str, header: Sequence[str], sections: Sections, alignments: Sequence[str]
) -> str:
    """A ``table`` environment, which spans both columns of a page if it is too wide for one."""
    spans = r"\ifdim\wd\bbbtable>1.1\columnwidth"
    lines = [
        *_notes(key, r"\usepackage{amsmath, amssymb, array, graphicx}, and looks best with booktabs"),
        "".join(rf"\providecommand{{\{place}rule}}{{\hline}}" for place in ("top", "mid", "bottom")) + "%",
        r"\ifdefined\bbbtable\else\newsavebox{\bbbtable}\fi",
        r"\sbox{\bbbtable}{\small\setlength{\tabcolsep}{3pt}%",
        *_tabular(header, sections, alignments),
        r"}%",
        spans + r"\begin{table*}\else\begin{table}\fi",
        r"\centering\small\setlength{\belowcaptionskip}{4pt}",
        *_caption(caption, f"tab:bbb-{name}"),
        *_fitted(r"\usebox{\bbbtable}"),
        spans + r"\end{table*}\else\end{table}\fi",
    ]
    return "\n".join(lines) + "\n"


def _tabular(header: Sequence[str], sections: Sections, alignments: Sequence[str]) -> list[str]:
    """Columns take their natural widths, except that those of prose have two shares each of a line of 40 em."""
    body = [row for _, rows in sections for row in rows]
    prose = [any(len(to_plain(row[at])) > _PROSE for row in body) for at in range(len(header))]
    measure = max(11, 2 * 40 // (len(header) + sum(prose)))
    columns = (
        rf">{{{_RAGGED[side]}\arraybackslash}}p{{{measure}em}}" if wraps else side[0]
        for side, wraps in zip(alignments, prose, strict=True)
    )
    lines = [rf"\begin{{tabular}}{{{''.join(columns)}}}", r"\toprule"]
    lines.append(" & ".join(map(_stacked, header, alignments, prose)) + r" \\")
    for heading, rows in sections:
        across = [rf"\multicolumn{{{len(header)}}}{{l}}{{\textbf{{{to_latex(heading)}}}}} \\"] if heading else []
        lines += [r"\midrule", *across, *(" & ".join(map(to_latex, row)) + r" \\" for row in rows)]
    return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _stacked(heading: str, side: str, wraps: bool) -> str:
    """A heading in short lines, so that it does not widen its column. One with markup cannot be cut."""
    lines = textwrap.wrap(heading, _HEADING, break_long_words=False)
    if wraps or len(lines) < 2 or to_plain(heading) != heading:
        return to_latex(heading)
    return rf"\begin{{tabular}}[b]{{@{{}}{side[0]}@{{}}}}" + r" \\ ".join(map(to_latex, lines)) + r"\end{tabular}"


def _notes(key: str, needs: str) -> list[str]:
    return [f"% Needs {needs}.", rf"% With the book's bbb.bib, \cite{{{key}}} credits it."]


def _caption(text: str, label: str) -> list[str]:
    return [rf"\caption{{{to_latex(text)}}}", rf"\label{{{label}}}"]


def _fitted(box: str) -> list[str]:
    """Shrunk if it is wider than the line, or too tall to share a page with its caption."""
    return [
        r"\resizebox*{!}{\ifdim\totalheight>.65\textheight.65\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{" + box + "}}",
    ]
