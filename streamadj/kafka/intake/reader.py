"""From Kafka's records to the engine's columns: the value's fields, and those that Kafka keeps beside it."""

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.interface import Fetched, Headers, Partition, Received
from streamadj.kafka.config import HEADER, KEY, Config
from streamadj.kafka.intake.errors import RegistryDown, Undecodable
from streamadj.records.batch import TIME
from streamadj.records.columns import Columns
from streamadj.records.parse import decode, fields_of, parse_dicts

if TYPE_CHECKING:
    from streamadj.kafka.intake.registry import Registry

T = TypeVar("T")

REFUSAL, ARRIVAL, NO_ID = "refusal", "arrival", "no id"
"""Columns beside the engine's: why a record cannot be used, its Kafka timestamp, and that its message has no id."""
MAX_LISTED_FIELDS = 50
_MAGIC_BYTES = (b"\0", b"\1")
"""A schema registry's framing begins with one of these, which no JSON text does."""


class Reader:
    def __init__(self, config: Config, columns: Columns, *, running_ids: bool) -> None:
        self._columns, self._max_future, self._running_ids = columns, config.max_future, running_ids
        self._registry = _registry(config) if config.schema_registry else None
        named = [name for name in columns.sources.values() if name.startswith("kafka:")]
        self._key_has_fields = any(name.startswith(f"{KEY}.") for name in named)
        self._named = sorted({KEY if name.startswith(f"{KEY}.") else name for name in named})

    def close(self) -> None:
        if self._registry:
            self._registry.close()

    def read(self, runs: Sequence[Fetched]) -> pa.RecordBatch:
        """A row for every record, run after run. That of a bad one is null, but for its REFUSAL and ARRIVAL.

        Raises
        ------
        RegistryDown
            If a record needs a schema that cannot be fetched now.
        """
        bad: dict[int, str] = {}
        values = self._values(_joined(run.values for run in runs), _joined(run.headers for run in runs), bad)
        arrivals = np.fromiter(chain.from_iterable(run.timestamps for run in runs), np.int64, len(values))
        for name in self._named:
            for value, beside in zip(values, self._beside(name, runs, arrivals, bad), strict=True):
                if type(value) is dict:
                    value[name] = value.get("id") if beside is None and name == self._columns.id == KEY else beside
        batch, rows, refused = parse_dicts(values, self._columns, bad)
        refusals = pa.nulls(len(values), pa.string())
        if refused:
            places, reasons = np.full(len(values), -1), np.full(len(values), None)
            places[rows] = np.arange(len(rows))
            for row, reason in refused:
                reasons[row] = reason[:1000].encode(errors="replace")
            batch, refusals = batch.take(pa.array(places, mask=places < 0)), pa.array(reasons, pa.string())
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns |= {REFUSAL: refusals, ARRIVAL: pa.array(arrivals)}
        self._refuse_future(columns)
        self._give_ids(columns, runs)
        return pa.record_batch(columns)

    def fields(self, record: Received) -> list[str]:
        """The dotted names of a record's fields, for someone who must mend the mapping."""
        try:
            paths = fields_of(self._values([record.value], [record.headers], {}), {}).paths()
        except RegistryDown:  # The client has dropped the schema from its cache since the record was read.
            return []
        return [path[:200].encode(errors="replace").decode() for path in islice(paths, MAX_LISTED_FIELDS)]

    def _values(self, payloads: list[bytes | None], headers: list[Headers | None], bad: dict[int, str]) -> list[Any]:
        if not self._registry:
            values = decode(payloads, bad)
            for row in bad:
                if (payloads[row] or b"").startswith(_MAGIC_BYTES):
                    bad[row] = "invalid JSON: if a schema registry framed it, as it seems, set schema_registry"
            return values
        framed = {}
        for row, payload in enumerate(payloads):
            try:
                if data := _framed(payload, headers[row], "__value_schema_id"):
                    framed[row] = self._registry.decode(data)
            except Undecodable as error:
                framed[row], bad[row] = {}, str(error)
        values = decode([b"{}" if row in framed else payload for row, payload in enumerate(payloads)], bad)
        return [framed.get(row, value) for row, value in enumerate(values)]

    def _beside(self, name: str, runs: Sequence[Fetched], arrivals: Any, bad: dict[int, str]) -> list[Any]:
        """For each record, the value of one of the ``kafka:`` columns."""
        if name == "kafka:topic":
            return _joined(repeat(run.partition.topic, len(run)) for run in runs)
        if name == "kafka:timestamp":  # As ISO 8601, which reads the same under every time format.
            times = np.datetime_as_string(arrivals.astype("datetime64[ms]"), timezone="UTC")
            return list(pa.array(times, mask=arrivals < 0).to_pylist())
        headers = _joined(run.headers for run in runs)
        if name == KEY:
            return _each(self._key, zip(_joined(run.keys for run in runs), headers, strict=True), bad)
        return _each(_text, ((_header(each, name.removeprefix(HEADER)), name) for each in headers), bad)

    def _key(self, key: bytes | None, headers: Headers | None) -> Any:
        if self._registry and (data := _framed(key, headers, "__key_schema_id")):
            return self._registry.decode(data)
        if key and (key.startswith(b'"') or self._key_has_fields):  # Kafka Connect writes keys as JSON.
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
        if not self._running_ids:
            if lacking.true_count:
                places = pa.concat_arrays([_places(run.partition, run.offsets) for run in runs])
                ids = pc.if_else(lacking, places, ids)
            columns["id"] = ids


def _places(partition: Partition, offsets: list[int]) -> pa.Array:
    """Ids that no label can name by chance, as it could a running number."""
    numbers = pa.array(offsets, pa.int64()).cast(pa.string())
    return pc.binary_join_element_wise(partition.topic, str(partition.partition), numbers, ":")


def _registry(config: Config) -> "Registry":
    try:
        from streamadj.kafka.intake.registry import Registry
    except ImportError:
        raise StreamadjError("schema_registry needs an extra: pip install 'streamadj[registry]'") from None
    return Registry(config)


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


def _joined(parts: Iterable[Iterable[T]]) -> list[T]:
    return list(chain.from_iterable(parts))
