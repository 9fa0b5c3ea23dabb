"""Python values as the engine's categories."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from streamadj.engine.categories import TOO_MANY, Categories
from streamadj.engine.loop.message import NONE
from streamadj.errors import StreamadjError
from streamadj.limits import MAX_NAME_BYTES
from streamadj.records.missing import is_missing

CACHED = 4096
"""Ways of writing the categories whose codes are kept at hand."""


class Codes:
    """The code of each value of the label or of a confounder.

    Attributes
    ----------
    values
        By code, each category as it was first given, so that a class that came as ``True`` is predicted as ``True``.
    """

    def __init__(self, subject: str, categories: Categories, values: Sequence[Any]) -> None:
        self._subject, self._categories = subject, categories
        self.values = [*values, *categories.spellings[len(values) :]]
        self._cache = {None: NONE} | {value: code for code, value in enumerate(self.values)}

    def of(self, value: Any) -> int:
        """NONE for a missing value."""
        try:
            return self._cache[value]
        except (KeyError, TypeError):
            pass
        return self._enrol(value.item() if isinstance(value, np.generic) else value)

    def _enrol(self, value: Any) -> int:
        if isinstance(value, Hashable) and is_missing(value):
            return NONE
        if not isinstance(value, str | int | float):
            raise StreamadjError(f"{self._subject} must be a string, a number or a bool, not {type(value).__name__}")
        spelling = _spelling(value)
        if len(spelling.encode()) > MAX_NAME_BYTES:
            raise StreamadjError(f"{self._subject} is longer than the limit of {MAX_NAME_BYTES:,} bytes")
        code = self._categories.code(spelling)
        if code == TOO_MANY:
            raise StreamadjError(
                f"{self._subject} has more than {self._categories.limit} values, the limit, with {spelling[:40]!r}; "
                "is it an id or a measurement?"
            )
        if code == len(self.values):
            self.values.append(spelling if isinstance(value, str) else value)
        if len(self._cache) < CACHED:
            self._cache[value] = code
        return code


def _spelling(value: str | float) -> str:
    """As the engine spells a record's value."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return str(value).lower().removesuffix(".0")
