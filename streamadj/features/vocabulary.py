"""A bounded record of frequent words, since a hash cannot be read back."""

from typing import Annotated

import numpy as np

from streamadj.compiled import Bytes, Many, Record, kernel
from streamadj.features.characters import SPACE, SYMBOL
from streamadj.features.hashing import scramble
from streamadj.features.texts import spelling
from streamadj.features.tokens import identity, next_token

PLACES = 1 << 14
LONGEST = 32
"""Bytes. A longer word is a feature like any other, but is not recorded."""


class Word(Record):
    identity: Annotated[int, "u4"]  # The token's hash.
    votes: int  # Its occurrences, less those of the other words that share its place.
    spelled: Annotated[Bytes, LONGEST]  # Padded with zeros.


Vocabulary = Annotated[Many[Word], PLACES]


@kernel
def note_words(vocabulary: Vocabulary, text: Bytes) -> None:
    """Words that share a place hold a majority vote for it, which a frequent word wins."""
    token = next_token(text, 0, False)
    while token.kind != SPACE:
        length, word = token.end - token.start, vocabulary[scramble(identity(token)) % PLACES]
        if length <= LONGEST and (token.kind != SYMBOL or length == 4):  # Of the symbols, only emoji are this long.
            if word.votes == 0:
                word.identity = identity(token)
                for at in range(LONGEST):
                    word.spelled[at] = text[token.start + at] if at < length else 0
            word.votes += 1 if word.identity == identity(token) else -1
        token = next_token(text, token.end, False)


def frequent_words(vocabulary: Vocabulary) -> list[str]:
    """The most frequent first."""
    places = np.argsort(-vocabulary["votes"], kind="stable")[: np.count_nonzero(vocabulary["votes"])]
    return [spelling(row.tobytes().rstrip(b"\0")) for row in vocabulary["spelled"][places]]
