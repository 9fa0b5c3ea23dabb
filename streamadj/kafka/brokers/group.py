"""The consumer group, which tells the processes of each other. Each one's client id says what it can do."""

import os
import re
import socket
import time
from typing import NamedTuple

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.errors import BrokerError
from streamadj.kafka.config import Config

_MEMBER = re.compile(r"\d+@(both|learner|scorer)@([^@]+)@(.*)")
_OF_EARLIER_RELEASE = re.compile(r"\d+-(both|learner|scorer)-(.+)")


class Member(NamedTuple):
    name: str
    """Its client id. It begins with the time at which it connected, so that the oldest sorts first."""
    role: str
    process: str
    url: str = ""
    """Where it answers /predict, if it does."""
    outdated: bool = False
    """Whether it runs a release before 0.3, and so knows nothing of tasks."""

    @property
    def may_learn(self) -> bool:
        return self.role != "scorer" and not self.outdated


def this_process(config: Config, url: str) -> Member:
    process = f"{socket.gethostname()}-{os.getpid()}"
    return Member(f"{time.time_ns() // 1000}@{config.role}@{process}@{url}", config.role, process, url)


def members(cluster: Cluster, config: Config) -> list[Member]:
    """The deployment's processes, the oldest first. Another program that has the group is refused here."""
    return _describe(cluster, config)[0]


def settled_members(cluster: Cluster, config: Config) -> list[Member]:
    """As `members`, but none during a rebalance, and none of an earlier release."""
    found, stable = _describe(cluster, config)
    return [member for member in found if stable and not member.outdated]


def _describe(cluster: Cluster, config: Config) -> tuple[list[Member], bool]:
    state, found = cluster.group(config.name), []
    for name in sorted(state.members):
        if parts := _MEMBER.fullmatch(name):
            found.append(Member(name, parts[1], parts[2], parts[3]))
        elif parts := _OF_EARLIER_RELEASE.fullmatch(name):
            found.append(Member(name, parts[1], parts[2], outdated=True))
        else:
            raise StreamadjError(
                f"another program's consumer, {name!r}, is in the group {config.name!r}: choose another name"
            )
    return found, state.stable


class Group:
    """One process's membership."""

    def __init__(self, cluster: Cluster, config: Config, member: Member) -> None:
        self._cluster, self._config, self._member = cluster, config, member
        self._members: list[Member] = []
        self._rebalances = 0
        timeout = int(config.session_timeout * 1000)
        properties = {
            "group.id": config.name,
            "client.id": member.name,
            "session.timeout.ms": timeout,
            "max.poll.interval.ms": max(timeout, 300_000),
            "heartbeat.interval.ms": min(timeout // 10, 1000),  # By these it hears that another has come or gone.
        }
        self._membership = cluster.client.membership(properties, config.topic("control"))

    def close(self) -> None:
        self._membership.close()

    def poll(self) -> list[Member]:
        """Take part in any rebalance until it ends, and return the members."""
        rebalances = self._membership.poll(0)
        deadline = time.monotonic() + self._cluster.patience
        while rebalances != self._rebalances:
            if rebalances and (found := settled_members(self._cluster, self._config)).count(self._member) == 1:
                self._members, self._rebalances = found, rebalances
                break
            self._cluster.pulse()
            if time.monotonic() > deadline:
                raise BrokerError("the consumer group does not settle")
            rebalances = self._membership.poll(0.05)
        return self._members
