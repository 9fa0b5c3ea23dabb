"""Splits text into words, hashtags, mentions, emoji, punctuation, and the characters of unspaced scripts."""

from typing import NamedTuple

from streamadj.compiled import Bytes, inlined, kernel
from streamadj.features.characters import LETTER, MARK, SIGIL, SILENT, SPACE, extend, kind_of, read


class Token(NamedTuple):
    kind: int
    """Of its first character; SPACE where the text has no more tokens."""
    word: int
    """The hash of its characters, without a hashtag's or mention's sigil."""
    sigil: int
    """The hash of that sigil, or 0."""
    start: int
    end: int


@kernel
def next_token(text: Bytes, at: int) -> Token:
    """The first token from a position on."""
    kind, start, code = SPACE, at, 0
    while at < len(text) and kind <= SILENT:
        start = at
        code, at = read(text, at)
        kind = kind_of(code)
    if kind <= SILENT:
        return Token(SPACE, 0, 0, at, at)
    word, sigil = extend(0, code), 0
    while at < len(text):
        code, after = read(text, at)
        following = kind_of(code)
        if (following == LETTER and kind == LETTER) or following == MARK:
            word = extend(word, code)
        elif following == LETTER and kind == SIGIL:
            kind, word, sigil = LETTER, extend(0, code), word
        elif following != SILENT:
            break
        at = after
    return Token(kind, word, sigil, start, at)


@inlined
def identity(token: Token) -> int:
    """One number for the token, so that ``#vote`` and ``vote`` differ."""
    return token.word ^ token.sigil
