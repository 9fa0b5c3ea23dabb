"""The order of a commit. Nothing else in the daemon writes to Kafka."""

from collections.abc import Iterable
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition

from streamadj.kafka.brokers.cluster import Cluster, within
from streamadj.kafka.config import Config

Record = tuple[bytes | None, bytes]
"""A key and a value."""

_ONE_PARTITION = ("state", "cursors")


class Transaction:
    """What one turn of the daemon writes: all of it, or none."""

    def __init__(self) -> None:
        self.records: dict[str, list[Record]] = {}
        """By the job of their topic."""
        self.offsets: dict[TopicPartition, int] = {}

    def add(self, job: str, records: Iterable[Record]) -> None:
        if added := list(records):
            self.records.setdefault(job, []).extend(added)


class Committer:
    """Commits for one generation of the group. After any error it must not be used again.

    Making one fences whoever had its transactional id, and aborts what they left open.
    """

    def __init__(self, cluster: Cluster, config: Config, duty: str, generation: Any) -> None:
        self._cluster, self._config, self._generation = cluster, config, generation
        self._producer = cluster.producer(
            transactional_id=f"{config.name}.{duty}", transaction_timeout_ms=int(cluster.timeout * 1000)
        )
        try:
            within(cluster.patience, self._producer.init_transactions)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._cluster.release(self._producer)

    def commit(self, transaction: Transaction) -> dict[str, int]:
        """Returns the offset after the last record, by job. An error does not mean that nothing was committed."""
        return within(2 * self._cluster.timeout, lambda: self._commit(transaction))

    def _commit(self, transaction: Transaction) -> dict[str, int]:
        producer = self._producer
        producer.begin_transaction()

        # 1. Send.
        sent = {}
        for job, records in transaction.records.items():
            topic, partition = self._config.topic(job), 0 if job in _ONE_PARTITION else None
            sent[job] = [producer.send(topic, value, key, partition=partition) for key, value in records]

        # 2. See that every record arrived: kafka-python would commit without those that did not.
        producer.flush(self._cluster.timeout)
        for futures in sent.values():
            for future in futures:
                if not future.succeeded():
                    future.get(0)

        # 3. Show the group's generation, which the brokers refuse if this process has lost its duties. The offsets
        #    themselves only serve tools that watch lag.
        offsets = {partition: OffsetAndMetadata(offset) for partition, offset in transaction.offsets.items()}
        producer.send_offsets_to_transaction(offsets, self._generation)

        # 4. Commit.
        producer.commit_transaction()
        return {job: futures[-1].value.offset + 1 for job, futures in sent.items()}
