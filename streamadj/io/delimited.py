"""CSV and its kin.

Arrow parses a stretch of the file once that is shown to be well formed, since Arrow would take a stray quote to enclose
the rows after it without a word. Any other stretch is read row by row, which finds the bad rows and their lines.
"""

import csv
import re
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_ROWS, Block, Request
from streamadj.io.heading import TOP_ROWS, Fit, fit, note_rows_above, positions, width_of
from streamadj.io.lines import Lines
from streamadj.io.syntax import Syntax
from streamadj.limits import MAX_RECORD_BYTES
from streamadj.records.check import trimmed
from streamadj.records.timestamps import Integers, Mask, mask

_SEPARATORS = ",\t;|"
_MANY_COLUMNS = 1000
"""Past this, Arrow's buffers for each column take more memory than the rows do."""
_HEADER_BYTES = 1 << 20


def read_delimited(stream: IO[bytes], file: str, request: Request) -> Iterator[Block]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
    dialect = request.dialect
    lines = Lines(stream, dialect.encoding, dialect.escapes)
    syntaxes = [Syntax(separator, dialect.quotes, dialect.escapes) for separator in dialect.separator or _SEPARATORS]
    names, syntax = _given(lines, syntaxes, request) if dialect.names else _header(lines, syntaxes, file, request)
    table = _Table(names, syntax, positions(names, request))
    yield table.block([], [], {})
    for data, count in iter(lines.stretch, (b"", 0)):
        if block := table.well_formed(data, lines.number + 1, count):
            lines.skip(count)
            yield block
        else:
            last = lines.number + count
            while lines.number < last:
                yield table.row_by_row(lines, last)


def _header(lines: Lines, syntaxes: list[Syntax], file: str, request: Request) -> tuple[list[str], Syntax]:
    """Take the lines up to the header. Gives its names, and the syntax in which it has the most wanted ones."""
    best, names, syntax, above = Fit(False, 0, 0), [""], syntaxes[0], 0
    top: list[str] = []
    while not best.certain and len(top) < TOP_ROWS and sum(map(len, top)) < _HEADER_BYTES:
        if (line := lines.take()) is None:
            break
        top.append(line)
        if len(line) > _HEADER_BYTES and not any(best):
            raise StreamadjError(f"line {lines.number} is too long for a header; the limit is {_HEADER_BYTES:,}")
        if len(top) == 1 and len(syntaxes) > 1 and fit(re.findall(r"\w+", line), request).named > 1:
            best, names = Fit(False, 0, 3), [line.strip()]  # Likely a header, if with an unusual separator.
        for candidate in syntaxes:
            fields = [field.strip() for field in candidate.fields(line[:_HEADER_BYTES])]
            if (score := fit(fields, request)) > best:
                best, names, syntax, above = score, fields, candidate, len(top) - 1
    lines.put_back(top[above + 1 :])
    note_rows_above(map(syntax.fields, top[:above]), names, file, request)
    return names, syntax


def _given(lines: Lines, syntaxes: list[Syntax], request: Request) -> tuple[list[str], Syntax]:
    """The names that the user gave, and the syntax in which most of the top lines have as many fields."""
    names = list(request.dialect.names)
    top: list[str] = []
    while len(top) < TOP_ROWS and sum(map(len, top)) < _HEADER_BYTES and (line := lines.take()) is not None:
        top.append(line)
    lines.put_back(top)
    return names, max(syntaxes, key=lambda syntax: sum(len(syntax.fields(line)) == len(names) for line in top))


class _Table:
    """Parses the rows under one header."""

    def __init__(self, names: list[str], syntax: Syntax, found: dict[str, int]) -> None:
        self.names, self.width, self.syntax, self.found = names, width_of(names), syntax, found

    def well_formed(self, data: bytes, first_line: int, count: int) -> Block | None:
        if len(data) > MAX_RECORD_BYTES or len(self.names) > _MANY_COLUMNS:
            return None
        if not self.syntax.is_well_formed(data):
            return None
        numbers = [str(i) for i in range(len(self.names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=numbers, block_size=len(data) + 1, use_threads=False),
                self.syntax.for_arrow(),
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
            first, row = lines.peek(), self.syntax.row(lines)
            if self.syntax.needs_escapes(first, row, self.width):  # Other rows may then be misread without a sign.
                raise StreamadjError(f"line {place} has backslash escapes, as Spark and MySQL write; give --escapes")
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


def _line_breaks(column: pa.Array) -> Integers:
    """The number in each string, counted in the buffer: Arrow's own count is ten times slower."""
    _, offsets, data = column.buffers()
    breaks = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return np.diff(np.searchsorted(breaks, np.frombuffer(offsets, np.int32, len(column) + 1, 4 * column.offset)))
