import itertools
import os
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamadj.errors import StreamadjError
from streamadj.io import Source
from streamadj.records.columns import Columns


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/deep").mkdir(parents=True)
    Path("in/part-2.csv").write_text("time,text,label,n\n3,e,R,1\n1,b,R,2\n1,c,D,3\n")
    Path("in/part-10.jsonl").write_text('{"time": 1, "text": "d", "n": 4}\n{"time": 4, "text": "f"}\n{"text": "g"}\n')
    pq.write_table(pa.table({"time": [0, 5], "text": ["a", "h"], "label": ["R", "D"]}), "in/deep/x.parquet")
    for ignored in ("README.md", "._part-2.csv", "_SUCCESS"):
        Path("in", ignored).write_text("not data")


def texts(*paths, **options):
    return "".join(Source(paths, **options).table()["text"].to_pylist())


def test_time_order_with_ties_in_file_order_however_the_files_are_named():
    for paths in itertools.permutations(["in/part-2.csv", "in/part-10.jsonl", "in/deep/x.parquet"]):
        assert texts(*paths) == "abcdefgh"
    assert texts("in") == texts("in/part*", "in/**/*.parquet") == texts("in", "./in/part-2.csv") == "abcdefgh"


def test_file_order_without_times():
    assert texts("in", columns=Columns(time=None)) == texts("in", by_time=False) == "ahebcdfg"


def test_a_kept_column_of_mixed_types_survives_the_sort():
    kept = Source(["in"], Columns(keep=("n",))).table()["keep:n"]
    assert kept.type == pa.json_()
    assert kept.to_pylist() == [None, '"2"', '"3"', "4", '"1"', None, None, None]


def test_a_row_keeps_its_place_through_the_sort():
    source = Source(["in"])
    ((_, places),) = source.placed()
    assert [source.place(places, row) for row in (0, 1)] == ["in/deep/x.parquet, row 1", "in/part-2.csv, line 3"]


def test_labels_may_be_in_a_file_of_their_own():
    Path("messages.csv").write_text("id,time,text\n1,1,a\n2,3,b\n")
    Path("labels.csv").write_text("id,time,label,z\n1,2,R,x\n")
    table = Source(["messages.csv", "labels.csv"], Columns(confounders=("z",))).table()
    assert table.select(["text", "z:z"]).to_pydict() == {"text": ["a", None, "b"], "z:z": [None, "x", None]}


@pytest.mark.parametrize(("header", "missing"), [("when,text,label", "time"), ("time,body,label", "text")])
def test_a_file_unlike_the_others_is_refused(header, missing):
    Path("in/odd.csv").write_text(f"{header}\n1,a,R\n")
    with pytest.raises(StreamadjError, match=f"odd.csv has no column '{missing}'"):
        texts("in")


@pytest.mark.parametrize(("paths", "message"), [(["*.tsv"], "no such file"), (["-", "in"], "standard input")])
def test_names_that_stand_for_nothing(paths, message):
    with pytest.raises(StreamadjError, match=message):
        texts(*paths)


def test_a_name_with_brackets_is_not_a_glob():
    Path("a [1].csv").write_text("text,label\na,R\n")
    assert texts("a [1].csv") == "a"


def test_a_named_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=["time,text,label\n2,b,R\n1,a,R\n"], daemon=True).start()
    assert texts("pipe") == "ab"


@pytest.mark.parametrize("instants", [2, 50, 10**6])
def test_a_sort_beyond_memory_is_stable(monkeypatch, instants):
    monkeypatch.setattr("streamadj.io.columnar.BLOCK_ROWS", 500)
    monkeypatch.setattr("streamadj.io.order._RUN_BYTES", 100_000)
    monkeypatch.setattr("streamadj.io.order._PIECE_BYTES", 5000)
    times = np.random.default_rng(0).integers(0, instants, 20_000)
    pq.write_table(
        pa.table({"id": np.arange(len(times)), "time": times + 10**9, "text": ["a"] * len(times)}), "big.parquet"
    )
    ids = Source(["big.parquet"], Columns(label=None)).table()["id"].cast(pa.int64())
    assert np.array_equal(ids, np.argsort(times, kind="stable"))
