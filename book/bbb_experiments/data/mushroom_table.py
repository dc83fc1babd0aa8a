"""Reading the mushroom table as people and spreadsheets save it."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from .code_book import CODES
from .files import BadFile, chunks

CLASS_TITLES = ("class", "classes", "poisonous", "edible", "edibility", "label", "target", "type")
KNOWN_CODES = [frozenset(codes) for codes in CODES.values()]


def read_rows(path: Path, max_bytes: int) -> list[str]:
    """Each mushroom as 23 lower-case codes, the class first. A title and a header may come before the first."""
    rows: list[str] = []
    columns = None
    for line, cells in split_cells(path, decode(b"".join(chunks(path, max_bytes)))):
        if rows or looks_like_codes(cells):
            rows.append(parse_row(path, line, cells, columns))
        else:
            columns = named_columns(cells) or columns
    if not rows:
        raise BadFile(path, f"holds no rows of {len(CODES)} one-letter codes separated by commas, semicolons or tabs")
    return rows


def decode(content: bytes) -> str:
    """Codes are ASCII, so a title in an unknown encoding does no harm. Ctrl-Z ends files from DOS."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig", errors="replace").rstrip("\x1a")


def split_cells(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    """The number and the tidied cells of each line that is not blank."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=max(",;\t|", key=text.count), skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip().strip("'").lower() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadFile(path, f"is not a table at line {line}: {error}") from None


def looks_like_codes(cells: list[str]) -> bool:
    """Whether most cells are single letters, so that a damaged first row is not skipped as a title."""
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(re.fullmatch("[a-z?]", cell)) for cell in filled) > len(filled)


def named_columns(cells: list[str]) -> list[int] | None:
    """Where each column of the code book is, if ``cells`` is a header that names them all."""
    titles = [re.sub("[^a-z]+", "-", cell.replace("our", "or")).strip("-") for cell in cells]
    titles = ["class" if title in CLASS_TITLES else title for title in titles]
    return [titles.index(name) for name in CODES] if set(CODES) <= set(titles) else None


def parse_row(path: Path, line: int, cells: list[str], columns: list[int] | None) -> str:
    needed = max(columns) + 1 if columns else len(CODES)
    hint = "" if columns else ". Columns other than the published ones, in their order, need a header that names them"
    if len(cells) < needed:
        raise BadFile(path, f"has a short row at line {line}: {len(cells)} cells, not {needed}")
    if not columns and any(cells[needed:]):
        raise BadFile(path, f"has a long row at line {line}: {len(cells)} cells, not {needed}{hint}")
    codes = [cells[column] or "?" for column in columns or range(needed)]  # data frames write "missing" as nothing
    for name, code, known in zip(CODES, codes, KNOWN_CODES, strict=True):
        if code not in known:
            found = "no code" if code == "?" else f"the unknown code {code[:20]!r}"
            raise BadFile(path, f"has {found} for {name} at line {line}; the codes are {' '.join(CODES[name])}{hint}")
    return "".join(codes)
