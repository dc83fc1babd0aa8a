"""Figures and tables, with what is needed to export them and to say where they came from."""

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

import matplotlib as mpl
import matplotlib.figure
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.transforms import Bbox

from bbb_experiments.presentation import latex, style
from bbb_experiments.presentation.markup import without_html
from bbb_experiments.runs import Record
from bbb_experiments.storage import write_atomically

OWN = "own"  # the scale of runs whose settings a user chose
_STAMP_HEIGHT = 0.14  # inches below a figure, for the line that names the profile
_NO_DATES: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_NUMBER = re.compile(r"[(*\s<>≤≥≈~+−-]*\d[\d\s.,±%×†*/()\[\]+−–e-]*(to [\d.,%+−)\]-]+)?[km]?|[–—-]?")
_FORMULA = re.compile(r"(?![+-]?[\d.]+$)\s*[=+@-].", re.DOTALL)  # what a spreadsheet would compute


@dataclass
class Exhibit(ABC):
    """What a figure and a table have in common.

    Attributes:
        name: The stem of the exported files, such as ``figure2`` or ``reliability``. It is permanent.
        title: A few words, without a full stop.
        caption: What is shown, in inline Markdown with ``$maths$``.
        records: The runs behind it; none if it was computed on the spot.
        scale: The profile whose settings those runs had, which under ``recorded`` the reader cannot guess; or ``OWN``.
        seeds: The seeds behind it, if they are not those of the records.
    """

    kind: ClassVar[str]

    name: str
    title: str
    caption: str
    _: KW_ONLY
    records: Sequence[Record] = ()
    scale: str | None = None
    seeds: Sequence[int] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9-]*", self.name):
            raise ValueError(f"name must be lower-case letters, digits and hyphens, got {self.name!r}")

    @property
    def anchor(self) -> str:
        """Its id in a page: ``figure2``, or ``figure-reliability``, which no heading is likely to share."""
        return self.name if self.name.startswith(self.kind) else f"{self.kind}-{self.name}"

    @property
    def other_data(self) -> str:
        """What its runs had in place of the book's data, if anything."""
        return " and ".join(dict.fromkeys(filter(None, (record.other_data for record in self.records))))

    @property
    def heading(self) -> str:
        """The title, after its number in the paper if it has one and is of the paper's data."""
        number = not self.other_data and re.fullmatch(rf"{self.kind}(\d+)", self.name)
        return f"{self.kind.title()} {number[1]}: {self.title}" if number else self.title

    def origin(self, profile: str) -> str:
        """A phrase such as ``profile recorded, runs at quick scale`` or ``own settings, on Fashion-MNIST``."""
        made = f"profile {profile}" + (f", runs at {self.scale} scale" if self.scale not in (None, profile) else "")
        return ("own settings" if self.scale == OWN else made) + (self.other_data and f", on {self.other_data}")

    def departs(self, profile: str) -> bool:
        """Whether it is of other runs than the book's at full scale, which it must then say."""
        return (self.scale or profile) not in ("paper", "recorded") or bool(self.other_data)

    def note(self, profile: str) -> str:
        """Its origin as a sentence if it departs, and otherwise nothing."""
        origin = self.origin(profile)
        return f"{origin[0].upper()}{origin[1:]}." if self.departs(profile) else ""

    def export(self, folder: str | Path, profile: str) -> list[Path]:
        """Write it into ``folder`` in every format, and return the paths. The same exhibit gives the same bytes."""
        contents = {Path(folder, f"{self.name}.{suffix}"): data for suffix, data in self._files(profile).items()}
        for path, data in contents.items():
            write_atomically(path, data)
        return list(contents)

    @abstractmethod
    def _files(self, profile: str) -> dict[str, bytes]:
        """The content of each exported file, by suffix."""

    def _key(self, profile: str) -> str:
        """The published ``bbb.bib`` has no entry for a result of other runs than the book's, so that cites the book."""
        return "bbb" if self.departs(profile) else f"bbb-{self.name}"

    def _stamp(self, profile: str) -> str:
        return f"bbb, {self.origin(profile)}" if self.departs(profile) else ""

    def _stamped_caption(self, profile: str) -> str:
        return f"{self.caption} ({self._stamp(profile)}.)" if self.departs(profile) else self.caption

    def _csv(self, frame: pd.DataFrame, profile: str) -> bytes:
        frame = _flat(frame)
        for column, value in {"profile": profile, "scale": self.scale, "data": self.other_data}.items():
            if value and column not in frame:
                frame[column] = value
        text = frame.select_dtypes(exclude="number").columns
        frame[text] = frame[text].map(_as_text)
        return frame.rename(columns=_as_text).to_csv(index=False, lineterminator="\n").encode()


@dataclass
class Figure(Exhibit):
    """A figure, exported as PDF, SVG and PNG, with its numbers as CSV and its caption as LaTeX.

    Attributes:
        alt: What a reader who cannot see it needs to know.
        figure: The drawing, begun with :func:`style.subplots`.
        data: The plotted numbers.
    """

    kind = "figure"

    alt: str
    figure: matplotlib.figure.Figure
    data: pd.DataFrame

    def render(self, suffix: str, profile: str, dpi: int = 300) -> bytes:
        """The drawing as a ``pdf``, ``svg`` or ``png`` file, with its origin beneath it if it departs from the book."""
        figure, file = self.figure, io.BytesIO()
        width, height = figure.get_size_inches()
        for artist in figure.findobj(Artist.get_rasterized):
            artist.set_rasterized(False)  # as a colour bar is by default
        with mpl.rc_context(style.RC):
            # Lay it out once: each further pass of the layout engine would move the axes a little.
            figure.draw_without_rendering()
            figure.set_layout_engine("none")
            strip = _STAMP_HEIGHT if self.departs(profile) else 0
            corner = (1 - 0.04 / width, (0.04 - strip) / height)
            stamp = figure.text(*corner, self._stamp(profile), size=5.5, color=style.GREY, ha="right", parse_math=False)
            try:
                page = Bbox([[0, -strip], [width, height]])
                metadata = {"Title": self.heading, **_NO_DATES[suffix]}
                figure.savefig(file, format=suffix, dpi=dpi, bbox_inches=page, metadata=metadata)
            finally:
                stamp.remove()
        return file.getvalue()

    def latex(self, profile: str) -> str:
        """A ``figure`` environment that includes the exported PDF, and which the including document numbers."""
        caption = f"{self.title}. {self._stamped_caption(profile)}"
        return latex.figure(self.name, self._key(profile), caption, wide=self.figure.get_figwidth() > style.COLUMN)

    def _files(self, profile: str) -> dict[str, bytes]:
        pictures = {suffix: self.render(suffix, profile) for suffix in _NO_DATES}
        return pictures | {"csv": self._csv(self.data, profile), "tex": self.latex(profile).encode()}


@dataclass
class Table(Exhibit):
    """A table, exported as CSV, LaTeX and Markdown.

    Attributes:
        frame: The cells as they are to be read: inline Markdown, or numbers. A named index becomes a column.
        data: The numbers of the same rows at full precision, for the CSV file. By default that holds ``frame``.
        group: A column of ``frame`` that is not shown. Each run of equal values in it gets a heading across the table.
    """

    kind = "table"

    frame: pd.DataFrame
    data: pd.DataFrame | None = None
    _: KW_ONLY
    group: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group is not None and self.group not in _flat(self.frame):
            raise ValueError(f"group must name a column of the frame, got {self.group!r}")

    @property
    def cells(self) -> pd.DataFrame:
        """Every cell and column heading as text."""
        shown = _flat(self.frame).drop(columns=[] if self.group is None else [self.group])
        return shown.astype(object).map(_cell).rename(columns=str)

    @property
    def sections(self) -> list[tuple[str, list[list[str]]]]:
        """Each group's heading, which is empty if it has none, and its rows."""
        rows = self.cells.values.tolist()
        headings = [""] * len(rows) if self.group is None else map(_cell, _flat(self.frame)[self.group])
        runs = groupby(zip(headings, rows, strict=True), key=lambda pair: pair[0])
        return [(heading, [row for _, row in run]) for heading, run in runs]

    @property
    def alignments(self) -> list[str]:
        """For each column, ``right`` if it holds numbers and ``left`` otherwise."""
        return ["right" if all(map(_NUMBER.fullmatch, column)) else "left" for _, column in self.cells.items()]

    def markdown(self, profile: str) -> str:
        """The caption, and the table with pipes."""
        columns, lines = self.cells.columns, []
        for heading, rows in self.sections:
            lines += [[f"**{heading}**", *[""] * (len(columns) - 1)], *rows] if heading else rows
        cells = pd.DataFrame(lines, columns=columns).map(_escaped).rename(columns=_escaped)
        alignments = self.alignments if len(cells) else None
        body = cells.to_markdown(index=False, disable_numparse=True, colalign=alignments)
        return without_html(f"**{self.heading}.** {self._stamped_caption(profile)}") + f"\n\n{body}\n"

    def latex(self, profile: str) -> str:
        """A ``table`` environment, which the including document numbers."""
        caption = f"{self.title}. {self._stamped_caption(profile)}"
        return latex.table(
            self.name, self._key(profile), caption, list(self.cells.columns), self.sections, self.alignments
        )

    def _files(self, profile: str) -> dict[str, bytes]:
        return {
            "csv": self._csv(self.frame if self.data is None else self.data, profile),
            "tex": self.latex(profile).encode(),
            "md": self.markdown(profile).encode(),
        }


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy with one row of headings, and with the index as columns unless it only numbers the rows."""
    numbering = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    flat = frame.reset_index(drop=numbering)
    if isinstance(flat.columns, pd.MultiIndex):
        flat.columns = [", ".join(str(part) for part in parts if part != "") for parts in flat.columns]
    return flat


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return " ".join(str(value).split())


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _escaped(text: str) -> str:
    return without_html(text).replace("|", r"\|")
