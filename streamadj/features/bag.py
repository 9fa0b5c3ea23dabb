"""A message as a bag of hashed features: each distinct token and pair of neighbours, scaled to unit length."""

import math
from typing import NamedTuple

from streamadj.compiled import Bytes, Floats, Record, inlined, kernel, layout, single, unsigned
from streamadj.features.characters import SPACE, SYMBOL, UNSPACED
from streamadj.features.hashing import MASK, scramble
from streamadj.features.lanes import prefetch
from streamadj.features.tokens import identity, next_token
from streamadj.limits import MAX_BAG

PAIR_VALUE = 0.65
"""Beside 1 for a token. Most pairs are rare, and at full value they drown the tokens."""
SMALLEST_SET = 512
"""Places in the set of hashes. Clearing them costs less than the collisions in a smaller one."""

BAG = layout(
    count="i8",
    hashes=("u4", MAX_BAG),
    values=("f4", MAX_BAG),
    seen=("u4", 2 * MAX_BAG),  # An open-addressing set of the hashes, of which a short text uses a short part.
)


class Rows(NamedTuple):
    """Where features' weights lie. Asked for while the text is still being read, they have come when it is done."""

    table: Floats
    shift: int
    width: int


@inlined
def feature_hash(before: int, token: int) -> int:
    """The 32-bit hash of a pair, or of a single token where `before` is 0. Never 0."""
    return scramble(before << 32 | token) & MASK | 1


@inlined
def _add(bag: Record, rows: Rows, count: int, mask: int, feature: int, value: float) -> int:
    """Put a feature after the first `count`, and return 1, or 0 if it was there already."""
    place = (feature >> 1) & mask
    while bag.seen[unsigned(place)] != 0:
        if bag.seen[unsigned(place)] == feature:
            return 0
        place = (place + 1) & mask
    bag.seen[unsigned(place)] = bag.hashes[unsigned(count)] = feature
    bag.values[unsigned(count)] = value
    prefetch(rows.table, (feature >> rows.shift) * rows.width)
    return 1


@kernel
def fill(bag: Record, text: Bytes, pairs: bool, rows: Rows) -> None:
    """Make the bag that of a text. Characters of unspaced scripts are paired even where words are not."""
    mask = SMALLEST_SET - 1
    while mask < 2 * len(text) and mask < 2 * MAX_BAG - 1:
        mask = 2 * mask + 1
    for place in range(mask + 1):
        bag.seen[unsigned(place)] = 0
    singles = doubles = before = at = 0
    while singles + doubles < MAX_BAG - 1:
        token = next_token(text, at)
        if token.kind == SPACE:
            break
        singles += _add(bag, rows, singles + doubles, mask, feature_hash(0, identity(token)), 1.0)
        paired = pairs or token.kind == UNSPACED
        if paired and before and not (token.kind == SYMBOL and before == identity(token)):  # So "..." is "…".
            doubles += _add(bag, rows, singles + doubles, mask, feature_hash(before, identity(token)), PAIR_VALUE)
        before, at = identity(token) if paired else 0, token.end
    bag.count = singles + doubles
    scale = single(1 / math.sqrt(max(singles + doubles * PAIR_VALUE**2, 1.0)))
    for feature in range(singles + doubles):
        bag.values[unsigned(feature)] *= scale
