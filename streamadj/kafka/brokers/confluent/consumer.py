"""`interface.Consumer` and `interface.Membership` on confluent-kafka."""

import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from streamadj.kafka.brokers.confluent.calls import exception, translated
from streamadj.kafka.brokers.errors import BrokerError
from streamadj.kafka.brokers.interface import BLOCK, Fetched, Headers, Membership, Partition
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
        runs: list[Fetched] = []
        wanted = 1  # consume() would wait until it had them all.
        while wanted:
            with translated():
                messages = self._consumer.consume(wanted, 0 if runs else seconds)
            if error := next(filter(None, map(Message.error, messages)), None):
                raise exception(error)
            for partition, some in self._by_partition(messages):
                if not runs or runs[-1].partition != partition:
                    runs.append(Fetched(partition, [], [], [], [], []))
                _extend(runs[-1], some)
            most -= wanted
            wanted = min(most, BLOCK) if len(messages) == wanted else 0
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

    def _by_partition(self, messages: list[Any]) -> Iterable[tuple[Partition, list[Any]]]:
        if len(self._next) == 1:
            return [(partition, messages) for partition in self._next if messages]
        places = zip(map(Message.topic, messages), map(Message.partition, messages), strict=True)
        rest = iter(messages)
        return [(Partition(*place), list(islice(rest, len(list(run))))) for place, run in groupby(places)]


def _extend(run: Fetched, messages: list[Any]) -> None:
    run.offsets += map(Message.offset, messages)
    run.timestamps += map(itemgetter(1), map(Message.timestamp, messages))
    run.keys += map(Message.key, messages)
    run.values += map(Message.value, messages)
    run.headers += _headers(messages)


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
