"""What is written in place of a record that cannot be used, and how the record is got back from it."""

import re
from contextlib import suppress
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from streamadj.kafka.brokers.interface import Received, Record
from streamadj.records.check import kind_of

MAX_BYTES = 900_000
"""Of one record that the daemon writes. Brokers take a little more by default."""
PIECE_BYTES = 1 << 19
EXCERPT_BYTES = 1 << 16
PIECE = "piece"
WRONG_PARTITION = "wrong partition: task "
"""Begins the reason for a record whose tenant another task has. That task's number follows."""

_Number = Annotated[int, Meta(ge=-(1 << 63), le=(1 << 63) - 1)]


class _Letter(Struct, frozen=True, omit_defaults=True):
    """A record of the dead-letter topic, in JSON, where bytes are Base64. Release 0.1 wrote no optional field."""

    kind: str
    reason: str
    topic: str
    partition: _Number
    offset: _Number
    key: bytes | None
    value: bytes | None
    size: int = msgspec.field(name="bytes")
    """Of the whole value."""
    timestamp: _Number | None = None
    headers: list[tuple[str, bytes | None]] = []
    fields: list[str] | None = None
    pieces: int = 0
    """For a letter that was too long: how many records of the kind PIECE come before this one and hold all of it."""


class DeadLetter(NamedTuple):
    record: Received
    reason: str
    """``kind: detail``."""
    fields: list[str] | None = None
    """The names of the record's fields, where a wrong mapping is the likely cause."""

    @property
    def kind(self) -> str:
        return kind_of(self.reason)

    def encode(self) -> list[Record]:
        topic, partition, offset, timestamp, key, value, headers = self.record
        reason = self.reason[:1000].encode(errors="replace").decode()
        letter = _Letter(self.kind, reason, topic, partition, offset, key, value, len(value or b""), timestamp)
        letter = replace(letter, headers=list(headers or ()), fields=self.fields)
        if len(whole := msgspec.json.encode(letter)) <= MAX_BYTES:
            return [(None, whole)]
        whole, letter = msgspec.msgpack.encode(letter), replace(letter, headers=[])
        pieces = [
            replace(letter, kind=PIECE, key=None, value=whole[start : start + PIECE_BYTES], fields=None)
            for start in range(0, len(whole), PIECE_BYTES)
        ]
        excerpt = replace(letter, key=key and key[:EXCERPT_BYTES], value=value and value[:EXCERPT_BYTES])
        place = f"{topic}:{partition}:{offset}".encode()  # One key keeps them in one partition, and in order.
        return [(place, msgspec.json.encode(each)) for each in (*pieces, replace(excerpt, pieces=len(pieces)))]


class Opener:
    """Turns one partition of the dead-letter topic, in order, back into the records that it was written for."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self.unfinished: int | None = None
        """The offset of the first piece of a letter whose end has not come."""
        self.task: int | None = None
        """The one to which the last letter belongs, if that is not the task of its partition."""

    def add(self, written: Received) -> Received | None:
        """None for a piece, and for anything that does not hold a whole record. `unfinished` tells which."""
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            letter = msgspec.json.decode(written.value or b"", type=_Letter)
            if letter.kind == PIECE:
                self.unfinished = self.unfinished if self._pieces else written.offset
                self._pieces.append(letter.value or b"")
                return None
            pieces, self._pieces, self.unfinished = self._pieces, [], None
            if letter.pieces:
                letter = msgspec.msgpack.decode(b"".join(pieces[-letter.pieces :]), type=_Letter)
            if len(letter.value or b"") == letter.size:
                timestamp = written.timestamp if letter.timestamp is None else letter.timestamp
                place = letter.topic, letter.partition, letter.offset
                self.task = (
                    int(named[1]) if (named := re.match(rf"{WRONG_PARTITION}(\d{{1,9}})", letter.reason)) else None
                )
                return Received(*place, timestamp, letter.key, letter.value, letter.headers)
        self._pieces, self.unfinished = [], None
        return None
