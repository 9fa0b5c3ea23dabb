"""Which column of the input is which part of a record."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

TimeFormat = Literal["auto", "day-first", "month-first", "seconds", "milliseconds", "yyyymmdd", "spreadsheet"]


class Columns(Struct, frozen=True, kw_only=True):
    """The input's name for each part of a record; None for a part that is not to be read.

    Parameters
    ----------
    audited
        A column that is true where the message was chosen at random for labelling.
    confounders
        Columns of confounders, which keep their names.
    keep
        Columns to carry through to the predictions, each ``COLUMN`` or ``NAME=COLUMN``.
    time_format
        Settles times that can be read in two ways, such as 01/02/2024.

    Examples
    --------
    >>> Columns(id=None, time=None, author=None, label="party", confounders=("topic",)).sources
    {'text': 'text', 'label': 'party', 'z:topic': 'topic'}
    """

    id: str | None = "id"
    time: str | None = "time"
    text: str = "text"
    label: str | None = "label"
    author: str | None = "author"
    audited: str | None = None
    confounders: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    time_format: TimeFormat = "auto"

    @property
    def sources(self) -> dict[str, str]:
        """For each column of the engine's batch, the column of the input that fills it."""
        parts = {part: getattr(self, part) for part in ("id", "time", "text", "label", "author", "audited")}
        return {
            **{part: name for part, name in parts.items() if name},
            **{f"z:{name}": name for name in self.confounders},
            **{f"keep:{kept.partition('=')[0]}": kept.split("=", 1)[-1] for kept in self.keep},
        }


def spellings(name: str, names: Iterable[str]) -> list[str]:
    """Those of the names that differ from this one in case, spaces, dashes or underscores at most.

    The name itself comes first.

    Examples
    --------
    >>> spellings("created_at", ["id", "Created At ", "created_at"])
    ['created_at', 'Created At ']
    """
    folded = fold(name)
    return sorted((other for other in names if fold(other) == folded), key=lambda other: (other != name, other))


def fold(name: str) -> str:
    """What is left of a column's name when the ways of typing it are taken away."""
    # A leading underscore counts, as in the "_id" that databases add beside a record's own "id".
    return re.sub(r"(?<=[^\s_-])[\s_-]+", "", unicodedata.normalize("NFKC", name).strip().casefold())
