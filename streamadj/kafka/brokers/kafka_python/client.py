"""kafka-python's clients, with safe settings."""

import logging
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.net.compat import KafkaNetClient

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.interface import Admin, Consumer, Membership, Producer
from streamadj.kafka.brokers.kafka_python.admin import PythonAdmin
from streamadj.kafka.brokers.kafka_python.calls import release
from streamadj.kafka.brokers.kafka_python.consumer import PythonConsumer, PythonMembership
from streamadj.kafka.brokers.kafka_python.login import Failures, security, why_not
from streamadj.kafka.brokers.kafka_python.producer import PythonProducer
from streamadj.kafka.config import Connection

CONSUMER = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "allow_auto_create_topics": False,
    "fetch_max_wait_ms": 100,
    "metrics_enabled": False,
}
PRODUCER = {
    "enable_idempotence": True,
    "allow_auto_create_topics": False,
    "linger_ms": 20,
    "batch_size": 1 << 18,
    "metrics_enabled": False,
}


class PythonClient:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._timeout = connection, connection.request_timeout
        self._properties = {_own_name(name, value): value for name, value in connection.properties.items()}
        self._common = {
            "bootstrap_servers": connection.servers,
            "bootstrap_timeout_ms": int(self._timeout * 1000),
            "request_timeout_ms": int(self._timeout * 1000),
            "retry_backoff_ms": 20,
            "reconnect_backoff_max_ms": 1000,
            "metadata_max_age_ms": int(self._timeout * 3000),
            "client_id": "streamadj",
            **security(connection),
        }

    def admin(self) -> Admin:
        return PythonAdmin(self._connect(KafkaAdminClient, {}), self._timeout)

    def consumer(self) -> Consumer:
        return PythonConsumer(self._connect(KafkaConsumer, CONSUMER), self._timeout, self._connection.patience)

    def producer(self, properties: dict[str, Any]) -> Producer:
        settings = PRODUCER | properties | {"max_block_ms": self._connection.patience * 1000}
        producer = self._connect(KafkaProducer, settings)
        return PythonProducer(producer, self._connection, transactional="transactional.id" in properties)

    def membership(self, properties: dict[str, Any], topic: str) -> Membership:
        settings = CONSUMER | properties | {"partition_assignment_strategy": [RangePartitionAssignor]}
        return PythonMembership(self._connect(KafkaConsumer, settings), topic, self._timeout, self._connection.patience)

    def _connect(self, kind: Any, settings: dict[str, Any]) -> Any:
        # A constructor that fails leaves its network thread running, and tells the cause only to the log.
        networks: list[KafkaNetClient] = []

        def network(**configs: Any) -> KafkaNetClient:
            networks.append(KafkaNetClient(**configs))
            return networks[-1]

        failures, logger = Failures(), logging.getLogger("kafka.net.manager")
        logger.addHandler(failures)
        try:
            settings = {name.replace(".", "_"): value for name, value in settings.items()}
            given = {name: value for name, value in self._properties.items() if name in kind.DEFAULT_CONFIG}
            return kind(**self._common | settings | given, kafka_client=network)
        except (errors.KafkaError, ValueError) as error:
            for each in networks:
                release(self._timeout, each.close)
            raise why_not(self._connection, [*failures.causes, error]) from None
        finally:
            logger.removeHandler(failures)


def _own_name(name: str, value: object) -> str:
    """kafka-python's spelling of a property. It would pass over some mistakes, and meet others only on its threads."""
    defaults = KafkaAdminClient.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
    own = name.replace(".", "_")
    if name.startswith("ssl."):
        raise StreamadjError(f"with kafka-python, the property {name} has no effect: use the tls settings")
    if own not in defaults:
        raise StreamadjError(f"kafka-python has no property {name}")
    if isinstance(defaults[own], int | float) or own.endswith("_bytes"):
        if isinstance(value, str):
            raise StreamadjError(f"the property {name} takes a number, or true or false, not {value!r}")
    elif not isinstance(defaults[own], str | None):
        raise StreamadjError(f"the property {name} takes a Python object, so it cannot be set")
    return own
