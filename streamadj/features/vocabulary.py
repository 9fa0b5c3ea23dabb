"""A bounded record of frequent words, since a hash cannot be read back. It spells no word that is rare."""

from typing import Annotated, Any

import numpy as np

from streamadj.compiled import Bytes, Integers, Many, Record, State, entry
from streamadj.features.characters import SPACE, SYMBOL
from streamadj.features.hashing import scramble
from streamadj.features.texts import spelling
from streamadj.features.tokens import identity, next_token

PLACES, PLACES_OF_TENANT = 1 << 13, 1 << 10
LONGEST = 32
"""Bytes. A longer word is a feature like any other, but is not recorded."""
SEVERAL = 3
"""Messages that must have had a word before its spelling is kept."""
FROM_FIRST, FROM_EVERY = 4096, 256
"""The record sees a model's first messages, or a quarter of a tenant's, and then a sample."""


class Word(Record):
    identity: Annotated[int, "u4"]  # The token's hash.
    votes: Annotated[int, "i4"]  # Its messages, less those of the other words that share its place.
    messages: Annotated[int, "i4"]  # That had it since it took the place, up to SEVERAL.
    last: Annotated[int, "u4"]  # The hash of the last text that voted here.
    spelled: Annotated[Bytes, LONGEST]  # Padded with zeros.


class Vocabulary(State):
    words: Annotated[Many[Word], "places"]


class Notes(State):
    """Texts to take words from."""

    vocabularies: Annotated[list[Vocabulary], 0]


def is_sampled(serials: Any, of_tenant: bool = False) -> Any:
    return (serials > 0) & ((serials <= FROM_FIRST) & (serials & 3 * of_tenant == 0) | (serials & FROM_EVERY - 1 == 0))


@entry
def note_words(notes: Notes, data: Bytes, texts: Integers) -> None:
    """`texts` has a row for each: its vocabulary, its start and end in `data`, and its hash.

    Words that share a place hold a majority vote for it, which a frequent word wins.
    """
    for row in range(len(texts)):
        words, text = notes.vocabularies[texts[row, 0]].words, data[texts[row, 1] : texts[row, 2]]
        token = next_token(text, 0, False)
        while token.kind != SPACE:
            length, word = token.end - token.start, words[scramble(identity(token)) & len(words) - 1]
            is_word = length <= LONGEST and (token.kind != SYMBOL or length == 4)  # Only emoji are symbols this long.
            if is_word and word.last != texts[row, 3]:
                was_spelled = word.messages == SEVERAL
                if word.votes == 0 and word.identity != identity(token):
                    word.identity, word.messages = identity(token), 0
                is_own, word.last = word.identity == identity(token), texts[row, 3]
                word.votes, word.messages = word.votes + 2 * is_own - 1, min(word.messages + is_own, SEVERAL)
                for at in range(LONGEST if was_spelled != (word.messages == SEVERAL) else 0):
                    word.spelled[at] = text[token.start + at] if at < length and not was_spelled else 0
            token = next_token(text, token.end, False)


def frequent_words(vocabulary: Vocabulary) -> list[str]:
    """The most frequent first."""
    words = vocabulary.words[:]
    words = words[words["messages"] >= SEVERAL]
    return [
        spelling(row.tobytes().rstrip(b"\0")) for row in words["spelled"][np.argsort(-words["votes"], kind="stable")]
    ]
