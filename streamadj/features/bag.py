"""A message as a bag of hashed features: each distinct token, prefix and pair of neighbours, at unit length."""

import math
from typing import Annotated, NamedTuple

from streamadj.compiled import Bytes, Floats, Integers, Record, inlined, kernel, signed
from streamadj.compiled.lanes import LANES, load, spread, store
from streamadj.features.characters import SYMBOL, UNSPACED
from streamadj.features.hashing import MASK, scramble
from streamadj.features.scanner import LONGEST_RUN, TAG, Run, identity_and_kind, prefix_of, scan
from streamadj.limits import MAX_BAG

PAIR_VALUE = 0.5
"""Beside 1 for a token. Most pairs are rare, and at full value they drown the tokens."""
SMALLEST_SET = 2048
"""Places in the set of hashes. A collision costs as much as several features, so most stay empty."""
_LAST_STAMP = 1 << 62

ROOM = MAX_BAG + 3 * LONGEST_RUN
"""The last run of a text may go past the limit."""


class Rules(NamedTuple):
    """What of a model decides its features."""

    pairs: bool
    legacy: bool
    """As in format 1: Turkish İ and ı are letters of their own (`next_token`), and links are read whole (`links`)."""
    prefixes: bool


class Bag(Record):
    count: int  # Features.
    hashes: Annotated[Integers, "u4", ROOM]
    values: Annotated[Floats, "f4", ROOM]


class Reader(Record):
    """Room in which to find a text's features."""

    scale: Annotated[float, "f4"]  # What gives the bag unit length.
    run: Run
    bag: Bag  # Not yet scaled.
    stamp: int  # The count of texts, in the upper half. It tells this text's entries of `seen` from older ones.
    seen: Annotated[Integers, 2 * MAX_BAG]  # The set of the hashes, plus the stamp. A short text uses a short part.


@inlined
def feature_hash(before: int, token: int) -> int:
    """The 32-bit hash of a pair, or of a single token where `before` is 0. Never 0."""
    return scramble(before << 32 | token) & MASK | 1


@inlined
def _add(reader: Reader, count: int, mask: int, feature: int, value: float) -> int:
    """Put a feature after the first `count`, and return 1, or 0 if it was there already. That takes no branch."""
    place, entry = (feature >> 1) & mask, reader.stamp + feature
    found = signed(reader.seen[place])
    while 0 < found ^ entry <= MASK:  # Another feature of this text.
        place = (place + 1) & mask
        found = signed(reader.seen[place])
    reader.seen[place], reader.bag.hashes[count], reader.bag.values[count] = entry, feature, value
    return found != entry


@kernel
def read(reader: Reader, text: Bytes, rules: Rules) -> None:
    """Find a text's features. Characters of unspaced scripts are paired even where words are not."""
    mask = SMALLEST_SET - 1
    while mask < 2 * len(text) and mask < 2 * MAX_BAG - 1:
        mask = 2 * mask + 1
    if reader.stamp == _LAST_STAMP:
        reader.stamp = 0
        for place in range(len(reader.seen)):
            reader.seen[place] = 0
    reader.stamp += MASK + 1
    count = singles = before = sigil = at = 0
    while at < len(text) and count < MAX_BAG:
        at, longer = scan(reader.run, text, at, rules.legacy), 0
        for i in range(reader.run.count):
            token, kind = identity_and_kind(reader.run, i)
            if kind == TAG:
                sigil = token
                continue
            token, sigil = token ^ sigil, 0
            new = _add(reader, count, mask, feature_hash(0, token), 1.0)
            count, singles, paired = count + new, singles + new, rules.pairs or kind == UNSPACED
            if paired and before and not (before == token and kind == SYMBOL):  # So "..." is "…".
                count += _add(reader, count, mask, feature_hash(before, token), PAIR_VALUE)
            before = token if paired else 0
        for i in range(reader.run.count if rules.prefixes else 0):  # Those that are not 0 move up, without a branch.
            reader.run.tokens[longer] = prefix = prefix_of(reader.run, i)
            longer += prefix != 0
        for i in range(longer):
            new = _add(reader, count, mask, feature_hash(0, reader.run.tokens[i]), 1.0)
            count, singles = count + new, singles + new
    reader.bag.count = min(count, MAX_BAG)
    reader.scale = 1 / math.sqrt(max(singles + (count - singles) * PAIR_VALUE**2, 1.0))


@kernel
def write(reader: Reader, hashes: Integers, values: Floats, start: int) -> None:
    """Write out the bag of the text that was read last. Up to LANES − 1 places after it are overwritten."""
    for i in range(0, reader.bag.count, LANES):
        store(hashes, start + i, load(reader.bag.hashes, i))
        store(values, start + i, load(reader.bag.values, i) * spread(reader.scale))
