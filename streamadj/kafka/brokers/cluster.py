"""The way to the brokers, through the client library that the settings choose."""

import copy
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from streamadj.errors import StreamadjError, missing_extra
from streamadj.kafka.brokers.errors import BrokerError
from streamadj.kafka.brokers.interface import EARLIEST, LATEST, Admin, Client, Consumer, GroupState, Partition, Producer
from streamadj.kafka.config import Connection

T = TypeVar("T")


class Cluster:
    """``pulse`` is called now and then during long waits, and may raise to end them."""

    def __init__(self, connection: Connection, pulse: Callable[[], None] = lambda: None) -> None:
        self.connection, self.pulse = connection, pulse
        self.timeout, self.patience = connection.session_timeout, connection.patience
        self.client = _client(connection)
        self.admin = self.client.admin()
        self._lost_coordinator = threading.Event()

    def close(self) -> None:
        self.admin.close()

    def with_pulse(self, pulse: Callable[[], None]) -> "Cluster":
        """The same connection, for another thread."""
        shared = copy.copy(self)
        shared.pulse = pulse
        return shared

    def consumer(self) -> Consumer:
        return self.client.consumer()

    def producer(self, transactional_id: str | None = None, *, compressed: bool = False) -> Producer:
        """With an id, this fences whoever had it, and aborts what they left open."""
        properties: dict[str, Any] = {"compression.type": "lz4"} if compressed else {}
        if not transactional_id:
            return self.client.producer(properties)
        properties |= {"transactional.id": transactional_id, "transaction.timeout.ms": int(self.timeout * 1000)}
        producer = self.client.producer(properties)
        try:
            producer.init_transactions()
        except BaseException:
            producer.close()
            raise
        return producer

    def ask(self, question: Callable[[Admin], T]) -> T:
        """Ask again while a leader or a coordinator moves, or news of a topic spreads: a recovery costs much more."""
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                return question(self.admin)
            except BrokerError as error:
                if not error.retriable or time.monotonic() > deadline:
                    raise
            self.pulse()
            time.sleep(0.05)

    def group(self, name: str) -> GroupState:
        """Both libraries keep asking a group's coordinator after it has moved. So after a failure, new clients ask."""

        def describe(admin: Admin) -> GroupState:
            if not self._lost_coordinator.is_set():
                with suppress(BrokerError):
                    return admin.group(name)
                self._lost_coordinator.set()
            with closing(self.client.admin()) as new:
                return new.group(name)

        return self.ask(describe)

    def beginnings(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self.ask(lambda admin: admin.offsets(partitions, EARLIEST, settled=False))

    def ends(self, partitions: Collection[Partition], *, settled: bool = True) -> dict[Partition, int]:
        """Where the settled records end, or else where all end, those of open transactions too."""
        return self.ask(lambda admin: admin.offsets(partitions, LATEST, settled=settled))

    def offsets_at(self, partitions: Collection[Partition], milliseconds: int) -> dict[Partition, int]:
        """The first offset whose timestamp is not before a time, or the end where there is none."""
        ends = self.ends(partitions, settled=False)  # First, so that a record that comes meanwhile is not passed over.
        found = self.ask(lambda admin: admin.offsets(partitions, max(0, milliseconds), settled=False))
        return {partition: ends[partition] if offset < 0 else offset for partition, offset in found.items()}


@contextmanager
def connected(connection: Connection) -> Iterator[Cluster]:
    """A cluster for a command that does not try again."""
    try:
        with closing(Cluster(connection)) as cluster:
            yield cluster
    except BrokerError as error:
        raise StreamadjError(f"Kafka at {connection.bootstrap} failed: {error}") from None


def _client(connection: Connection) -> Client:
    if connection.client == "kafka-python":
        from streamadj.kafka.brokers.kafka_python.client import PythonClient

        return PythonClient(connection)
    try:
        from streamadj.kafka.brokers.confluent.client import ConfluentClient
    except ModuleNotFoundError:
        raise missing_extra("the client confluent", "confluent") from None
    return ConfluentClient(connection)
