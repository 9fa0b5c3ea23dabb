"""`interface.Producer` on confluent-kafka."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from streamadj.kafka.brokers.confluent.calls import exception, translated
from streamadj.kafka.brokers.errors import BrokerError
from streamadj.kafka.brokers.interface import Headers, Partition, Record
from streamadj.kafka.brokers.threads import within
from streamadj.kafka.config import Connection

_ANY_PARTITION = -1


class _Receipts:
    """What the brokers said of the records since the last flush."""

    def __init__(self) -> None:
        self.ends: dict[str, int] = {}
        self.error: KafkaError | None = None

    def add(self, error: KafkaError | None, message: Any) -> None:
        if error:
            self.error = self.error or error
        else:
            self.ends[message.topic()] = message.offset() + 1


class ConfluentProducer:
    def __init__(self, producer: Producer, connection: Connection, group: object | None) -> None:
        """``group`` is librdkafka's metadata of the deployment's group. Only a transactional producer has it."""
        self._producer: Any = producer
        """It runs until its last reference goes. So no local variable may hold it, as a traceback would keep that."""
        self._group, self._transactional, self._patience = group, group is not None, connection.patience
        self._timeout = connection.session_timeout if self._transactional else self._patience
        self._receipts = _Receipts()

    def close(self) -> None:
        if self._producer is not None:
            with suppress(KafkaException, SystemError):  # One that was fenced says so again.
                self._producer.purge(blocking=False)
                self._producer.poll(0)
            # Its own close() would wait for the brokers, and dropping it waits for its threads.
            last, self._producer = [self._producer], None
            with suppress(BrokerError):
                within(self._timeout, last.clear)

    def init_transactions(self) -> None:
        with translated():
            within(2 * self._patience, lambda: self._producer.init_transactions(self._patience))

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
        chosen = _ANY_PARTITION if partition is None else partition
        # A receipt costs as much as sending. librdkafka refuses to commit if any record failed, so in a transaction
        # only the last, whose offset is wanted, gets one.
        unwatched, rest = max(0, len(records) - 1) if self._transactional and not headers else 0, iter(records)
        with translated():
            for key, value in islice(rest, unwatched):
                self._producer.produce(topic, value, key, chosen)
            for row, (key, value) in enumerate(rest):
                own = list(headers[row] or ()) if headers else None
                self._producer.produce(topic, value, key, chosen, self._receipts.add, headers=own)

    def flush(self) -> dict[str, int]:
        with translated():
            unsent = self._producer.flush(self._timeout)
        receipts, self._receipts = self._receipts, _Receipts()
        if receipts.error:
            if self._transactional:  # This names the first failure, of which the receipt may show only the effect.
                with translated():
                    within(2 * self._timeout, lambda: self._producer.commit_transaction(self._timeout))
            raise exception(receipts.error)
        if unsent:
            raise BrokerError(f"the brokers did not take {unsent:,} records within {self._timeout:g} s")
        return receipts.ends

    def commit(self, offsets: Mapping[Partition, int] | None = None) -> dict[str, int]:
        ends = self.flush()

        def finish() -> None:
            if offsets:
                own = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
                self._producer.send_offsets_to_transaction(own, self._group, self._timeout)
            self._producer.commit_transaction(self._timeout)

        with translated():
            within(3 * self._timeout, finish)  # When a coordinator moves, sending the offsets can outlast its timeout.
        return ends
