"""A task's transactions: what each holds, and committing one on a thread while the next is fetched and computed."""

import math
import time
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import Future

import numpy as np

from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Headers, Partition, Record
from streamadj.kafka.brokers.threads import worker
from streamadj.kafka.brokers.topics import input_partitions
from streamadj.kafka.state.journal import Head
from streamadj.kafka.state.replica import Replica
from streamadj.kafka.tasks.context import Context
from streamadj.status import Event


class Turn:
    """What one transaction writes, all of it or none, and what is to be reported once it is committed."""

    def __init__(self) -> None:
        self.records: list[tuple[str, Collection[Record], Sequence[Headers | None]]] = []
        self.offsets: dict[Partition, int] = {}
        self.head: Head | None = None
        """None if it writes nothing to the journal."""
        self.trim_to: int | None = None
        """Once it is committed, the state topic is not needed before this offset."""
        self.events: list[Event] = []
        self.arrivals = np.empty(0, np.int64)
        """The Kafka timestamp of each message whose prediction it holds."""
        self.counts, self.dead_letters = Counter[str](), Counter[str]()
        """As in `ProcessStats`."""

    def add(self, job: str, records: Collection[Record], headers: Sequence[Headers | None] = ()) -> None:
        """``job`` names the topic, and any ``headers`` run parallel to the records."""
        if records:
            self.records.append((job, records, headers))


class Outbox:
    """Commits a task's turns in order, and begins none before the last has succeeded. No use may follow an error.

    Making one fences whoever committed for the task before, and aborts what they left open. That alone keeps a
    journal to one writer: the consumer group only decides who tries.

    The engine can be a turn ahead of a commit that fails. That is safe, as the task then restores it from the journal.
    """

    def __init__(self, cluster: Cluster, context: Context, task: int, replica: Replica) -> None:
        self._context, self._replica, config = context, replica, context.config
        self._partitions = {"state": task, "cursors": 0}
        if context.layout.model_per:
            # A tenant's predictions stay in order, and a task that dies holds up only its own readers.
            self._partitions["predictions"] = task % len(input_partitions(cluster, [config.topic("predictions")]))
        # Task 0 has the id under which earlier releases wrote the journal, so that it fences them too.
        self._producer = cluster.producer(f"{config.name}.learner-{task}" if task else f"{config.name}.learner")
        self._sent: tuple[Turn, Future[dict[str, int]]] | None = None
        self._worker = worker()
        self._last_sent = -math.inf
        self.commits = 0

    def close(self) -> None:
        self._worker.shutdown()
        self._producer.close()

    def send(self, turn: Turn) -> None:
        """An idle task commits nothing now and then. Only that shows whether enough brokers are left to commit."""
        self.finish()
        if turn.records or time.monotonic() - self._last_sent > self._context.config.session_timeout:
            self._sent, self._last_sent = (turn, self._worker.submit(self._commit, turn)), time.monotonic()

    def finish(self) -> None:
        """Wait for the commit under way, and raise if it failed. An error does not mean that nothing was committed."""
        if not self._sent:
            return
        (turn, committing), self._sent = self._sent, None
        ends = committing.result()
        self.commits += 1
        if turn.head:
            self._replica.committed(turn.head, ends[self._replica.log.topic])
        self._context.tally.report(turn.events)

    def _commit(self, turn: Turn) -> dict[str, int]:
        config, tally = self._context.config, self._context.tally
        with self._context.committing:
            self._producer.begin()
            for job, records, headers in turn.records:
                self._producer.send(config.topic(job), records, headers, self._partitions.get(job))
            ends = self._producer.commit(turn.offsets)
        tally.add(turn.dead_letters, commits=1, predictions=len(turn.arrivals), **turn.counts)
        tally.monitor.latency.observe_many(time.time() - turn.arrivals / 1000)
        if turn.trim_to:
            self._replica.log.trim(turn.trim_to)
        return ends
