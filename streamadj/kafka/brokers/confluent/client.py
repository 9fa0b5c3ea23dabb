"""confluent-kafka's clients, with safe settings."""

import logging
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.confluent.admin import ConfluentAdmin
from streamadj.kafka.brokers.confluent.consumer import ConfluentConsumer, ConfluentMembership
from streamadj.kafka.brokers.confluent.login import security, wait_for_login
from streamadj.kafka.brokers.confluent.producer import ConfluentProducer
from streamadj.kafka.brokers.interface import Admin, Consumer, Membership, Producer
from streamadj.kafka.config import Connection

CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "isolation.level": "read_committed",
    "check.crcs": True,
    "fetch.wait.max.ms": 100,
    "fetch.error.backoff.ms": 100,
    "fetch.queue.backoff.ms": 5,  # By default a full queue stops fetching for a second.
    "queued.max.messages.kbytes": 6 << 10,
}
PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # As Java and kafka-python, so that a key keeps its partition.
    "linger.ms": 20,
    "batch.size": 1 << 19,
    "message.max.bytes": 1 << 20,
    "queue.buffering.max.messages": 0,  # No limit: callers flush.
}

_log = logging.getLogger("librdkafka")
_log.addHandler(logging.NullHandler())


class ConfluentClient:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._timeout = connection, connection.request_timeout
        self._common = {
            "bootstrap.servers": ",".join(connection.servers),
            "client.id": "streamadj",
            "allow.auto.create.topics": False,
            "socket.timeout.ms": int(self._timeout * 1000),
            "socket.nagle.disable": True,
            "retry.backoff.ms": 20,
            "reconnect.backoff.max.ms": 1000,
            "topic.metadata.refresh.interval.ms": int(self._timeout * 3000),
            "enable.metrics.push": False,
            "logger": _log,
            **security(connection),
        }

    def admin(self) -> Admin:
        errors: list[KafkaError] = []
        with ExitStack() as unless_logged_in:
            admin = unless_logged_in.enter_context(self._make(AdminClient, {"error_cb": errors.append}))
            wait_for_login(self._connection, admin, errors, self._timeout)
            unless_logged_in.pop_all()
        return ConfluentAdmin(admin, self._timeout)

    def consumer(self) -> Consumer:
        return ConfluentConsumer(self._consumer(), self._timeout)

    def _consumer(self) -> Any:
        # It never joins the group, but librdkafka looks up the coordinator, so the user must be allowed the name.
        return self._make(confluent_kafka.Consumer, CONSUMER | {"group.id": self._connection.group})

    @cached_property
    def _group_metadata(self) -> object:
        """It names no generation, so a commit does not depend on rebalances."""
        with closing(self._consumer()) as consumer:
            return consumer.consumer_group_metadata()

    def producer(self, properties: dict[str, Any]) -> Producer:
        group = self._group_metadata if "transactional.id" in properties else None
        return ConfluentProducer(self._make(confluent_kafka.Producer, PRODUCER | properties), self._connection, group)

    def membership(self, properties: dict[str, Any], topic: str) -> Membership:
        settings = CONSUMER | properties | {"group.protocol": "classic", "partition.assignment.strategy": "range"}
        return ConfluentMembership(self._make(confluent_kafka.Consumer, settings), topic, self._timeout)

    def _make(self, kind: Any, settings: dict[str, Any]) -> Any:
        try:
            return kind(self._common | settings | self._connection.properties)
        except KafkaException as error:
            cause = error.args[0].str()
        if "No provider for SASL mechanism GSSAPI" in cause:
            raise StreamadjError("this build of confluent-kafka has no Kerberos: use the client kafka-python")
        raise StreamadjError(f"librdkafka refuses its properties: {cause}")
