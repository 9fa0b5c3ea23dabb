"""`interface.Consumer` and `interface.Membership` on confluent-kafka."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from streamadj.kafka.brokers.confluent.calls import exception, translated
from streamadj.kafka.brokers.errors import BrokerError
from streamadj.kafka.brokers.interface import Fetched, Headers, Membership, Partition
from streamadj.kafka.brokers.threads import within


class ConfluentConsumer:
    def __init__(self, consumer: Consumer, timeout: float) -> None:
        self._consumer, self._timeout = consumer, timeout
        self._next: dict[Partition, int] = {}
        """The offset after the records that librdkafka has handed over."""
        self._paused: set[Partition] = set()

    def close(self) -> None:
        _close(self._consumer, self._timeout)

    def assign(self, starts: Mapping[Partition, int]) -> None:
        self.pause(())
        self._next = dict(starts)
        with translated():
            self._consumer.assign([TopicPartition(*partition, offset) for partition, offset in starts.items()])
        # librdkafka forgets the old positions on a thread of its own, and reports them until it has.
        deadline = time.monotonic() + self._timeout
        while any(self._reported_position(partition) >= 0 for partition in starts):
            if time.monotonic() > deadline:
                raise BrokerError("librdkafka does not take up the new offsets")
            time.sleep(0.001)

    def pause(self, partitions: Collection[Partition]) -> None:
        paused = set(partitions)
        self._consumer.resume([TopicPartition(*partition) for partition in self._paused - paused])
        self._consumer.pause([TopicPartition(*partition) for partition in paused - self._paused])
        self._paused = paused

    def poll(self, seconds: float, most: int = 50_000) -> list[Fetched]:
        with translated():
            # consume() would wait until it had them all.
            messages = self._consumer.consume(1, seconds)
            if messages and most > 1:
                messages += self._consumer.consume(min(most - 1, 1_000_000), 0)
        if error := next(filter(None, map(Message.error, messages)), None):
            raise exception(error)
        runs = self._runs(messages)
        self._next |= {run.partition: run.offsets[-1] + 1 for run in runs}
        return runs

    def position(self, partition: Partition) -> int:
        return max(self._next[partition], self._reported_position(partition))

    def _reported_position(self, partition: Partition) -> int:
        """It has passed markers, or is negative."""
        (reported,) = self._consumer.position([TopicPartition(*partition)])
        return int(reported.offset)

    def end(self, partition: Partition) -> int | None:
        with translated():
            _, end = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
        return end if end >= 0 else None

    def _runs(self, messages: list[Any]) -> list[Fetched]:
        if len(self._next) == 1:
            return [_columns(partition, messages) for partition in self._next if messages]
        runs, start = [], 0
        for place, run in groupby(zip(map(Message.topic, messages), map(Message.partition, messages), strict=True)):
            stop = start + len(list(run))
            runs.append(_columns(Partition(*place), messages[start:stop]))
            start = stop
        return runs


def _columns(partition: Partition, messages: list[Any]) -> Fetched:
    offsets, keys, values = (list(map(column, messages)) for column in (Message.offset, Message.key, Message.value))
    timestamps = list(map(itemgetter(1), map(Message.timestamp, messages)))
    return Fetched(partition, offsets, timestamps, keys, values, _headers(messages))


def _headers(messages: list[Any]) -> list[Headers | None]:
    """None for a record with a header whose name is not UTF-8, which brokers take and confluent-kafka cannot read."""
    headers: list[Headers | None] = []
    unread = map(Message.headers, messages)  # Each is asked once: a second answer would hold a null pointer.
    while len(headers) < len(messages):
        try:
            headers.extend(unread)
        except (SystemError, UnicodeDecodeError):
            headers.append(None)
    return headers


class ConfluentMembership(Membership):
    def __init__(self, consumer: Consumer, topic: str, timeout: float) -> None:
        self._consumer, self._timeout = consumer, timeout
        callbacks = self.on_partitions_assigned, self.on_partitions_revoked, self.on_partitions_lost
        consumer.subscribe([topic], *callbacks)

    def close(self) -> None:
        _close(self._consumer, self._timeout)

    def _poll(self, seconds: float) -> None:
        with translated():
            message = self._consumer.poll(seconds)
        if message is not None and (error := message.error()):
            raise exception(error)

    def on_partitions_assigned(self, *_: Any) -> None:
        self._consumer.assign([])
        super().on_partitions_assigned()


def _close(consumer: Consumer, timeout: float) -> None:
    with suppress(BrokerError, KafkaException, SystemError):
        within(timeout, consumer.close)
