"""Records from JSON and from dicts. What becomes of a record never depends on the others that come with it."""

import json
import numbers
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from streamadj.limits import MAX_NESTING, MAX_RECORD_BYTES
from streamadj.records.batch import KEPT
from streamadj.records.check import check
from streamadj.records.columns import Columns, spellings
from streamadj.records.missing import is_missing

TOO_LARGE = f"too large: the record is over {MAX_RECORD_BYTES:,} bytes"
TOO_DEEP = f"nested too deeply: the limit is {MAX_NESTING} levels"

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)).encode


class Parsed(NamedTuple):
    batch: pa.RecordBatch
    """The valid records, as the engine takes them. Its schema depends on the columns alone."""
    rows: list[int]
    """For each row of the batch, its index in the input."""
    bad: list[tuple[int, str]]
    """The index of each other record, and the reason as ``kind: detail``."""


def parse_json(payloads: Sequence[bytes | None], columns: Columns) -> Parsed:
    """Records from one JSON object each.

    Examples
    --------
    >>> parsed = parse_json([b'{"id": 7, "text": "hello"}', b"[]"], Columns())
    >>> parsed.batch["id"].to_pylist(), parsed.bad
    (['7'], [(1, 'not an object: a record is written {"text": ...}')])
    """
    bad: dict[int, str] = {}
    return _parse(decode(payloads, bad), columns, bad)


def parse_dicts(rows: Sequence[Mapping[str, Any]], columns: Columns) -> Parsed:
    """Records from mappings, whose times may also be dates or datetimes. NaN stands for a missing value."""
    return _parse(rows, columns, {})


def decode(payloads: Sequence[bytes | None], bad: dict[int, str]) -> list[Any]:
    """The value of each payload. One that has none gives an empty record, and its reason in ``bad``."""
    values: list[Any] = []
    for row, payload in enumerate(payloads):
        value, reason = {}, None
        if payload is None:
            reason = "tombstone: the record has no value"
        elif len(payload) > MAX_RECORD_BYTES:
            reason = TOO_LARGE
        else:
            try:
                value = _load(payload)
                if payload.count(b"{") + payload.count(b"[") > MAX_NESTING and too_deep(value):
                    reason = TOO_DEEP
            except RecursionError:
                reason = TOO_DEEP
            except UnicodeDecodeError as error:
                reason = f"invalid UTF-8: at byte {error.start + 1}"
            except ValueError as error:
                reason = f"invalid JSON: {error}"
        if reason:
            bad[row] = reason
        values.append({} if reason else value)
    return values


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        nests = [item for item in level if isinstance(item, dict | list | tuple)]
        if not nests:
            return False
        level = [inner for nest in nests for inner in (nest.values() if isinstance(nest, dict) else nest)]
    return True


def cells_of(
    rows: Sequence[Any], sources: Mapping[str, str], bad: dict[int, str]
) -> tuple[dict[str, pa.Array], list[str]]:
    """The columns that the rows have, under the keys of ``sources``, and all the rows' field names."""
    if set(map(type, rows)) - {dict}:
        for row, record in enumerate(rows):
            if not isinstance(record, Mapping):
                bad[row] = 'not an object: a record is written {"text": ...}'
        rows = [{} if row in bad else record for row, record in enumerate(rows)]
    names = sorted(name for name in set().union(*rows) if isinstance(name, str))
    cells = {}
    for part, name in sources.items():
        if keys := spellings(name, names):
            values = _values(rows, keys)
            cells[part] = as_json(values, bad) if part.startswith(KEPT) else _strings(values, part, name, bad)
    return cells, names


def as_json(values: Sequence[Any], bad: dict[int, str]) -> pa.Array:
    """Values as JSON text, which lets one column hold any mixture of types."""
    texts: list[bytes | None] = []
    for row, value in enumerate(values):
        if isinstance(value, dict | list | tuple) and too_deep(value):
            bad.setdefault(row, TOO_DEEP)
        try:
            texts.append(None if value is None or row in bad else _encode(value))
        except (TypeError, ValueError):
            bad[row] = "wrong type: a kept value cannot be written as JSON"
            texts.append(None)
    return pa.array(texts, pa.string()).cast(pa.json_())


def _parse(rows: Sequence[Any], columns: Columns, bad: dict[int, str]) -> Parsed:
    sources = columns.sources
    absent = {part: pa.nulls(len(rows), pa.json_()) for part in sources if part.startswith(KEPT)}
    batch, valid = check(absent | cells_of(rows, sources, bad)[0], len(rows), columns, bad)
    return Parsed(batch, np.flatnonzero(valid).tolist(), sorted(bad.items()))


def _load(payload: bytes) -> Any:
    try:
        return _decode(payload)
    except msgspec.DecodeError:
        # Python writes NaN, and a text cut short ends in half an emoji. Only the slower parser takes those.
        return json.loads(payload.decode("utf-8-sig"))


def _values(rows: Sequence[Mapping[str, Any]], keys: list[str]) -> list[Any]:
    """Each row's value under the first of the keys that it has."""
    if len(keys) == 1:
        return [row.get(keys[0]) for row in rows]
    rank = {key: i for i, key in enumerate(keys)}
    return [row.get(min(rank.keys() & row, key=rank.__getitem__, default=keys[0])) for row in rows]


def _strings(values: list[Any], part: str, name: str, bad: dict[int, str]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str} or (kinds in ({int}, {bool}) and part != "text"):
        with suppress(UnicodeEncodeError, OverflowError):
            return pa.array(values).cast(pa.string())
    strings: list[bytes | None] = []
    for row, value in enumerate(values):
        try:
            string = _string(value, part)
        except (TypeError, ValueError):
            bad.setdefault(row, f"wrong type: {name!r} cannot be of type {type(value).__name__}")
            string = None
        strings.append(None if string is None else string.encode(errors="replace"))
    return pa.array(strings, pa.string())


def _string(value: Any, part: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, Collection) and is_missing(value):
        return None
    if part != "text":
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        if isinstance(value, numbers.Number | date | np.datetime64):
            return str(value).removesuffix(".0")
    raise TypeError
