"""Damaged files give records or a StreamadjError, and nothing else. STREAMADJ_FUZZ_ROUNDS makes the search longer."""

import gzip
import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamadj.errors import StreamadjError
from streamadj.records.columns import Columns

ROUNDS = int(os.environ.get("STREAMADJ_FUZZ_ROUNDS", "100"))
COLUMNS = Columns(confounders=("z",), keep=("k",))
RECORDS = [
    {"id": i, "time": f"2020-01-1{i}T10:00:00Z", "text": 'é "a",\nb', "label": "R", "z": 1.5, "k": [i]}
    for i in range(4)
]
CSV = """id,time,text,label,z,k
1,13/01/2020 1:00 PM,"é ""a"",
b",R,x,1
2,1651249295,plain,D,y,
2,1 Jan 2023,,D,,
""".encode()
PIECES = [
    *(bytes([byte]) for byte in b'",;\t\r\n\0\xff\xc3[]{}\\ :-.9e'),
    b"\\ud800",
    b"NaN",
    b"1e999",
    b"\xef\xbb\xbf",
    b"null",
]


def parquet():
    table = pa.Table.from_pylist(RECORDS)
    sink = pa.BufferOutputStream()
    pq.write_table(table.set_column(1, "time", table["time"].cast(pa.timestamp("ms", "UTC"))), sink, compression="none")
    return sink.getvalue().to_pybytes()


SAMPLES = {
    "in.csv": CSV,
    "in.csv.gz": gzip.compress(CSV, mtime=0),
    "in.jsonl": "\n".join(map(json.dumps, RECORDS)).encode(),
    "in.json": json.dumps(RECORDS, indent=1).encode(),
    "in.parquet": parquet(),
}


def damaged(content, rng, keep_size):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content))
        if keep_size:
            content[at] = rng.randrange(256)
        else:
            content[at : at + rng.choice([0, 0, 1, 5])] = rng.choice(PIECES) * rng.choice([1, 1, 2, 30])
    return bytes(content)


@pytest.mark.parametrize("name", SAMPLES)
def test_damage(source, name):
    assert len(source(SAMPLES[name], name, COLUMNS, strict=True).table()) >= 3
    for seed in range(ROUNDS):
        content = damaged(SAMPLES[name], random.Random(seed), keep_size=name.endswith(("parquet", "gz")))
        try:
            table = source(content, name, COLUMNS).table()
        except StreamadjError:
            continue
        table.validate(full=True)
        assert all(row["text"] is not None or (row["id"] and row["label"]) for row in table.to_pylist()), seed
