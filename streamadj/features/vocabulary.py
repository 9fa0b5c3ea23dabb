"""A bounded record of frequent words, since a hash cannot be read back."""

import numpy as np

from streamadj.compiled import Bytes, Record, kernel, layout
from streamadj.features.characters import SPACE, SYMBOL
from streamadj.features.hashing import scramble
from streamadj.features.texts import spelling
from streamadj.features.tokens import identity, next_token

PLACES = 1 << 14
LONGEST = 32
"""Bytes. A longer word is a feature like any other, but is not recorded."""

VOCABULARY = layout(identity=("u4", PLACES), votes=("i8", PLACES), spelled=("u1", (PLACES, LONGEST)))


@kernel
def note_words(vocabulary: Record, text: Bytes) -> None:
    """Words that share a place hold a majority vote for it, which a frequent word wins."""
    token = next_token(text, 0)
    while token.kind != SPACE:
        length, place = token.end - token.start, scramble(identity(token)) % PLACES
        if length <= LONGEST and (token.kind != SYMBOL or length == 4):  # Of the symbols, only emoji are this long.
            if vocabulary.votes[place] == 0:
                vocabulary.identity[place] = identity(token)
                for at in range(LONGEST):
                    vocabulary.spelled[place, at] = text[token.start + at] if at < length else 0
            vocabulary.votes[place] += 1 if vocabulary.identity[place] == identity(token) else -1
        token = next_token(text, token.end)


def frequent_words(vocabulary: Record) -> list[str]:
    """The most frequent first."""
    places = np.argsort(-vocabulary.votes, kind="stable")[: np.count_nonzero(vocabulary.votes)]
    return [spelling(row.tobytes().rstrip(b"\0")) for row in vocabulary.spelled[places]]
