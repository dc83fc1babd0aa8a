"""An exhibit as HTML that reads well both in JupyterLab, without a style sheet, and in the site."""

import os
import sys
from base64 import b64encode
from html import escape
from pathlib import Path
from urllib.parse import quote

from bbb_experiments.presentation import credit
from bbb_experiments.presentation.exhibits import Exhibit, Figure, Table
from bbb_experiments.presentation.markup import to_html, with_mathml

_PIXELS_PER_INCH = 135
_FORMATS = {"tex": "LaTeX", "md": "Markdown"}


def varying(text: str) -> str:
    """Mark HTML or Markdown as differing from one machine or commit to the next, so that nbval does not compare it."""
    return f"<!-- varies -->\n\n{text}\n\n<!-- /varies -->"


def outputs(exhibit: Exhibit, profile: str, device: str, files: list[Path], varies: bool) -> list[tuple[dict, dict]]:
    """The data and the metadata of each notebook output that shows the exhibit."""
    html = exhibit_html(exhibit, profile, device, {path.suffix[1:]: _link(path) for path in files})
    if "google.colab" in sys.modules:  # it runs no MathJax on HTML outputs
        html = with_mathml(html)
    return [({"text/html": varying(html) if varies else html, "text/plain": exhibit.heading}, {})]


def exhibit_html(exhibit: Exhibit, profile: str, device: str, links: dict[str, str]) -> str:
    """The exhibit with its caption, downloads, citation and provenance. ``links`` gives each suffix's address."""
    labelled = {_FORMATS.get(suffix, suffix.upper()): escape(link) for suffix, link in links.items()}
    downloads = " · ".join(f'<a download href="{link}">{label}</a>' for label, link in labelled.items())
    facts = credit.provenance(exhibit, profile, device)
    facts_html = "".join(f"<dt>{name}</dt><dd>{escape(str(value))}</dd>" for name, value in facts.items())
    tools = f"""<div class="exhibit-tools">
<p>Download: {downloads}</p>
<details><summary>Cite</summary>
<div class="highlight"><pre>{escape(credit.sentence(exhibit, profile))}</pre></div>
<div class="highlight"><pre>{escape(credit.bibtex(exhibit, profile))}</pre></div>
</details>
<details><summary>Provenance</summary><dl>{facts_html}</dl></details>
</div>"""
    return f"""<figure class="exhibit" id="{exhibit.anchor}">
{_body(exhibit, profile)}
<figcaption><strong>{to_html(exhibit.heading)}.</strong> {to_html(exhibit.caption)}
<small class="exhibit-origin">({exhibit.origin(profile).capitalize()}.)</small>
<a class="exhibit-anchor" href="#{exhibit.anchor}" title="Permanent link">#</a></figcaption>
{varying(tools)}
</figure>"""


def _body(exhibit: Exhibit, profile: str) -> str:
    if isinstance(exhibit, Figure):
        picture = b64encode(exhibit.render("png", profile, dpi=_PIXELS_PER_INCH)).decode()
        width = round(exhibit.figure.get_figwidth() * _PIXELS_PER_INCH)
        return f'<img src="data:image/png;base64,{picture}" width="{width}" alt="{escape(exhibit.alt)}">'
    assert isinstance(exhibit, Table)
    cells, alignments = exhibit.cells, exhibit.alignments

    def row(tag: str, texts: list[str]) -> str:
        pairs = zip(texts, alignments, strict=True)
        inner = "".join(f'<{tag} style="text-align: {to}">{to_html(text)}</{tag}>' for text, to in pairs)
        return f"<tr>{inner}</tr>"

    def section(heading: str, rows: list[list[str]]) -> str:
        across = f'<th colspan="{len(alignments)}" scope="rowgroup" style="text-align: left">'
        lines = [f"<tr>{across}<span>{to_html(heading)}</span></th></tr>"] if heading else []
        return "\n".join(["<tbody>", *lines, *(row("td", texts) for texts in rows), "</tbody>"])

    body = "".join(section(*each) for each in exhibit.sections)
    table = f"<table><thead>{row('th', list(cells.columns))}</thead>{body}</table>"
    return f'<div class="exhibit-table" tabindex="0">{table}</div>'


def _link(path: Path) -> str:
    """An address relative to the notebook's folder, which is how JupyterLab finds a file."""
    try:
        return quote(Path(os.path.relpath(path)).as_posix())
    except ValueError:  # on another Windows drive
        return path.resolve().as_uri()
