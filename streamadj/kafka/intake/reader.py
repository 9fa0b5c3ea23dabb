"""From Kafka's records to the engine's columns: the value's fields, and those that Kafka keeps beside it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.errors import missing_extra
from streamadj.kafka.brokers.interface import Fetched, Headers, Partition, Received
from streamadj.kafka.config import HEADER, KEY, Config
from streamadj.kafka.intake import debezium
from streamadj.kafka.intake.registry import Undecodable
from streamadj.records.batch import TIME
from streamadj.records.check import kind_of
from streamadj.records.columns import Columns
from streamadj.records.fields import Fields
from streamadj.records.parse import decode, fields_of, parse_dicts

if TYPE_CHECKING:
    from streamadj.kafka.intake.schemas import Schemas

REFUSAL, DROPPED, ARRIVAL, NO_ID = "refusal", "dropped", "arrival", "no id"
"""Columns beside the engine's: why a record cannot be used, why it lost a label or a value, its Kafka timestamp, and
that its message has no id."""
NOTHING = ""
"""The REFUSAL of a record that is sound and has nothing to apply. It is no dead letter."""
MAX_LISTED_FIELDS = 50
_MAGIC_BYTES = (b"\0", b"\1")
"""A schema registry's framing begins with one of these, which no JSON text does."""
_CONNECT_TOMBSTONE = {"schema": None, "payload": None}
_NO_KEY = f"tombstone: the record has no value, and erases a message only if the id is read from {KEY}"


class Reader:
    def __init__(self, config: Config, columns: Columns) -> None:
        self._columns, self._max_future = columns, config.max_future
        self._schemas = _schemas(config) if config.schema_registry else None
        named = [name for name in columns.sources.values() if name.startswith("kafka:")]
        self._key_has_fields = any(name.startswith(f"{KEY}.") for name in named)
        self._named = sorted({KEY if name.startswith(f"{KEY}.") else name for name in named})
        self._identity = [name for part in ("id", "model") if (name := columns.sources.get(part))]
        """The columns that say which message an erasure is for."""

    def read(self, runs: Sequence[Fetched]) -> pa.RecordBatch:
        """A row for every record, run after run. That of a bad one is null, but for its REFUSAL and ARRIVAL.

        Raises
        ------
        RegistryDown
            If a record needs a schema that cannot be fetched now.
        """
        bad: dict[int, str] = {}
        payloads = list(chain.from_iterable(run.values for run in runs))
        values = self._values(payloads, runs, bad)
        erasures, partial = self._changes(payloads, values, runs, bad)
        arrivals = np.fromiter(chain.from_iterable(run.timestamps for run in runs), np.int64, len(values))
        for name in self._named:
            for value, beside in zip(values, self._beside(name, runs, arrivals, bad), strict=True):
                if type(value) is dict:
                    value[name] = value.get("id") if beside is None and name == self._columns.id == KEY else beside
        if self._schemas:
            self._schemas.end_batch()
        batch, rows, refused, dropped = parse_dicts(values, self._columns, bad)
        if refused:
            places = np.full(len(values), -1)
            places[rows] = np.arange(len(rows))
            batch = batch.take(pa.array(places, mask=places < 0))
            refused = [(row, NOTHING if row in partial and kind_of(why) == "no text" else why) for row, why in refused]
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns |= {REFUSAL: _reasons(refused, len(values)), DROPPED: _reasons(dropped, len(values))}
        columns[ARRIVAL] = pa.array(arrivals)
        self._mark_erasures(columns, erasures)
        self._refuse_future(columns)
        self._give_ids(columns, runs)
        return pa.record_batch(columns)

    def fields(self, record: Received) -> list[str]:
        """The dotted names of a record's fields, for someone who must mend the mapping."""
        paths = fields_of(self._values([record.value], [as_run([record])], {}), {}).paths()
        return [path[:200].encode(errors="replace").decode() for path in islice(paths, MAX_LISTED_FIELDS)]

    def _values(self, payloads: list[bytes | None], runs: Sequence[Fetched], bad: dict[int, str]) -> list[Any]:
        if not self._schemas:
            values = decode(payloads, bad)
            for row in bad:
                if (payloads[row] or b"").startswith(_MAGIC_BYTES):
                    bad[row] = "invalid JSON: if a schema registry framed it, as it seems, set schema_registry"
            return values
        framed = {}
        for row, (payload, (_, headers, topic)) in enumerate(zip(payloads, _envelopes(runs), strict=True)):
            try:
                if data := _framed(payload, headers, "__value_schema_id"):
                    framed[row] = self._schemas.decode(data, f"{topic}-value")
            except Undecodable as error:
                framed[row], bad[row] = {}, str(error)
        values = decode([b"{}" if row in framed else payload for row, payload in enumerate(payloads)], bad)
        return [framed.get(row, value) for row, value in enumerate(values)]

    def _changes(
        self, payloads: list[bytes | None], values: list[Any], runs: Sequence[Fetched], bad: dict[int, str]
    ) -> tuple[list[int], set[int]]:
        """Mend a table's changes in place. Returns the rows that erase a message, and those that lack a value."""
        placeholder, ordinary = debezium.PLACEHOLDER.encode(), debezium.MARKS.isdisjoint
        with suppress(TypeError):  # Nearly every batch holds only plain objects, and needs no loop.
            if ordinary(set().union(*values)) and placeholder not in b"".join(cast(list[bytes], payloads)):
                return [], set()
        erasures, partial, envelopes = [], set(), None
        for row, (payload, value) in enumerate(zip(payloads, values, strict=True)):
            if type(value) is not dict or (payload is not None and ordinary(value) and placeholder not in payload):
                continue
            if payload is None or value == _CONNECT_TOMBSTONE:
                bad.pop(row, None)
                envelopes = envelopes or list(_envelopes(runs))
                found = self._identity_in_key(*envelopes[row])
            elif (change := debezium.mend(value, self._columns.time)) == "deleted":
                fields = Fields([value])
                found = {name: (fields.find(name) or [None])[0] for name in self._identity}
            else:
                if change:
                    partial.add(row)
                continue
            values[row] = found | {self._columns.texts[0]: ""}  # With a text, it is parsed as any message is.
            erasures.append(row)
        return erasures, partial

    def _identity_in_key(self, key: bytes | None, headers: Headers | None, topic: str) -> dict[str, Any]:
        """A key that is an object repeats the row's identifying fields, as a table's primary key does."""
        try:
            value = self._key(key, headers, topic, has_fields=True)
        except Undecodable:
            return {}
        if type(value) is dict and "schema" in value:
            value = value.get("payload")
        fields = Fields([value] if type(value) is dict else [{}])
        return {name: (fields.find(name.rpartition(".")[2]) or [None])[0] for name in self._identity if ":" not in name}

    def _mark_erasures(self, columns: dict[str, pa.Array], rows: list[int]) -> None:
        size = len(columns["text"])
        columns.setdefault("erase", pa.nulls(size, pa.bool_()))
        if rows:
            marked = pc.and_(pa.array(np.isin(np.arange(size), rows)), columns[REFUSAL].is_null())
            unnamed = pc.and_(marked, columns["id"].is_null()) if "id" in columns else marked
            columns[REFUSAL] = pc.if_else(unnamed, _NO_KEY, columns[REFUSAL])
            columns["erase"] = pc.if_else(marked, True, columns["erase"])
            for part in columns.keys() & {"text", "label"}:
                columns[part] = pc.if_else(marked, None, columns[part])

    def _beside(self, name: str, runs: Sequence[Fetched], arrivals: Any, bad: dict[int, str]) -> list[Any]:
        """For each record, the value of one of the ``kafka:`` columns."""
        if name == "kafka:topic":
            return [topic for _, _, topic in _envelopes(runs)]
        if name == "kafka:timestamp":  # As ISO 8601, which reads the same under every time format.
            times = np.datetime_as_string(arrivals.astype("datetime64[ms]"), timezone="UTC")
            return list(pa.array(times, mask=arrivals < 0).to_pylist())
        if name == KEY:
            return _each(self._key, _envelopes(runs), bad)
        header = name.removeprefix(HEADER)
        return _each(_text, ((_header(each, header), name) for run in runs for each in run.headers), bad)

    def _key(self, key: bytes | None, headers: Headers | None, topic: str, has_fields: bool = False) -> Any:
        if self._schemas and (data := _framed(key, headers, "__key_schema_id")):
            return self._schemas.decode(data, f"{topic}-key")
        if key and (key.startswith(b'"') or has_fields or self._key_has_fields):  # Kafka Connect writes keys as JSON.
            bad: dict[int, str] = {}
            (value,) = decode([key], bad)
            if not bad:
                return value
        return _text(key, KEY)

    def _refuse_future(self, columns: dict[str, pa.Array]) -> None:
        if "time" not in columns:
            return
        now = time.time()
        ahead = pc.greater(columns["time"].cast(pa.int64()), int(min(now + self._max_future, 1e12) * 1e6))
        if ahead.true_count:
            ahead, today = ahead.fill_null(False), datetime.fromtimestamp(now, UTC).isoformat(timespec="seconds")
            columns[REFUSAL] = pc.if_else(ahead, f"future time: more than max_future after {today}", columns[REFUSAL])
            columns["time"] = pc.if_else(ahead, pa.scalar(None, TIME), columns["time"])

    def _give_ids(self, columns: dict[str, pa.Array], runs: Sequence[Fetched]) -> None:
        ids = columns.get("id", pa.nulls(len(columns["text"]), pa.string()))
        columns[NO_ID] = lacking = pc.and_(ids.is_null(), columns["text"].is_valid())
        if lacking.true_count:
            ids = pc.if_else(lacking, pa.concat_arrays([_places(run.partition, run.offsets) for run in runs]), ids)
        columns["id"] = ids


def _reasons(by_row: Sequence[tuple[int, str]], size: int) -> pa.Array:
    if not by_row:
        return pa.nulls(size, pa.string())
    reasons = np.full(size, None)
    for row, reason in by_row:
        reasons[row] = reason[:1000].encode(errors="replace")
    return pa.array(reasons, pa.string())


def _places(partition: Partition, offsets: list[int]) -> pa.Array:
    """Ids that no label can name by chance, as it could a running number."""
    numbers = pa.array(offsets, pa.int64()).cast(pa.string())
    return pc.binary_join_element_wise(partition.topic, str(partition.partition), numbers, ":")


def as_run(records: Sequence[Received]) -> Fetched:
    """Records of one partition, as a consumer would have fetched them."""
    return Fetched(Partition(*records[0][:2]), *map(list, zip(*(record[2:] for record in records), strict=True)))


def _schemas(config: Config) -> "Schemas":
    try:
        from streamadj.kafka.intake.schemas import Schemas
    except ImportError:
        raise missing_extra("schema_registry", "registry") from None
    return Schemas(config)


def _envelopes(runs: Sequence[Fetched]) -> Iterator[tuple[bytes | None, Headers | None, str]]:
    """The key, the headers and the topic of each record."""
    return chain.from_iterable(zip(run.keys, run.headers, repeat(run.partition.topic)) for run in runs)


def _framed(data: bytes | None, headers: Headers | None, header: str) -> bytes | None:
    """The data after its framing, which newer producers put in a header; None if it has no framing."""
    if data is not None and (framing := _header(headers, header)):
        return framing + data
    return data if data and data.startswith(_MAGIC_BYTES) else None


def _header(headers: Headers | None, name: str) -> bytes | None:
    return dict(headers).get(name) if headers else None


def _text(data: bytes | None, name: str) -> str | None:
    if data is None:
        return None
    try:
        if b"\0" not in data:  # A number in binary can pass for UTF-8.
            return data.decode()
    except UnicodeDecodeError:
        pass
    raise Undecodable(f"invalid UTF-8: {name} is binary, not text")


def _each(read: Callable[..., Any], rows: Iterable[tuple[Any, ...]], bad: dict[int, str]) -> list[Any]:
    values = []
    for row, arguments in enumerate(rows):
        try:
            values.append(read(*arguments))
        except Undecodable as error:
            bad.setdefault(row, str(error))
            values.append(None)
    return values
