"""The consumer group, which gives one process the lease to learn and shares out the shards."""

import os
import socket
import time
from typing import Any, NamedTuple

import msgspec
from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.coordinator.assignors.abstract import (
    AbstractPartitionAssignor,
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)

from streamadj.kafka.brokers.cluster import Cluster, within
from streamadj.kafka.config import Config
from streamadj.kafka.state.cursors import SHARDS


class Duties(NamedTuple):
    learns: bool
    shards: range


def share_out(roles: dict[str, str]) -> dict[str, Duties]:
    """The duties of members with these roles. Names begin with the time of joining, so the lease stays where it is.

    Examples
    --------
    >>> share_out({"2": "both", "1": "learner", "3": "scorer"})["2"]
    Duties(learns=False, shards=range(0, 128))
    """
    learner = min((member for member, role in roles.items() if role != "scorer"), default=None)
    scorers = sorted(member for member, role in roles.items() if role != "learner")
    shards = {
        member: range(rank * SHARDS // len(scorers), (rank + 1) * SHARDS // len(scorers))
        for rank, member in enumerate(scorers)
    }
    return {member: Duties(member == learner, shards.get(member, range(0))) for member in roles}


class Group(AbstractPartitionAssignor, ConsumerRebalanceListener):  # type: ignore[misc]
    """One process's membership. The lease is the control topic's partition; shards travel beside it."""

    name = "streamadj-1"
    version = 0

    def __init__(self, cluster: Cluster, config: Config) -> None:
        self._cluster, self._role = cluster, config.role
        self.member = f"{time.time_ns() // 1000}-{config.role}-{socket.gethostname()}-{os.getpid()}"
        self.lease = TopicPartition(config.topic("control"), 0)
        self.duties = Duties(False, range(0))
        self._joining, self._lost = True, False
        self._assignments = self._reported = 0
        self._consumer = cluster.consumer(
            group_id=config.name,
            client_id=self.member,
            partition_assignment_strategy=[self],
            session_timeout_ms=int(cluster.timeout * 1000),
            heartbeat_interval_ms=int(cluster.timeout * 50),
        )
        self._consumer.subscribe([self.lease.topic], listener=self)
        # Metadata that arrives after the first join starts a second, which kafka-python can leave unfinished for good.
        try:
            within(cluster.timeout, self._consumer.topics)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._cluster.release(self._consumer)

    def rebalanced(self) -> bool:
        """Take part in any rebalance until it ends, and tell whether there was one."""
        deadline = time.monotonic() + self._cluster.patience
        self._consumer.poll(0)
        while self._joining:  # kafka-python throws away a join that ends between polls, so do nothing else.
            self._cluster.pulse()
            if self._lost:
                raise TimeoutError("the group has dropped this process, which was silent for too long")
            if time.monotonic() > deadline:
                raise TimeoutError("the consumer group does not settle")
            self._consumer.poll(200)
        reported, self._reported = self._reported, self._assignments
        return reported != self._reported

    def generation(self) -> Any:
        """What the brokers need to refuse a commit made for duties that have since gone to another."""
        return self._consumer.group_metadata()

    # kafka-python calls the rest, on its network thread.

    def metadata(self, topics: set[str]) -> ConsumerProtocolSubscription:
        return ConsumerProtocolSubscription(self.version, sorted(topics), self._role.encode())

    def assign(self, cluster: Any, members: list[Any]) -> dict[str, ConsumerProtocolAssignment]:
        roles = {member.member_id: bytes(member.metadata.user_data).decode() for member in members}
        return {
            member: ConsumerProtocolAssignment(
                self.version,
                [(self.lease.topic, [0])] if learns else [],
                msgspec.json.encode([shards.start, shards.stop]),
            )
            for member, (learns, shards) in share_out(roles).items()
        }

    def on_assignment(self, assignment: ConsumerProtocolAssignment, generation: int) -> None:
        self.duties = Duties(bool(assignment.partitions()), range(*msgspec.json.decode(assignment.user_data)))

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        for partition in assigned:  # The learner reads its commands itself, from the offset in the journal.
            self._consumer.seek(partition, 0)
            self._consumer.pause(partition)
        self._assignments += 1
        self._joining = False

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._joining = True

    def on_partitions_lost(self, lost: set[TopicPartition]) -> None:
        self._joining = self._lost = True
