"""CSV and its kin.

Arrow parses a stretch of the file once that is shown to be well formed, since Arrow would take a stray quote to enclose
the rows after it without a word. Any other stretch is read row by row, which finds the bad rows and their lines.
"""

import csv
import io
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamadj.io.blocks import BLOCK_ROWS, Block, Dialect, positions
from streamadj.io.lines import STRAY_QUOTE, Lines, fields_of, find_header
from streamadj.limits import MAX_RECORD_BYTES
from streamadj.records.check import trimmed
from streamadj.records.parse import TOO_LARGE
from streamadj.records.timestamps import mask


def read_delimited(stream: IO[bytes], wanted: Mapping[str, str], dialect: Dialect) -> Iterator[Block]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    lines = Lines(stream, dialect)
    header, separator = find_header(lines, wanted, dialect)
    table = _Table(header, separator, dialect.quotes, positions(wanted, [name.strip() for name in header]))
    yield table.block([], [], {})
    while text := lines.stretch():
        if block := table.well_formed(text, lines.number + 1):
            lines.number += text.count("\n")
            yield block
        else:
            lines.ahead.extend(io.StringIO(text))
            while lines.ahead:
                yield table.row_by_row(lines)


class _Table:
    """Parses the rows under one header."""

    def __init__(self, header: list[str], separator: str, quotes: bool, found: dict[str, int]) -> None:
        self.names = [name.strip() for name in header]
        self.width = max((i + 1 for i, name in enumerate(self.names) if name), default=1)
        self.separator, self.quotes, self.found = separator, quotes, found
        between = f"\\x{ord(separator):02x}"
        field = rf'(?:"(?:[^"]|"")*"| *(?:[^ "\n{between}][^\n{between}]*)?)' if quotes else rf"[^\n{between}]*"
        self.grammar = rf"\A(?:{field}[\n{between}])*\z"

    def well_formed(self, text: str, first_line: int) -> Block | None:
        data = text.encode()
        if len(data) > MAX_RECORD_BYTES or not pc.match_substring_regex(pa.scalar(data), self.grammar).as_py():
            return None
        numbers = [str(i) for i in range(len(self.names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=numbers, block_size=len(data) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator, quote_char=self.quotes and '"', ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        if any(trimmed(column).null_count < len(column) for column in columns[self.width :]):
            return None
        places = first_line + np.arange(len(table))
        if text.count("\n") > len(table):
            breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
            places += np.cumsum(breaks) - breaks
        cells = {part: trimmed(columns[i]) for part, i in self.found.items()}
        if (filled := ~(self._all(columns, [""] * self.width) | self._all(columns, self.names))).all():
            return Block(self.names, cells, places, {})
        return Block(self.names, {part: cell.filter(filled) for part, cell in cells.items()}, places[filled], {})

    def row_by_row(self, lines: Lines) -> Block:
        rows: list[list[str]] = []
        places: list[int] = []
        bad = {}
        while lines.ahead and len(rows) < BLOCK_ROWS:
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
            rows.append(row)
            places.append(place)
        return self.block(rows, places, bad)

    def block(self, rows: list[list[str]], places: list[int], bad: dict[int, str]) -> Block:
        cells = {part: pa.array([row[i] or None for row in rows], pa.string()) for part, i in self.found.items()}
        return Block(self.names, cells, np.array(places, np.int64), bad)

    def _all(self, columns: list[pa.Array], values: list[str]) -> np.ndarray:
        """The rows that have just these values: blank ones, or the header again where files were joined."""
        same = np.full(len(columns[0]), self.width > 1 or not values[0])
        for column, value in zip(columns[: self.width], values, strict=False):
            if same.any():
                same &= mask(pc.equal(pc.utf8_trim_whitespace(column), value))
        return same

    def _row(self, lines: Lines) -> list[str] | str:
        """The next row, or why there is none. A bad row takes only its first line with it."""
        taken = [lines.take()]
        if len(taken[0].encode()) > MAX_RECORD_BYTES + 1:
            return TOO_LARGE
        if not self.quotes or '"' not in taken[0]:
            return taken[0].split(self.separator)
        fields = fields_of(taken[0], self.separator, True)
        if not fields[-1].endswith("\n"):
            return fields
        size = len(taken[0])
        while size <= MAX_RECORD_BYTES and (line := lines.take()):
            taken.append(line)
            size += len(line)
            rest = line.replace('""', "").partition('"')
            if rest[1] and rest[2].lstrip(" ")[0] not in (self.separator, "\n"):
                break  # The quote that would close the field is in the middle of some text.
            if rest[1] and not fields_of('"' + line, self.separator, True)[-1].endswith("\n"):
                return fields_of("".join(taken), self.separator, True)
        lines.put_back(taken[1:])
        return TOO_LARGE if size > MAX_RECORD_BYTES else STRAY_QUOTE
