"""Splits text into words, hashtags, mentions, emoji, punctuation, and the characters of unspaced scripts."""

from typing import NamedTuple

from streamadj.compiled import Bytes, inlined, kernel
from streamadj.features.characters import LETTER, LOWER_CASE_BIT, MARK, SIGIL, SILENT, SPACE, extend, kind_of, read

SMALL_I, DOTTED_CAPITAL_I, DOTLESS_I, DOT_ABOVE = map(ord, "iİı\u0307")


class Token(NamedTuple):
    kind: int
    """Of its first character; SPACE where the text has no more tokens."""
    word: int
    """The hash of its characters, without a hashtag's or mention's sigil."""
    sigil: int
    """The hash of that sigil, or 0."""
    start: int
    end: int


@inlined
def _undotted(code: int, legacy: bool) -> int:
    return SMALL_I if DOTTED_CAPITAL_I <= code <= DOTLESS_I and not legacy else code


@kernel
def next_token(text: Bytes, at: int, legacy: bool) -> Token:
    """The first token from a position on.

    Turkish pairs İ with i and I with ı, and other languages I with i. So that case never matters, all four are one
    letter, except with `legacy`, which is how models of format 1 have learned their words.
    """
    kind, start, code = SPACE, at, 0
    while at < len(text) and kind <= SILENT:
        start = at
        code, at = read(text, at)
        kind = kind_of(code)
    if kind <= SILENT:
        return Token(SPACE, 0, 0, at, at)
    code = _undotted(code, legacy)
    word, sigil = extend(0, code), 0
    while at < len(text):
        before, (code, after) = code, read(text, at)
        code = _undotted(code, legacy)
        following = kind_of(code)
        if code == DOT_ABOVE and before | LOWER_CASE_BIT == SMALL_I and not legacy:
            pass
        elif (following == LETTER and kind == LETTER) or following == MARK:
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
