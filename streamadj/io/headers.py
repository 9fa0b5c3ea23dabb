"""Whether the files have the columns that a command needs.

Messages may be in one file and their late labels in another, so most columns need only be in some file.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from streamadj.errors import StreamadjError
from streamadj.io.blocks import MOST_NAMES, OTHER_ENCODING, Block, listed
from streamadj.records.batch import CONFOUNDER
from streamadj.records.columns import is_content, is_input, is_text

_A_VALUE = re.compile(r"[-+]?\d[-\d.,:/ ]*|.*\d:\d\d.*|\S+(\s+\S+){2,}", re.DOTALL)
"""A number, a time or a sentence."""
_NAME_THE_COLUMNS = "name its columns with --column-names, as in --column-names id,text,label"


@dataclass
class Header:
    """The columns seen so far in one file."""

    file: str
    unit: str = "line"
    tabular: bool = True
    rows: int = 0
    named: bool = True
    """Whether the user named the file itself, and not a folder or an archive that has it."""
    names: dict[str, None] = field(default_factory=dict)
    parts: set[str] = field(default_factory=set)

    def see(self, block: Block, parts: Iterable[str]) -> None:
        self.unit, self.tabular = block.unit, block.tabular
        self.rows += len(block.places)
        self.parts.update(parts)
        if len(self.names) < MOST_NAMES:
            self.names.update(dict.fromkeys(filter(None, block.names)))

    @property
    def has_text(self) -> bool:
        return any(map(is_content, self.parts))

    @property
    def is_other(self) -> bool:
        """Whether it only lies beside the data, as the list of users does in an export of a chat."""
        return not (self.named or self.has_text or "label" in self.parts)

    def place(self, number: int) -> str:
        return f"{self.file}, {self.unit} {number}"

    def lacks(self, name: str, remedy: str = "") -> StreamadjError:
        if not self.names:
            return StreamadjError(f"{self.file} is empty")
        first, lacking = next(iter(self.names)), f"{self.file} has no column {name!r}"
        if "\0" in "".join(self.names):
            remedy = OTHER_ENCODING
        elif len(self.names) == 1 and name != first and name in re.split(r"[^\w.]+", first):
            remedy = "name its separator with --separator"
        elif self.tabular and not self.parts and any(map(_A_VALUE.fullmatch, self.names)):
            return StreamadjError(
                f"{lacking}, and seems to have no header: it begins with {listed(self.names)}. "
                f"If so, {_NAME_THE_COLUMNS}" + (f"; if not, {remedy}" if remedy else "")
            )
        elif self.tabular and not self.parts and self.unit == "line":
            remedy = f"{remedy}; " * bool(remedy) + f"if it has no header, {_NAME_THE_COLUMNS}"
        advice = f". {remedy[0].upper()}{remedy[1:]}" if remedy else ""
        return StreamadjError(f"{lacking}; its columns are {listed(self.names)}{advice}")


def require(
    headers: list[Header], sources: Mapping[str, str], optional: Collection[str], flags: Mapping[str, str]
) -> None:
    """Raise for the first column that is needed and missing. An empty file among others is let be.

    ``flags`` has the flag that named a part, where that is not the usual one.
    """
    headers = [header for header in headers if header.names and not header.is_other] or headers
    sheets = [header.file for header in headers if {"draw", "probability"} <= header.names.keys()]
    if 0 < len(sheets) < len(headers):  # As after --labels a.xlsx b.xlsx, where the flag takes only the first.
        raise StreamadjError(
            f"{sheets[0]} is a sheet from sample, and is given among the messages. Put --labels before each sheet; "
            "or, if its rows are further messages, delete its column 'draw'"
        )
    somewhere = set().union(*(header.parts for header in headers))
    for part in sorted(sources, key=lambda part: not is_text(part)):
        if part not in somewhere and part not in optional:
            raise headers[0].lacks(sources[part], f"name the right one with {flags.get(part) or _flag(part)}")
    for header in headers:
        needed = {"id", "model", *["time"] * header.has_text} & somewhere
        if not header.has_text and not {"id", "label"} <= header.parts:
            needed.add("text")
        if header.has_text:
            needed.update(part for part in somewhere if is_input(part) and part not in optional)
        if header.has_text and "label" in header.parts:
            needed.update(part for part in somewhere if part.startswith(CONFOUNDER) and part in sources)
        for part in sorted(needed - header.parts):
            raise header.lacks(sources[part], "the other files have it")


def _flag(part: str) -> str:
    kind = part.partition(":")[0]
    return "--" + {"z": "confounder", "model": "model-per"}.get(kind, kind)
