"""Parquet files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_BYTES, BLOCK_ROWS, OTHER_MEANING, Block, positions
from streamadj.records.batch import KEPT, TIME
from streamadj.records.parse import as_json

_EXACT = 2.0**53


def read_parquet(file: Path | IO[bytes], wanted: Mapping[str, str]) -> Iterator[Block]:
    with pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as table:
        names = table.schema_arrow.names
        found = {part: names[i] for part, i in positions(wanted, names).items()}

        def block(batch: pa.RecordBatch, first: int) -> Block:
            bad: dict[int, str] = {}
            cells = {part: _cell(batch[name], part, name, bad) for part, name in found.items()}
            return Block(names, cells, first + np.arange(len(batch)), bad, "row")

        yield Block(names, {part: pa.nulls(0, pa.string()) for part in found}, np.arange(0), {}, "row")
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
        rows = min(BLOCK_ROWS, BLOCK_BYTES // max(row_bytes, 1) + 1)
        first = 1
        for batch in table.iter_batches(rows, columns=sorted(set(found.values())), use_threads=False):
            yield block(batch, first)
            first += len(batch)


def _cell(column: pa.Array, part: str, name: str, bad: dict[int, str]) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        column = column.cast(TIME, safe=False)
        if part == "time":
            return column
        return pc.replace_substring_regex(column.cast(pa.string()), r" ([\d:]+)(\.0+)?(\.\d+)?Z", r"T\1\3Z")
    if "string" in str(kind).partition("<")[0] or "binary" in str(kind).partition("<")[0]:
        return _text(column, bad)
    if part.startswith(KEPT):
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            return column.cast(pa.string()).cast(pa.json_())
        return as_json(column.to_pylist(), bad)
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.string())
    if part == "text" or pa.types.is_nested(kind):
        raise StreamadjError(f"the column {name!r} holds {kind}, not text. {OTHER_MEANING}")
    if pa.types.is_floating(kind):
        # pandas turns whole numbers into floats where one is missing: 7.0 is the id 7, and NaN is no value.
        column = column.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), _EXACT))
        spelled = pc.if_else(whole, column.cast(pa.int64(), safe=False).cast(pa.string()), column.cast(pa.string()))
        return pc.if_else(pc.is_nan(column), pa.scalar(None, pa.string()), spelled)
    return column.cast(pa.string())


def _text(column: pa.Array, bad: dict[int, str]) -> pa.Array:
    """Strings that are sure to be UTF-8, which nothing in the format checks."""
    column = column.cast(pa.binary())
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        strings = []
        for row, value in enumerate(column.to_pylist()):
            try:
                strings.append(None if value is None else value.decode())
            except UnicodeDecodeError as error:
                bad[row] = f"invalid UTF-8: at byte {error.start + 1}"
                strings.append(None)
        return pa.array(strings, pa.string())
