"""CSV and its kin.

Arrow parses a stretch of the file once that is shown to be well formed, since Arrow would take a stray quote to enclose
the rows after it without a word. Any other stretch is read row by row, which finds the bad rows and their lines.
"""

import csv
import re
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_ROWS, Block, Dialect, positions
from streamadj.io.lines import STRAY_QUOTE, Lines
from streamadj.limits import MAX_RECORD_BYTES
from streamadj.records.check import trimmed
from streamadj.records.columns import fold
from streamadj.records.parse import TOO_LARGE
from streamadj.records.timestamps import Integers, Mask, mask

_SEPARATORS = ",\t;|"
_MANY_COLUMNS = 1000
"""Past this, Arrow's buffers for each column take more memory than the rows do."""
_HEADER_LINES = 50
_HEADER_BYTES = 1 << 20


def read_delimited(stream: IO[bytes], wanted: Mapping[str, str], dialect: Dialect) -> Iterator[Block]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
    lines = Lines(stream, dialect.encoding)
    names, separator = _find_header(lines, wanted, dialect)
    table = _Table(names, separator, dialect.quotes, positions(wanted, names))
    yield table.block([], [], {})
    for data, count in iter(lines.stretch, (b"", 0)):
        if block := table.well_formed(data, lines.number + 1, count):
            lines.skip(count)
            yield block
        else:
            last = lines.number + count
            while lines.number < last:
                yield table.row_by_row(lines, last)


def _find_header(lines: Lines, wanted: Mapping[str, str], dialect: Dialect) -> tuple[list[str], str]:
    """The first of the top lines to name the most wanted columns, and the separator with which it does."""
    names, best = set(map(fold, wanted.values())), (0, 0)
    header, separator = [""], ","
    below: list[str] = []
    while lines.number < _HEADER_LINES and sum(map(len, below)) < _HEADER_BYTES and (line := lines.take()) is not None:
        below.append(line)
        if len(line) > _HEADER_BYTES:
            if not any(best):
                raise StreamadjError(f"line {lines.number} is too long for a header; the limit is {_HEADER_BYTES:,}")
            break
        words = set(re.findall(r"\w+", line.casefold())) if lines.number == 1 else set()
        for candidate in dialect.separator or _SEPARATORS:
            fields = [field.strip() for field in _fields(line, candidate, dialect.quotes)]
            named = len(names.intersection(map(fold, set(fields))))
            # Failing any wanted name, the error should list a line that is more like a header than a title.
            score = named, 3 if len(names & words) > 1 else min(sum(map(bool, fields)), 3)
            if score > best and (named > best[0] or not best[0]):
                header, separator, best, below = fields, candidate, score, []
    lines.put_back(below)
    return header, separator


def _fields(text: str, separator: str, quotes: bool = True) -> list[str]:
    """The fields of a row. The last ends in a newline if its quote is still open."""
    if not quotes or '"' not in text:
        return text.split(separator)
    return next(csv.reader([text + "\n"], delimiter=separator, skipinitialspace=True))


def _is_closed(fields: list[str]) -> bool:
    return not fields[-1].endswith("\n")


class _Table:
    """Parses the rows under one header."""

    def __init__(self, names: list[str], separator: str, quotes: bool, found: dict[str, int]) -> None:
        self.names = names
        self.width = max((i + 1 for i, name in enumerate(self.names) if name), default=1)
        self.separator, self.quotes, self.found = separator, quotes, found
        between = f"\\x{ord(separator):02x}"
        field = rf'(?:"(?:[^"]|"")*"| *(?:[^ "\n{between}][^\n{between}]*)?)' if quotes else rf"[^\n{between}]*"
        self.grammar = rf"\A(?:{field}[\n{between}])*\z"

    def well_formed(self, data: bytes, first_line: int, count: int) -> Block | None:
        if len(data) > MAX_RECORD_BYTES or len(self.names) > _MANY_COLUMNS:
            return None
        if b'"' in data and not pc.match_substring_regex(pa.scalar(data), self.grammar).as_py():
            return None
        numbers = [str(i) for i in range(len(self.names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=numbers, block_size=len(data) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, quote_char=self.quotes and '"', ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        if any(trimmed(column).null_count < len(column) for column in columns[self.width :]):
            return None
        places = first_line + np.arange(len(table))
        if count > len(table):
            breaks = sum(map(_line_breaks, columns), np.zeros(len(table), np.int64))
            places += np.cumsum(breaks) - breaks
        cells = {part: trimmed(columns[i]) for part, i in self.found.items()}
        if (filled := ~(self._all(columns, [""] * self.width) | self._all(columns, self.names))).all():
            return Block(self.names, cells, places, {})
        return Block(self.names, {part: cell.filter(filled) for part, cell in cells.items()}, places[filled], {})

    def row_by_row(self, lines: Lines, last: int) -> Block:
        rows: list[list[str]] = []
        places: list[int] = []
        bad = {}
        while lines.number < last and len(rows) < BLOCK_ROWS:
            place = lines.number + 1
            row = self._row(lines)
            if not isinstance(row, str):
                row = list(map(str.strip, row))
                if not any(row) or (self.width > 1 and row[: self.width] == self.names[: self.width]):
                    continue
                if len(row) < self.width or any(row[self.width :]):
                    row = f"wrong number of fields: {len(row)}, where the header has {self.width}"
            if isinstance(row, str):
                bad[len(rows)], row = row, [""] * self.width
            rows.append([row[i] for i in self.found.values()])
            places.append(place)
        return self.block(rows, places, bad)

    def block(self, rows: list[list[str]], places: list[int], bad: dict[int, str]) -> Block:
        cells = {part: pa.array([row[i] or None for row in rows], pa.string()) for i, part in enumerate(self.found)}
        return Block(self.names, cells, np.array(places, np.int64), bad)

    def _all(self, columns: list[pa.Array], values: list[str]) -> Mask:
        """The rows that have just these values: blank ones, or the header again where files were joined."""
        same = np.full(len(columns[0]), self.width > 1 or not values[0])
        for column, value in zip(columns[: self.width], values, strict=False):
            if same.any():
                same &= mask(pc.equal(pc.utf8_trim_whitespace(column), value))
        return same

    def _row(self, lines: Lines) -> list[str] | str:
        """The next row, or why there is none. A bad row takes only its first line with it."""
        first = lines.take() or ""
        size = len(first.encode())
        if size > MAX_RECORD_BYTES:
            return TOO_LARGE
        if _is_closed(fields := _fields(first, self.separator, self.quotes)):
            return fields
        more = []
        while size <= MAX_RECORD_BYTES and (line := lines.take()) is not None:
            more.append(line)
            size += len(line.encode()) + 1
            _, quote, after = line.replace('""', "").partition('"')
            if quote and after.lstrip(" ")[:1] not in (self.separator, ""):
                break  # The quote that would close the field is in the middle of some text.
            if quote and size <= MAX_RECORD_BYTES and _is_closed(_fields('"' + line, self.separator)):
                return _fields("\n".join([first, *more]), self.separator)
        lines.put_back(more)
        return TOO_LARGE if size > MAX_RECORD_BYTES else STRAY_QUOTE


def _line_breaks(column: pa.Array) -> Integers:
    """The number in each string, counted in the buffer: Arrow's own count is ten times slower."""
    _, offsets, data = column.buffers()
    breaks = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return np.diff(np.searchsorted(breaks, np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)))
