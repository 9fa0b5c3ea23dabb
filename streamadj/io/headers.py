"""Whether the files have the columns that a command needs.

Messages may be in one file and their late labels in another, so most columns need only be in some file.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from streamadj.errors import StreamadjError
from streamadj.io.blocks import OTHER_ENCODING, Block, listed
from streamadj.records.batch import CONFOUNDER, KEPT

_MOST_NAMES = 1000


@dataclass
class Header:
    """The columns seen so far in one file."""

    file: str
    unit: str = "line"
    rows: int = 0
    names: dict[str, None] = field(default_factory=dict)
    parts: set[str] = field(default_factory=set)

    def see(self, block: Block) -> None:
        self.unit = block.unit
        self.rows += len(block.places)
        self.parts.update(block.cells)
        if len(self.names) < _MOST_NAMES:
            self.names.update(dict.fromkeys(filter(None, block.names)))

    def lacks(self, name: str, remedy: str = "") -> StreamadjError:
        if not self.names:
            return StreamadjError(f"{self.file} is empty")
        if "\0" in "".join(self.names):
            remedy = OTHER_ENCODING
        elif len(self.names) == 1 and len(next(iter(self.names))) > len(name) and name in next(iter(self.names)):
            remedy = "name its separator with --separator"
        advice = f". {remedy[0].upper()}{remedy[1:]}" if remedy else ""
        return StreamadjError(f"{self.file} has no column {name!r}; its columns are {listed(self.names)}{advice}")


def require(headers: list[Header], sources: Mapping[str, str], optional: Collection[str]) -> None:
    """Raise for the first column that is needed and missing. An empty file among others is let be."""
    headers = [header for header in headers if header.names] or headers
    somewhere = set().union(*(header.parts for header in headers))
    for part in sorted(sources, key=lambda part: part != "text"):
        if part not in somewhere and part not in optional:
            raise headers[0].lacks(sources[part], _remedy(part))
    for header in headers:
        needed = {"time", "id"} & somewhere
        if not {"id", "label"} <= header.parts:
            needed.add("text")
        if {"text", "label"} <= header.parts:
            needed.update(part for part in somewhere if part.startswith(CONFOUNDER))
        for part in sorted(needed - header.parts):
            raise header.lacks(sources[part], "the other files have it")


def _remedy(part: str) -> str:
    flag = "confounder" if part.startswith(CONFOUNDER) else "keep" if part.startswith(KEPT) else part
    return f"name the right one with --{flag}"
