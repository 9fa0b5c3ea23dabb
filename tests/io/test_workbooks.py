import io
import zipfile
from datetime import UTC, date, datetime

import openpyxl
import pytest

from streamadj.errors import StreamadjError
from streamadj.records.columns import Columns

HEADER = ["id", "time", "text", "label"]
ROWS = [["1520075833649549319", datetime(2024, 3, 1, 10, 30), "two\nlines", True], [7, date(2024, 3, 2), 1984, 1.0]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(content, old, new):
    """The workbook as another program would have written its first sheet."""
    with zipfile.ZipFile(io.BytesIO(content)) as before, zipfile.ZipFile(file := io.BytesIO(), "w", 8) as after:
        assert old in before.read("xl/worksheets/sheet1.xml")
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(old, new) if "sheet1" in name else before.read(name))
    return file.getvalue()


CLEAN = workbook(data=[HEADER, *ROWS])
SAVED = {
    "clean": CLEAN,
    "title and gaps": workbook(data=[["Reviews"], [], [None, *HEADER], [None, *ROWS[0]], [], [None, *ROWS[1]]]),
    "a cover sheet": workbook(about=[["Made in March"]], data=[HEADER, *ROWS]),
    "the header again": workbook(data=[HEADER, ROWS[0], HEADER, ROWS[1]]),
    "a wrong size": edited(CLEAN, b'ref="A1:D3"', b'ref="A1:B2"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_dates_and_long_ids_are_intact(source, way):
    assert source(SAVED[way], "in.xlsx", Columns(author=None), strict=True).table().to_pydict() == {
        "id": ["1520075833649549319", "7"],
        "time": [datetime(2024, 3, 1, 10, 30, tzinfo=UTC), datetime(2024, 3, 2, tzinfo=UTC)],
        "text": ["two\nlines", "1984"],
        "label": ["true", "1"],
    }


def test_cells_to_the_right_of_the_header_are_not_dropped_in_silence(source):
    clean = source(workbook(data=[HEADER, [*ROWS[0], " "]]), "in.xlsx")
    assert (len(clean.table()), clean.notes) == (1, [])
    wider = source(workbook(data=[HEADER, [*ROWS[0], "false"]]), "in.xlsx")
    assert len(wider.table()) == 1
    assert "in.xlsx has cells to the right of its header" in wider.notes[0]


def test_a_long_id_stored_as_a_number_is_whole_or_refused(source):
    assert source(edited(CLEAN, b">7<", b">1520075833649549321<"), "in.xlsx").table()["id"][1].as_py().endswith("9321")
    read = source(edited(CLEAN, b">7<", b">1.52007583364955E+18<"), "in.xlsx")
    assert len(read.table()) == 1
    assert read.skipped.examples[0][0] == "in.xlsx, row 3"
    assert read.skipped.counts == {"rounded id": 1}


def test_a_formula_gives_its_stored_value_or_a_bad_row(source):
    content = workbook(data=[["text", "label", "sum"], ["a", "R", "=1"], ["b", "=B2"], ["c", "=B2&1"], ["d", '=""']])
    content = edited(content, b'<c r="B3"><f>B2</f><v />', b'<c r="B3" t="str"><f>B2</f><v>R</v>')
    read = source(edited(content, b'<c r="B5">', b'<c r="B5" t="str">'), "in.xlsx")
    assert read.table().select(["text", "label"]).to_pydict() == {"text": ["a", "b", "d"], "label": ["R", "R", None]}
    assert [(place, reason[:40]) for place, reason in read.skipped.examples] == [
        ("in.xlsx, row 4", "no value: 'label' is a formula that was ")
    ]


def test_escapes_are_decoded_and_na_is_missing(source):
    content = workbook(data=[["text", "label"], ["a_x000D_\nb_x000B_c_x000D_d _xD83D__xDE00_", "#N/A"]])
    assert source(content, "in.xlsx").table().select(["text", "label"]).to_pylist() == [
        {"text": "a\nb\vc\rd 😀", "label": None}
    ]


def test_several_sheets_with_the_columns_must_be_chosen_among(source):
    content = workbook(March=[HEADER, ROWS[0]], Empty=[], April=[HEADER, ROWS[1]])
    with pytest.raises(StreamadjError, match=r"'March', 'April' all have the columns.*--sheet"):
        source(content, "in.xlsx").table()
    assert len(source(content, "in.xlsx", sheet=["March", "April"]).table()) == 2
    assert source(content, "in.xlsx", sheet="april").table()["id"].to_pylist() == ["7"]
    with pytest.raises(StreamadjError, match="no sheet 'May'; its sheets are 'March', 'Empty', 'April'"):
        source(content, "in.xlsx", sheet="May").table()


def test_a_sheet_without_a_header(source):
    with pytest.raises(StreamadjError, match="--column-names"):
        source(workbook(data=ROWS), "in.xlsx").table()
    assert len(source(workbook(data=ROWS), "in.xlsx", column_names=HEADER).table()) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"</row>", b"", "the workbook cannot be read"),
        (b'<row r="3"', b'<row r="2000000000"', "more than 1,000 rows"),
        (b"</worksheet>", b" " * (1 << 26), "too large"),
    ],
    ids=["damaged", "endless", "huge"],
)
def test_refusals_name_their_cause(source, monkeypatch, old, new, message):
    monkeypatch.setattr("streamadj.io.workbooks._LAST_ROW", 1000)
    with pytest.raises(StreamadjError, match=f"in.xlsx: .*{message}"):
        source(edited(CLEAN, old, new), "in.xlsx").table()
