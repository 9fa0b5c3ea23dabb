"""Reading the input topics as one stream in order of time."""

import heapq
import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Partition, Received
from streamadj.kafka.brokers.topics import input_partitions
from streamadj.kafka.config import Config
from streamadj.records.columns import Columns
from streamadj.records.parse import Parsed, parse_json

BATCH_RECORDS = 2000
BATCH_BYTES = 8 << 20
LINGER = 0.1
"""The seconds for which a batch that is not full may grow."""
NEVER = -(1 << 62)

logger = logging.getLogger(__name__)


class Taken(NamedTuple):
    records: list[Received]
    watermark: int | None
    """The time of the slowest partition that has more to give, in microseconds."""


def parse(records: Sequence[Received], columns: Columns, max_future: float) -> Parsed:
    """As `parse_json`, but a time far ahead is bad too: it would move the clock, and expire all that waits."""
    parsed = parse_json([record.value for record in records], columns)
    now = time.time()
    ahead = _times(parsed.batch) > (now + max_future) * 1e6
    if not ahead.any():
        return parsed
    rows, today = np.array(parsed.rows), datetime.fromtimestamp(now, UTC).isoformat(timespec="seconds")
    future = [(row, f"future time: more than max_future after {today}") for row in rows[ahead].tolist()]
    return Parsed(parsed.batch.filter(pa.array(~ahead)), rows[~ahead].tolist(), sorted(parsed.bad + future))


def _times(batch: pa.RecordBatch) -> np.ndarray:
    if "time" not in batch.schema.names:
        return np.full(len(batch), NEVER)
    return np.asarray(batch["time"].cast(pa.int64()).fill_null(NEVER))


class _Queue:
    """What has been fetched of one partition, each record with the latest time up to it."""

    def __init__(self) -> None:
        self.records: deque[tuple[int, Received]] = deque()
        self.bytes = 0
        self.latest = NEVER
        self.has_times = False
        self.heard = time.monotonic()
        """When the partition last gave a record, or had none to give."""


class Inputs:
    def __init__(self, cluster: Cluster, config: Config, columns: Columns, saved: Mapping[str, Mapping[int, int]]):
        self._cluster, self._config, self._columns = cluster, config, columns
        self._queues = {partition: _Queue() for partition in input_partitions(cluster, config.inputs)}
        starts = self._starts(saved)
        self._consumer = cluster.consumer()
        self._consumer.assign(starts)
        self._last_take = 0.0

    def close(self) -> None:
        self._consumer.close()

    def repartitioned(self) -> bool:
        return input_partitions(self._cluster, self._config.inputs) != list(self._queues)

    def offsets(self) -> dict[Partition, int]:
        """The first offset of each partition that has not been taken."""
        return {
            partition: queue.records[0][1].offset if queue.records else self._consumer.position(partition)
            for partition, queue in self._queues.items()
        }

    def lag(self) -> int:
        return sum(max(0, (self._consumer.end(each) or 0) - offset) for each, offset in self.offsets().items())

    def take(self) -> Taken:
        """The next batch, which may be empty."""
        self._fetch(0)
        while not self._has_batch() and (left := self._last_take + LINGER - time.monotonic()) > 0:
            self._fetch(left)
        self._last_take = time.monotonic()
        fronts = [(queue.records[0][0], rank) for rank, queue in enumerate(self._queues.values()) if queue.records]
        heapq.heapify(fronts)
        queues, horizon = list(self._queues.values()), self._horizon()
        records: list[Received] = []
        size = 0
        while fronts and fronts[0][0] <= horizon and len(records) < BATCH_RECORDS and size < BATCH_BYTES:
            rank = fronts[0][1]  # Messages rank before labels, so they come first in a tie.
            queue = queues[rank]
            _, record = queue.records.popleft()
            records.append(record)
            size += len(record.value or b"")
            queue.bytes -= len(record.value or b"")
            if queue.records:
                heapq.heapreplace(fronts, (queue.records[0][0], rank))
            else:
                heapq.heappop(fronts)
        return Taken(records, self._watermark())

    def _has_batch(self) -> bool:
        horizon = self._horizon()
        ready = [queue for queue in self._queues.values() if queue.records and queue.records[0][0] <= horizon]
        return sum(len(queue.records) for queue in ready) >= BATCH_RECORDS or any(map(_is_full, ready))

    def _unread(self) -> list[_Queue]:
        """The queues of partitions that have more than was fetched."""
        consumer = self._consumer
        return [
            queue
            for partition, queue in self._queues.items()
            if (end := consumer.end(partition)) is None or consumer.position(partition) < end
        ]

    def _horizon(self) -> int:
        """The time up to which no earlier record can still come. A partition that is stuck is not waited for."""
        stuck_since = time.monotonic() - self._cluster.timeout
        awaited = (queue for queue in self._unread() if queue.records or queue.heard > stuck_since)
        return min((queue.latest for queue in awaited), default=-NEVER)

    def _watermark(self) -> int | None:
        if len(self._queues) == 1:
            return None
        fetched = [queue.records[0][0] for queue in self._queues.values() if queue.records]
        return min([*fetched, *(queue.latest for queue in self._unread())], default=None)

    def _fetch(self, seconds: float) -> None:
        self._consumer.pause([partition for partition, queue in self._queues.items() if _is_full(queue)])
        fetched = {run.partition: list(run) for run in self._consumer.poll(seconds)}
        now, unread = time.monotonic(), self._unread()
        for partition, queue in self._queues.items():
            if records := fetched.get(partition):
                times = self._merge_times(records, queue)
                queue.records.extend(zip(times, records, strict=True))
                queue.bytes += sum(len(record.value or b"") for record in records)
                queue.latest = times[-1]
            if queue.records or queue not in unread:
                queue.heard = now

    def _merge_times(self, records: list[Received], queue: _Queue) -> list[int]:
        """A record that is bad, late or without a time goes with the one before. If none has a time, Kafka's do."""
        if len(self._queues) == 1:
            return [0] * len(records)
        parsed = parse(records, self._columns, self._config.max_future)
        own, times = _times(parsed.batch), np.full(len(records), queue.latest)
        queue.has_times |= bool((own != NEVER).any())
        if not queue.has_times:
            own = np.minimum([records[row].timestamp for row in parsed.rows], time.time() * 1000) * 1000
        times[parsed.rows] = np.maximum(queue.latest, own.astype(np.int64))
        return list(np.maximum.accumulate(times).tolist())

    def _starts(self, saved: Mapping[str, Mapping[int, int]]) -> dict[Partition, int]:
        first, last = self._cluster.beginnings(self._queues), self._cluster.ends(self._queues, settled=False)
        unsaved = last if self._config.start_at == "latest" and not saved else first
        starts = {}
        for partition in self._queues:
            offset = saved.get(partition.topic, {}).get(partition.partition, unsaved[partition])
            if not first[partition] <= offset <= last[partition]:
                lost = (
                    f"partition {partition.partition} of {partition.topic!r} was read up to offset {offset}, "
                    f"but now holds {first[partition]} to {last[partition]}"
                )
                if not self._config.skip_lost:
                    raise StreamadjError(f"{lost}: records were deleted unread. Start once with --skip-lost to go on")
                logger.warning("%s; going on from its beginning", lost)
                offset = first[partition]
            starts[partition] = offset
        return starts


def _is_full(queue: _Queue) -> bool:
    return len(queue.records) >= 2 * BATCH_RECORDS or queue.bytes >= BATCH_BYTES
