"""The topic of messages whose labels are asked for. The learner writes it with the entry that drew them."""

import json

from streamadj.engine import Output
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers import topics
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.commit import Transaction
from streamadj.kafka.config import PREDICTION_FIELDS, Config
from streamadj.kafka.roles.scorer import MAX_PREDICTION_BYTES
from streamadj.kafka.state.journal import Entry

MARKS = ("ask", "ask_probability")
EXCERPT_CHARACTERS = 50_000


def prepare(cluster: Cluster, config: Config) -> None:
    """Only a deployment that asks needs the topic, or the permission to create it."""
    for name in (name for name in MARKS if f"keep:{name}" in config.columns.sources):
        raise StreamadjError(f"with ask, predictions have a field named {name}: keep the column as NAME={name}")
    topics.create(cluster, {config.topic("asks"): {}})


def write(entry: Entry, output: Output, transaction: Transaction) -> None:
    if output.predictions.asked.any():
        asked = output.predictions.asks()
        values = asked.json({"position": entry.position}).to_pylist()
        records = [(key.encode(), _fitting(value)) for key, value in zip(asked.ids.to_pylist(), values, strict=True)]
        transaction.add("asks", records, [entry.headers[row] for row in asked.rows.tolist()] if entry.headers else None)


def _fitting(ask: str) -> bytes:
    """One that the brokers would refuse loses its kept columns, and the end of its text."""
    if len(data := ask.encode()) <= MAX_PREDICTION_BYTES:
        return data
    fields = json.loads(ask)
    essential = {key: fields[key] for key in (*PREDICTION_FIELDS, *MARKS)}
    return json.dumps(essential | {"text": str(fields["text"])[:EXCERPT_CHARACTERS], "truncated": True}).encode()
