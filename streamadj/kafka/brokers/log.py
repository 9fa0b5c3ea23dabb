"""Reading the committed records of one partition."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.errors import BrokerError, OutOfRange
from streamadj.kafka.brokers.interface import Consumer, Partition, Received

logger = logging.getLogger(__name__)


class Log:
    def __init__(self, cluster: Cluster, topic: str, partition: int = 0) -> None:
        self.cluster, self.topic = cluster, topic
        self._partition = Partition(topic, partition)
        self._consumer: Consumer | None = None
        self._next: int | None = None

    def close(self) -> None:
        """Stop fetching. The next read connects again."""
        consumer, self._consumer, self._next = self._consumer, None, None
        if consumer:
            consumer.close()

    def another(self) -> "Log":
        """A reader of the same partition, with a place of its own."""
        return Log(self.cluster, *self._partition)

    def beginning(self) -> int:
        return self.cluster.beginnings([self._partition])[self._partition]

    def end(self, *, settled: bool = True) -> int:
        """The offset after the settled records, or else after those of open transactions too."""
        return self.cluster.ends([self._partition], settled=settled)[self._partition]

    def trim(self, offset: int) -> None:
        """Delete what precedes an offset. The stream matters more, so a failure is only reported."""
        try:
            self.cluster.admin.trim(self._partition, offset)
        except (BrokerError, StreamadjError) as error:
            logger.warning("cannot trim %s, which will grow: %s", self.topic, error)

    def poll(self, start: int, seconds: float, most: int = 32) -> tuple[list[Received], int]:
        """Some records from an offset on, and the offset that follows them."""
        self._consumer = self._consumer or self.cluster.consumer()
        if start != self._next:
            self._consumer.assign({self._partition: start})
        self._next = None  # It stays unknown if the poll fails.
        records = [record for fetched in self._consumer.poll(seconds, most) for record in fetched]
        self._next = following = self._consumer.position(self._partition)
        return records, following

    def polls(self, start: int, end: int) -> Iterator[tuple[list[Received], int]]:
        """`poll` until an offset is reached. An empty poll proves nothing, as markers and aborts take offsets too."""
        moved = time.monotonic()
        while start < end:
            self.cluster.pulse()
            records, following = self.poll(start, 0.02)
            yield records, following
            if following > start:
                start, moved = following, time.monotonic()
            elif time.monotonic() - moved > self.cluster.patience:
                raise BrokerError(f"{self.topic} gives nothing at offset {start}")

    def read(self, start: int, end: int) -> Iterator[Received]:
        """Every record between two offsets."""
        return (record for records, _ in self.polls(start, end) for record in records if record.offset < end)

    def backwards(self, *, settled: bool = True) -> Iterator[Received]:
        """The records up to `end`, the newest first. Where trimming overtakes it, it begins again."""
        while True:
            with suppress(OutOfRange):
                beginning, end, span = self.beginning(), self.end(settled=settled), 8
                while end > beginning:
                    start = max(beginning, end - span)
                    yield from reversed(list(self.read(start, end)))
                    end, span = start, 2 * span
                return
