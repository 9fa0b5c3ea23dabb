"""Reads a run of tokens, those that `next_token` gives, several times faster where the text is ASCII.

A processor cannot predict where a word ends, and each wrong guess costs it as much as reading a word. So here no branch
depends on an ASCII character. A byte and whether a letter follows it make a *move*, and tables say what each move does.
"""

import functools
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Bytes, Integers, Record, inlined, kernel, signed, tabulated, unrolled
from streamadj.features.characters import LETTER, SIGIL, SPACE, describe, is_plain
from streamadj.features.hashing import BASE, MASK
from streamadj.features.links import SLASH, past_link
from streamadj.features.tokens import PREFIX_LETTERS, identity, next_token

LONGEST_RUN = 256
TAG = SIGIL + 1
"""The kind of a hashtag's or mention's sigil, which here comes apart from its word."""

BEFORE_LETTER = 256
"""Added to a byte to make its move, where a letter follows."""
UNUSUAL = -1
"""In place of that, where what follows may be a part of a character, or begin a link."""


class Run(Record):
    """A token has its identity in the upper half, which wraps as the hash does, and its kind in the lower."""

    count: int
    tokens: Annotated[Integers, LONGEST_RUN]
    prefixes: Annotated[Integers, LONGEST_RUN]  # Each token's, in the upper half.


@functools.cache
def _moves() -> NDArray[Any]:
    """token ← token + term. If the move ends it, the token is kept. token ← token·BASE if it goes on, else 0."""
    moves = []
    for move in range(2 * BEFORE_LETTER):
        value, _, kind, _ = describe(move % BEFORE_LETTER)
        if move >= BEFORE_LETTER and kind == LETTER:
            moves.append((value << 32, False, True, True))
        elif move >= BEFORE_LETTER and kind == SIGIL:
            moves.append((value << 32 | TAG, True, False, True))
        else:
            moves.append((value << 32 | kind, kind != SPACE, False, False))
    return np.array(moves, [(name, "u8") for name in ("term", "ends", "goes_on", "joins")])


_term = tabulated(lambda: _moves()["term"].astype(np.int64))
_ends = tabulated(lambda: _moves()["ends"].astype(np.int64))
_goes_on = tabulated(lambda: -_moves()["goes_on"].astype(np.int64))
_joins = tabulated(lambda: _moves()["joins"].astype(np.bool_))


@tabulated
def _before() -> NDArray[Any]:
    usual = [is_plain(byte) and byte != SLASH for byte in range(256)]
    return np.array([BEFORE_LETTER * (describe(byte)[2] == LETTER) if usual[byte] else UNUSUAL for byte in range(256)])


@inlined
def _move_at(text: Bytes, at: int) -> int:
    return signed(text[at] + _before(text[at + 1]))


@inlined
def identity_and_kind(run: Run, i: int) -> tuple[int, int]:
    token = signed(run.tokens[i])
    return token >> 32 & MASK, token & MASK


@inlined
def prefix_of(run: Run, i: int) -> int:
    return signed(run.prefixes[i]) >> 32 & MASK


@unrolled
def _make_moves(run: Run, text: Bytes, count: int, at: int, last: int) -> tuple[int, int, int]:
    """Go up to the last position, or the one before an unusual byte. Returns the count, that position and the token."""
    token, byte, letters, prefix = 0, signed(text[at]), 0, 0
    while at != last:
        following = signed(text[at + 1])
        if _before(following) <= UNUSUAL:
            break
        move = byte + _before(following)
        run.tokens[count] = token = token + _term(move)
        run.prefixes[count], goes_on = prefix, _goes_on(move)
        letters = (letters + 1) & goes_on
        prefix = (prefix | token * (letters == PREFIX_LETTERS)) & goes_on
        count, token, byte, at = count + _ends(move), token * BASE & goes_on, following, at + 1
    run.prefixes[count] = prefix
    return count, at, token


@kernel
def scan(run: Run, text: Bytes, at: int, legacy: bool) -> int:
    """Fill the run with tokens from a position on, and return the position after them."""
    count = 0
    while at < len(text) and count < LONGEST_RUN // 2:
        first = at
        if is_plain(text[at]):
            last = min(at + LONGEST_RUN - count, len(text)) - 1
            count, at, token = _make_moves(run, text, count, at, last)
            if at == len(text) - 1:
                run.tokens[count] = token + _term(text[at])
                count, at = count + _ends(text[at]), at + 1
                break
            while at > first and _joins(_move_at(text, at - 1)):  # The token may go on, so it is read again.
                count, at = count - _ends(_move_at(text, at - 1)), at - 1
        unusual = next_token(text, at, legacy)
        run.tokens[count] = signed(identity(unusual) << 32 | unusual.kind)
        run.prefixes[count] = signed(unusual.prefix << 32)
        count, at = count + (unusual.kind != SPACE), unusual.end if legacy else past_link(text, unusual.end)
    run.count = count
    return at
