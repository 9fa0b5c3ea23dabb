"""What the daemon needs of a Kafka client library.

Every call ends within a time limit. A failure is raised as one of `errors`, never as the library's own exception, and
``close`` works in any state and raises nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from streamadj.kafka.brokers.errors import BrokerError

Record = tuple[bytes | None, bytes | None]
"""A key and a value."""
Headers = Sequence[tuple[str, bytes | None]]

EARLIEST, LATEST = -2, -1
"""Kafka's two special times, for `Admin.offsets`."""
BLOCK = 500
"""So many records are turned into Python objects at a time. With more, they would leave the CPU's cache before use."""


class Partition(NamedTuple):
    topic: str
    partition: int


class Received(NamedTuple):
    """One record of a topic."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    """In milliseconds since the epoch; negative if it has none."""
    key: bytes | None
    value: bytes | None
    headers: Headers | None = None


@dataclass(slots=True)
class Fetched:
    """A run of one partition's records, as parallel lists, so that no Python code need run for each.

    Examples
    --------
    >>> fetched = Fetched(Partition("messages", 0), [4, 6], [0, 0], [None, None], [b"a", b"b"], [None, None])
    >>> [(record.offset, record.value) for record in fetched.slice(1, 2)]
    [(6, b'b')]
    """

    partition: Partition
    offsets: list[int]
    timestamps: list[int]
    keys: list[bytes | None]
    values: list[bytes | None]
    headers: list[Headers | None]
    """None or empty for a record that has none."""

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, row: int) -> Received:
        place = *self.partition, self.offsets[row], self.timestamps[row]
        return Received(*place, self.keys[row], self.values[row], self.headers[row])

    def __iter__(self) -> Iterator[Received]:
        return (self[row] for row in range(len(self)))

    def slice(self, start: int, stop: int | None = None) -> "Fetched":
        rows = slice(start, stop)
        place = self.partition, self.offsets[rows], self.timestamps[rows]
        return Fetched(*place, self.keys[rows], self.values[rows], self.headers[rows])


class Consumer(Protocol):
    """Reads committed records from chosen offsets. It belongs to no group and stores nothing."""

    def assign(self, starts: Mapping[Partition, int]) -> None:
        """Read these partitions and no others, each from an offset. None is paused."""

    def pause(self, partitions: Collection[Partition]) -> None:
        """Give nothing of these partitions, and go on with all others."""

    def poll(self, seconds: float, most: int = 50_000) -> list[Fetched]:
        """Up to about ``most`` records, in runs, of which a partition may have several. It waits only for the first."""

    def position(self, partition: Partition) -> int:
        """The offset after all that has been given, and after any markers and aborted records that follow it."""

    def end(self, partition: Partition) -> int | None:
        """The high watermark, which counts open transactions, as of the last fetch. None before the first."""

    def close(self) -> None: ...


class Producer(Protocol):
    """Writes records in order and once each. After any error it must not be used again."""

    def init_transactions(self) -> None:
        """Fence whoever had this transactional id, and abort what they left open."""

    def begin(self) -> None: ...

    def send(
        self,
        topic: str,
        records: Collection[Record],
        headers: Sequence[Headers | None] | None = None,
        partition: int | None = None,
    ) -> None:
        """``headers`` runs parallel to the records. Without a partition, keys choose one as they do in Java."""

    def flush(self) -> dict[str, int]:
        """Raise unless all that was sent has arrived. Returns the offset after the last record sent, by topic."""

    def commit(self, offsets: Mapping[Partition, int] | None = None) -> dict[str, int]:
        """`flush`, and commit. The offsets go to the deployment's group, for tools that watch lag."""

    def close(self) -> None:
        """What has not been flushed may be dropped."""


class GroupState(NamedTuple):
    stable: bool
    """False during a rebalance, and without members."""
    members: list[str]
    """Their client ids."""


class Admin(Protocol):
    def cluster_id(self) -> str: ...

    def partitions(self, topics: Sequence[str]) -> dict[str, int]:
        """How many partitions each has, for those of the topics that exist."""

    def offsets(self, partitions: Collection[Partition], time: int, *, settled: bool) -> dict[Partition, int]:
        """The first offset at or after a time in milliseconds, or -1, in the order of the partitions.

        ``settled`` leaves out open transactions.
        """

    def create(self, topic: str, partitions: int, settings: Mapping[str, str], replication: int | None) -> None:
        """Create a topic, unless it exists."""

    def settings(self, topic: str) -> dict[str, str | None]: ...

    def trim(self, partition: Partition, offset: int) -> None:
        """Delete what precedes an offset."""

    def group(self, name: str) -> GroupState: ...

    def close(self) -> None: ...


class Membership(ABC):
    """A place in a consumer group under the range assignor, which every client has. It reads nothing."""

    _rebalances, _joining, _lost = 0, True, False

    def poll(self, seconds: float) -> int | None:
        """Take part in any rebalance. Returns how many it has been through, or None while one is under way."""
        self._poll(seconds)
        if self._lost:
            raise BrokerError("the group has dropped this process, which was silent for too long")
        return None if self._joining else self._rebalances

    @abstractmethod
    def _poll(self, seconds: float) -> None:
        """The library calls the three methods below, during this or on a thread of its own."""

    def on_partitions_assigned(self, *_: Any) -> None:
        self._rebalances += 1
        self._joining = False

    def on_partitions_revoked(self, *_: Any) -> None:
        self._joining = True

    def on_partitions_lost(self, *_: Any) -> None:
        self._joining = self._lost = True

    @abstractmethod
    def close(self) -> None:
        """Leave the group."""


class Client(Protocol):
    """A client library, set up for one cluster. ``properties`` have the dotted names that both libraries share."""

    def admin(self) -> Admin:
        """Raises `Unreachable`, or a StreamadjError, unless a broker answers and accepts the login."""

    def consumer(self) -> Consumer: ...

    def producer(self, properties: dict[str, Any]) -> Producer: ...

    def membership(self, properties: dict[str, Any], topic: str) -> Membership: ...
