"""Data frames and Arrow tables, in and out."""

import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamadj.errors import StreamadjError
from streamadj.records.batch import TIME
from tests.engine.streams import new_engine, stream, trained

ROWS = [
    {"id": 1, "time": "2024-01-08", "text": "cut taxes", "label": "Right", "side": "government", "other": [1]},
    {"id": 2, "time": "2024-01-09", "text": "fund schools", "label": None, "side": None, "other": []},
    {"id": 2, "time": "2024-01-20", "text": None, "label": "Left", "side": "opposition", "other": None},
    {"id": 3, "time": "2024-01-21", "text": "fund our schools", "label": None, "side": None, "other": [2]},
]
FRAMES = {
    "pandas": lambda: pd.DataFrame(ROWS, index=list("dcba")),
    "typed pandas": lambda: pd.DataFrame(ROWS).astype({"id": float, "time": "datetime64[ns]", "label": "category"}),
    "mixed objects": lambda: pd.DataFrame(ROWS).assign(id=[1, "2", 2, "3"], other=[object()] * 4),
    "other spellings": lambda: pd.DataFrame(ROWS).rename(columns={"text": "Text", "side": "z:side"}),
    "polars": lambda: pl.DataFrame(ROWS),
    "typed polars": lambda: pl.DataFrame(ROWS).with_columns(
        pl.col("time").str.to_date(), pl.col("side").cast(pl.Categorical)
    ),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_frame_is_its_records(frame):
    by_frame, by_dicts = new_engine(confounders=["side"]), new_engine(confounders=["side"])
    assert list(by_frame.process(frame()).predictions) == list(by_dicts.process(ROWS).predictions)
    assert by_frame.to_bytes() == by_dicts.to_bytes()
    assert list(by_frame.score(frame())) == list(by_dicts.score(ROWS))


def test_a_bad_row_of_a_frame_is_named():
    with pytest.raises(StreamadjError, match="record 1: bad time"):
        new_engine().process(pd.DataFrame({"text": ["a", "b"], "time": ["2024-01-01", "soon"]}))


@pytest.mark.parametrize(
    ("make", "names", "named"),
    [
        (pa.table, ["text", "label", "z:sdie"], "z:side.*z:sdie"),
        (pa.table, ["text", "label", "z:topic"], "z:side.*z:topic"),
        (pa.table, ["text", "lable", "z:side"], "label.*lable"),
        (pa.table, ["Text", "id"], "text.*Text"),
        (pd.DataFrame, ["text", "label", "sdie"], "side.*sdie"),
        (pd.DataFrame, ["text", "label", "z:sdie"], "z:side.*z:sdie"),
    ],
)
def test_a_misspelt_column_is_an_error(make, names, named):
    with pytest.raises(StreamadjError, match=named):
        new_engine(confounders=["side"]).process(make({name: ["a"] for name in names}))


def test_columns_that_are_merely_absent_or_unused_are_not():
    engine = new_engine(confounders=["side"])
    engine.process(pa.table({"text": ["a"], "label": ["L"], "z:side": ["x"], "z:topic": ["y"], "context": ["z"]}))
    engine.process(pa.table({"text": ["a"], "true_label": ["L"]}))
    assert engine.status().counts.messages == 2


def test_predictions_as_tables():
    predictions = new_engine(confounders=["side"]).process(ROWS).predictions
    table, frame = predictions.to_arrow(), predictions.to_pandas()
    assert table.column_names == list(frame) == ["id", "time", "label", "proba.Right", "proba.Left"]
    assert table["proba.Left"].to_pylist() == [None, None, predictions.proba[2, 1]]
    assert frame.loc[3, ["id", "time", "label"]].tolist() == ["3", pd.Timestamp("2024-01-21T00:00Z"), "Left"]
    assert len(new_engine().process([]).predictions.to_pandas()) == 0


def test_iterating_gives_what_is_written():
    times = pa.array([None, 0, 1500, -1, 10**15], TIME)
    columns = {"text": ["a", None, "b", "c", "d"], "id": list("vwxyz"), "label": list("LLMNL"), "time": times}
    predictions = new_engine().process(pa.table(columns | {"keep:n": [1, 2, None, 4, 5]})).predictions
    assert list(predictions) == [json.loads(line) for line in predictions.json().to_pylist()]
    assert predictions.to_arrow()["n"].to_pylist() == [1, None, 4, 5]


def test_records_prepared_on_another_thread_give_the_same():
    table, engine = stream(6000), new_engine()
    with ThreadPoolExecutor(1) as thread:
        for prepared in thread.map(engine.prepare, table.to_batches(2500)):
            engine.process(prepared)
    assert engine.to_bytes() == trained(table).to_bytes()


@pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame])
def test_a_path_leads_into_a_column_of_objects(make):
    engine = new_engine(confounders=["user.verified"])
    engine.process(make([{"text": "a", "label": "L", "user": {"verified": True}}]))
    assert engine.status().confounders[0].shares == {"true": 1}
