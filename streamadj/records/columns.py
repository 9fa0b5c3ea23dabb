"""Which column of the input is which part of a record."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from msgspec import Struct

from streamadj.errors import StreamadjError
from streamadj.records.zones import parse_zone

NO_TEXT = "(no text)"
"""Stands for the text's column where messages are to be scored on their other inputs alone."""
INPUTS = ("confounders", "vectors", "suggestions", "model_per")
"""The fields of `Columns` that are a model's settings too."""
TIME_FORMATS = ("day-first", "month-first", "seconds", "milliseconds", "yyyy", "yyyymm", "yyyymmdd", "spreadsheet")


class Columns(Struct, frozen=True, kw_only=True):
    """The input's name for each part of a record; None for a part that is not to be read.

    A name may be a dotted path into nested objects, such as ``commit.record.text``.

    >>> Columns(id=None, time=None, author=None, label="party", confounders=("topic",)).sources
    {'text': 'text', 'label': 'party', 'z:topic': 'topic'}
    """

    id: str | None = "id"
    time: str | None = "time"
    text: str | tuple[str, ...] = "text"
    """One column, or several whose texts are joined."""
    label: str | None = "label"
    author: str | None = "author"
    audited: str | None = None
    """A column that is true where the message was chosen at random for labelling."""
    confounders: tuple[str, ...] = ()
    vectors: tuple[str, ...] = ()
    """Columns of numbers or of lists of numbers, which are joined into one vector."""
    suggestions: tuple[str, ...] = ()
    """Columns of other models' answers."""
    model_per: str | None = None
    """The column that names each record's tenant."""
    erase: str | None = None
    """A column that is true where the record erases the message that has its id."""
    keep: tuple[str, ...] = ()
    """Columns to carry through to the predictions, each ``COLUMN`` or ``NAME=COLUMN``."""
    time_format: str = "auto"
    """Settles times that can be read in two ways, such as 01/02/2024: one of `TIME_FORMATS`, or a strptime pattern."""
    time_zone: str | tuple[str, ...] = ()
    """The zone of times that have none, or that name theirs by letters. Several serve a mixture of letters."""
    missing: str | tuple[str, ...] = ()
    """Spellings, such as NA, that stand for no value in any column but the kept ones."""

    def __post_init__(self) -> None:
        if not self.texts or not all(self.texts):
            raise StreamadjError("the text needs the name of a column")
        self.zones  # noqa: B018  (raises for an unknown zone)
        check_time_format(self.time_format)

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

        Further texts are under ``text:2``, ``text:3`` and so on. In the batch they are part of ``text``. The same goes
        for vectors.
        """
        parts = {"id": self.id, "time": self.time, **_numbered("text", self.texts), "label": self.label}
        parts |= {"author": self.author, "audited": self.audited, "model": self.model_per, "erase": self.erase}
        return {
            **{part: name for part, name in parts.items() if name},
            **_numbered("vector", self.vectors),
            **{f"suggestion:{name}": name for name in self.suggestions},
            **{f"z:{name}": name for name in self.confounders},
            **{f"keep:{kept.partition('=')[0]}": kept.split("=", 1)[-1] for kept in self.keep},
        }


def check_time_format(form: str) -> None:
    """A pattern must read back what it writes, year and all."""
    with suppress(ValueError, re.error):
        time = datetime(2024, 3, 14, tzinfo=UTC)
        if form in ("auto", *TIME_FORMATS) or ("%" in form and datetime.strptime(f"{time:{form}}", form).year == 2024):
            return
    raise StreamadjError(
        f"the time format {form!r} is neither a strptime pattern with a year, such as '%d.%m.%Y %H:%M', "
        f"nor one of {', '.join(TIME_FORMATS)}"
    )


def _numbered(part: str, names: Sequence[str]) -> dict[str, str]:
    return {f"{part}:{number}" if number > 1 else part: name for number, name in enumerate(names, 1)}


def is_input(part: str) -> bool:
    """Whether a key of `Columns.sources` is another model's work: a vector or a suggestion."""
    return part.partition(":")[0] in ("vector", "suggestion")


def is_text(part: str) -> bool:
    """Whether a key of `Columns.sources` is one of the texts."""
    return part.partition(":")[0] == "text"


def is_content(part: str) -> bool:
    """Whether it is something that a message is scored on."""
    return is_text(part) or is_input(part)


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
