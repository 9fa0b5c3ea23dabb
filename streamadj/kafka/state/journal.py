"""What the daemon stores in Kafka. Every later version must read what is written here.

A record's key is ``FORMAT:KIND``, and its value one checksummed Zstandard frame of a MessagePack map. A value too long
for a record comes in pieces, all but the last of the kind ``piece``.

The stored names are pinned by a test: to rename an attribute, keep its stored name with ``msgspec.field(name=...)``.
Any change to what is stored needs a new format and a migration. Readers refuse, by name, what they do not know.
"""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar, cast

import msgspec
import pyarrow as pa
import zstandard
from msgspec import Meta, Struct

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.interface import Record
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.state.migrations import FORMAT, Stored, migrate

CHUNK_BYTES = 1 << 19
"""Half of what brokers take by default."""
_LAST_SECOND = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()
_BATCH_COLUMNS = {"id", "time", "clock", "text", "label", "author", "audited", "z:", "keep:"}
_BATCH_COLUMNS |= {"model", "erase", "vector", "suggestion:"}

T = TypeVar("T")


class _Strict(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Snapshot(_Strict, frozen=True):
    """Where to find the model file of one position."""

    position: int
    time: float
    records: int
    """The input records that had been applied."""
    start: int
    """An offset of the state topic before its chunks and before the entry that follows the position."""
    chunks: int
    sha256: str


class Chunk(_Strict, frozen=True):
    """A part of a model file. Those of a snapshot that no head names were abandoned."""

    sha256: str
    index: int
    data: bytes


class Edit(_Strict, frozen=True, omit_defaults=True):
    """An operator's change to a model: ``rename``, ``fold``, ``retire``, ``erase`` or ``erase_model``."""

    kind: str
    name: str = ""
    """The class, or the confounder's value, to change."""
    new_name: str = ""
    confounder: str | None = None
    ids: list[str] = []
    authors: list[str] = []
    model: str | None = None


class Entry(_Strict, frozen=True):
    """One step of the engine: a batch of records in their merged order, new settings, an edit, or another model."""

    position: int
    time: float
    records: bytes = b""
    """An Arrow IPC stream of one batch, as the engine takes it."""
    arrivals: list[int] = []
    """Each record's Kafka timestamp, in milliseconds."""
    learn: bool = True
    watermark: int | None = None
    model: Snapshot | None = None
    settings: dict[str, Any] = {}
    """The engine's settings that change here, with their new values."""
    hold: bool = False
    """While ``learn`` is false: whether labels are kept until it is true again."""
    headers: list[list[tuple[str, bytes | None]] | None] = []
    """For each record, the Kafka headers that pass to its prediction. Empty if no record has any."""
    edit: Edit | None = None
    replayable: bool = True
    """False for a ``model`` that the entries before it, and the head's rollbacks, do not determine."""

    @property
    def batch(self) -> pa.RecordBatch:
        if not self.records:
            return pa.record_batch({"text": pa.array([], pa.string())})
        batch = pa.ipc.open_stream(self.records).read_next_batch()
        for name in batch.schema.names:
            if "".join(name.partition(":")[:2]) not in _BATCH_COLUMNS:
                raise StreamadjError(f"position {self.position} of the journal has an unknown column `{name}`")
        return batch


class Redrive(_Strict, frozen=True):
    """One pass over the dead letters, and what has become of them so far."""

    command: int
    """The offset of its command in the control topic."""
    ends: dict[int, int]
    """Where each partition of the dead-letter topic ended when it began."""
    applied: int = 0
    refused: int = 0
    """Those that became dead letters again."""
    skipped: int = 0
    """Those that do not hold a whole record of one of the input topics."""
    done: bool = False


class Dropped(_Strict, frozen=True):
    """The entries whose labels a rollback dropped. A later rollback that replays them drops those again."""

    first: int
    last: int
    model: str | None
    """The one tenant that it concerned, if it did not concern all."""
    done: int
    """The position from which the model is without them."""


class Head(_Strict, frozen=True):
    """Ends each of a task's transactions, and holds all that its successor needs besides the engine."""

    position: int = -1
    time: float = 0.0
    learner: str = ""
    """The member of the group that runs the task. Empty once it has given the task up."""
    version: str = ""
    records: int = 0
    inputs: list[str] = []
    offsets: dict[str, dict[int, int]] = {}
    """The next offset to read, by topic and partition: of the inputs, and of the dead letters for a redrive."""
    control: int = 0
    """The next offset to read of the control topic."""
    refused: dict[int, str] = {}
    """Why the last few commands that were refused were, by their offsets."""
    paused: bool = False
    hold: bool = False
    """While paused: whether labels are kept."""
    redrive: Redrive | None = None
    """The one that is going on, or else the last."""
    snapshots: list[Snapshot] = []
    model: dict[str, Any] = {}
    """A summary for ``streamadj status``."""
    tasks: int = 1
    model_per: str = ""
    """These two are the same for all tasks of a deployment, and never change."""
    answers: dict[int, int] = {}
    """For the last few commands that were carried out, by their offsets: how many labels or messages they removed."""
    rollbacks: list[Dropped] = []
    timed: bool | None = None
    """True once a record has had a time. False if messages came before that: the clock follows Kafka's timestamps."""
    scorers: bool = False
    """Whether an earlier release wrote this, which left the predictions to scorers. Some may then be unwritten."""

    @property
    def drops_labels(self) -> bool:
        return self.paused and not self.hold


_Seconds = Annotated[float, Meta(le=_LAST_SECOND)]
"""Since the epoch. The learner writes it as a date, so one that has none must not get that far."""


class Command(_Strict, frozen=True, omit_defaults=True):
    """A record of the control topic, in JSON."""

    kind: str
    position: int | None = None
    time: _Seconds | None = None
    """A rollback drops the labels that came after this position or this time."""
    hold: bool = False
    until_position: int | None = None
    until_time: _Seconds | None = None
    model: str | None = None
    edit: Edit | None = None


Item = Entry | Chunk | Head
_KINDS: dict[str, type[Item]] = {"entry": Entry, "chunk": Chunk, "head": Head}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}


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
        raise _unreadable(error) from None


def decode(key: bytes | None, data: bytes | None) -> Item:
    """An item of any format, from its last record's key and the values of all its records."""
    version, name = _format_and_kind(key)
    try:
        item: Item = msgspec.convert(migrate(version, name, unpack(data, Stored)), _KINDS[name])
    except msgspec.ValidationError as error:
        raise _unreadable(error) from None
    return item


def _unreadable(error: Exception) -> StreamadjError:
    return StreamadjError(f"the stored state is damaged, or from a later streamadj: {error}")


def encode(item: Item) -> list[Record]:
    """The keys and values of an item's records."""
    data, size = pack(item), CHUNK_BYTES + 1024  # The slack keeps a chunk that does not compress in one piece.
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    kinds = ["piece"] * (len(pieces) - 1) + [_KIND_NAMES[type(item)]]
    return [(f"{FORMAT}:{kind}".encode(), piece) for kind, piece in zip(kinds, pieces, strict=True)]


def kind_of(key: bytes | None) -> type[Item] | None:
    """What a record of the state topic ends; None for a piece."""
    return _KINDS.get(_format_and_kind(key)[1])


def _format_and_kind(key: bytes | None) -> tuple[int, str]:
    if not (found := re.fullmatch(rb"([1-9]\d{0,5}):([a-z]{1,20})", key or b"")):
        raise StreamadjError("the state topic holds a record that streamadj did not write: choose another name")
    version, kind = int(found[1]), found[2].decode()
    if version > FORMAT:
        raise StreamadjError(f"the stored state has format {version}, from a later streamadj: upgrade this one")
    if kind not in ("piece", *_KINDS):
        raise StreamadjError(f"the state topic holds a record of the unknown kind `{kind}`")
    return version, kind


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
        return decode(key, b"".join(pieces)) if kind in self._wanted else None


def latest_head(log: Log) -> Head:
    for record in log.backwards():
        if kind_of(record.key) is Head:
            return cast(Head, decode(record.key, record.value))
    if log.beginning() > 0:
        raise StreamadjError(f"the state in {log.topic} has been deleted: start a new deployment under another name")
    return Head()


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
