"""What the reader of each format is given, and what it gives back."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.records.columns import spellings
from streamadj.records.timestamps import Integers

BLOCK_BYTES = 1 << 22
"""Large enough to hide the cost of a call, small enough that a few blocks in flight take little memory."""
BLOCK_ROWS = 1 << 15
OTHER_ENCODING = "name its encoding with --encoding, such as cp1252 or utf-16"
OTHER_MEANING = "A column called id, time or author that means something else is ignored with, say, --time ''"

_NAMES_SHOWN = 100


class Block(NamedTuple):
    """Consecutive rows of one file."""

    names: Sequence[str]
    """All the columns that the rows have."""
    cells: dict[str, pa.Array]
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
    """How a text file is written."""

    encoding: str = "utf-8"
    separator: str | None = None
    quotes: bool = True

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
            self.encoding = codecs.lookup(self.encoding).name
        except (LookupError, UnicodeError):
            raise StreamadjError(f"--encoding {self.encoding!r} is not known; try cp1252 or utf-16") from None
        self.separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n\0 '):
            raise StreamadjError("--separator must be 'tab', or one ASCII character other than a quote or a space")

    @property
    def codec(self) -> str:
        return "utf-8-sig" if self.encoding == "utf-8" else self.encoding


def positions(wanted: Mapping[str, str], names: Sequence[str]) -> dict[str, int]:
    """Where each wanted column is in a header, if it is there."""
    found = {}
    for part, name in wanted.items():
        matches = [other for other in names if other == name] or spellings(name, names)
        if len(matches) > 1:
            raise StreamadjError(f"several columns could be {name!r}: {listed(matches)}; rename all but one")
        if matches:
            found[part] = names.index(matches[0])
    return found


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:60]) for name in names if name]
    return ", ".join(shown[:_NAMES_SHOWN]) + (", ..." if len(shown) > _NAMES_SHOWN else "")
