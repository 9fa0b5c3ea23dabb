"""Reading the input topics as one stream in order of time."""

import time
from collections.abc import Mapping
from concurrent.futures import Future

from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Partition
from streamadj.kafka.brokers.threads import idle_wait, in_background
from streamadj.kafka.config import Config
from streamadj.kafka.intake.merge import Queue, Taken, fill_a_batch, merge
from streamadj.kafka.intake.reader import Reader
from streamadj.kafka.intake.registry import RegistryDown
from streamadj.records.clock import NEVER

MAX_BATCH_RECORDS = 20_000
RECORDS_PER_SECOND = 1000
"""A batch is small enough to be committed within session_timeout at this rate."""
SLOW_START = 16
"""The first batch is so many times smaller, and each full one doubles the next. So a machine that is too busy for that
rate still commits something between two timeouts."""
LINGER = 0.1
"""The seconds for which a batch that is not full may grow."""
QUEUED_BYTES = 48 << 20
"""Shared among the partitions. One that runs further ahead of the others is paused."""
MIN_QUEUED_BYTES = 2 << 20


class _Partition(Queue):
    waited = 0.0
    """The seconds for which it has held up others, since it last gave a record or had none to give."""
    settled_end: int | None = None
    """Where the brokers said that its committed records end, if they were asked since it last gave one."""


class Inputs:
    """``leap`` is how far one record may move the clock unconfirmed."""

    def __init__(
        self, cluster: Cluster, config: Config, reader: Reader, starts: Mapping[Partition, int], leap: int
    ) -> None:
        self._cluster, self._config, self._reader = cluster, config, reader
        self._queues = {partition: _Partition(leap) for partition in starts}
        self._limit = min(MAX_BATCH_RECORDS, int(RECORDS_PER_SECOND * cluster.timeout))
        self._most = self._limit // SLOW_START
        self._share = max(MIN_QUEUED_BYTES, QUEUED_BYTES // len(starts))
        self._paused: set[Partition] = set()
        self._asked: Future[dict[Partition, int]] | None = None
        self._last_take, self._active = 0.0, time.monotonic()
        self.has_backlog = False
        self._behind: list[int] = []
        self._consumer = cluster.consumer()
        self._consumer.assign(starts)

    def close(self) -> None:
        self._consumer.close()

    def offsets(self) -> dict[Partition, int]:
        """The first offset of each partition that has not been taken."""
        return {
            partition: queue.runs[0].fetched.offsets[0] if queue.runs else self._consumer.position(partition)
            for partition, queue in self._queues.items()
        }

    def lag(self) -> int:
        return sum(max(0, (self._consumer.end(each) or 0) - offset) for each, offset in self.offsets().items())

    def take(self, stream: int, *, hurry: bool = True) -> Taken | None:
        """The next batch, if there is one. ``stream`` is where the stream's clock stands.

        Without ``hurry``, it waits the longer the longer nothing has come.

        Raises
        ------
        RegistryDown
            Nothing was taken then, and the records are fetched again.
        """
        queues = list(self._queues.values())  # Messages are before labels, so they come first in a tie.
        deadline = self._last_take + LINGER
        if not hurry and (wait := idle_wait(self._active)) > LINGER and not any(queue.runs for queue in queues):
            self._fetch(wait, stream)
            if not any(queue.runs for queue in queues):
                return None
        while not self._has_a_batch():
            left = deadline - time.monotonic()
            self._fetch(min(max(0, left), LINGER / 2), stream)
            if left <= 0:
                break
        self._last_take, self.has_backlog = time.monotonic(), self._has_a_batch()
        taken = merge(queues, self._horizon(), self._most)
        self._most = min(self._limit, 2 * self._most) if self.has_backlog else self._most
        # A partition that was not waited for is behind the clock. Its labels must not find their messages expired.
        self._behind = [taken.earliest] if taken and NEVER < taken.earliest < stream else []
        return taken

    def read_ahead(self, stream: int) -> None:
        """After a full batch, read what the client has fetched toward the next. It raises as `take` does."""
        if self.has_backlog and not self._has_a_batch():
            self._fetch(0, stream)

    def watermark(self) -> int | None:
        """The time of the slowest partition that has more to give or is in the last batch, in microseconds."""
        if len(self._queues) == 1:
            return None
        fetched = [int(queue.runs[0].times[0]) for queue in self._queues.values() if queue.runs]
        return min([*self._behind, *fetched, *(queue.latest for queue in self._unread().values())], default=None)

    def _unread(self) -> dict[Partition, _Partition]:
        """The partitions that have more than was fetched, if only in an open transaction."""
        consumer = self._consumer
        return {
            partition: queue
            for partition, queue in self._queues.items()
            if (end := consumer.end(partition)) is None or consumer.position(partition) < end
        }

    def _awaited(self) -> dict[Partition, _Partition]:
        """The unread partitions, but for those that are stuck or that an open transaction holds up."""

        def can_give(partition: Partition, queue: _Partition) -> bool:
            held = queue.settled_end is not None and self._consumer.position(partition) >= queue.settled_end
            return not held and queue.waited < self._config.partition_wait

        return {each: queue for each, queue in self._unread().items() if queue.runs or can_give(each, queue)}

    def _has_a_batch(self) -> bool:
        return fill_a_batch(list(self._queues.values()), self._horizon(), self._most)

    def _horizon(self) -> int:
        """The time up to which no earlier record is expected."""
        return min((queue.latest for queue in self._awaited().values()), default=-NEVER)

    def _fetch(self, seconds: float, stream: int) -> None:
        self._pause_the_full()
        began, held_up = time.monotonic(), any(queue.runs for queue in self._queues.values())
        runs = self._consumer.poll(seconds, self._most)
        self._active = time.monotonic() if runs else self._active
        # While the client hands over a backlog, a partition's silence only means that its turn has not come.
        spent = time.monotonic() - began if held_up and sum(map(len, runs)) < self._most // 2 else 0.0
        try:
            batch = self._reader.read(runs) if runs else None
        except RegistryDown:
            positions = {partition: self._consumer.position(partition) for partition in self._queues}
            self._consumer.assign(positions | {run.partition: run.offsets[0] for run in reversed(runs)})
            self._paused = set()
            raise
        unread, start = self._unread(), 0
        for partition, queue in self._queues.items():
            queue.waited = queue.waited + spent if partition in unread and not queue.runs else 0.0
        for run in runs:
            assert batch is not None
            queue = self._queues[run.partition]
            queue.add(run, batch.slice(start, len(run)), stream)
            queue.waited, queue.settled_end, start = 0.0, None, start + len(run)
        self._look_for_open_transactions()

    def _pause_the_full(self) -> None:
        """A client drops what it had fetched of a partition that is paused, so one resumes only when half empty."""
        full = {
            partition
            for partition, queue in self._queues.items()
            if queue.bytes > (self._share / 2 if partition in self._paused else self._share)
        }
        if full != self._paused:
            self._consumer.pause(full)
            self._paused = full

    def _look_for_open_transactions(self) -> None:
        """Clients count an open transaction as lag. So ask about the partitions that have lag and give nothing."""
        if self._asked and self._asked.done():
            for partition, end in ({} if self._asked.exception() else self._asked.result()).items():
                self._queues[partition].settled_end = end
            self._asked = None
        elif not self._asked and len(self._queues) > 1:
            awaited = self._awaited().items()
            if silent := [each for each, queue in awaited if queue.waited > LINGER / 2 and queue.settled_end is None]:
                self._asked = in_background(lambda: self._cluster.ends(silent, settled=True))
