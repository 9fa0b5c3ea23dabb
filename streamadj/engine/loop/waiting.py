"""The messages that wait for their labels, oldest first.

They are appended to a log, with an index by id. One that leaves is only marked, until the log is compacted.
"""

from typing import Any, NamedTuple, cast

import numpy as np

from streamadj.compiled import (
    Bytes,
    Floats,
    Integers,
    Many,
    Record,
    Unsaved,
    boxed,
    entry,
    inlined,
    kernel,
    viewing,
    zeros,
)
from streamadj.engine.loop.message import GONE, MICROSECONDS, NONE, Message
from streamadj.settings import Settings

OVERHEAD = Message.dtype.itemsize + 16
"""Bytes per message beside its text and probabilities: its record and its share of the index."""
SLACK = 1.125
"""How much larger the log is than its contents, so that it is seldom compacted."""
SPARSENESS = 1.5
"""Places in the index for each message in the log, at the least."""


class Queue(Record):
    """The bounds of the log's contents, and the rules for waiting."""

    delay: Unsaved[int]  # Microseconds for which a label that comes with its message is held back.
    horizon: Unsaved[int]  # Microseconds for which a record waits.
    cap: Unsaved[int]  # The most `bytes`.
    first: Unsaved[int]  # No record before this position still waits.
    due: int  # The first position whose label delay has not passed.
    end: Unsaved[int]  # The position after the last record.
    data_end: Unsaved[int]  # The same in the log's data.
    count: Unsaved[int]  # Records that wait.
    bytes: Unsaved[int]  # The memory that they take.
    behind: bool  # Whether labels may be held past their turn, as after a pause that held them.


class Log(NamedTuple):
    messages: Many[Message]
    data: Bytes
    """For each message, the probabilities given by the model and by the plain head, and then the text."""
    places: Integers
    """An open-addressing index from a key to its message's position + 1."""


def configure(queue: Queue, settings: Settings) -> None:
    queue.delay, queue.horizon = round(settings.label_delay * MICROSECONDS), round(settings.horizon * MICROSECONDS)
    queue.cap = int(settings.waiting_mb * 2**20)


def empty_index(messages: int) -> Integers:
    return np.zeros(1 << int(SPARSENESS * messages).bit_length(), np.int32)


def empty_log() -> Log:
    return Log(zeros(Message, 0), np.zeros(0, np.uint8), empty_index(0))


@inlined
def stored_bytes(length: int, classes: int) -> int:
    return 8 * classes + (length + 3) // 4 * 4


@viewing
def probabilities(log: Log, message: Message) -> Floats:
    return log.data[message.start : message.start + 8 * message.known].view(np.float32)


@viewing
def text_of(log: Log, message: Message) -> Bytes:
    start = message.start + 8 * message.known
    return log.data[start : start + message.length]


@inlined
def _place(log: Log, key: int) -> int:
    mask = len(log.places) - 1
    place = key & mask
    while log.places[place] and log.messages[log.places[place] - 1].key != key:
        place = (place + 1) & mask
    return place


@inlined
def find(queue: Queue, log: Log, key: int) -> int:
    """The position of what the log has under a key, or NONE."""
    position = int(log.places[_place(log, key)]) - 1 if queue.count else NONE
    return position if position != NONE and log.messages[position].state != GONE else NONE


@inlined
def oldest(queue: Queue, log: Log) -> int:
    """The position of the record that has waited longest. There must be one."""
    while log.messages[queue.first].state == GONE:
        queue.first += 1
    queue.due = max(queue.due, queue.first)
    return queue.first


@kernel
def _copy(source: Bytes, target: Bytes) -> None:
    for i in range(len(source)):
        target[np.uint64(i)] = source[np.uint64(i)]


@kernel
def append(queue: Queue, log: Log, record: Message, text: Bytes, proba: Floats, plain: Floats) -> None:
    log.messages[queue.end] = record
    message = log.messages[queue.end]
    message.start = queue.data_end
    size, chances = stored_bytes(message.length, message.known), probabilities(log, message)
    for at in range(message.start + max(size - 4, 0), message.start + size):
        log.data[at] = 0
    for y in range(message.known):
        chances[y], chances[message.known + y] = proba[y], plain[y]
    _copy(text, text_of(log, message))
    queue.end += 1
    log.places[_place(log, message.key)] = queue.end
    queue.data_end += size
    queue.count += 1
    queue.bytes += OVERHEAD + size


@inlined
def remove(queue: Queue, message: Message) -> None:
    message.state = GONE
    queue.count -= 1
    queue.bytes -= OVERHEAD + stored_bytes(message.length, message.known)


@entry
def compact(state: Many[Queue], log: Log) -> None:
    """Move what still waits to the front, and index it again."""
    queue = state[0]
    for place in range(len(log.places)):
        log.places[place] = 0
    end = due = data_end = 0
    for position in range(queue.first, queue.end):
        message = log.messages[position]
        if message.state != GONE:
            size = stored_bytes(message.length, message.known)
            _copy(log.data[message.start : message.start + size], log.data[data_end:])
            message.start = data_end
            log.messages[end] = message
            log.places[_place(log, log.messages[end].key)] = end + 1
            end, due, data_end = end + 1, due + (position < queue.due), data_end + size
    queue.first, queue.due, queue.end, queue.data_end = 0, due, end, data_end


def sizes_of(messages: Many[Message]) -> Integers:
    """The bytes that each takes in the log's data."""
    lengths, known = (cast(Any, messages[name].astype(np.int64)) for name in ("length", "known"))
    return np.asarray(stored_bytes(lengths, known))


def reopen(queue: Queue, log: Log) -> None:
    """Take up a log that was saved, with no gaps and no index."""
    sizes = sizes_of(log.messages)
    log.messages["start"][:] = np.cumsum(sizes) - sizes
    queue.end = queue.count = len(sizes)
    queue.bytes = len(log.data) + OVERHEAD * len(sizes)
    compact(boxed(queue), log)


@inlined
def has_room(queue: Queue, log: Log, messages: int, data: int) -> bool:
    return queue.end + messages <= len(log.messages) and queue.data_end + data <= len(log.data)


def with_room(queue: Queue, log: Log, messages: int, data: int) -> Log:
    """The log, with room for this many more messages and bytes."""
    if has_room(queue, log, messages, data):
        return log
    messages += queue.count
    data += queue.bytes - OVERHEAD * queue.count
    for array, needed in ((np.asarray(log.messages), messages), (log.data, data)):
        if SLACK * needed > len(array):
            array.resize(int(SLACK * needed), refcheck=False)  # In place: a copy would double the peak of memory.
    if len(log.places) <= SPARSENESS * len(log.messages):
        log = log._replace(places=empty_index(len(log.messages)))
    compact(boxed(queue), log)
    return log
