"""Classes and confounders' values, discovered as they come."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from streamadj.compiled import Integers
from streamadj.engine.loop.message import NONE

TOO_MANY = -2
"""The code of a category past the limit."""

_FEW = 16
"""Spellings that are quicker to look up one by one."""
_DECIMAL = re.compile(r"([-+]?\d+)\.(\d*?)0*")


def category_key(spelling: str) -> str:
    """What is the same for all spellings of a category; empty for none.

    >>> [category_key(spelling) for spelling in (" R", "1.0", "2.50", "NA", " ")]
    ['r', '1', '2.5', 'na', '']
    """
    key = " ".join(unicodedata.normalize("NFKC", spelling).casefold().replace("i\u0307", "i").split())
    number = _DECIMAL.fullmatch(key)
    return ".".join(filter(None, number.groups())) if number else key


class Categories:
    """Gives each category a code, and shows it as it was first spelled."""

    def __init__(self, limit: int, spellings: Iterable[str] = ()) -> None:
        self.limit = limit
        self.spellings = list(spellings)
        self._codes = {category_key(spelling): code for code, spelling in enumerate(self.spellings)}
        # A model of format 1 may have both "İzmir" and "izmir", which it keeps apart.
        self._stored = {spelling: code for code, spelling in enumerate(self.spellings)}

    def code(self, spelling: str) -> int:
        if spelling in self._stored:
            return self._stored[spelling]
        key = category_key(spelling)
        if key and key not in self._codes and len(self.spellings) < self.limit:
            self._codes[key] = len(self.spellings)
            self.spellings.append(spelling.strip())
        return self._codes.get(key, TOO_MANY) if key else NONE

    def codes(self, spellings: pa.Array) -> Integers:
        if len(spellings) <= _FEW:
            return np.array([self.code(spelling or "") for spelling in spellings.to_pylist()], np.int16)
        encoded = spellings.dictionary_encode(null_encoding="encode")
        codes = np.array([self.code(spelling or "") for spelling in encoded.dictionary.to_pylist()], np.int16)
        return np.asarray(codes[encoded.indices.to_numpy()])
