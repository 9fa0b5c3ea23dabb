"""What is known of each id: where its message waits, or else what became of it.

An id belongs to its newest message. One that had it before moves to a key that is made of the id and its text's hash,
under which a repeat still finds it.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Integers, Many, Record, State, Unsaved, entry, inlined, kernel, zeros
from streamadj.compiled.lanes import prefetch
from streamadj.features.hashing import MASK, scramble
from streamadj.runtime.message import GONE, LABELLED, Code, Digest

REMEMBERED = 250_000
"""A message that has left is remembered until this many others have."""
KEY_BITS = 0x7FFFFFFE000FFFFF
"""The 50 bits of an id's hash that model files have always kept."""
FIRST_SLOTS = 512
FULLEST, SLOTS_PER_ID = 0.7, 2.0
"""The table is rebuilt when it is this full, with this many slots for each id."""
PROBED = 6
"""Slots that a search seldom goes beyond."""


class Known(Record):
    key: int  # 0 in an empty slot.
    rival: int  # The key of a message with the same id that was waiting for its label when this one came, or 0.
    text: Digest
    position: Unsaved[Annotated[int, "i4"]]  # In the log, while it waits.
    left: Annotated[int, "u4"]  # `Ids.departures` when it left.
    label: Code  # That it left with.
    state: Annotated[int, "i1"]  # GONE, LABELLED, EXPIRED, or WAITING.
    shared: bool  # Whether another message had the id before.


WAITING = 1


class Ids(State):
    slots: Unsaved[Annotated[Many[Known], "slots"]]  # Open addressing.
    used: Unsaved[int]
    departures: int  # Messages that have left, modulo 2³².


def keys_of(hashes: Integers) -> Integers:
    return np.asarray(np.maximum(hashes & KEY_BITS, 1))


@inlined
def second_key(key: int, text: int) -> int:
    return scramble(key ^ text) | 1


@inlined
def _first_slot(ids: Ids, key: int) -> int:
    return (key >> 33) * len(ids.slots) >> 30


@inlined
def expect(ids: Ids, key: int) -> None:
    for further in range(0, PROBED, 2):  # Two slots share a cache line.
        prefetch(ids.slots, _first_slot(ids, key) + further)


@inlined
def _is_forgotten(ids: Ids, known: Known) -> bool:
    return known.state == GONE or (known.state >= LABELLED and (ids.departures - known.left) & MASK > REMEMBERED)


@kernel
def find(ids: Ids, key: int) -> Known:
    """The key's slot, whose state is GONE if nothing is known. It is free for any key until it is claimed."""
    slot = _first_slot(ids, key)
    while ids.slots[slot].key != 0 and ids.slots[slot].key != key:
        slot = slot + 1 if slot + 1 < len(ids.slots) else 0
    known = ids.slots[slot]
    if _is_forgotten(ids, known):
        known.state, known.rival, known.shared = GONE, 0, False
    return known


@inlined
def claim(ids: Ids, known: Known, key: int, text: int) -> None:
    ids.used += known.key == 0
    known.key, known.text = key, text


@inlined
def remember(ids: Ids, known: Known, state: int, label: int) -> None:
    ids.departures = (ids.departures + 1) & MASK
    known.state, known.label, known.left = state, label, ids.departures


@inlined
def has_room(ids: Ids) -> bool:
    """For a record, which may also move another to its second key."""
    return ids.used + 2 <= FULLEST * len(ids.slots)


@inlined
def _put(ids: Ids, known: Known) -> int:
    slot = _first_slot(ids, known.key)
    while ids.slots[slot].key != 0 and ids.slots[slot].key != known.key:
        slot = slot + 1 if slot + 1 < len(ids.slots) else 0
    ids.slots[slot] = known
    return slot


@entry
def _insert(ids: Ids, entries: Many[Known]) -> None:
    for at in range(len(entries)):
        _put(ids, entries[at])


@entry
def _sweep(ids: Ids) -> None:
    """Empty the slots of forgotten ids, and move the others up. It starts at an empty slot, where no search passes."""
    slot = ids.used = 0
    while ids.slots[slot].key != 0:
        slot += 1
    for _ in range(len(ids.slots)):
        slot = slot + 1 if slot + 1 < len(ids.slots) else 0
        known = ids.slots[slot]
        is_kept = known.key != 0 and not _is_forgotten(ids, known)
        ids.used += is_kept
        if not is_kept or _put(ids, known) != slot:
            known.key, known.state = 0, GONE


def remembered(ids: Ids) -> NDArray[Any]:
    slots = ids.slots[:]
    is_recent = np.uint32(ids.departures) - slots["left"] <= REMEMBERED
    return np.asarray(slots.take(np.flatnonzero((slots["state"] == WAITING) | (slots["state"] != GONE) & is_recent)))


def _slots_for(count: int) -> int:
    """A small table grows faster, so that it is seldom rebuilt."""
    return int(SLOTS_PER_ID * count) + min(8 * count, 1 << 16) + FIRST_SLOTS


def rebuild(ids: Ids, entries: Any) -> None:
    """Hold these entries alone."""
    ids.slots = zeros(Known, 0)  # The old table goes first, or both would take memory.
    ids.slots, ids.used = zeros(Known, _slots_for(len(entries))), len(entries)
    _insert(ids, entries)


def make_room(ids: Ids) -> None:
    _sweep(ids)
    if not SLOTS_PER_ID * ids.used <= len(ids.slots) <= 2 * _slots_for(ids.used):
        rebuild(ids, remembered(ids))
