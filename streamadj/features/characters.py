"""What each character is, and what it adds to a token's hash.

A character adds what its case-folded decomposition would add, one character after another. So ``É``, ``é`` and ``e``
with a combining accent hash alike, and no normalised copy of the text is ever made.
"""

import html
import unicodedata
import zlib
from html.entities import name2codepoint
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Bytes, inlined, kernel, signed, tabulated
from streamadj.features.hashing import BASE, MASK

SPACE, SILENT, LETTER, MARK, UNSPACED, SYMBOL, SIGIL = range(7)
"""Kinds of character. A sigil starts a hashtag or a mention; a silent one, like a soft hyphen, is passed over."""

TABULATED = 0x20000
IDEOGRAPHS_END = 0x40000
_ENTITIES = {**name2codepoint, "apos": ord("'")}
ENTITIES = len(_ENTITIES)
LONGEST_ENTITY = 10
AMPERSAND, HASH, SEMICOLON, ZERO, LOWER_A, LOWER_X = b"&#;0ax"
LOWER_CASE_BIT = 0x20

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_TYPED_AS = str.maketrans("‘’‚‛ʼ`´“”„‟‐‑‒–—―−…", "'''''''\"\"\"\"-------.")
_CHARACTER = np.dtype([("hash", "u4"), ("length", "u1"), ("kind", "u1"), ("first", "u1")])
"""Numba cannot cache code whose table is over a megabyte, so this must stay under 8 bytes."""


def fold(text: str) -> str:
    """The spelling that is hashed."""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text.translate(_TYPED_AS)).casefold())


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if category == "Cf" or "\ufe00" <= character <= "\ufe0f":
        return SPACE if character == "\u200b" else SILENT
    if category[0] == "M":
        return MARK
    if character in "#@":
        return SIGIL
    if category[0] in "LN" or character == "_":
        return UNSPACED if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS) else LETTER
    return SYMBOL if category[0] in "PS" or category == "Cn" else SPACE


def describe(code: int) -> tuple[int, int, int, int]:
    """A character's hash, the length of its folded spelling, and its kind.

    The last is the code of its first letter if it folds into two of the Latin alphabet, as ß and ﬁ do, and else 0.
    """
    as_html = html.unescape(f"&#{code};") if 0x80 <= code < 0xA0 else ""  # HTML reads these as Windows-1252.
    folded, value = fold(as_html or chr(code)), 0
    for part in folded:
        value = (value * BASE + zlib.crc32(ord(part).to_bytes(4))) & MASK
    is_two = len(folded) == 2 and folded.isascii()
    return value, len(folded), _kind(folded[0]), ord(folded[0]) if is_two else 0


@tabulated
def _character() -> NDArray[Any]:
    return np.array([describe(code) for code in range(TABULATED)], _CHARACTER)


@tabulated
def _entity() -> NDArray[Any]:
    """Sorted by key, which is the name's bytes read as one number; none has more than eight."""
    rows = sorted((int.from_bytes(name.encode()), code) for name, code in _ENTITIES.items())
    return np.array(rows, [("key", "i8"), ("code", "i8")])


@inlined
def kind_of(code: int) -> int:
    if code < TABULATED:
        return signed(_character(code)["kind"])
    return UNSPACED if code < IDEOGRAPHS_END else SPACE


@inlined
def extend(token: int, code: int) -> int:
    """h ← h·BASEⁿ + hash(character), for a character that folds into n."""
    if code >= TABULATED:
        return (token * BASE + code) & MASK
    character = _character(code)
    for _ in range(character["length"] - 1):
        token = (token * BASE) & MASK
    return (token * BASE + signed(character["hash"])) & MASK


@inlined
def first_of_two(code: int) -> int:
    """The hash of that first letter, or 0."""
    first = signed(_character(code)["first"]) if code < TABULATED else 0
    return signed(_character(first)["hash"]) if first else 0


@kernel
def _numbered(digits: Bytes) -> int:
    """The code of ``233`` or ``xE9``; 0 for anything else."""
    radix = 16 if len(digits) and digits[0] | LOWER_CASE_BIT == LOWER_X else 10
    code = 0
    for byte in digits[1 if radix == 16 else 0 :]:
        digit = signed(byte) - ZERO if byte < ZERO + 10 else signed(byte | LOWER_CASE_BIT) - LOWER_A + 10
        if not 0 <= digit < radix:
            return 0
        code = code * radix + digit
    return code


@kernel
def _named(name: Bytes) -> int:
    """The code of ``eacute``; 0 for an unknown name."""
    key, low, high = 0, 0, ENTITIES - 1
    for byte in name:
        key = signed(key << 8 | signed(byte))
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if _entity(middle)["key"] < key else (low, middle)
    return signed(_entity(low)["code"]) if _entity(low)["key"] == key else 0


@kernel
def _read_unusual(text: Bytes, at: int) -> tuple[int, int]:
    first = signed(text[at])
    if first == AMPERSAND:
        for end in range(at + 2, min(at + LONGEST_ENTITY, len(text))):
            if text[end] == SEMICOLON:
                code = _numbered(text[at + 2 : end]) if text[at + 1] == HASH else _named(text[at + 1 : end])
                if code:
                    return code, end + 1
                break
        return AMPERSAND, at + 1
    length = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    end, code = min(at + length, len(text)), first & (0x7F >> length)
    for byte in text[at + 1 : end]:
        code = code << 6 | signed(byte) & 0x3F
    return code, end


@inlined
def is_plain(byte: int) -> bool:
    """Whether a byte is a whole character for certain."""
    return byte < 0x80 and byte != AMPERSAND


@inlined
def read(text: Bytes, at: int) -> tuple[int, int]:
    """The character at a position of UTF-8 text, which may be an HTML entity, and the position after it."""
    first = signed(text[at])
    if is_plain(first):
        return first, at + 1
    return _read_unusual(text, at)
