"""What makes a record valid, wherever it comes from.

A reason for refusing one reads ``kind: detail``. The kinds are few and fixed, so that they can be counted.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.limits import MAX_NAME_BYTES, MAX_TEXT_BYTES
from streamadj.records.batch import KEPT, TIME
from streamadj.records.columns import Columns, is_text, several
from streamadj.records.timestamps import NO_TIME, Mask, mask, parse_times

_TRUE = ["true", "t", "yes", "y", "1", "1.0"]
_FALSE = ["false", "f", "no", "n", "0", "0.0"]
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$"
_NO_ZONE = "unknown zone: {} names its zone by letters; settle it with --time-zone, such as America/Los_Angeles"
_OTHER_ZONE = "unknown zone: {} has letters of another zone than --time-zone; repeat the flag, or give an offset"


def kind_of(reason: str) -> str:
    """The fixed part of a reason."""
    return reason.partition(":")[0]


def trimmed(column: pa.Array) -> pa.Array:
    """Strings without the spaces round them, and null where nothing else is there."""
    column = pc.utf8_trim_whitespace(column)
    blank = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(blank, None, column) if blank.true_count else column


def without(spellings: Sequence[str], column: pa.Array) -> pa.Array:
    """The column with null for these spellings of a missing value, in any letter case."""
    if column.type != pa.string():
        return column
    missing = pc.utf8_lower(pa.array([spelling.strip() for spelling in spellings]))
    return pc.if_else(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(column)), missing), None, column)


def without_zero_fraction(ids: pa.Array) -> pa.Array:
    """pandas writes 7 as 7.0 in a column with a gap, and a database as 7.00. All are one id."""
    return pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1") if pc.match_substring(ids, ".0").true_count else ids


def check(
    cells: Mapping[str, pa.Array], size: int, columns: Columns, bad: dict[int, str]
) -> tuple[pa.RecordBatch, Mask]:
    """The engine's batch of the valid rows, and which rows those are.

    Parameters
    ----------
    cells
        Columns under the batch's names: strings, but for timestamps and kept columns. One left out is all null.
    size
        The number of rows.
    bad
        Reasons by row, for those already refused. The rows refused here are added.
    """

    def refuse(rows: Mask, reason: str, values: pa.Array | None = None) -> None:
        for row in np.flatnonzero(rows).tolist():
            bad.setdefault(row, reason if values is None else reason.replace("{}", _shown(values[row]), 1))

    if missing := several(columns.missing):
        cells = {part: cell if part.startswith(KEPT) else without(missing, cell) for part, cell in cells.items()}
    if texts := [cells[part] for part in columns.sources if is_text(part) and part in cells]:
        cells = {**cells, "text": reduce(_joined, texts)}
    batch = {}
    for part, name in columns.sources.items():
        if is_text(part) and part != "text":
            continue
        column = cells[part] if part in cells else pa.nulls(size, pa.string())
        if column.type == pa.string() and not part.startswith(KEPT):
            limit = MAX_TEXT_BYTES if part == "text" else MAX_NAME_BYTES
            refuse(mask(pc.greater(pc.binary_length(column), limit)), f"too large: {name!r} is over {limit:,} bytes")
            column = column if part == "text" else trimmed(column)
        if part in ("id", "author"):
            column = without_zero_fraction(column)
        if part == "time":
            times = parse_times(column, columns.time_format, columns.zones)
            refuse(times.ambiguous, "ambiguous time: {} needs --time-format day-first or month-first", column)
            refuse(times.unknown_zone, _OTHER_ZONE if columns.time_zone else _NO_ZONE, column)
            refuse(times.unreadable, "bad time: {} is in no known format, or not in the calendar", column)
            column = pa.array(times.micros, TIME, mask=times.micros == NO_TIME)
        elif part == "audited":
            word = pc.utf8_lower(column).fill_null("false")
            refuse(~mask(pc.is_in(word, pa.array(_TRUE + _FALSE))), "wrong type: {} is neither true nor false", column)
            column = pc.is_in(word, pa.array(_TRUE))
        elif part == "id":
            rounded = mask(pc.match_substring_regex(column, _ROUNDED))
            refuse(rounded, "rounded id: {} has lost digits; save ids as text, or ignore them with --id ''", column)
        batch[part] = column

    def has(part: str) -> Mask:
        return mask(batch[part].is_valid()) if part in batch else np.zeros(size, bool)

    needed = " or ".join(map(repr, columns.texts))
    refuse(~(has("text") | has("id") & has("label")), f"no text: a record needs {needed}, or an id and a label")
    valid = np.ones(size, bool)
    valid[list(bad)] = False
    records = pa.record_batch(batch)
    return (records.filter(valid) if bad else records), valid


def _joined(first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.coalesce(pc.binary_join_element_wise(first, second, "\n"), first, second)


def _shown(value: pa.Scalar) -> str:
    return repr(value.as_py()[:60]) if value.type == pa.string() else "the timestamp"
