"""kafka-python's clients, with safe settings, a deadline on every call, and errors that an operator can act on."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from kafka import IsolationLevel, KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition, errors
from kafka.net.compat import KafkaNetClient

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.login import Failures, security, why_not
from streamadj.kafka.config import Connection

T = TypeVar("T")

TRANSIENT = (errors.KafkaError, ConnectionError, TimeoutError)
"""What may go wrong between a client and its brokers."""
_REFUSALS = {
    errors.AuthorizationError: "the brokers deny this user a permission that it needs",
    errors.InvalidSessionTimeoutError: "session_timeout is outside the range that the brokers allow",
    errors.InvalidTransactionTimeoutError: "session_timeout is longer than the brokers let a transaction last",
    errors.InvalidReplicationFactorError: "replication is more than the number of brokers",
    errors.InconsistentGroupProtocolError: "another program's consumer group has this name",
    errors.MessageSizeTooLargeError: "a record is larger than its topic takes (max.message.bytes)",
    errors.InvalidRecordError: "a topic refuses a record, as a compacted one does those without a key",
    errors.InvalidTopicError: "a topic's name is not valid",
    errors.PolicyViolationError: "the brokers' policy forbids a request",
}


class Cluster:
    """The way to the brokers. ``pulse`` is called now and then during long waits, and may raise to end them."""

    def __init__(self, connection: Connection, pulse: Callable[[], None] = lambda: None) -> None:
        self.connection, self.pulse = connection, pulse
        self.timeout = connection.session_timeout
        self.patience = 2 * self.timeout + 15
        """How long to wait for others: brokers look for a dead process's transaction only every 10 s."""
        self._common = {
            "bootstrap_servers": connection.servers,
            "bootstrap_timeout_ms": int(self.timeout * 1000),
            "request_timeout_ms": int(min(self.timeout, 240) * 1000),
            "retry_backoff_ms": 20,
            "reconnect_backoff_max_ms": 1000,
            "metadata_max_age_ms": int(self.timeout * 3000),
            "client_id": "streamadj",
            **security(connection),
        }
        self._admin = self._connect(KafkaAdminClient)

    def close(self) -> None:
        self.release(self._admin)

    def consumer(self, **settings: Any) -> KafkaConsumer:
        safe = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "allow_auto_create_topics": False,
            "fetch_max_wait_ms": 100,
            "metrics_enabled": False,
        }
        return self._connect(KafkaConsumer, **safe | settings)

    def producer(self, **settings: Any) -> KafkaProducer:
        quick = {"linger_ms": 20, "batch_size": 1 << 18, "metrics_enabled": False}
        safe = {"enable_idempotence": True, "allow_auto_create_topics": False, "max_block_ms": self.patience * 1000}
        return self._connect(KafkaProducer, **quick | safe | settings)

    def release(self, client: Any) -> None:
        """Close a client in whatever state it is. What it has not sent is dropped."""
        if isinstance(client, KafkaProducer):
            client._sender.force_close()  # close() gives up before this step if records are in flight.
        with suppress(*TRANSIENT):
            within(self.timeout, client.close)

    def admin(self, method: str, *arguments: Any, **options: Any) -> Any:
        return within(2 * self.timeout, lambda: getattr(self._admin, method)(*arguments, **options))

    def beginnings(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, IsolationLevel.READ_UNCOMMITTED)

    def ends(self, partitions: Collection[TopicPartition], *, settled: bool = True) -> dict[TopicPartition, int]:
        """Where the settled records end, or else where all end, those of open transactions too."""
        isolation = IsolationLevel.READ_COMMITTED if settled else IsolationLevel.READ_UNCOMMITTED
        return self._offsets(partitions, OffsetSpec.LATEST, isolation)

    def _offsets(self, partitions: Collection[TopicPartition], spec: Any, isolation: Any) -> dict[TopicPartition, int]:
        found = self.admin("list_partition_offsets", dict.fromkeys(partitions, spec), isolation)
        return {partition: answer.offset for partition, answer in found.items()}

    def _connect(self, kind: Any, **settings: Any) -> Any:
        # A constructor that fails leaves its network thread running, and tells the cause only to the log.
        networks: list[KafkaNetClient] = []

        def network(**configs: Any) -> KafkaNetClient:
            networks.append(KafkaNetClient(**configs))
            return networks[-1]

        failure, logger = Failures(), logging.getLogger("kafka.net.manager")
        logger.addHandler(failure)
        try:
            return kind(**self._common | settings, kafka_client=network)
        except errors.KafkaError as error:
            for each in networks:
                self.release(each)
            raise why_not(self.connection, failure.cause or error) from None
        finally:
            logger.removeHandler(failure)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start work on a thread that cannot keep the process alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def within(seconds: float, work: Callable[[], T]) -> T:
    """The result of work that has no deadline of its own, or a TimeoutError."""
    future = in_background(work)
    with suppress(TimeoutError):
        future.exception(seconds)
    if not future.done():
        raise TimeoutError(f"the brokers did not answer within {seconds:g} s")
    return future.result()


def refusal(error: BaseException) -> StreamadjError | None:
    """The message for an error that trying again cannot cure."""
    for cause in (error, *error.args):
        for kind, meaning in _REFUSALS.items():
            if isinstance(cause, kind):
                return StreamadjError(f"{meaning}: {cause}")
    return None


@contextmanager
def connected(connection: Connection) -> Iterator[Cluster]:
    """A cluster for a command that does not try again."""
    cluster = Cluster(connection)
    try:
        yield cluster
    except TRANSIENT as error:
        raise refusal(error) or StreamadjError(f"Kafka at {connection.bootstrap} failed: {error}") from None
    finally:
        cluster.close()
