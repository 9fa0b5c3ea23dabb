"""The topics that must exist, and what they must be like."""

from collections.abc import Mapping, Sequence

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.config import OWN_TOPICS, Config

_FOREVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_REQUIRED = {"state": _FOREVER, "control": _FOREVER, "cursors": {"cleanup.policy": "compact"}}
_SEGMENTS = {"segment.bytes": str(64 << 20)}
"""Disk is given back a segment at a time."""


def partitions(cluster: Cluster, topics: Sequence[str]) -> dict[str, list[TopicPartition]]:
    """The partitions of those of the topics that exist."""
    found = {}
    for topic in cluster.admin("describe_topics", list(topics)):
        name, error = topic["name"], errors.for_code(topic["error_code"])
        if error is errors.NoError:
            found[name] = sorted(TopicPartition(name, each["partition_index"]) for each in topic["partitions"])
        elif error is not errors.UnknownTopicOrPartitionError:
            raise error(name)
    return found


def input_partitions(cluster: Cluster, topics: Sequence[str]) -> list[TopicPartition]:
    found = partitions(cluster, topics)
    if missing := [topic for topic in topics if topic not in found]:
        raise StreamadjError(
            f"the topic {missing[0]!r} does not exist on {cluster.connection.bootstrap}: create it, or name another"
        )
    return [partition for topic in topics for partition in found[topic]]


def create(cluster: Cluster, topics: Mapping[str, Mapping[str, str]]) -> None:
    """Create those of the topics that do not exist, each with one partition and the settings given."""
    existing = partitions(cluster, list(topics))
    shape = {"num_partitions": 1, "replication_factor": cluster.connection.replication or -1}
    if missing := {name: shape | {"configs": configs} for name, configs in topics.items() if name not in existing}:
        for outcome in cluster.admin("create_topics", missing, raise_errors=False)["topics"]:
            error = errors.for_code(outcome["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise error(f"cannot create {outcome['name']}: {outcome['error_message']}")
        cluster.admin("wait_for_topics", list(missing))


def prepare(cluster: Cluster, config: Config) -> None:
    """Check the inputs, create the daemon's topics, and refuse any from which the brokers could drop state."""
    if config.role != "scorer":
        input_partitions(cluster, config.inputs)
    create(cluster, {config.topic(job): _REQUIRED[job] | _SEGMENTS if job in _REQUIRED else {} for job in OWN_TOPICS})
    for job, required in _REQUIRED.items():
        name = config.topic(job)
        resource = ConfigResource("TOPIC", name, list(required))
        actual = cluster.admin("describe_configs", [resource], config_filter="all").get("topic", {}).get(name)
        if not actual:
            allowed = "DESCRIBE_CONFIGS" in (cluster.admin("describe_topics", [name])[0]["authorized_operations"] or ())
            error = errors.UnknownTopicOrPartitionError if allowed else errors.TopicAuthorizationFailedError
            raise error(f"cannot read the settings of {name}")
        for key, value in required.items():
            if actual[key]["value"] != value:
                raise StreamadjError(f"the topic {name!r} needs {key}={value}, but has {actual[key]['value']}")
