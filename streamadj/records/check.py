"""What makes a record valid, wherever it comes from.

A reason for refusing one reads ``kind: detail``. The kinds are few and fixed, so that they can be counted.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.limits import MAX_NAME_BYTES, MAX_TEXT_BYTES
from streamadj.records.batch import KEPT, TIME
from streamadj.records.columns import Columns
from streamadj.records.timestamps import NO_TIME, Mask, mask, parse_times

_TRUE = ["true", "t", "yes", "y", "1", "1.0"]
_FALSE = ["false", "f", "no", "n", "0", "0.0"]
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$"


def kind_of(reason: str) -> str:
    """The fixed part of a reason."""
    return reason.partition(":")[0]


def trimmed(column: pa.Array) -> pa.Array:
    """Strings without the spaces round them, and null where nothing else is there."""
    column = pc.utf8_trim_whitespace(column)
    blank = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(blank, pa.scalar(None, pa.string()), column) if blank.true_count else column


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
    sources = columns.sources

    def refuse(rows: Mask, reason: str, values: pa.Array | None = None) -> None:
        for row in np.flatnonzero(rows).tolist():
            bad.setdefault(row, reason if values is None else reason.replace("{}", _shown(values[row]), 1))

    batch = {}
    for part, name in sources.items():
        column = cells[part] if part in cells else pa.nulls(size, pa.string())
        if column.type == pa.string() and not part.startswith(KEPT):
            limit = MAX_TEXT_BYTES if part == "text" else MAX_NAME_BYTES
            refuse(mask(pc.greater(pc.binary_length(column), limit)), f"too large: {name!r} is over {limit:,} bytes")
            column = column if part == "text" else trimmed(column)
        if part in ("id", "author") and pc.ends_with(column, ".0").true_count:
            # pandas writes 7 as 7.0 in a column with a gap, and the label would miss its message.
            column = pc.replace_substring_regex(column, r"^(-?\d+)\.0$", r"\1")
        if part == "time":
            times = parse_times(column, columns.time_format)
            refuse(times.ambiguous, "ambiguous time: {} needs --time-format day-first or month-first", column)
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

    refuse(~(has("text") | has("id") & has("label")), f"no text: a record needs {columns.text!r}, or an id and a label")
    valid = np.ones(size, bool)
    valid[list(bad)] = False
    records = pa.record_batch(batch)
    return (records.filter(valid) if bad else records), valid


def _shown(value: pa.Scalar) -> str:
    return repr(value.as_py()[:60]) if value.type == pa.string() else "the timestamp"
