"""A journal entry's predictions and its requests for labels, and dead letters, as Kafka records."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import Predictions
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers import topics
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Headers, Record
from streamadj.kafka.config import PREDICTION_FIELDS, Config
from streamadj.kafka.intake.dead_letters import DeadLetter
from streamadj.kafka.intake.headers import passing
from streamadj.kafka.state.journal import Entry

MAX_BYTES = 900_000
ASK_FIELDS = ("ask", "ask_probability")
EXCERPT_CHARACTERS = 50_000


class Rendered(NamedTuple):
    records: list[tuple[bytes, bytes]]
    headers: list[Headers | None]
    """Parallel to the records, or empty if none has any."""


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
    objects = made.json({"position": entry.position})
    values = _listed(objects)
    for row in np.flatnonzero(np.asarray(pc.binary_length(objects)) > MAX_BYTES):
        fields = {key: value for key, value in json.loads(values[row]).items() if key in (*essential, "model")}
        if "text" in fields:
            fields["text"] = str(fields["text"])[:EXCERPT_CHARACTERS]
        values[row] = json.dumps(fields | {"truncated": True}).encode()
    headers: list[Headers | None] = [entry.headers[row] for row in made.rows.tolist()] if entry.headers else []
    return Rendered(list(zip(_listed(made.ids), values, strict=True)), headers)


def _listed(strings: pa.Array) -> list[bytes]:
    return list(strings.cast(pa.large_binary()).to_numpy(zero_copy_only=False).tolist())  # Quicker than to_pylist().
