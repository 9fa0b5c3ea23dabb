import csv
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

from streamadj import StreamadjError, estimate_shares
from streamadj.cli import main
from tests.engine.streams import trained
from tests.shares.periods import day, start

FLAGS = "--confounder z --audited audited --table-mb 1"


@pytest.fixture(scope="module")
def frame():
    days = [start(size=1000), day(1, 400, [0.2, 0.8], audited=0.2), day(2, 400, [0.7, 0.3])]
    frame = pa.concat_tables(days).to_pandas().rename(columns={"z:z": "z"}).drop(columns="truth")
    return frame.assign(area=["=North", "South"] * 900)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, frame):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("in.csv", index=False)


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def rows(name="out.csv"):
    return list(csv.DictReader(Path(name).read_text(encoding="utf-8-sig").splitlines()))


def test_the_table_has_a_row_for_each_period_group_and_class():
    output = run(f"shares in.csv {FLAGS} --every day --by area --out out.csv").output
    assert list(rows()[0]) == ["period", "area", "class", "messages", "labels", "share", "low", "high", "basis"]
    assert [(row["period"], row["basis"]) for row in rows()[::4]] == [
        ("1970-01-01T00:00:00Z", "labels"),
        ("1970-01-02T00:00:00Z", "audit"),
        ("1970-01-03T00:00:00Z", "text"),
    ]
    assert [(row["area"], row["class"]) for row in rows()[1:3]] == [("'=North", "y1"), ("South", "y0")]
    assert "1,800 messages" in output


def test_the_function_gives_the_commands_table_in_any_order_of_rows(frame):
    run(f"shares in.csv {FLAGS} --every day --by area --out out.parquet")
    shuffled = frame.sample(frac=1, random_state=0).rename(columns={"text": "body"})
    found = estimate_shares(shuffled, "day", "area", text="body", confounders="z", audited="audited", table_mb=1)
    pd.testing.assert_frame_equal(found, pd.read_parquet("out.parquet"))


def test_a_frame_is_read_in_slices_whatever_its_kind_and_index(frame, monkeypatch):
    expected = estimate_shares(frame, "day", table_mb=1)
    monkeypatch.setattr("streamadj.shares.frame.SLICE", 700)
    assert estimate_shares(frame.set_axis(frame.index / -7), "day", table_mb=1).equals(expected)
    for other in (pa.table(frame), frame.to_dict("records"), frame.to_dict("list")):
        assert estimate_shares(other, "day", table_mb=1).to_pandas().equals(expected)
    with pytest.raises(StreamadjError, match="row 1500: bad time"):
        estimate_shares(frame.assign(time=frame.time.astype(str).mask(frame.index == 1500, "soon")), "day")
    with pytest.raises(StreamadjError, match="no rows"):
        estimate_shares(frame[:0], "day")


def test_standard_output_gets_only_the_table():
    lines = run(f"shares in.csv {FLAGS} --every year --out -").stdout.splitlines()
    assert [json.loads(line)["class"] for line in lines] == ["y0", "y1"]


def test_a_loaded_model_needs_no_labels_and_is_not_changed(frame):
    engine, last = trained(start()), frame[-400:][["time", "text"]]
    engine.save("model")
    last.to_csv("new.csv", index=False)
    run("shares new.csv --load model --every day --out out.csv")
    assert float(rows()[0]["share"]) == pytest.approx(0.7, abs=0.08)
    assert estimate_shares(last, "day", model=engine).share[0] == float(rows()[0]["share"])
    assert engine.to_bytes() == Path("model").read_bytes()


def test_warnings_come_first(frame):
    ordered = frame[:1000].sort_values("label").assign(time="2024-01-01")
    ordered.to_csv("in.csv", index=False)
    for command in ("shares in.csv --every day", "replay in.csv"):
        assert run(f"{command} --table-mb 1 --report page.html").output.startswith("Warning: The order of the messages")
        assert 'class="warning">The order of the messages' in Path("page.html").read_text()
    assert "Warning" not in run("replay in.csv --table-mb 1 --shuffle 0").output
    with pytest.warns(UserWarning, match="gives the label away"):
        estimate_shares(ordered, "day", table_mb=1)


def test_replay_and_predict_mark_the_same_messages():
    run("replay in.csv --table-mb 1 --ask 0.1 --predictions replayed.csv")
    run("replay in.csv --table-mb 1 --save model")
    run("predict model in.csv --ask 0.1 --predictions predicted.csv")
    replayed, predicted = ([row["ask"] for row in rows(name)] for name in ("replayed.csv", "predicted.csv"))
    assert replayed == predicted
    assert replayed.count("true") == pytest.approx(180, abs=40)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--every 3M", "--every: '3M' is no period"),
        ("--every day --by shop", "--by"),
        ("--every day --by label", "other than the label"),
        ("--every day --by share", "has a column of that name"),
        ("--every day --keep area", "--by names a column"),
        ("--every day --time=", "need the column of times"),
        ("--every day --since 1970-01-03", "no message has a label"),
        ("--every day --ask 2", "--ask"),
        ("--every day --report in.csv", "would overwrite"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(flags, cause):
    assert cause in run(f"shares in.csv --table-mb 1 --out out.csv {flags}", status=1).output
    assert not Path("out.csv").exists()


def test_a_file_without_times_is_refused(frame):
    frame.drop(columns="time").to_csv("in.csv", index=False)
    assert "--time" in run("shares in.csv --every day", status=1).output


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"by": "shop"}, "no column 'shop'"), ({"time": "text"}, "row 0: bad time"), ({"tabel_mb": 1}, "tabel_mb")],
)
def test_the_function_refuses_likewise(frame, options, cause):
    with pytest.raises(StreamadjError, match=cause):
        estimate_shares(frame, "day", **options)
