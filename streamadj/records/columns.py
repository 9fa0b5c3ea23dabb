"""Which column of the input is which part of a record."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from typing import Literal

from msgspec import Struct

from streamadj.errors import StreamadjError
from streamadj.records.zones import parse_zone

TimeFormat = Literal[
    "auto", "day-first", "month-first", "seconds", "milliseconds", "yyyy", "yyyymm", "yyyymmdd", "spreadsheet"
]


class Columns(Struct, frozen=True, kw_only=True):
    """The input's name for each part of a record; None for a part that is not to be read.

    A name may be a dotted path into nested objects, such as ``commit.record.text``.

    Parameters
    ----------
    text
        One column, or several whose texts are joined.
    audited
        A column that is true where the message was chosen at random for labelling.
    confounders
        Columns of confounders, which keep their names.
    keep
        Columns to carry through to the predictions, each ``COLUMN`` or ``NAME=COLUMN``.
    time_format
        Settles times that can be read in two ways, such as 01/02/2024.
    time_zone
        The zone of times that have none, or that name theirs by letters. Several serve a mixture of letters.
    missing
        Spellings, such as NA, that stand for no value in any column but the kept ones.

    Examples
    --------
    >>> Columns(id=None, time=None, author=None, label="party", confounders=("topic",)).sources
    {'text': 'text', 'label': 'party', 'z:topic': 'topic'}
    """

    id: str | None = "id"
    time: str | None = "time"
    text: str | tuple[str, ...] = "text"
    label: str | None = "label"
    author: str | None = "author"
    audited: str | None = None
    confounders: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    time_format: TimeFormat = "auto"
    time_zone: str | tuple[str, ...] = ()
    missing: str | tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.texts or not all(self.texts):
            raise StreamadjError("the text needs the name of a column")
        self.zones  # noqa: B018  (raises for an unknown zone)

    @property
    def texts(self) -> tuple[str, ...]:
        return several(self.text)

    @property
    def zones(self) -> list[tzinfo]:
        return [parse_zone(name) for name in several(self.time_zone)]

    @property
    def unnamed(self) -> frozenset[str]:
        """The optional parts that are read from the column of their own name, which may well mean something else."""
        return frozenset(part for part in ("id", "time", "author") if getattr(self, part) == part)

    @property
    def sources(self) -> dict[str, str]:
        """For each column of the engine's batch, the column of the input that fills it.

        Further texts are under ``text:2``, ``text:3`` and so on. In the batch they are part of ``text``.
        """
        texts = {f"text:{number}" if number > 1 else "text": name for number, name in enumerate(self.texts, 1)}
        parts = {"id": self.id, "time": self.time, **texts, "label": self.label}
        parts |= {"author": self.author, "audited": self.audited}
        return {
            **{part: name for part, name in parts.items() if name},
            **{f"z:{name}": name for name in self.confounders},
            **{f"keep:{kept.partition('=')[0]}": kept.split("=", 1)[-1] for kept in self.keep},
        }


def is_text(part: str) -> bool:
    """Whether a key of `Columns.sources` is one of the texts."""
    return part.partition(":")[0] == "text"


def several(value: str | Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(dict.fromkeys(value))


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
    if name.isascii() and name.isalnum():
        return name.lower()
    # A leading underscore counts, as in the "_id" that databases add beside a record's own "id".
    return re.sub(r"(?<=[^\s_-])[\s_-]+", "", unicodedata.normalize("NFKC", name).strip().casefold())
