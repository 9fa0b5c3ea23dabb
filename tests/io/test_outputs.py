import csv
import json
import os
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamadj.errors import StreamadjError
from streamadj.io.outputs import Output

ROWS = [{"name": "a", "proba": {"R": 0.25}}, {"name": "b, é", "proba": {"R": 0.5}}]


def write_table(path, rows):
    with Output(path) as output:
        output.write_rows(rows)


@pytest.mark.parametrize("rows", [ROWS, pa.Table.from_pylist(ROWS)], ids=["dicts", "arrow"])
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.CSV", pd.read_csv),
        ("out.tsv", pd.read_table),
        *((f"out.csv.{suffix}", pd.read_csv) for suffix in ("gz", "bz2", "xz")),
        ("out.csv.zst", lambda path: pd.read_csv(pa.input_stream(path))),
        ("out.parquet", pd.read_parquet),
        ("out.feather", pd.read_feather),
        ("out.jsonl", lambda path: pd.json_normalize(list(map(json.loads, path.read_text().splitlines())))),
    ],
)
def test_the_name_gives_the_format(tmp_path, rows, name, read):
    write_table(tmp_path / name, rows)
    assert read(tmp_path / name).to_dict("list") == {"name": ["a", "b, é"], "proba.R": [0.25, 0.5]}


def test_a_cell_that_a_spreadsheet_would_run_stays_text(tmp_path):
    cells = ["=1+1", " +A1", "-2+3", "@SUM(A1)", "\tx", "-1", "a=b"]
    write_table(tmp_path / "out.csv", [{"=head": cell, "r": -0.5} for cell in cells])
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=head", "r"],
            *([f"'{cell}", "-0.5"] for cell in cells[:5]),
            *([cell, "-0.5"] for cell in cells[5:]),
        ]


def test_columns_may_come_late_and_change_their_type(tmp_path):
    moment = datetime(2024, 3, 1, tzinfo=UTC)
    with Output(tmp_path / "out.parquet") as output:
        output.write_rows([{"at": None, "proba": {"R": 1}, "kept": 7}])
        output.write_rows([{"at": moment, "proba": {"R": 0.5, "D": 0.5}, "kept": "seven"}])
    assert list(pq.read_table(tmp_path / "out.parquet").to_pydict().items()) == [
        ("at", [None, moment]),
        ("proba.R", [1.0, 0.5]),
        ("proba.D", [None, 0.5]),
        ("kept", ["7", "seven"]),
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_a_file_is_replaced_whole_or_not_at_all(tmp_path, name):
    (tmp_path / name).write_text("earlier")
    (tmp_path / name).chmod(0o600)
    with pytest.raises(KeyError), Output(tmp_path / name) as output:  # noqa: PT012
        output.write_rows(ROWS)
        raise KeyError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
    os.symlink(name, tmp_path / f"link-{name}")
    write_table(tmp_path / f"link-{name}", ROWS)
    assert (tmp_path / name).read_bytes() != b"earlier"
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


def test_a_live_output_can_be_followed(tmp_path):
    with Output(tmp_path / "out.jsonl", live=True) as output:
        for count, row in enumerate(ROWS, 1):
            output.write_rows([row])
            assert len((tmp_path / "out.jsonl").read_text().splitlines()) == count


def test_a_format_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(StreamadjError, match="cannot be written in that format"):
        write_table(tmp_path / "out.xlsx", ROWS)


def test_arrows_is_the_stream_format(tmp_path):
    write_table(tmp_path / "out.arrows", [{"id": "a"}])
    assert pa.ipc.open_stream((tmp_path / "out.arrows").read_bytes()).read_all().to_pylist() == [{"id": "a"}]
