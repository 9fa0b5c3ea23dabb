"""Damaged files give records or a StreamadjError, and nothing else. STREAMADJ_FUZZ_ROUNDS makes the search longer."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import zipfile
from contextlib import suppress
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import zstandard

from streamadj.errors import StreamadjError
from streamadj.io.times import Period
from streamadj.records.columns import Columns

ROUNDS = int(os.environ.get("STREAMADJ_FUZZ_ROUNDS", "40"))
COLUMNS = Columns(
    confounders=("z",), keep=("k", "n=user.tags.0.n"), author="user.tags.0.n", time_zone="CET", missing="NA"
)
RECORDS = [
    {"id": i, "time": f"2020-01-1{i}T10:00:00Z", "text": 'é "a",\nb', "label": "R", "z": 1.5, "k": [i]}
    | {"user": {"tags": [{"n": i}]}}
    for i in range(4)
]
CSV = """id,time,text,label,z,k,user.tags.0.n
1,13/01/2020 1:00 PM CET,"é ""a"",
b",R,x,1,a
2,1651249295,plain,D,y,,
2,1 Jan 2023,,D,,,
""".encode()
PIECES = [
    *(bytes([byte]) for byte in b'",;\t\r\n\0\xff\xc3[]{}\\ :-.9e'),
    b"\\ud800",
    b"NaN",
    b"1e999",
    b"\xef\xbb\xbf",
    b"null",
]


def saved(write, **options):
    table = pa.Table.from_pylist(RECORDS)
    write(table.set_column(1, "time", table["time"].cast(pa.timestamp("ms", "UTC"))), file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def workbook_members():
    book = openpyxl.Workbook()
    for row in [
        CSV.decode().split()[0].split(","),
        *([i, datetime(2020, 1, 1), "é", "R", 1.5, True, "a"] for i in range(4)),
    ]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


SHEET, MEMBERS = "xl/worksheets/sheet1.xml", workbook_members()
SAMPLES = {
    "in.csv": CSV,
    "escapes.csv": CSV.replace(b'""', b'\\"').replace(b"plain", b"a\\,b\\n\\\\"),
    "in.csv.gz": gzip.compress(CSV, mtime=0),
    "in.csv.bz2": bz2.compress(CSV),
    "in.csv.xz": lzma.compress(CSV),
    "in.csv.zst": zstandard.compress(CSV),
    "in.zip": zipped({"a/z=1/in.csv": CSV, "b.csv.gz": gzip.compress(CSV, mtime=0)}),
    "in.jsonl": "\n".join(map(json.dumps, RECORDS)).encode(),
    "in.json": json.dumps(RECORDS, indent=1).encode(),
    "in.parquet": saved(pq.write_table, compression="none"),
    "in.feather": saved(pyarrow.feather.write_feather, compression="uncompressed"),
    "in.xlsx": MEMBERS[SHEET],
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
    def read(content, **options):
        content = zipped(MEMBERS | {SHEET: content}) if name == "in.xlsx" else content
        return source(content, name, COLUMNS, escapes=name == "escapes.csv", **options).table()

    assert len(read(SAMPLES[name], strict=True)) >= 3
    for seed in range(ROUNDS):
        try:
            table = read(damaged(SAMPLES[name], random.Random(seed), not name.endswith(("csv", "json", "jsonl"))))
        except StreamadjError:
            continue
        table.validate(full=True)
        assert all(row["text"] is not None or (row["id"] and row["label"]) for row in table.to_pylist()), seed


def test_damaged_periods_and_zones():
    times = [b"2024", b"202403", b"Mar 2024", b"9998-12-31", b"1.3.24 1:30 pm CET", b"1709251200", b"Asia/Tokyo", b"+1"]
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        since, until, zone = (damaged(rng.choice(times), rng, False).decode(errors="replace") for _ in range(3))
        for typed in ((since, None, "Europe/Paris"), (None, until, ()), ("2024", "9998", zone)):
            with suppress(StreamadjError):
                period = Period(*typed[:2], Columns(time_zone=typed[2]))
                assert period.first <= period.last, seed
