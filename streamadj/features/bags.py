"""The bags of many texts. Finding them needs nothing of a model, so another thread can do it ahead of the learning."""

import threading
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamadj.compiled import Bytes, Floats, Integers, Many, boxed, entry
from streamadj.compiled.lanes import LANES
from streamadj.features import bag
from streamadj.features.bag import Reader, Rules
from streamadj.features.texts import Texts

BYTES_AT_ONCE = 1 << 22
"""Of text, whose bags take a few times as much. Smaller pieces would often wait for other threads to free the GIL."""


class Bags(NamedTuple):
    """The bags of some consecutive texts, end to end, and where each starts."""

    hashes: Integers
    values: Floats
    offsets: Integers

    def trimmed(self) -> "Bags":
        """Without the room that was left over, which is most of it."""
        for array in (self.hashes, self.values):
            array.resize(self.offsets[-1], refcheck=False)
        return self


class _Readers(threading.local):
    """Each thread has one reader, for all models."""

    def __init__(self) -> None:
        self.reader = boxed(Reader())


READERS = _Readers()


@entry
def read_into(
    reader: Many[Reader],
    data: Bytes,
    offsets: Integers,
    pairs: bool,
    legacy: bool,
    prefixes: bool,
    hashes: Integers,
    values: Floats,
    starts: Integers,
) -> None:
    """The arguments are the fields of `Texts`, `Rules` and `Bags`, since Numba is slow to take a named tuple."""
    for row in range(len(starts) - 1):
        bag.read(reader[0], data[offsets[row] : offsets[row + 1]], Rules(pairs, legacy, prefixes))
        bag.write(reader[0], hashes, values, starts[row])
        starts[row + 1] = starts[row] + reader[0].bag.count


def room_for(size: int) -> int:
    """The most features in texts of so many bytes. A byte is at most a token and a pair, or part of a prefix."""
    return 2 * size + LANES


def read(texts: Texts, rules: Rules) -> Iterator[tuple[slice, Bags]]:
    """The texts' bags, some rows at a time. Even no texts give one piece."""
    count = len(texts.offsets) - 1
    cuts = np.searchsorted(texts.offsets, range(BYTES_AT_ONCE, len(texts.data), BYTES_AT_ONCE)).tolist()
    for first, end in pairwise([0, *sorted(set(cuts) - {count}), count]):
        some = texts.rows(first, end)
        room = room_for(int(some.offsets[-1] - some.offsets[0]))
        bags = Bags(np.empty(room, np.uint32), np.empty(room, np.float32), np.zeros(end - first + 1, np.int64))
        read_into(READERS.reader, some.data, some.offsets, *rules, *bags)
        yield slice(first, end), bags
