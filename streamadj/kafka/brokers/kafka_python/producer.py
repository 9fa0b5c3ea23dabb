"""`interface.Producer` on kafka-python."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.partitioner import murmur2

from streamadj.kafka.brokers.interface import Headers, Partition, Record
from streamadj.kafka.brokers.kafka_python.calls import call, release, translated
from streamadj.kafka.config import Connection


def java_hash(key: bytes) -> int:
    """Modulo the number of partitions, this is where Java's producers put a key."""
    return int(murmur2(key)) & 0x7FFF_FFFF


class PythonProducer:
    def __init__(self, producer: KafkaProducer, connection: Connection, *, transactional: bool) -> None:
        self._producer, self._timeout, self._patience = producer, connection.session_timeout, connection.patience
        self._flush_timeout = self._timeout if transactional else self._patience
        self._group = connection.group
        self._sent: dict[str, list[Any]] = {}
        """The futures since the last flush, by topic."""

    def close(self) -> None:
        self._producer._sender.force_close()  # close() gives up before this step if records are in flight.
        release(self._timeout, self._producer.close)

    def init_transactions(self) -> None:
        call(self._patience, self._producer.init_transactions)

    def begin(self) -> None:
        with translated():
            self._producer.begin_transaction()

    def send(
        self,
        topic: str,
        records: Collection[Record],
        headers: Sequence[Headers | None] | None = None,
        partition: int | None = None,
    ) -> None:
        send = self._producer.send
        # kafka-python cannot write a header that has no value.
        rows = [[(name, data or b"") for name, data in row or ()] for row in headers or ()] or [[]] * len(records)
        with translated():
            if partition is None and len(self._producer.partitions_for(topic)) == 1:
                partition = 0  # Hashing a key in Python is a fifth of the cost of sending it.
            self._sent.setdefault(topic, []).extend(
                send(topic, value, key, row, partition) for (key, value), row in zip(records, rows, strict=True)
            )

    def flush(self) -> dict[str, int]:
        sent, self._sent = self._sent, {}
        with translated():
            self._producer.flush(self._flush_timeout)
            for futures in sent.values():
                for future in futures:
                    if not future.succeeded():
                        future.get(0)
        return {topic: futures[-1].value.offset + 1 for topic, futures in sent.items() if futures}

    def commit(self, offsets: Mapping[Partition, int] | None = None) -> dict[str, int]:
        ends = self.flush()  # kafka-python would commit without the records that did not arrive.

        def finish() -> None:
            if offsets:
                own = {TopicPartition(*partition): OffsetAndMetadata(offset) for partition, offset in offsets.items()}
                self._producer.send_offsets_to_transaction(own, self._group)
            self._producer.commit_transaction()

        call(self._timeout, finish)
        return ends
