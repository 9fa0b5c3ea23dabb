"""From values of any type, Python's or Arrow's, to the strings that a record is made of."""

import numbers
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.limits import MAX_NAME_BYTES, MAX_NESTING
from streamadj.records.arrays import unpacked
from streamadj.records.batch import KEPT, TIME
from streamadj.records.columns import is_text
from streamadj.records.fields import Values, as_list
from streamadj.records.missing import is_missing

TOO_DEEP = f"nested too deeply: the limit is {MAX_NESTING} levels"

_EXACT = 2.0**53
_UUID_BYTES = 16
JSON = msgspec.json.Encoder(enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
"""Also takes NumPy's values, and writes whatever else JSON lacks as text."""


def as_cells(
    found: Mapping[str, Values], sources: Mapping[str, str], bad: dict[int, str], unnamed: Collection[str] = ()
) -> dict[str, pa.Array]:
    """The columns as `check` takes them: strings, but for timestamps in ``time`` and for kept columns.

    Parameters
    ----------
    found, sources
        The input's columns and their names, by the part of a record that each fills.
    bad
        Reasons by row. A row with a value of the wrong type is added.
    unnamed
        The parts that the user did not ask for. There, such a value is missing, and a column of them is absent.
    """
    cells = {}
    for part, values in found.items():
        if part in unnamed and _are_objects(values):
            continue
        faults: dict[int, str] = {}
        convert = _from_arrow if isinstance(values, pa.Array) else _from_python
        column = convert(values, part, sources[part], faults)
        if part not in unnamed:
            bad.update(faults | bad)
        elif faults and column.null_count == len(column):
            continue
        elif part not in ("id", "time"):
            too_long = pc.greater(pc.binary_length(column), MAX_NAME_BYTES)
            column = pc.if_else(too_long, None, column) if too_long.true_count else column
        cells[part] = column
    return cells


def as_json(values: Sequence[Any], bad: dict[int, str]) -> pa.Array:
    """Values as JSON text, which lets one column hold any mixture of types."""
    texts: list[bytes | None] = []
    for row, value in enumerate(values):
        if isinstance(value, dict | list | tuple) and too_deep(value):
            bad.setdefault(row, TOO_DEEP)
        try:
            texts.append(None if value is None or row in bad else JSON.encode(value))
        except (TypeError, ValueError):
            bad[row] = "wrong type: a kept value cannot be written as JSON"
            texts.append(None)
    return pa.array(texts, pa.string()).cast(pa.json_())


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        nests = [item for item in level if isinstance(item, dict | list | tuple)]
        if not nests:
            return False
        level = [inner for nest in nests for inner in (nest.values() if isinstance(nest, dict) else nest)]
    return True


def iso_times(times: pa.Array) -> pa.Array:
    """Timestamps or dates in ISO 8601 and UTC, with microseconds only where there are any."""
    spaced = times.cast(TIME, safe=False).cast(pa.string())
    return pc.replace_substring_regex(spaced, r" ([\d:]+)(\.0+)?(\.\d+)?Z", r"T\1\3Z")


def _are_objects(values: Values) -> bool:
    if isinstance(values, pa.Array):
        return bool(pa.types.is_struct(values.type))
    return bool(values) and all(type(value) is dict for value in values)


def _from_python(values: Sequence[Any], part: str, name: str, bad: dict[int, str]) -> pa.Array:
    if part.startswith(KEPT):
        return as_json(values, bad)
    kinds, text = set(map(type, values)) - {type(None)}, is_text(part)
    with suppress(UnicodeEncodeError, OverflowError):
        if kinds <= {str}:
            return pa.array(values, pa.string())
        if kinds in ({int}, {bool}) and not text:
            return pa.array(values, pa.int64() if int in kinds else pa.bool_()).cast(pa.string())
    strings: list[bytes | None] = []
    for row, value in enumerate(values):
        string = None
        try:
            string = _string(value, text)
        except UnicodeDecodeError as error:
            bad[row] = f"invalid UTF-8: at byte {error.start + 1}"
        except (TypeError, ValueError):
            bad[row] = f"wrong type: {name!r} {_complaint(value, name)}"
        strings.append(None if string is None else string.encode(errors="replace"))
    return pa.array(strings, pa.string())


def _string(value: Any, text: bool) -> str | None:
    if isinstance(value, list | tuple | np.ndarray) and len(value) <= 1:
        value = value[0] if len(value) else None  # Labelling tools export one label as a list of one.
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if not isinstance(value, Collection) and is_missing(value):
        return None
    if not text:
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        if isinstance(value, Decimal) and abs(value.adjusted()) < MAX_NAME_BYTES:
            return f"{value:f}"
        if isinstance(value, numbers.Number | date | np.datetime64 | UUID):
            return str(value).removesuffix(".0")
    raise TypeError


def _complaint(value: Any, name: str) -> str:
    if isinstance(value, list | tuple) and len(value) == 1:
        return _complaint(value[0], f"{name}.0")
    if isinstance(value, list | tuple):
        return f"holds a list of {len(value)} values, and only one can be used; {name}.0 names the first"
    if isinstance(value, Mapping) and {"0", "1"} <= value.keys():
        return "holds a whole column, as pandas writes JSON; write it with to_json(orient='records')"
    if isinstance(value, Mapping) and value:
        return f"holds an object; name one of its fields, such as {name}.{str(next(iter(value)))[:60]}"
    return f"cannot be of type {type(value).__name__}"


def _from_arrow(column: pa.Array, part: str, name: str, bad: dict[int, str]) -> pa.Array:
    column = unpacked(column)
    kind = column.type
    if kind in (pa.uuid(), pa.binary(_UUID_BYTES)):
        return pa.array([_uuid(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        if part == "time":
            return column.cast(TIME if getattr(kind, "tz", None) else pa.timestamp("us"), safe=False)
        return iso_times(column)
    if any(word in str(kind).partition("<")[0] for word in ("string", "binary")):
        try:
            return column.cast(pa.binary()).cast(pa.string())  # Nothing in Parquet makes sure of UTF-8.
        except pa.ArrowInvalid:
            return _from_python(column.cast(pa.binary()).to_pylist(), "text", name, bad)
    if (pa.types.is_integer(kind) or pa.types.is_boolean(kind)) and not is_text(part):
        return column.cast(pa.string()).cast(pa.json_()) if part.startswith(KEPT) else column.cast(pa.string())
    if pa.types.is_floating(kind) and not is_text(part) and not part.startswith(KEPT):
        # pandas turns whole numbers into floats where one is missing: 7.0 is the id 7, and NaN is no value.
        column = column.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), _EXACT))
        spelled = pc.if_else(whole, column.cast(pa.int64(), safe=False).cast(pa.string()), column.cast(pa.string()))
        return pc.if_else(pc.is_nan(column), None, spelled)
    if (pa.types.is_time(kind) or pa.types.is_duration(kind)) and not part.startswith(KEPT):
        return column.cast(pa.string())
    return _from_python(as_list(column), part, name, bad)


def _uuid(value: UUID | bytes | None) -> str | None:
    """Older writers store a UUID as 16 bytes and do not mark it. Those are hardly ever all printable."""
    if isinstance(value, bytes):
        return value.decode() if value.isascii() and value.decode().isprintable() else str(UUID(bytes=value))
    return None if value is None else str(value)
