"""A message as a bag of hashed features: each distinct token and pair of neighbours, scaled to unit length."""

import math

from streamadj.compiled import Bytes, Record, inlined, kernel, layout, unsigned
from streamadj.features.characters import SPACE, UNSPACED
from streamadj.features.hashing import MASK, scramble
from streamadj.features.tokens import identity, next_token
from streamadj.limits import MAX_BAG

PAIR_VALUE = 0.65
"""Beside 1 for a token. Most pairs are rare, and at full value they drown the tokens."""

BAG = layout(
    count="i8",
    hashes=("u4", MAX_BAG),
    values=("f4", MAX_BAG),
    seen=("u4", 2 * MAX_BAG),  # An open-addressing set of the hashes, of which a short text uses a short part.
)


@inlined
def feature_hash(before: int, token: int) -> int:
    """The 32-bit hash of a pair, or of a single token where `before` is 0. Never 0."""
    return scramble(before << 32 | token) & MASK | 1


@inlined
def _add(bag: Record, mask: int, feature: int, value: float) -> float:
    """Add a feature unless it is there, and return what that adds to the squared length."""
    place = (feature >> 1) & mask
    while bag.seen[unsigned(place)] != 0:
        if bag.seen[unsigned(place)] == feature:
            return 0.0
        place = (place + 1) & mask
    bag.seen[unsigned(place)] = bag.hashes[unsigned(bag.count)] = feature
    bag.values[unsigned(bag.count)] = value
    bag.count += 1
    return value * value


@kernel
def fill(bag: Record, text: Bytes, pairs: bool) -> None:
    """Make the bag that of a text. Characters of unspaced scripts are paired even where words are not."""
    mask = 63
    while mask < 2 * len(text) and mask < 2 * MAX_BAG - 1:
        mask = 2 * mask + 1
    for place in range(mask + 1):
        bag.seen[unsigned(place)] = 0
    bag.count, squares, before, at = 0, 0.0, 0, 0
    while bag.count < MAX_BAG - 1:
        token = next_token(text, at)
        if token.kind == SPACE:
            break
        squares += _add(bag, mask, feature_hash(0, identity(token)), 1.0)
        paired = pairs or token.kind == UNSPACED
        if paired and before:
            squares += _add(bag, mask, feature_hash(before, identity(token)), PAIR_VALUE)
        before, at = identity(token) if paired else 0, token.end
    scale = 1 / math.sqrt(max(squares, 1.0))
    for feature in range(bag.count):
        bag.values[unsigned(feature)] *= scale
