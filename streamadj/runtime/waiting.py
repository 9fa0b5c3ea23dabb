"""The records that wait, oldest first. One that leaves is only marked, until the log is compacted.

A message waits as its features, and never as its text.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Floats, Integers, Many, State, Unsaved, entry, inlined, kernel, viewing
from streamadj.runtime import ids as known_ids
from streamadj.runtime.ids import Ids, Known
from streamadj.runtime.message import GONE, Content, Message

OVERHEAD = Message.dtype.itemsize + 2 * Known.dtype.itemsize
"""Bytes for each record beside its data."""
SLACK = 1.0625
"""How much larger a large log is than its contents, so that it is seldom compacted. A small one is twice as large."""


class Log(State):
    messages: Unsaved[Annotated[Many[Message], 0]]
    data: Unsaved[Annotated[Integers, "u4", 0]]
    """For each message: the probabilities that the model and the plain model gave, its suggestions, its vector, and its
    features' hashes. Those are odd, so their lowest bit can say which of the two values a feature has."""
    first: Unsaved[int]  # No record before this position still waits.
    due: int  # The first position whose label delay has not passed.
    end: Unsaved[int]  # The position after the last record.
    data_end: Unsaved[int]
    count: Unsaved[int]  # Records that wait.
    bytes: Unsaved[int]  # The memory that they take.
    behind: bool  # Whether labels may be held past their turn, as after a pause that held them.


@inlined
def _size(message: Message) -> int:
    return 2 * message.classes + message.suggestions + message.numbers + message.features


def sizes_of(messages: NDArray[Any]) -> Integers:
    parts = ("classes", "classes", "suggestions", "numbers", "features")
    return np.asarray(sum(messages[name].astype(np.int64) for name in parts))


@viewing
def numbers_of(log: Log, message: Message) -> Floats:
    """All its data but the features."""
    return log.data[message.start : message.start + _size(message) - message.features].view(np.float32)


@inlined
def has_room(log: Log, size: int) -> bool:
    return log.end < len(log.messages) and log.data_end + size <= len(log.data)


@kernel
def _copy(source: Floats, target: Floats, start: int) -> None:
    for i in range(len(source)):
        target[start + i] = source[i]


@kernel
def pack_features(message: Message, hashes: Integers, values: Floats, out: Integers) -> None:
    message.high = message.low = values[0] if len(values) else 0.0
    for i in range(len(values)):
        message.high, message.low = max(message.high, values[i]), min(message.low, values[i])
    for i in range(len(values)):
        out[i] = hashes[i] - (values[i] != message.high)


@kernel
def unpack_features(log: Log, message: Message, hashes: Integers, values: Floats) -> None:
    start = message.start + _size(message) - message.features
    for i in range(message.features):
        packed = log.data[start + i]
        hashes[i], values[i] = packed | 1, message.high if packed & 1 else message.low


@kernel
def append(log: Log, record: Message, content: Content, proba: Floats, plain: Floats) -> None:
    log.messages[log.end] = record
    message, kept = log.messages[log.end], not record.anonymous
    message.start, message.features = log.data_end, kept * len(content.hashes)
    message.suggestions, message.numbers = kept * len(content.suggestions), kept * len(content.vector)
    numbers, classes, features = numbers_of(log, message), message.classes, message.features
    _copy(proba[:classes], numbers, 0)
    _copy(plain[:classes], numbers, classes)
    _copy(content.suggestions[: message.suggestions], numbers, 2 * classes)
    _copy(content.vector[: message.numbers], numbers, 2 * classes + message.suggestions)
    pack_features(message, content.hashes, content.values[:features], log.data[message.start + len(numbers) :])
    log.end += 1
    log.data_end += _size(message)
    log.count += 1
    log.bytes += OVERHEAD + 4 * _size(message)


@inlined
def remove(log: Log, message: Message) -> None:
    message.state = GONE
    log.count -= 1
    log.bytes -= OVERHEAD + 4 * _size(message)


@inlined
def oldest(log: Log) -> Message:
    """The record that has waited longest. There must be one."""
    while log.messages[log.first].state == GONE:
        log.first += 1
    log.due = max(log.due, log.first)
    return log.messages[log.first]


@entry
def compact(log: Log, ids: Ids) -> None:
    """Move what still waits to the front, and tell `ids` where it now is."""
    end = due = data_end = 0
    for position in range(log.first, log.end):
        known_ids.expect(ids, log.messages[min(position + 16, log.end - 1)].key)
        message = log.messages[position]
        if message.state != GONE:
            start, size = message.start, _size(message)
            for i in range(size):
                log.data[data_end + i] = log.data[start + i]
            message.start, known_ids.find(ids, message.key).position = data_end, end
            log.messages[end] = message
            end, due, data_end = end + 1, due + (position < log.due), data_end + size
    log.first, log.due, log.end, log.data_end = 0, due, end, data_end
    log.count, log.bytes = end, OVERHEAD * end + 4 * data_end


def _grown(array: Any, needed: int, step: int) -> Any:
    """In place where it can be, since a copy would double the peak of memory."""
    length, owner = int(SLACK * needed) + min(max(needed, step), 256 * step), array.base
    if length <= len(array):
        return array
    owner = owner if getattr(owner, "dtype", None) == array.dtype and owner.flags.owndata else array.copy()
    owner.resize(length, refcheck=False)
    return owner


def make_room(log: Log, ids: Ids, size: int) -> None:
    """For one more record, with data of this size."""
    compact(log, ids)
    log.messages = _grown(log.messages[:], log.end + 1, 128)
    log.data = _grown(log.data[:], log.data_end + size, 8192)
