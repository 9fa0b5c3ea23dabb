"""What the daemon stores in Kafka. Every later version must read what is written here.

A record's key is ``FORMAT:KIND``, and its value one checksummed Zstandard frame of a MessagePack map. A value too long
for a record comes in pieces, all but the last of the kind ``piece``. A field may be added, with a default, and readers
pass over fields that they do not know; any other change needs a new format number.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

import msgspec
import pyarrow as pa
import zstandard
from msgspec import Meta, Struct

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.log import Log

FORMAT = 1
CHUNK_BYTES = 1 << 19
"""Half of what brokers take by default."""
_LAST_SECOND = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()

T = TypeVar("T")


class Snapshot(Struct, frozen=True):
    """Where to find the model file of one position."""

    position: int
    time: float
    records: int
    """The input records that had been applied."""
    start: int
    """An offset of the state topic before its chunks and before the entry that follows the position."""
    chunks: int
    sha256: str


class Chunk(Struct, frozen=True):
    """A part of a model file. Those of a snapshot that no head names were abandoned."""

    sha256: str
    index: int
    data: bytes


class Entry(Struct, frozen=True):
    """One step of the engine: a batch of records in their merged order, or a model that takes the place of its own."""

    position: int
    time: float
    records: bytes = b""
    """An Arrow IPC stream of one batch, as the engine takes it."""
    arrivals: list[int] = []
    """Each record's Kafka timestamp, in milliseconds."""
    learn: bool = True
    watermark: int | None = None
    model: Snapshot | None = None

    @property
    def batch(self) -> pa.RecordBatch:
        return pa.ipc.open_stream(self.records).read_next_batch()


class Head(Struct, frozen=True):
    """Ends each of the learner's transactions, and holds all that its successor needs besides the engine."""

    position: int = -1
    time: float = 0.0
    learner: str = ""
    version: str = ""
    records: int = 0
    inputs: list[str] = []
    offsets: dict[str, dict[int, int]] = {}
    """The next offset to read, by topic and partition."""
    control: int = 0
    """The next offset to read of the control topic."""
    refused: dict[int, str] = {}
    """Why the last few commands that were refused were, by their offsets."""
    paused: bool = False
    snapshots: list[Snapshot] = []
    model: dict[str, Any] = {}
    """A summary for ``streamadj status``."""


class Cursors(Struct, frozen=True):
    """A record of the cursors topic: the positions up to which a run of shards have their predictions written."""

    first_shard: int
    positions: list[int]


class Command(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A record of the control topic, in JSON."""

    kind: str
    position: int | None = None
    time: Annotated[float, Meta(le=_LAST_SECOND)] | None = None
    """In seconds since the epoch. The learner writes it as a date, so one that has none must not get that far."""


Item = Entry | Chunk | Head
_KINDS: dict[bytes, type[Item]] = {b"entry": Entry, b"chunk": Chunk, b"head": Head}


def ipc(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def pack(value: Struct) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(msgspec.msgpack.encode(value))


def unpack(data: bytes | None, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(zstandard.decompress(data or b""), type=kind)
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise StreamadjError(f"the stored state is damaged: {error}") from None


def encode(item: Item) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values of an item's records."""
    data, size = pack(item), CHUNK_BYTES + 1024  # The slack keeps a chunk that does not compress in one piece.
    for start in range(0, len(data), size):
        kind = type(item).__name__.lower() if start + size >= len(data) else "piece"
        yield f"{FORMAT}:{kind}".encode(), data[start : start + size]


def kind_of(key: bytes | None) -> type[Item] | None:
    """What a record of the state topic ends; None for a piece."""
    version, _, kind = (key or b"").partition(b":")
    if version.isdigit() and int(version) > FORMAT:
        raise StreamadjError(f"the stored state has format {int(version)}, from a later streamadj: upgrade this one")
    if not version.isdigit() or kind not in (b"piece", *_KINDS):
        raise StreamadjError("the state topic holds a record that streamadj did not write: choose another name")
    return _KINDS.get(kind)


class Decoder:
    """Turns the state topic's records, in order, back into items of the wanted kinds.

    Examples
    --------
    >>> decoder = Decoder(Entry)
    >>> [decoder.add(key, value).position for key, value in encode(Entry(position=7, time=0))]
    [7]
    """

    def __init__(self, *wanted: type[Item]) -> None:
        self._wanted = wanted
        self._pieces: list[bytes] = []

    def add(self, key: bytes | None, value: bytes | None) -> Item | None:
        self._pieces.append(value or b"")
        if (kind := kind_of(key)) is None:
            return None
        pieces, self._pieces = self._pieces, []
        return unpack(b"".join(pieces), kind) if kind in self._wanted else None


def latest_head(log: Log) -> Head:
    for record in log.backwards():
        if kind_of(record.key) is Head:
            return unpack(record.value, Head)
    if log.beginning() > 0:
        raise StreamadjError(f"the state in {log.topic} has been deleted: start a new deployment under another name")
    return Head()


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
