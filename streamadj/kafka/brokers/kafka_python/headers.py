"""Brokers take a header whose name is not UTF-8, and kafka-python can never read past it. This mends its parser."""

from typing import Any

from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def _read_msg(self) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            _mend_names(self._buffer, self._pos)
            return super()._read_msg()


def tolerate_any_name() -> None:
    memory_records.DefaultRecordBatch = _Batch


def _mend_names(buffer: bytearray, at: int) -> None:
    """In the record that begins at an index, overwrite each byte of a header's name that is not UTF-8 with ``?``."""

    def number() -> int:
        nonlocal at
        value, at = decode_varint(buffer, at)
        return int(value)

    def field() -> slice:
        nonlocal at
        size = max(0, number())
        at += size
        return slice(at - size, at)

    for _ in ("length", "attributes", "timestamp", "offset"):
        number()
    field(), field()  # The key and the value.
    for _ in range(number()):
        name, _value = field(), field()
        buffer[name] = buffer[name].decode(errors="surrogateescape").encode(errors="replace")
