"""A journal entry's predictions and its requests for labels, and dead letters, as Kafka records."""

import json
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import Predictions
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers import topics
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import BLOCK, Headers, Record
from streamadj.kafka.config import PREDICTION_FIELDS, Config
from streamadj.kafka.intake.dead_letters import MAX_BYTES, DeadLetter
from streamadj.kafka.intake.headers import passing
from streamadj.kafka.state.journal import Entry

ASK_FIELDS = ("ask", "ask_probability")
EXCERPT_CHARACTERS = 50_000


class Rendered(NamedTuple):
    records: Collection[tuple[bytes, bytes]]
    headers: list[Headers | None]
    """Parallel to the records, or empty if none has any."""


class _Records(Collection[tuple[bytes, bytes]]):
    """Keys and values that become Python objects only as they are sent."""

    def __init__(self, keys: pa.Array, values: pa.Array) -> None:
        self._columns = keys.cast(pa.large_binary()), values.cast(pa.large_binary())

    def __len__(self) -> int:
        return len(self._columns[0])

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        return chain.from_iterable(map(self._block, range(0, len(self), BLOCK)))

    def __contains__(self, record: object) -> bool:
        return record in list(self)

    def _block(self, start: int) -> Iterator[tuple[bytes, bytes]]:
        keys, values = (each.slice(start, BLOCK).to_numpy(zero_copy_only=False) for each in self._columns)
        return zip(keys.tolist(), values.tolist(), strict=True)  # By way of NumPy is quicker than to_pylist().


def prepare_asks(cluster: Cluster, config: Config) -> None:
    """Only a deployment that asks needs the topic, or the permission to create it."""
    for name in (name for name in ASK_FIELDS if f"keep:{name}" in config.columns.sources):
        raise StreamadjError(f"with ask, predictions have a field named {name}: keep the column as NAME={name}")
    topics.create(cluster, {config.topic("asks"): {}})


def predictions(entry: Entry, made: Predictions) -> Rendered:
    return _render(entry, made, PREDICTION_FIELDS)


def asks(entry: Entry, made: Predictions) -> Rendered:
    if not made.asked.any():
        return Rendered([], [])
    return _render(entry, made.asks(), (*PREDICTION_FIELDS, *ASK_FIELDS, "text"))


def dead_letters(letters: list[DeadLetter], config: Config) -> tuple[list[Record], list[Headers | None]]:
    names = config.passing_headers
    written = [(record, passing(each.record.headers, names)) for each in letters for record in each.encode()]
    return [record for record, _ in written], [headers for _, headers in written]


def _render(entry: Entry, made: Predictions, essential: Sequence[str]) -> Rendered:
    """A record that is larger than brokers take would stop the stream for good, so it keeps only what is essential."""
    if not len(made):
        return Rendered([], [])
    values = made.json({"position": entry.position})
    if (large := pc.greater(pc.binary_length(values), MAX_BYTES)).true_count:
        shorter = [_truncated(each, essential) for each in values.filter(large).to_pylist()]
        values = pc.replace_with_mask(values, large, pa.array(shorter, values.type))
    headers: list[Headers | None] = [entry.headers[row] for row in made.rows.tolist()] if entry.headers else []
    return Rendered(_Records(made.ids, values), headers)


def _truncated(value: str, essential: Sequence[str]) -> str:
    fields = {key: each for key, each in json.loads(value).items() if key in (*essential, "model")}
    if "text" in fields:
        fields["text"] = str(fields["text"])[:EXCERPT_CHARACTERS]
    return json.dumps(fields | {"truncated": True})
