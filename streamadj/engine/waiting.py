"""The messages that wait for their labels, oldest first, and what is remembered of those that have left.

They are appended to a log, with an index by id. One that leaves is only marked, until the log is compacted.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Bytes, Floats, Integers, Record, entry, inlined, kernel, viewing
from streamadj.engine.state import MESSAGE, NONE, SETTLED_PLACES
from streamadj.features.lanes import prefetch

GONE, WAITING, HELD, EARLY, LEARNED = range(5)
"""HELD has a label that the delay holds back. EARLY is a label without a message. LEARNED stays to teach p(s|x)."""
FORGOTTEN, LABELLED, EXPIRED = range(3)

OVERHEAD = MESSAGE.itemsize + 16
"""Bytes per message beside its text and probabilities: its record and its share of the index."""
SLACK = 1.125
"""How much larger the log is than its contents, so that it is seldom compacted."""
SPARSENESS = 1.5
"""Places in the index for each message in the log, at the least."""


class Log(NamedTuple):
    messages: NDArray[Any]
    data: Bytes
    """For each message, the probabilities given by the model and by the plain head, and then the text."""
    places: Integers
    """An open-addressing index from a key to its message's position + 1."""


def empty_index(messages: int) -> Integers:
    return np.zeros(1 << int(SPARSENESS * messages).bit_length(), np.int32)


def empty_log() -> Log:
    return Log(np.zeros(0, MESSAGE), np.zeros(0, np.uint8), empty_index(0))


@inlined
def stored_bytes(length: int, classes: int) -> int:
    return 8 * classes + (length + 3) // 4 * 4


@viewing
def probabilities(log: Log, message: Record) -> Floats:
    return log.data[message.start : message.start + 8 * message.known].view(np.float32)


@viewing
def text_of(log: Log, message: Record) -> Bytes:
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
def find(waiting: Record, log: Log, key: int) -> int:
    """The position of what waits under a key, or NONE."""
    position = log.places[_place(log, key)] - 1 if waiting.count else NONE
    waits = position != NONE and log.messages[position].state != GONE and log.messages[position].state != LEARNED
    return position if waits else NONE


@kernel
def _copy(source: Bytes, target: Bytes) -> None:
    for i in range(len(source)):
        target[np.uint64(i)] = source[np.uint64(i)]


@kernel
def append(model: Record, log: Log, record: Record, text: Bytes, state: int) -> None:
    """Let a record wait, with the prediction that was just made."""
    waiting = model.waiting
    log.messages[waiting.end] = record
    message = log.messages[waiting.end]
    message.state, message.time, message.start = state, model.clock, waiting.data_end
    size, chances = stored_bytes(message.length, message.known), probabilities(log, message)
    for at in range(message.start + max(size - 4, 0), message.start + size):
        log.data[at] = 0
    for y in range(message.known):
        chances[y], chances[message.known + y] = model.work.predicted[y], model.work.plain[y]
    _copy(text, text_of(log, message))
    waiting.end += 1
    log.places[_place(log, message.key)] = waiting.end
    waiting.data_end += size
    waiting.count += 1
    waiting.held += OVERHEAD + size


@inlined
def remove(waiting: Record, message: Record) -> None:
    message.state = GONE
    waiting.count -= 1
    waiting.held -= OVERHEAD + stored_bytes(message.length, message.known)


@inlined
def expect(waiting: Record, key: int) -> None:
    """Ask for the memory that will hold an id's fate."""
    prefetch(waiting.settled, key % SETTLED_PLACES)


@inlined
def settle(waiting: Record, key: int, fate: int) -> None:
    """Remember an id's fate, until another id takes its place: about a million messages on."""
    waiting.settled[key % SETTLED_PLACES] = key >> 33 << 2 | fate


@inlined
def fate_of(waiting: Record, key: int) -> int:
    remembered = waiting.settled[key % SETTLED_PLACES]
    return remembered & 3 if remembered >> 2 == key >> 33 else FORGOTTEN


@entry
def compact(waiting: Record, log: Log) -> None:
    """Move what still waits to the front, and index it again."""
    for place in range(len(log.places)):
        log.places[place] = 0
    end = due = data_end = 0
    for position in range(waiting.first, waiting.end):
        message = log.messages[position]
        if message.state != GONE:
            size = stored_bytes(message.length, message.known)
            _copy(log.data[message.start : message.start + size], log.data[data_end:])
            message.start = data_end
            log.messages[end] = message
            log.places[_place(log, log.messages[end].key)] = end + 1
            end, due, data_end = end + 1, due + (position < waiting.due), data_end + size
    waiting.first, waiting.due, waiting.end, waiting.data_end = 0, due, end, data_end


def with_room(waiting: Record, log: Log, messages: int, data: int) -> Log:
    """The log, with room for this many more messages and bytes."""
    if waiting.end + messages <= len(log.messages) and waiting.data_end + data <= len(log.data):
        return log
    messages += waiting.count
    data += waiting.held - OVERHEAD * waiting.count
    for array, needed in ((log.messages, messages), (log.data, data)):
        if SLACK * needed > len(array):
            array.resize(int(SLACK * needed), refcheck=False)  # In place: a copy would double the peak of memory.
    if len(log.places) <= SPARSENESS * len(log.messages):
        log = log._replace(places=empty_index(len(log.messages)))
    compact(waiting, log)
    return log
