"""What is written in place of a record that cannot be used."""

import base64
from typing import NamedTuple

import msgspec

from streamadj.kafka.brokers.interface import Received, Record

EXCERPT_BYTES = 1 << 16


class DeadLetter(NamedTuple):
    record: Received
    reason: str
    """``kind: detail``."""

    @property
    def kind(self) -> str:
        return self.reason.partition(":")[0]

    def encode(self) -> Record:
        record = self.record
        place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        content = {"key": _excerpt(record.key), "value": _excerpt(record.value), "bytes": len(record.value or b"")}
        reason = self.reason[:1000].encode(errors="replace").decode()
        return None, msgspec.json.encode({"kind": self.kind, "reason": reason, **place, **content})


def _excerpt(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data[:EXCERPT_BYTES]).decode()
