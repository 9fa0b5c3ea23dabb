"""What the reader of each format is given, and what it gives back."""

import codecs
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, TypeVar

from streamadj.errors import StreamadjError
from streamadj.records.fields import Values
from streamadj.records.timestamps import Integers

BLOCK_BYTES = 1 << 22
"""Large enough to hide the cost of a call, small enough that a few blocks in flight take little memory."""
BLOCK_ROWS = 1 << 15
MOST_NAMES = 1000
"""Of a file's columns, that are remembered."""
OTHER_ENCODING = "name its encoding with --encoding, such as cp1252 or utf-16"

_NAMES_SHOWN = 100
T = TypeVar("T")


class Block(NamedTuple):
    """Consecutive rows of one file."""

    names: Sequence[str]
    """The columns that the rows have, nested ones by their paths."""
    values: dict[str, Values]
    """Those of the wanted columns that are there."""
    places: Integers
    """The line on which each row starts, or its number in a format without lines."""
    bad: dict[int, str]
    """Reasons by row, for those that could not be read."""
    unit: str = "line"
    tabular: bool = True
    """Whether the file's later blocks have the same columns."""


@dataclass
class Dialect:
    """How a file is written."""

    encoding: str = "utf-8"
    separator: str | None = None
    quotes: bool | None = None
    """Whether " encloses fields in a CSV file. None assumes so, and refuses a file that reads as well without."""
    escapes: bool = False
    """Whether a backslash in a CSV file escapes the character after it."""
    column_names: Sequence[str] = ()
    """The columns of a CSV file or a sheet that has no header."""
    sheet: str | Sequence[str] | None = None
    """Of a workbook, one or several. By default, the one that has the wanted columns."""
    records: str | None = None
    """The path of the list that holds the records, in JSON that wraps them as an API's pages do."""

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
            self.encoding = codecs.lookup(self.encoding).name
        except (LookupError, UnicodeError):
            raise StreamadjError(f"--encoding {self.encoding!r} is not known; try cp1252 or utf-16") from None
        self.separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n\0 '):
            raise StreamadjError("--separator must be 'tab', or one ASCII character other than a quote or a space")


class Notes(list[str]):
    """What the user should know of the input, though it is no error."""

    def add(self, note: str) -> None:
        if note not in self:
            self.append(note)


@dataclass
class Request:
    """What is to be read."""

    wanted: Mapping[str, str]
    """Names or paths of columns, under the keys that they get in a block."""
    optional: Collection[str] = ()
    """The keys of those that the input may lack."""
    dialect: Dialect = field(default_factory=Dialect)
    notes: Notes = field(default_factory=Notes)
    nullable: Collection[str] = ()
    """The keys of those in which a bare NA and its like stand for no value, in formats that have no nulls."""
    missing: Counter[str] = field(default_factory=Counter)
    """Gets the number of such cells, by key."""

    def note_missing(self) -> None:
        if counts := ", ".join(f"{count:,} in {self.wanted[key]!r}" for key, count in self.missing.items() if count):
            self.notes.add(f"Cells such as a bare NA were taken as missing: {counts} (--missing gives another list).")


def gathered(items: Iterable[T], size: int, size_of: Callable[[T], int] = attrgetter("nbytes")) -> Iterator[list[T]]:
    """The items in lists of at least so many bytes, or of `BLOCK_ROWS` items, but for the last."""
    some, taken = [], 0
    for item in items:
        some.append(item)
        if (taken := taken + size_of(item)) >= size or len(some) == BLOCK_ROWS:
            yield some
            some, taken = [], 0
    if some:
        yield some


def listed(names: Iterable[str], longest: int = 60) -> str:
    shown = [repr(name[:longest]) for name in names if name]
    more = f" and {len(shown) - _NAMES_SHOWN:,} more" if len(shown) > _NAMES_SHOWN else ""
    return ", ".join(shown[:_NAMES_SHOWN]) + more
