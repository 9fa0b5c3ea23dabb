"""Whether a text has one of some words or phrases, as whole tokens and however they are typed."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Bytes, Integers, entry, inlined, kernel
from streamadj.errors import StreamadjError
from streamadj.features.characters import SPACE
from streamadj.features.texts import Texts, text_at, tokens, utf8
from streamadj.features.tokens import Token, next_token

END = -1


class Keywords:
    """A list of phrases. ``aca`` also finds ``#ACA``; ``#aca`` finds only the hashtag.

    >>> import pyarrow as pa
    >>> Keywords(["aca", "health care"]).find(Texts.of(pa.array(["#ACA", "academy", "Health  care!"]))).tolist()
    [True, False, True]
    """

    def __init__(self, phrases: Iterable[str]) -> None:
        parsed = []
        for phrase in phrases:
            if not (parts := tokens(utf8(phrase))):
                raise StreamadjError(f"the keyword {phrase!r} has no word in it")
            parsed.append([(part.word, part.sigil) for part in parts])
        parsed.sort()
        self._firsts = np.array([phrase[0][0] for phrase in parsed], np.int64)
        self._starts = np.cumsum([0] + [len(phrase) + 1 for phrase in parsed], dtype=np.int64)
        self._parts = np.array([part for phrase in parsed for part in (*phrase, (END, 0))], np.int64).reshape(-1, 2)

    def find(self, texts: Texts) -> NDArray[np.bool_]:
        found = np.zeros(len(texts.offsets) - 1, np.bool_)
        _find(texts, self._firsts, self._starts, self._parts, found)
        return found


@kernel
def _starts_phrase(text: Bytes, token: Token, parts: Integers, part: int) -> bool:
    while parts[part, 0] != END:
        word, sigil = parts[part, 0], parts[part, 1]
        if token.kind == SPACE or token.word != word or (sigil != 0 and token.sigil != sigil):
            return False
        token, part = next_token(text, token.end, False), part + 1
    return True


@inlined
def _first_at_least(ordered: Integers, value: int) -> int:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@entry
def _find(texts: Texts, firsts: Integers, starts: Integers, parts: Integers, found: NDArray[np.bool_]) -> None:
    for row in range(len(found)):
        text = text_at(texts, row)
        token = next_token(text, 0, False)
        while token.kind != SPACE and not found[row]:
            phrase = _first_at_least(firsts, token.word)
            while phrase < len(firsts) and firsts[phrase] == token.word:
                found[row] |= _starts_phrase(text, token, parts, starts[phrase])
                phrase += 1
            token = next_token(text, token.end, False)
