"""Columns of text as compiled code takes them, and their tokens as Python wants them."""

import html
import unicodedata
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from streamadj.compiled import Bytes, Integers, entry, inlined, viewing
from streamadj.features.characters import SPACE, fold
from streamadj.features.lanes import prefetch
from streamadj.features.tokens import Token, next_token

CACHE_LINE = 64
FETCHED = 4 * CACHE_LINE


class Texts(NamedTuple):
    """Strings end to end, and where each starts."""

    data: Bytes
    offsets: Integers

    @classmethod
    def of(cls, strings: pa.Array) -> Self:
        large = strings.cast(pa.large_string())
        _, offsets, data = large.buffers()
        bounds = np.frombuffer(offsets, np.int64)[large.offset : large.offset + len(large) + 1]
        used = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
        # A read-only array is another type, for which everything would be compiled again.
        return cls(np.require(used, requirements="W"), bounds - bounds[0])


@viewing
def text_at(texts: Texts, row: int) -> Bytes:
    return texts.data[texts.offsets[row] : texts.offsets[row + 1]]


@inlined
def fetch_text(texts: Texts, row: int) -> None:
    """Ask for the memory in which a text begins. The processor follows a long one by itself."""
    for at in range(0, FETCHED, CACHE_LINE):
        prefetch(texts.data, texts.offsets[row] + at)


def utf8(text: str) -> Bytes:
    """A string's bytes. A lone surrogate passes, and later separates words like a space."""
    return np.frombuffer(bytearray(text, "utf-8", "surrogatepass"), np.uint8)


@entry
def _list_tokens(text: Bytes, found: Integers) -> int:
    count, token = 0, next_token(text, 0)
    while token.kind != SPACE:
        for field, value in enumerate(token):
            found[count, field] = value
        count, token = count + 1, next_token(text, token.end)
    return count


def tokens(text: Bytes) -> list[Token]:
    found = np.empty((len(text), len(Token._fields)), np.int64)
    return list(map(Token._make, found[: _list_tokens(text, found)].tolist()))


def spelling(token: bytes) -> str:
    """How a token is shown."""
    return unicodedata.normalize("NFC", fold(html.unescape(token.decode(errors="replace"))))


def words(text: str) -> list[str]:
    """The tokens of a text.

    >>> words("Vote #ACA &amp; don’t wait!")
    ['vote', '#aca', '&', 'don', "'", 't', 'wait', '!']
    """
    data = utf8(text)
    raw = data.tobytes()
    return [spelling(raw[token.start : token.end]) for token in tokens(data)]
