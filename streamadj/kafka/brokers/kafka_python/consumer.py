"""`interface.Consumer` and `interface.Membership` on kafka-python.

Whatever its timeout, a poll waits for the network thread without a deadline, so it gets one here. A process that hung
in it would go on sending heartbeats, and keep all others from taking over.
"""

import time
from collections.abc import Collection, Mapping
from operator import attrgetter
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition

from streamadj.kafka.brokers.interface import Fetched, Membership, Partition
from streamadj.kafka.brokers.kafka_python.calls import call, release, translated
from streamadj.kafka.brokers.kafka_python.headers import tolerate_any_name

_COLUMNS = [attrgetter(name) for name in ("offset", "timestamp", "key", "value", "headers")]


class PythonConsumer:
    def __init__(self, consumer: KafkaConsumer, timeout: float, patience: float) -> None:
        tolerate_any_name()
        self._consumer, self._timeout, self._patience = consumer, timeout, patience
        self._assigned: dict[Partition, TopicPartition] = {}
        self._least_wait, self._active = consumer.config["fetch_max_wait_ms"], time.monotonic()

    def close(self) -> None:
        release(self._timeout, self._consumer.close)

    def assign(self, starts: Mapping[Partition, int]) -> None:
        if starts.keys() != self._assigned.keys():
            self._assigned = {partition: TopicPartition(*partition) for partition in starts}
            self._consumer.assign(list(self._assigned.values()))
        self.pause(())
        for partition, offset in starts.items():
            self._consumer.seek(self._assigned[partition], offset)
        self._active = time.monotonic()

    def pause(self, partitions: Collection[Partition]) -> None:
        for partition, own in self._assigned.items():
            (self._consumer.pause if partition in partitions else self._consumer.resume)(own)

    def poll(self, seconds: float, most: int = 50_000) -> list[Fetched]:
        # Each fetch costs a millisecond of CPU, so the longer nothing has come, the longer the broker holds one.
        wait = int(min(time.monotonic() - self._active, 2 * self._timeout) * 250)
        self._consumer._fetcher.config["fetch_max_wait_ms"] = max(self._least_wait, wait)
        polled = call(seconds + self._patience, lambda: self._consumer.poll(seconds * 1000, most))
        self._active = time.monotonic() if polled else self._active
        return [
            Fetched(Partition(*partition), *(list(map(column, records)) for column in _COLUMNS))
            for partition, records in polled.items()
            if records
        ]

    def position(self, partition: Partition) -> int:
        with translated():
            return int(self._consumer.position(self._assigned[partition], 0))

    def end(self, partition: Partition) -> int | None:
        end: int | None = self._consumer.highwater(self._assigned[partition])
        return end


class PythonMembership(Membership, ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: KafkaConsumer, topic: str, timeout: float, patience: float) -> None:
        self._consumer, self._timeout, self._patience = consumer, timeout, patience
        consumer.subscribe([topic], listener=self)
        # Metadata that arrives after the first join starts a second, which kafka-python can leave unfinished for good.
        try:
            call(timeout, consumer.topics)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        release(self._timeout, self._consumer.close)

    def _poll(self, seconds: float) -> None:
        # kafka-python throws away a join that ends between two polls, so a short poll would make it join twice.
        call(seconds + self._patience, lambda: self._consumer.poll(200 if self._joining else seconds * 1000))

    def on_partitions_assigned(self, *arguments: Any) -> None:
        for partition in arguments[0]:
            self._consumer.seek(partition, 0)
            self._consumer.pause(partition)
        super().on_partitions_assigned()
