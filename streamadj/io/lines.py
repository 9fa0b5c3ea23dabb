"""The lines of a delimited file, and which of them is the header."""

import csv
import io
from collections import deque
from collections.abc import Mapping
from typing import IO

from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_BYTES, OTHER_ENCODING, Dialect
from streamadj.limits import MAX_RECORD_BYTES
from streamadj.records.columns import fold
from streamadj.records.parse import TOO_LARGE

_SEPARATORS = ",\t;|"
_HEADER_LINES = 50
_LINES_TO_CLOSE_A_QUOTE = 1000
STRAY_QUOTE = "stray quote: a quoted field is not closed; if quotes are just text here, give --no-quotes"


class Lines:
    """A file's lines, counted, each ending in a newline. One over the limit is cut just past it."""

    def __init__(self, stream: IO[bytes], dialect: Dialect) -> None:
        self.file = io.TextIOWrapper(stream, dialect.codec, "surrogateescape")
        self.encoding = dialect.encoding
        self.ahead: deque[str] = deque()
        self.number = 0
        self.read = self.reread = 0

    def take(self) -> str:
        line = self.ahead.popleft() if self.ahead else self._decoded(self._line())
        self.number += bool(line)
        return line

    def put_back(self, lines: list[str]) -> None:
        self.ahead.extendleft(reversed(lines))
        self.number -= len(lines)
        self.reread += sum(map(len, lines))
        if self.reread > 4 * self.read + BLOCK_BYTES:  # Or time would grow with the square of the file's size.
            raise StreamadjError(f"line {self.number}: {STRAY_QUOTE}")

    def stretch(self) -> str:
        """About a block of whole lines, not yet counted, that ends outside quotes if that is near."""
        parts = ["".join(self.ahead), self.file.read(BLOCK_BYTES)]
        self.ahead.clear()
        if parts[-1] and not parts[-1].endswith("\n"):
            parts.append(self._line() or "\n")
        quotes, size = sum(part.count('"') for part in parts), 0
        while quotes % 2 and len(parts) < _LINES_TO_CLOSE_A_QUOTE and size < BLOCK_BYTES and (line := self._line()):
            parts.append(line)
            quotes, size = quotes + line.count('"'), size + len(line)
        return self._decoded("".join(parts))

    def _line(self) -> str:
        line = rest = self.file.readline(MAX_RECORD_BYTES + 1)
        while rest and not rest.endswith("\n"):
            rest = self.file.readline(BLOCK_BYTES)
        return line if not line or line.endswith("\n") else line + "\n"

    def _decoded(self, text: str) -> str:
        self.read += len(text)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            line = self.number + text.count("\n", 0, error.start) + 1
            raise StreamadjError(f"line {line} is not {self.encoding.upper()}; {OTHER_ENCODING}") from None
        return text


def find_header(lines: Lines, wanted: Mapping[str, str], dialect: Dialect) -> tuple[list[str], str]:
    """The first of the top lines to name the most wanted columns, and the separator with which it does."""
    top: list[str] = []
    while len(top) < _HEADER_LINES and lines.read < BLOCK_BYTES and (line := lines.take()):
        top.append(line)
    if lines.read > MAX_RECORD_BYTES and len(top) == 1:
        raise StreamadjError(f"line 1: {TOO_LARGE}")
    names, best = set(map(fold, wanted.values())), (0, 0)
    header, separator, below = [""], ",", len(top)
    for number, line in enumerate(top, 1):
        for candidate in dialect.separator or _SEPARATORS:
            fields = fields_of(line[: BLOCK_BYTES // 4], candidate, dialect.quotes)
            named = len(names.intersection(map(fold, fields)))
            # Failing any wanted name, the likeliest header is the one to list in the error.
            score = (named, min(sum(map(bool, map(str.strip, fields))), 3))
            if score > best and (named > best[0] or not named or len(fields) > 1 >= best[1]):
                header, separator, below, best = fields, candidate, number, score
        if best[0] == len(names) and best[1] > 1:
            break
    lines.put_back(top[below:])
    return header, separator


def fields_of(line: str, separator: str, quotes: bool) -> list[str]:
    if not quotes:
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
