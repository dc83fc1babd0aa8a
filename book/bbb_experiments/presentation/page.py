"""An exhibit as notebook outputs that read well in JupyterLab, without a style sheet, and that the site builds on."""

import sys
from base64 import b64encode
from html import escape
from pathlib import Path

from bbb_experiments.presentation import credit
from bbb_experiments.presentation.exhibits import Exhibit, Figure, Table
from bbb_experiments.presentation.markup import to_html, to_plain, with_mathml

_PIXELS_PER_INCH = 135


def varying(text: str) -> str:
    """Mark HTML or Markdown as differing from one machine or commit to the next, so that nbval does not compare it."""
    return f"<!-- varies -->\n\n{text}\n\n<!-- /varies -->"


def outputs(exhibit: Exhibit, profile: str, device: str, files: list[Path], varies: bool) -> list[tuple[dict, dict]]:
    """The data and the metadata of each notebook output that shows the exhibit: any picture, and then the HTML.

    The files are named but not linked to, since a notebook travels without them.
    """
    names = ", ".join(f"<code>{path.name}</code>" for path in files)
    saved = f'<p class="exhibit-files">Running this cell writes {names} to the output folder.</p>'
    html = _element(exhibit, profile, device, saved)
    if "google.colab" in sys.modules:  # it runs no MathJax on HTML outputs
        html = with_mathml(html)
    text: tuple[dict, dict] = {"text/html": varying(html) if varies else html, "text/plain": exhibit.heading}, {}
    if not isinstance(exhibit, Figure):
        return [text]
    picture = b64encode(exhibit.render("png", profile, dpi=_PIXELS_PER_INCH)).decode()
    width = round(exhibit.figure.get_figwidth() * _PIXELS_PER_INCH)
    return [({"image/png": picture}, {"image/png": {"width": width, "alt": exhibit.alt}}), text]


def _element(exhibit: Exhibit, profile: str, device: str, files: str) -> str:
    facts = credit.provenance(exhibit, profile, device)
    facts_html = "".join(f"<dt>{name}</dt><dd>{escape(fact)}</dd>" for name, fact in facts.items())
    tools = f"""<div class="exhibit-tools">
{files}
<details class="exhibit-cite"><summary>Cite</summary>
<div class="highlight"><pre>{escape(credit.sentence(exhibit, profile))}</pre></div>
<div class="highlight"><pre class="bibtex">{escape(credit.entry(exhibit, profile))}</pre></div>
</details>
<details><summary>Provenance</summary><dl>{facts_html}</dl></details>
</div>"""
    note = escape(exhibit.note(profile))
    caption = to_html(exhibit.caption) + (note and f' <small class="exhibit-origin">({note})</small>')
    return f"""<figure class="exhibit" id="{exhibit.anchor}">
{_table(exhibit) if isinstance(exhibit, Table) else ""}
<figcaption><strong>{to_html(exhibit.heading)}.</strong> {caption}</figcaption>
{varying(tools)}
</figure>"""


def _table(table: Table) -> str:
    header, alignments = list(table.cells.columns), table.alignments
    # A phone shows each row of a wordy table as a paragraph. A style sheet writes its labels, and cannot typeset maths.
    wordy = alignments.count("left") >= max(3, len(alignments) / 2) and "$" not in "".join(header)
    labels = [f' data-label="{escape(to_plain(text))}"' if wordy else "" for text in header]

    def row(tag: str, texts: list[str]) -> str:
        cells = zip(texts, alignments, labels, strict=True)
        inner = "".join(f'<{tag} style="text-align: {to}"{label}>{to_html(text)}</{tag}>' for text, to, label in cells)
        return f"<tr>{inner}</tr>"

    def section(heading: str, rows: list[list[str]]) -> str:
        across = f'<th colspan="{len(header)}" scope="rowgroup" style="text-align: left">'
        lines = [f"<tr>{across}<span>{to_html(heading)}</span></th></tr>"] if heading else []
        return "\n".join(["<tbody>", *lines, *(row("td", texts) for texts in rows), "</tbody>"])

    body = "".join(section(*each) for each in table.sections)
    html = f"<table><thead>{row('th', header)}</thead>{body}</table>"
    return f'<div class="exhibit-table{" wordy" if wordy else ""}" tabindex="0">{html}</div>'
