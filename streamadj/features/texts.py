"""Columns of text as compiled code takes them, and their tokens as Python wants them."""

import html
import unicodedata
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from streamadj.compiled import Bytes, Integers, entry, viewing
from streamadj.features.characters import SPACE, fold
from streamadj.features.hashing import hash_each
from streamadj.features.tokens import Token, next_token

_OFFSETS = {pa.string(): np.int32, pa.large_string(): np.int64}


class Texts(NamedTuple):
    """Strings end to end, and where each starts."""

    data: Bytes
    offsets: Integers

    @classmethod
    def of(cls, strings: pa.Array) -> Self:
        if strings.type not in _OFFSETS:
            strings = strings.cast(pa.large_string())
        _, offsets, data = strings.buffers()
        bounds = np.frombuffer(offsets, _OFFSETS[strings.type], len(strings) + 1 + strings.offset)[strings.offset :]
        used = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
        # A read-only array is another type, for which everything would be compiled again.
        return cls(used if used.flags.writeable else used.copy(), np.subtract(bounds, bounds[0], dtype=np.int64))

    def rows(self, first: int, end: int) -> Self:
        return type(self)(self.data, self.offsets[first : end + 1])


@viewing
def text_at(texts: Texts, row: int) -> Bytes:
    return texts.data[texts.offsets[row] : texts.offsets[row + 1]]


def hashes_of(texts: Texts) -> Integers:
    hash_each(*texts, out := np.empty(len(texts.offsets) - 1, np.int64))
    return out


def utf8(text: str) -> Bytes:
    """A string's bytes. A lone surrogate passes, and later separates words like a space."""
    return np.frombuffer(bytearray(text, "utf-8", "surrogatepass"), np.uint8)


@entry
def _list_tokens(text: Bytes, legacy: bool, found: Integers) -> int:
    count, token = 0, next_token(text, 0, legacy)
    while token.kind != SPACE:
        for field, value in enumerate(token):
            found[count, field] = value
        count, token = count + 1, next_token(text, token.end, legacy)
    return count


def token_table(text: Bytes, legacy: bool = False) -> Integers:
    """A row for each token, with the fields of `Token`."""
    found = np.empty((len(text), len(Token._fields)), np.int64)
    return found[: _list_tokens(text, legacy, found)]


def tokens(text: Bytes, legacy: bool = False) -> list[Token]:
    return list(map(Token._make, token_table(text, legacy).tolist()))


def spelling(token: bytes) -> str:
    """How a token is shown."""
    if token.isalnum():
        return token.decode().lower()
    return unicodedata.normalize("NFC", fold(html.unescape(token.decode(errors="replace"))).replace("i\u0307", "i"))


def words(text: str) -> list[str]:
    """The tokens of a text.

    >>> words("Vote #ACA &amp; don’t wait!")
    ['vote', '#aca', '&', 'don', "'", 't', 'wait', '!']
    """
    data = utf8(text)
    raw = data.tobytes()
    return [spelling(raw[token.start : token.end]) for token in tokens(data)]
