"""Reading the committed records of a one-partition topic."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import OffsetOutOfRangeError

from streamadj.kafka.brokers.cluster import TRANSIENT, Cluster

logger = logging.getLogger(__name__)


class Log:
    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.cluster, self.topic = cluster, topic
        self._partition = TopicPartition(topic, 0)
        self._consumer = cluster.consumer()
        self._consumer.assign([self._partition])
        self._next: int | None = None

    def close(self) -> None:
        self.cluster.release(self._consumer)

    def beginning(self) -> int:
        return self.cluster.beginnings([self._partition])[self._partition]

    def end(self, *, settled: bool = True) -> int:
        """The offset after the settled records, or else after those of open transactions too."""
        return self.cluster.ends([self._partition], settled=settled)[self._partition]

    def trim(self, offset: int) -> None:
        """Delete what precedes an offset. The stream matters more, so a failure is only reported."""
        try:
            self.cluster.admin("delete_records", {self._partition: offset})
        except TRANSIENT as error:
            logger.warning("cannot trim %s, which will grow: %s", self.topic, error)

    def poll(self, start: int, seconds: float, most: int = 32) -> tuple[list[ConsumerRecord], int]:
        """Some records from an offset on, and the offset that follows them."""
        if start != self._next:
            self._consumer.seek(self._partition, start)
        self._next = None  # It stays unknown if the poll fails.
        records = self._consumer.poll(seconds * 1000, most).get(self._partition, [])
        self._next = following = int(self._consumer.position(self._partition, 0))
        return records, following

    def read(self, start: int, end: int) -> Iterator[ConsumerRecord]:
        """Every record between two offsets. An empty poll proves nothing, as markers and aborts take offsets too."""
        moved = time.monotonic()
        while start < end:
            self.cluster.pulse()
            records, following = self.poll(start, 0.02)
            yield from (record for record in records if record.offset < end)
            if following > start:
                start, moved = following, time.monotonic()
            elif time.monotonic() - moved > self.cluster.patience:
                raise TimeoutError(f"{self.topic} gives nothing at offset {start}")

    def backwards(self, *, settled: bool = True) -> Iterator[ConsumerRecord]:
        """The records up to `end`, the newest first. Where trimming overtakes it, it begins again."""
        while True:
            with suppress(OffsetOutOfRangeError):
                yield from self._backwards(self.beginning(), self.end(settled=settled))
                return

    def _backwards(self, beginning: int, end: int) -> Iterator[ConsumerRecord]:
        span = 8
        while end > beginning:
            start = max(beginning, end - span)
            yield from reversed(list(self.read(start, end)))
            end, span = start, 2 * span
