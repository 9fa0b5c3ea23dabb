"""JSON Lines, JSON and Parquet."""

import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamadj.errors import StreamadjError
from streamadj.limits import MAX_RECORD_BYTES
from streamadj.records.columns import Columns
from streamadj.records.fields import Fields
from streamadj.records.timestamps import parse_times

RECORDS = [{"id": "1", "text": "é ] } \u2028", "label": None}, {"id": "1", "text": None, "label": "R"}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
BARE = Columns(time=None, author=None)


def parquet(columns):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


SAVED = [
    ("in.jsonl", LINES),
    ("in.ndjson", "\ufeff\n  \n" + LINES.replace("\n", "\r\n\r\n").rstrip()),
    ("in.jsonl", LINES.replace("\n", "\r")),
    ("in.jsonl", LINES.replace('"text"', '"Text "')),
    ("in.jsonl", json.dumps(RECORDS)),
    ("IN.JSONL.GZ", gzip.compress(LINES.encode())),
    ("in.json", LINES),
    ("in.json", json.dumps(RECORDS)),
    ("in.json", "\ufeff" + json.dumps(RECORDS, indent=2)),
    ("in.json", "\n".join(json.dumps(record, indent=2) for record in RECORDS)),
    ("in.json.gz", gzip.compress(json.dumps(RECORDS).encode())),
    ("in.parquet", parquet(pa.Table.from_pylist(RECORDS))),
    ("in.parquet.gz", gzip.compress(parquet(pa.Table.from_pylist(RECORDS)))),
    ("unnamed", LINES),
    ("unnamed", parquet(pa.Table.from_pylist(RECORDS))),
]


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(("name", "content"), SAVED, ids=[name for name, _ in SAVED])
def test_every_format_gives_the_same_records(source, name, content):
    assert source(content, name, BARE, strict=True).table().to_pylist() == RECORDS


@pytest.mark.parametrize(("name", "content"), [("in.jsonl", LINES), ("in.json", f"[{LINES}]")])
def test_another_encoding_must_be_named(source, name, content):
    with pytest.raises(StreamadjError, match="--encoding"):
        source(content.encode("utf-16"), name).table()
    assert source(content.encode("utf-16"), name, BARE, encoding="utf-16").table().to_pylist() == RECORDS


@pytest.mark.usefixtures("any_blocks")
def test_bad_lines_are_skipped_with_their_places(source):
    read = source(b'[1]\n{"text": "a", "label": "R"}\r\n\r\n{"text": \n{"text": "\xe9"}\n', "in.jsonl")
    assert len(read.table()) == 1
    assert [place for place, _ in read.skipped.examples] == [f"in.jsonl, line {line}" for line in (1, 4, 5)]
    assert "--encoding" in read.skipped.examples[-1][1]


def test_an_endless_line_is_skipped(source):
    read = source(b'{"text": "' + b"a" * (2 * MAX_RECORD_BYTES) + b'"}\n' + LINES.encode(), "in.jsonl", BARE)
    assert read.table().to_pylist() == RECORDS
    assert read.skipped.counts == {"too large": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.json", '[\n{"text": "a"},\n{"text" "b and so forth"}\n]', "line 3: invalid JSON"),
        ("in.json", '[\n{"text": "a", "label": "R"}', "ends too early"),
        ("in.json", "[" * 100_000, "nested too deeply"),
        ("in.json", '[{"text": "' + "a" * (2 * MAX_RECORD_BYTES), "too large"),
        ("in.json", '{"data": [{"text": "a"}]}', "no column 'text'; its columns are 'data'"),
        ("in.jsonl", '{"body": "a", "label": "R"}', "no column 'text'; its columns are 'body', 'label'"),
        ("in.parquet", parquet({"text": ["a"]}), "no column 'label'; its columns are 'text'"),
        ("in.parquet", parquet({"text": ["a"], "label": [["R", "D"]]}), "'label' holds a list of 2"),
        ("in.parquet", parquet({"text": ["a"]})[:-5], "cannot be read"),
    ],
    ids=lambda value: str(value[:24]),
)
def test_refusals_name_their_cause(source, name, content, message):
    with pytest.raises(StreamadjError, match=message):
        source(content, name).table()


def test_parquets_types(source):
    content = parquet(
        {
            "id": [123456789012345.0, float("nan")],
            "time": [date(2020, 1, 2), None],
            "text": pa.array([b"a", b"b"], pa.large_binary()),
            "label": pa.array(["R", "D"]).dictionary_encode(),
            "author": pa.nulls(2),
            "z": [True, None],
            "price": [Decimal("1.50"), None],
            "seen": pa.array([1_500_000_000, 0], pa.timestamp("ns")),
            "tags": [["a"], []],
            "n": [1, None],
        }
    )
    columns = Columns(confounders=("z", "price"), keep=("seen", "tags", "count=n"))
    assert source(content, "in.parquet", columns).table().to_pydict() == {
        "id": ["123456789012345", None],
        "time": [datetime(2020, 1, 2, tzinfo=UTC), None],
        "text": ["a", "b"],
        "label": ["R", "D"],
        "author": [None, None],
        "z:z": ["true", None],
        "z:price": ["1.50", None],
        "keep:seen": ["1970-01-01T00:00:01.500000Z", "1970-01-01T00:00:00Z"],
        "keep:tags": ['["a"]', "[]"],
        "keep:count": ["1", None],
    }


def test_parquet_with_invalid_utf8(source):
    read = source(parquet({"text": pa.array([b"a", b"\xff"]).view(pa.string()), "label": ["R", "D"]}), "in.parquet")
    assert read.table()["text"].to_pylist() == ["a"]
    assert read.skipped.examples == [("in.parquet, row 2", "invalid UTF-8: at byte 1")]


def test_records_in_the_pages_of_an_api(source):
    pages = [{"data": RECORDS, "meta": {}}, {"data": []}, {"errors": ["too many requests"]}, {"data": RECORDS[:1]}]
    content = "\n".join(map(json.dumps, pages))
    with pytest.raises(StreamadjError, match="no column 'text'"):
        (read := source(content, "in.jsonl")).table()
    assert "give --records data" in read.notes[0]
    read = source(content, "in.jsonl", BARE, records="data")
    assert read.table().to_pylist() == [*RECORDS, RECORDS[0]]
    assert read.skipped.examples == [("in.jsonl, line 3", "no records: --records finds no list at 'data'")]


@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_categories_as_polars_writes_them(source, write):
    file = io.BytesIO()
    getattr(pl.DataFrame(RECORDS).cast({"label": pl.Categorical, "id": pl.Enum(["1"])}), write)(file)
    assert source(file.getvalue(), "unnamed", BARE, strict=True).table().to_pylist() == RECORDS


@pytest.mark.parametrize(("frequency", "month", "day"), [("Y", 1, 1), ("Q", 4, 1), ("M", 5, 1), ("D", 5, 17)])
def test_a_period_of_pandas_is_its_start_with_or_without_pandas(source, frequency, month, day):
    frame = pd.DataFrame({"text": ["a", "b"], "label": "R", "time": pd.PeriodIndex(["2024-05-17", None], frequency)})
    times = [datetime(2024, month, day, tzinfo=UTC), None]
    table = pa.table(frame)
    assert source(parquet(table), "in.parquet").table()["time"].to_pylist() == times
    about = {
        "ARROW:extension:name": "pandas.period",
        "ARROW:extension:metadata": table["time"].type.__arrow_ext_serialize__(),
    }
    bare = pa.StructArray.from_arrays(
        [table["time"].chunk(0).storage], fields=[pa.field("time", pa.int64(), True, about)]
    )
    assert parse_times(Fields(bare).find("time")).micros[0] == times[0].timestamp() * 1e6


def test_the_script_of_twitters_archive_and_the_columns_of_pandas(source):
    script = "window.YTD.tweets.part0 = " + json.dumps([{"tweet": record} for record in RECORDS], indent=2)
    columns = Columns(id="tweet.id", text="tweet.text", label="tweet.label", time=None, author=None)
    assert source(script, "tweets.js", columns, strict=True).table().to_pylist() == RECORDS
    with pytest.raises(StreamadjError, match="orient='records'"):
        source(pd.DataFrame(RECORDS).to_json(), "in.json").table()
