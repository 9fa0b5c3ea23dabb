"""The consumer group, which tells the processes of each other and fences those that it has lost.

Duties follow from the list of members alone, so each member works out its own, and no custom assignor is needed. A
member takes its generation first and then asks for the list. Had the group moved on in between, the list could be a
later generation's, but then the brokers refuse every commit that is made by it.
"""

import os
import re
import socket
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.errors import BrokerError
from streamadj.kafka.brokers.interface import GroupState, Partition
from streamadj.kafka.config import Config
from streamadj.kafka.state.cursors import SHARDS

_MEMBER = re.compile(r"\d+-(both|learner|scorer)-(.+)")
_FIRST_ASSIGNOR = "streamadj-1"
"""That of release 0.1.0. The brokers admit no member with another while one of these is there."""


class Member(NamedTuple):
    name: str
    """Its client id. It begins with the time of joining, so that the oldest sorts first."""
    role: str
    process: str


class Duties(NamedTuple):
    learns: bool = False
    shards: range = range(0)
    title: str = "standby"
    """No other member has it. It ends the transactional id, so that a successor fences its predecessor."""


def share_out(roles: dict[str, str]) -> dict[str, Duties]:
    """The duties of members with these roles. The oldest that may learn does, so a newcomer never displaces it.

    Examples
    --------
    >>> share_out({"2": "both", "1": "learner", "3": "scorer"})["2"]
    Duties(learns=False, shards=range(0, 128), title='scorer-0')
    """
    learner = min((member for member, role in roles.items() if role != "scorer"), default=None)
    scorers = sorted(member for member, role in roles.items() if role != "learner")[:SHARDS]
    duties = {member: Duties(title=f"standby-{rank}") for rank, member in enumerate(sorted(roles))}
    for rank, member in enumerate(scorers):
        shards = range(rank * SHARDS // len(scorers), (rank + 1) * SHARDS // len(scorers))
        duties[member] = Duties(False, shards, f"scorer-{shards.start}")
    if learner is not None:
        duties[learner] = Duties(True, duties[learner].shards, "learner")
    return duties


def members(cluster: Cluster, config: Config) -> list[Member]:
    """The deployment's processes, the oldest first. The first that is no mere scorer is the learner."""
    return _members(config, _state(cluster, config).members)


def held_by_first_release(cluster: Cluster, config: Config) -> bool:
    """Whether processes of release 0.1.0 have the group. Another program that has it is refused here."""
    state = _state(cluster, config)
    return bool(_members(config, state.members)) and state.assignor == _FIRST_ASSIGNOR


def _state(cluster: Cluster, config: Config) -> GroupState:
    return cluster.ask(lambda admin: admin.group(config.name))


def _members(config: Config, names: Iterable[str]) -> list[Member]:
    found = []
    for name in sorted(names):
        if not (parts := _MEMBER.fullmatch(name)):
            raise StreamadjError(
                f"another program's consumer, {name!r}, is in the group {config.name!r}: choose another name"
            )
        found.append(Member(name, *parts.groups()))
    return found


class Group:
    """One process's membership. ``before_rejoining`` is its last chance to commit in a generation."""

    def __init__(self, cluster: Cluster, config: Config, before_rejoining: Callable[[], object]) -> None:
        self._cluster, self._config = cluster, config
        self.member = f"{time.time_ns() // 1000}-{config.role}-{socket.gethostname()}-{os.getpid()}"
        self.control = Partition(config.topic("control"), 0)
        self.duties = Duties()
        self.generation: object = None
        """What the brokers need to refuse a commit made for duties that have since gone to another."""
        self._rebalances = 0
        self._membership = cluster.client.membership(config.name, self.member, self.control.topic, before_rejoining)

    def close(self) -> None:
        self._membership.close()

    def rebalanced(self) -> bool:
        """Take part in any rebalance until it ends, and tell whether there was one."""
        rebalances = self._membership.poll(0)
        if rebalances == self._rebalances:
            return False
        deadline = time.monotonic() + self._cluster.patience
        while rebalances is None or not self._find_duties():
            self._cluster.pulse()
            if time.monotonic() > deadline:
                raise BrokerError("the consumer group does not settle")
            rebalances = self._membership.poll(0.05)
        self._rebalances = rebalances
        return True

    def has_successor(self) -> bool:
        """Whether another member may learn."""
        return any(each.role != "scorer" and each.name != self.member for each in members(self._cluster, self._config))

    def _find_duties(self) -> bool:
        self.generation = self._membership.generation()
        state = _state(self._cluster, self._config)
        if not state.stable or state.members.count(self.member) != 1:
            return False
        self.duties = share_out({each.name: each.role for each in _members(self._config, state.members)})[self.member]
        return True
