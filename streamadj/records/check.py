"""What makes a record valid, wherever it comes from.

A reason for refusing one reads ``kind: detail``. The kinds are few and fixed, so that they can be counted.
"""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.limits import MAX_NAME_BYTES, MAX_TEXT_BYTES
from streamadj.records.batch import KEPT, SUGGESTED, SUGGESTION, TIME, VECTOR
from streamadj.records.columns import Columns, is_input, is_text
from streamadj.records.timestamps import NO_TIME, Mask, mask, parse_times
from streamadj.records.vectors import joined

_FLAGS = ("audited", "erase")
TRUE = ["true", "t", "yes", "y", "1", "1.0"]
FALSE = ["false", "f", "no", "n", "0", "0.0"]
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$"
_BAD_TIME = "bad time: {} is not in the calendar, or its format must be given, as in --time-format '%d %b %Y'"
_NO_ZONE = "unknown zone: {} names its zone by letters; settle it with --time-zone, such as America/Los_Angeles"
_OTHER_ZONE = "unknown zone: {} has letters of another zone than --time-zone; repeat the flag, or give an offset"


def kind_of(reason: str) -> str:
    """The fixed part of a reason."""
    return reason.partition(":")[0]


def trimmed(column: pa.Array) -> pa.Array:
    """Strings without the spaces round them, and null where nothing else is there."""
    column = pc.utf8_trim_whitespace(column)
    return column if np.asarray(pc.binary_length(column)).all() else pc.if_else(pc.equal(column, ""), None, column)


def without_zero_fraction(ids: pa.Array) -> pa.Array:
    """pandas writes 7 as 7.0 in a column with a gap, and a database as 7.00. All are one id."""
    return pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1") if pc.match_substring(ids, ".0").true_count else ids


def check(
    cells: Mapping[str, pa.Array],
    size: int,
    columns: Columns,
    bad: dict[int, str],
    dropped: dict[int, str] | None = None,
) -> tuple[pa.RecordBatch, Mask]:
    """The engine's batch of the valid rows, and which rows those are.

    Parameters
    ----------
    cells
        Columns under the batch's names: as `as_cells` gives them. One left out is all null.
    size
        The number of rows.
    bad
        Reasons by row, for those already refused. The rows refused here are added.
    dropped
        Reasons by row, for those that have lost a label or a value. The rows refused here are taken out.
    """

    def refuse(rows: Mask, reason: str, values: pa.Array | None = None) -> None:
        for row in np.flatnonzero(rows).tolist():
            bad.setdefault(row, reason if values is None else reason.replace("{}", _shown(values[row]), 1))

    sources = columns.sources
    if texts := [cells[part] for part in sources if is_text(part) and part in cells]:
        cells = {**cells, "text": reduce(_joined, texts)}
    batch = {}
    for part, name in sources.items():
        if (is_text(part) and part != "text") or is_input(part):
            continue
        column = cells[part] if part in cells else pa.nulls(size, pa.string())
        if column.null_count == size and not part.startswith(KEPT):
            batch[part] = _absent(part, size)
            continue
        if column.type == pa.string() and not part.startswith(KEPT):
            limit = MAX_TEXT_BYTES if part == "text" else MAX_NAME_BYTES
            if column.get_total_buffer_size() > limit:
                too_large = mask(pc.greater(pc.binary_length(column), limit))
                refuse(too_large, f"too large: {name!r} is over {limit:,} bytes")
            column = column if part == "text" else trimmed(column)
        if part in ("id", "author", "model") and _may_hold(column, b"."):
            column = without_zero_fraction(column)
        if part == "time":
            times = parse_times(column, columns.time_format, columns.zones)
            refuse(times.ambiguous, "ambiguous time: {} needs --time-format day-first or month-first", column)
            refuse(times.unknown_zone, _OTHER_ZONE if columns.time_zone else _NO_ZONE, column)
            refuse(times.unreadable, _BAD_TIME, column)
            column = pa.array(times.micros, TIME, mask=times.micros == NO_TIME)
        elif part in _FLAGS:
            word = pc.utf8_lower(column).fill_null("false")
            refuse(~mask(pc.is_in(word, pa.array(TRUE + FALSE))), "wrong type: {} is neither true nor false", column)
            column = pc.is_in(word, pa.array(TRUE))
        elif part == "id" and _may_hold(column, b"+"):
            rounded = mask(pc.match_substring_regex(column, _ROUNDED))
            refuse(rounded, "rounded id: {} has lost digits; save ids as text, or ignore them with --id ''", column)
        batch[part] = column
    batch |= with_inputs(batch["text"], cells, sources, size, bad)

    def has(part: str) -> Mask:
        if part not in batch:
            return np.zeros(size, bool)
        return mask(batch[part] if part in _FLAGS else batch[part].is_valid())

    if batch["text"].null_count:
        needed = " or ".join(map(repr, (*columns.texts, *columns.vectors[:1], *columns.suggestions)))
        usable = has("text") | has("id") & (has("label") | has("erase"))
        refuse(~usable, f"no text: a record needs {needed}, or an id and a label")
    for row in bad.keys() & (dropped or {}):
        assert dropped
        lost = dropped.pop(row)
        if kind_of(bad[row]) == "no text":  # It was a late label, and the label is gone.
            bad[row] = lost
    valid = np.ones(size, bool)
    valid[list(bad)] = False
    records = pa.record_batch(batch)
    return (records.filter(valid) if bad else records), valid


def with_inputs(
    texts: pa.Array | None, cells: Mapping[str, pa.Array], sources: Mapping[str, str], size: int, bad: dict[int, str]
) -> dict[str, pa.Array]:
    """The batch's vector and suggestions, and its texts with an empty one for each message that has only those."""
    inputs = {part: cells.get(part, pa.nulls(size, SUGGESTED)) for part in sources if part.startswith(SUGGESTION)}
    if parts := [part for part in sources if part.startswith("vector")]:
        inputs["vector"] = joined({sources[part]: cells.get(part, pa.nulls(size, VECTOR)) for part in parts}, bad)
    texts = pa.nulls(size, pa.string()) if texts is None else texts
    if inputs and texts.null_count:
        is_message = reduce(pc.or_, (column.is_valid() for column in inputs.values()))
        inputs["text"] = pc.if_else(is_message, texts.cast(pa.string()).fill_null(""), texts.cast(pa.string()))
    return inputs


def _absent(part: str, size: int) -> pa.Array:
    return pa.array(np.zeros(size, bool)) if part in _FLAGS else pa.nulls(size, TIME if part == "time" else pa.string())


def _may_hold(column: pa.Array, byte: bytes) -> bool:
    """A look at the buffer, which spares compiling a regular expression for a few records."""
    return byte in (column.buffers()[2] or pa.py_buffer(b"")).to_pybytes()


def _joined(first: pa.Array, second: pa.Array) -> pa.Array:
    return pc.coalesce(pc.binary_join_element_wise(first, second, "\n"), first, second)


def _shown(value: pa.Scalar) -> str:
    return repr(value.as_py()[:60]) if value.type == pa.string() else "the timestamp"
