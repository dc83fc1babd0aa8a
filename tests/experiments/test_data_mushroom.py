"""Every form of the mushroom table loads to the same tensors, or is refused with the file, the line and the cause."""

import hashlib

import pytest
import torch
from generated_files import mushroom_rows, table_text
from hypothesis import given
from hypothesis import strategies as st

from bbb_experiments.data import CHECKSUMS, DataError, load_mushroom
from bbb_experiments.data.catalogue import MUSHROOM
from bbb_experiments.data.code_book import CODES
from bbb_experiments.data.places import obtain

HEADER = list(CODES)
ROWS = mushroom_rows(seed=4, size=20)


def load(folder, content, name="agaricus-lepiota.data", allow_other=True):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_mushroom(folder, allow_other=allow_other)


def assert_same(first, second):
    assert first.checksum == second.checksum
    assert torch.equal(first.features, second.features)
    assert torch.equal(first.edible, second.edible)


def each_cell(rows, pattern):
    return [[pattern.format(cell) for cell in row] for row in rows]


FORMS = {
    "header": lambda rows: table_text([HEADER, *rows]),
    "numbered header": lambda rows: table_text([[str(number) for number in range(23)], *rows]),
    "title": lambda rows: "Mushrooms, from UCI; saved in May\nn,8124\n\n" + table_text([HEADER, *rows]),
    "title in Latin-1": lambda rows: ("Champignons vénéneux\n" + table_text(rows)).encode("latin-1"),
    "CRLF": lambda rows: table_text(rows).replace("\n", "\r\n"),
    "CR": lambda rows: table_text(rows).replace("\n", "\r"),
    "byte-order mark": lambda rows: table_text(rows).encode("utf-8-sig"),
    "blank rows": lambda rows: table_text([[], rows[0], ["  "], [""] * 23, *rows[1:], []]),
    "no final newline": lambda rows: table_text(rows).rstrip(),
    "quoted": lambda rows: table_text(each_cell([HEADER, *rows], '"{}"')),
    "single quotes": lambda rows: table_text(each_cell(rows, "'{}'")),
    "semicolons": lambda rows: "sep=;\n" + table_text(rows, ";"),
    "tabs": lambda rows: table_text(rows, "\t"),
    "upper case": lambda rows: table_text([HEADER, *rows]).upper(),
    "spaces": lambda rows: table_text(each_cell(rows, " {}\N{NO-BREAK SPACE} ")),
    "trailing commas": lambda rows: table_text([[*row, ""] for row in rows]),
    "missing as nothing": lambda rows: table_text(rows).replace("?", ""),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_loads_alike(form, tmp_path):
    assert_same(load(tmp_path, FORMS[form](ROWS)), load(tmp_path, table_text(ROWS)))


def test_the_real_table_is_accepted_as_a_spreadsheet_saves_it(real_data, tmp_path):
    (path,) = obtain(MUSHROOM, real_data).values()
    rows = [line.split(",") for line in path.read_text().split()]
    content = table_text(each_cell([HEADER, *rows], '"{}"'), ";").upper().replace("\n", "\r\n").encode("utf-8-sig")
    assert_same(load(tmp_path, content, "mushrooms.csv", allow_other=False), load_mushroom(real_data))


@given(
    rows=st.lists(st.tuples(*map(st.sampled_from, CODES.values())), min_size=1, max_size=4),
    separator=st.sampled_from(",;\t"),
    cell=st.sampled_from(["{}", '"{}"', " {} ", ' "{}" ']),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_forms_combine(tmp_path_factory, rows, separator, cell, newline, encoding):
    content = table_text(each_cell([HEADER, *rows], cell), separator).replace("\n", newline).encode(encoding)
    mushrooms = load(tmp_path_factory.mktemp("table"), content)
    assert mushrooms.checksum == hashlib.sha256(table_text(rows).encode()).hexdigest()


def test_the_code_book_fixes_the_columns(tmp_path):
    first, last = ([codes[end] for codes in CODES.values()] for end in (0, -1))
    mushrooms = load(tmp_path, table_text([first, last]))
    assert mushrooms.features.shape == (2, 117)
    assert (mushrooms.features.dtype, mushrooms.edible.dtype) == (torch.float32, torch.bool)
    assert mushrooms.edible.tolist() == [True, False]
    assert mushrooms.features.sum(dim=1).tolist() == [22, 22]
    assert mushrooms.features[0].nonzero().flatten().tolist()[:4] == [0, 6, 10, 20]
    assert mushrooms.features[1].nonzero().flatten().tolist()[-2:] == [109, 116]


BAD_ROWS = {
    "short": (ROWS[0][:-1], "short row at line {}: 22 cells"),
    "one cell": (["p"], "short row at line {}"),
    "long": ([*ROWS[0], "u"], "long row at line {}: 24 cells"),
    "unknown code": ([*ROWS[0][:5], "z", *ROWS[0][6:]], "unknown code 'z' for odor at line {}"),
    "two codes": (["ep", *ROWS[0][1:]], "unknown code 'ep' for class at line {}"),
    "empty cell": ([*ROWS[0][:5], "", *ROWS[0][6:]], "unknown code '' for odor at line {}"),
    "class last": ([*ROWS[0][1:2], *"x" * 21, "e"], "for class at line {}.*published order"),
}


@pytest.mark.parametrize("above", [[], [["A title"], [], HEADER[:3]], [ROWS[0], [], ROWS[1]]])
@pytest.mark.parametrize("fault", BAD_ROWS)
def test_a_bad_row_is_refused_with_its_line(fault, above, tmp_path):
    row, cause = BAD_ROWS[fault]
    with pytest.raises(DataError, match=f"agaricus-lepiota.data has .*{cause.format(len(above) + 1)}"):
        load(tmp_path, table_text([*above, row, *ROWS]))


NOT_TABLES = {
    "empty": ("", "is empty"),
    "header only": (table_text([HEADER]), "holds no rows"),
    "error page": ("<html>502 Bad Gateway</html>", "HTML"),
    "workbook": (b"PK\x03\x04" + bytes(50), "save it as CSV"),
    "UTF-16": (table_text(ROWS).encode("utf-16"), "in UTF-8"),
    "two tables side by side": (table_text([ROWS[0], ROWS[0] * 3]), "not a table of 23 columns.*line 2"),
}


@pytest.mark.parametrize("kind", NOT_TABLES)
def test_what_is_no_table_is_refused(kind, tmp_path):
    content, cause = NOT_TABLES[kind]
    with pytest.raises(DataError, match=f"mushrooms.csv .*{cause}"):
        load(tmp_path, content, "mushrooms.csv")


def test_other_rows_must_be_asked_for(tmp_path, monkeypatch):
    with pytest.raises(DataError, match="lepiota.data has other rows .* it has 20.*BBB_ALLOW_OTHER_DATA=1"):
        load(tmp_path, table_text(ROWS), allow_other=False)
    monkeypatch.setenv("BBB_ALLOW_OTHER_DATA", "1")
    assert load_mushroom(tmp_path).checksum != CHECKSUMS["mushroom"]


def test_real_mushrooms(real_data):
    mushrooms = load_mushroom(real_data)
    assert mushrooms.checksum == CHECKSUMS["mushroom"]
    assert mushrooms.features.shape == (8124, 117)
    assert mushrooms.edible.sum() == 4208
    assert mushrooms.features.any(dim=0).all()
    assert (mushrooms.features.sum(dim=1) == 22).all()


def test_one_changed_label_in_the_real_table_is_refused(real_data, tmp_path):
    (path,) = obtain(MUSHROOM, real_data).values()
    with pytest.raises(DataError, match="changed or reordered"):
        load(tmp_path, path.read_bytes().replace(b"p,x,s,n,t,", b"e,x,s,n,t,", 1), allow_other=False)
