"""Kinds of file that are easy to misread in silence. Each gives the right records, or a refusal that names a flag."""

import io
import json
import random
import zipfile
from datetime import UTC, date, datetime
from itertools import pairwise

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from streamadj.errors import StreamadjError
from streamadj.io import Source, read_columns
from streamadj.records.columns import Columns
from tests.io.test_workbooks import workbook

NO_FLAGS = {"assumed": frozenset({"id", "time", "text", "label", "author"})}


def column(read, name="text"):
    return read.table()[name].to_pylist()


@pytest.mark.parametrize("runs", ["ab", "abcdef", "abab", "aaaaaaab"])
def test_rows_sorted_by_label_are_shuffled_the_same_way_each_time(source, runs):
    content = "text,label\n" + "".join(f"t{i},{runs[i * len(runs) // 400]}\n" for i in range(400))
    texts = column(source(content, **NO_FLAGS))
    assert sorted(texts) == sorted(column(source(content, columns=Columns(time=None))))
    assert texts == column(source(content, **NO_FLAGS))
    assert 150 < sum(int(text[1:]) for text in texts[:100]) / 100 < 250


@pytest.mark.parametrize("keys", [["time", "label"], ["label", "time"], ["label"]])
@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_rows_sorted_by_label_are_shuffled_within_each_day(source, keys, name):
    rows = [{"time": date(2024, 3, 1 + i % 5), "text": f"t{i}", "label": "ab"[i % 2]} for i in range(400)]
    write, file = (pyarrow.csv.write_csv, pq.write_table)[name == "in.parquet"], io.BytesIO()
    write(pa.Table.from_pylist(rows).sort_by([(key, "ascending") for key in keys]), file)
    found = source(file.getvalue(), name).table().to_pydict()
    assert (found["time"], len(set(found["text"]))) == (sorted(found["time"]), 400)
    assert 160 < sum(one != other for one, other in pairwise(found["label"])) < 240


def test_mixed_rows_and_rows_with_times_keep_their_order(source):
    rng, texts = random.Random(0), [f"t{i}" for i in range(400)]
    assert column(source("text,label\n" + "".join(f"{t},{rng.choice('ab')}\n" for t in texts), **NO_FLAGS)) == texts
    timed = "time,text,label\n" + "".join(f"{i},{text},{'ab'[i // 200]}\n" for i, text in enumerate(texts))
    assert column(source(timed, **NO_FLAGS)) == texts


@pytest.mark.parametrize(
    ("name", "late", "early"),
    [
        ("date", "2024-03-02", "2024-03-01"),
        ("created_at", "Sat Mar 02 10:00:00 +0000 2024", "Fri Mar 01 10:00:00 +0000 2024"),
        ("Datum", "14.03.2024", "13.03.2024"),
        ("timestamp", "1709373600", "1709287200"),
        ("unixReviewTime", "1709373600", "1709287200"),
        ("Date", "202404", "202403"),
    ],
)
def test_a_lone_column_of_dates_is_the_time(source, name, late, early):
    content = f"text,label,likes,version,{name}\nb,R,1709373600,1.2.10,{late}\na,D,7,1.2.11,{early}\n"
    assert column(source(content, **NO_FLAGS)) == ["a", "b"]
    assert column(source(content, columns=Columns(time=None), assumed=NO_FLAGS["assumed"] - {"time"})) == ["b", "a"]


def test_numbers_are_dates_only_under_such_a_name(source):
    content = "text,label,candidate,wait_time\nb,R,1709373600,45400\na,D,1709287200,45300\n"
    assert column(source(content, **NO_FLAGS)) == ["b", "a"]
    with pytest.raises(StreamadjError, match=r"--time-format seconds .* or spreadsheet \(for 2024-04-18"):
        source(content.replace("wait_time", "date"), **NO_FLAGS).table()


def test_several_columns_of_dates_are_listed(source):
    with pytest.raises(StreamadjError, match=r"several columns of dates: 'opened', 'closed'.*--time"):
        source("text,label,opened,closed\na,R,2024-03-01,2024-03-02\nb,D,2024-03-02,2024-03-05\n", **NO_FLAGS).table()


def test_a_file_of_ids_and_labels_holds_late_labels_unless_its_text_has_another_name(source):
    assert column(source("id,label,coder\n1,R,ann\n2,D,bo\n", resumed=True, **NO_FLAGS), "label") == ["R", "D"]
    with pytest.raises(StreamadjError, match="no column 'text'"):
        source("id,label,body\n1,R,the ferry came early\n2,D,the tea was cold\n", resumed=True, **NO_FLAGS).table()


def test_messages_need_no_label_unless_a_column_could_be_it(source):
    assert column(source("id,text,date\n1,a,2024-03-01\n2,b,2024-03-02\n", **NO_FLAGS)) == ["a", "b"]
    with pytest.raises(StreamadjError, match="no column 'label'"):
        source("id,text,party\n1,a,R\n", **NO_FLAGS).table()


@pytest.mark.parametrize("last", ['a gap of 5"', 'so "there"'])
def test_quotes_that_may_be_text_never_swallow_rows_in_silence(source, last):
    content = f'id\ttext\tlabel\n1\t"Never again\tbad\n2\tfine\tgood\n3\t{last}\tbad\n'
    with pytest.raises(StreamadjError, match="--no-quotes"):
        source(content, "in.tsv", strict=True).table()
    assert len(source(content, "in.tsv", quotes=False, strict=True).table()) == 3


def test_commas_that_happen_to_fit_the_header_are_no_reason_to_doubt_quotes(source):
    content = 'a,b,c,d,label,text\n1,2,3,4,R,"yes, and no"\n1,2,3,4,D,"Topics\nguns,debt,farms,tax,trade,ports"\n'
    assert len(source(content, strict=True).table()) == 2


def test_text_after_a_closing_quote_stays_in_its_field(source):
    assert column(source('text,label\n"Never" he said,R\n', strict=True)) == ["Never he said"]


def test_very_wide_files_are_read_like_narrow_ones(source):
    rows = [["text", *(f"x{i}" for i in range(1200)), "label"], ['"a,\nb"', *["0"] * 1200, "R"], ["c", "R"]]
    read = source("".join(",".join(row) + "\n" for row in rows))
    assert (column(read), read.skipped.counts) == (["a,\nb"], {"wrong number of fields": 1})


def test_several_sheets_that_have_the_columns_must_be_named(source):
    header = ["text", "label"]
    content = workbook(first=[header, ["a", "R"]], notes=[["About"]], second=[header, ["b", "D"]])
    with pytest.raises(StreamadjError, match=r"'first', 'second'.*--sheet"):
        source(content, "in.xlsx").table()
    assert column(source(content, "in.xlsx", sheet=("first", "second"))) == ["a", "b"]


def test_cells_of_a_workbook(source):
    rows = [["a_x000D__x000A_b_x0009_c_xD83D__xDE00_", "R"], ["d", "=UPPER(A3)"], ["e", "#N/A"], ["NA", "N/A"]]
    read = source(workbook(data=[["text", "label"], *rows]), "in.xlsx")
    assert (column(read), column(read, "label")) == (["a\nb\tc😀", "e", "NA"], ["R", None, None])
    assert read.skipped.counts == {"no value": 1}


def test_a_bare_na_in_any_table_is_missing_where_that_is_asked_for(source):
    source('id,label\nNA,NA\n2,"NA"\n')
    assert read_columns(["in.csv"], ["id", "label"], nullable=["label"]).to_pydict() == {
        "id": ["NA", "2"],
        "label": [None, "NA"],
    }


@pytest.mark.parametrize("mark", ".-/")
def test_dates_that_may_have_the_year_first_are_refused_with_both_readings(source, mark):
    content = "time,text,label\n" + "".join(
        f"{mark.join(date)},a,R\n" for date in (("14", "01", "25"), ("15", "04", "20"))
    )
    with pytest.raises(StreamadjError, match=r"%y.%m.%d \(for 2014-01-25\) or day-first \(for 2025-01-14\)"):
        source(content).table()
    read = source(content, columns=Columns(time_format=mark.join(["%y", "%m", "%d"])))
    assert [f"{time:%F}" for time in column(read, "time")] == ["2014-01-25", "2015-04-20"]


@pytest.mark.parametrize(
    "written",
    ["13/Mar/24 7:02 PM", "3/13/24, 7:02\u202fPM", "13-MAR-2024 19:02", "March 13th, 2024 at 7:02\xa0p.m."],
)
def test_dates_as_trackers_and_phones_write_them(source, written):
    read = source(f'time,text,label\n"{written}",a,R\n', strict=True)
    assert column(read, "time") == [datetime(2024, 3, 13, 19, 2, tzinfo=UTC)]


@pytest.mark.parametrize(("first", "day"), [("20240131", "2024-01-31"), ("13/02/2024", "2024-02-13")])
def test_the_first_time_on_a_pipe_settles_their_format(monkeypatch, first, day):
    lines = "".join(json.dumps({"text": "a", "label": "R", "time": time}) + "\n" for time in (first, first))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    assert [f"{time:%F}" for time in column(Source(["-"]), "time")] == [day, day]


@pytest.mark.parametrize("int96", [True, False])
def test_a_far_date_in_parquet_is_a_bad_time_as_in_csv(source, int96):
    table = pa.table({"time": [datetime(2024, 3, 1), datetime(9999, 12, 31)], "text": ["a", "b"], "label": ["R", "D"]})
    pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=int96, store_schema=False)
    read = source(file.getvalue(), "in.parquet")
    assert (column(read), read.skipped.counts) == (["a"], {"bad time": 1})


@pytest.mark.parametrize(
    "further",
    [
        [["Start Date", "Response ID", "How was\nthe trip?", "Mood"]],
        [["Start", "Id", "How was it?", "Mood"], ['{"ImportId":"a"}', '{"ImportId":"b"}', '{"ImportId":"c"}', "{}"]],
        [["", "", "Open-Ended Response", "Response"]],
    ],
)
def test_the_further_header_rows_of_a_survey_are_no_messages(source, further):
    rows = [["StartDate", "ResponseId", "Q1", "Q2"], *further, ["2024-03-01", "R_1", "fine", "glad"]]
    text = "".join(",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in rows)
    for content, name in ((text, "in.csv"), (workbook(data=rows), "in.xlsx")):
        assert column(source(content, name, Columns(text="Q1", label="Q2"), strict=True)) == ["fine"]


def test_the_files_of_an_export_that_have_no_text_are_named(source):
    members = {"channels.json": [{"id": "C1", "name": "general"}], "general/1.json": [{"text": "a", "user": "U1"}]}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, records in members.items():
            archive.writestr(name, json.dumps(records))
    read = source(file.getvalue(), "in.zip", Columns(label="user"), strict=True)
    assert column(read) == ["a"]
    assert "channels.json" in read.notes[0]


@pytest.mark.parametrize(
    ("name", "start", "what"),
    [
        ("a.dta", b"\x72\x02\x01", "a Stata"),
        ("a", b"<stata_dta>", "a Stata"),
        ("a.sav", b"$FL2", "an SPSS"),
        ("a.RData", b"RDX3\n", "an R"),
        ("a.sas7bdat", b"\0\0", "a SAS"),
    ],
)
def test_files_of_statistics_packages_are_named_as_such(source, name, start, what):
    with pytest.raises(StreamadjError, match=f"{what} file: export it as CSV or Parquet"):
        source(start + b"\xfe" * 40, name).table()
