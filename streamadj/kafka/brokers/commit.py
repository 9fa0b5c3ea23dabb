"""One transaction, and its commit. Nothing else in the daemon writes to Kafka."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Headers, Partition, Record
from streamadj.kafka.config import Config

_ONE_PARTITION = ("state", "cursors")


class Run(NamedTuple):
    """Some records for one topic."""

    job: str
    records: list[Record]
    headers: Sequence[Headers | None] | None


class Transaction:
    """What one turn of the daemon writes: all of it, or none."""

    def __init__(self) -> None:
        self.records: list[Run] = []
        self.offsets: dict[Partition, int] = {}
        self.trim_to: int | None = None
        """Once it is committed, the state topic is not needed before this offset."""

    def add(self, job: str, records: Iterable[Record], headers: Sequence[Headers | None] | None = None) -> None:
        """``job`` names the topic, and ``headers`` runs parallel to the records."""
        if added := list(records):
            self.records.append(Run(job, added, headers or None))


class Committer:
    """Commits for one generation of the group. After any error it must not be used again.

    Making one fences whoever had its transactional id, and aborts what they left open.
    """

    def __init__(self, cluster: Cluster, config: Config, duty: str, generation: object) -> None:
        self._config, self._generation = config, generation
        self._producer = cluster.producer(f"{config.name}.{duty}")

    def close(self) -> None:
        self._producer.close()

    def commit(self, transaction: Transaction) -> dict[str, int]:
        """Returns the offset after the last record, by job. An error does not mean that nothing was committed."""
        self._producer.begin()
        for job, records, headers in transaction.records:
            self._producer.send(self._config.topic(job), records, headers, 0 if job in _ONE_PARTITION else None)
        # The brokers refuse the generation if this process has lost its duties. The offsets that carry it only serve
        # tools that watch lag.
        ends = self._producer.commit(transaction.offsets, self._generation)
        return {run.job: ends[self._config.topic(run.job)] for run in transaction.records}
