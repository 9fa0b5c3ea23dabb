"""The topics that must exist, and what they must be like."""

from collections.abc import Mapping, Sequence
from operator import methodcaller

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.interface import Partition
from streamadj.kafka.config import OWN_TOPICS, Config

_FOREVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_REQUIRED = {"state": _FOREVER, "control": _FOREVER, "cursors": {"cleanup.policy": "compact"}}
"""Nothing more is set, as managed services refuse most other settings."""


def partitions(cluster: Cluster, topics: Sequence[str]) -> dict[str, list[Partition]]:
    """The partitions of those of the topics that exist."""
    counts = cluster.ask(lambda admin: admin.partitions(topics))
    return {topic: [Partition(topic, number) for number in range(count)] for topic, count in counts.items()}


def input_partitions(cluster: Cluster, topics: Sequence[str]) -> list[Partition]:
    found = partitions(cluster, topics)
    if missing := [topic for topic in topics if topic not in found]:
        raise StreamadjError(
            f"the topic {missing[0]!r} does not exist on {cluster.connection.bootstrap}: create it, or name another"
        )
    return [partition for topic in topics for partition in found[topic]]


def create(cluster: Cluster, topics: Mapping[str, Mapping[str, str]]) -> None:
    """Create those of the topics that do not exist, each with one partition and the settings given."""
    existing = partitions(cluster, list(topics))
    if missing := [topic for topic in topics if topic not in existing]:
        for topic in missing:
            cluster.ask(methodcaller("create", topic, topics[topic], cluster.connection.replication))
        cluster.ends([Partition(topic, 0) for topic in missing])  # This waits until each has a leader.


def prepare(cluster: Cluster, config: Config) -> None:
    """Check the inputs, create the daemon's topics, and refuse any from which the brokers could drop state."""
    if config.role != "scorer":
        input_partitions(cluster, config.inputs)
    create(cluster, {config.topic(job): _REQUIRED.get(job, {}) for job in OWN_TOPICS})
    for job, required in _REQUIRED.items():
        name = config.topic(job)
        actual = cluster.ask(methodcaller("settings", name))
        for key, value in required.items():
            if actual.get(key) != value:
                raise StreamadjError(f"the topic {name!r} needs {key}={value}, but has {actual.get(key)}")
