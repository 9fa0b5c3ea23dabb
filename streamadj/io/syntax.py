"""Separators, quotes and escapes: how the lines of a CSV file become rows."""

import csv
import re
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamadj.io.lines import STRAY_QUOTE, Lines
from streamadj.limits import MAX_RECORD_BYTES
from streamadj.records.parse import TOO_LARGE

_ESCAPE = re.compile(r"\\.?")


class Syntax(NamedTuple):
    separator: str
    quotes: bool
    escapes: bool

    def for_arrow(self) -> pyarrow.csv.ParseOptions:
        return pyarrow.csv.ParseOptions(
            delimiter=self.separator,
            quote_char=self.quotes and '"',
            escape_char=self.escapes and "\\",
            ignore_empty_lines=False,
        )

    def is_well_formed(self, data: bytes) -> bool:
        """Whether the lines are whole rows, in which a quote that opens a field also closes it."""
        if (b'"' not in data or not self.quotes) and not self.escapes:
            return True
        between = f"\\x{ord(self.separator):02x}"
        slash, escaped = (r"\\", r"|\\[\s\S]") if self.escapes else ("", "")
        bare = rf"(?:[^\n{between}{slash}]{escaped})*"
        field = rf'(?:"(?:[^"{slash}]|""{escaped})*"| *(?:(?:[^ "\n{between}{slash}]{escaped}){bare})?)'
        grammar = rf"\A(?:{field if self.quotes else bare}[\n{between}])*\z"
        return bool(pc.match_substring_regex(pa.scalar(data), grammar).as_py())

    def fields(self, text: str) -> list[str]:
        """The fields of a row. The last ends in a newline if it goes on in the next line."""
        if not (self.quotes and '"' in text) and not (self.escapes and "\\" in text):
            return text.split(self.separator)
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        escape = "\\" if self.escapes else None
        return next(
            csv.reader(
                [text + "\n"], delimiter=self.separator, skipinitialspace=True, quoting=quoting, escapechar=escape
            )
        )

    def row(self, lines: Lines) -> list[str] | str:
        """Take the next row, or say why there is none. A bad row takes only its first line with it."""
        first = self._line(lines) or ""
        size = len(first.encode())
        if size > MAX_RECORD_BYTES:
            return TOO_LARGE
        if _is_closed(fields := self.fields(first)):
            return fields
        more = []
        while size <= MAX_RECORD_BYTES and (line := self._line(lines)) is not None:
            more.append(line)
            size += len(line.encode()) + 1
            _, quote, after = (_ESCAPE.sub("_", line) if self.escapes else line).replace('""', "").partition('"')
            if quote and after.lstrip(" ")[:1] not in (self.separator, ""):
                break  # The quote that would close the field is in the middle of some text.
            if quote and size <= MAX_RECORD_BYTES and _is_closed(self.fields('"' + line)):
                return self.fields("\n".join([first, *more]))
        lines.put_back([piece for line in more for piece in line.split("\n")])
        return TOO_LARGE if size > MAX_RECORD_BYTES else STRAY_QUOTE

    def needs_escapes(self, line: str, row: list[str] | str, width: int) -> bool:
        """Whether the row that was read from this line is wrong, and would be right with backslash escapes."""
        signs = line.count('\\"') + line.count(f"\\{self.separator}")
        if self.escapes or not signs or len(line) > MAX_RECORD_BYTES:
            return False
        whole = not isinstance(row, str) and len(row) >= width and not any(row[width:])
        if whole and (not _is_closed(self.fields(line)) or self.is_well_formed(f"{line}\n".encode())):
            return False
        escaped = self._replace(escapes=True)
        if _is_closed(fields := escaped.fields(line)):
            return len(fields) == width and escaped.is_well_formed(f"{line}\n".encode())
        # The field would go on in the next line. One sign is not enough for that: a Windows path may end in \".
        return signs > 1 and len(fields) <= width and escaped.is_well_formed(f'{line}"\n'.encode())

    def _line(self, lines: Lines) -> str | None:
        """The next line, with those that escaped line breaks join to it."""
        joined, size = [], 0
        while (line := lines.take()) is not None:
            joined.append(line)
            size += len(line) + 1
            if not self.escapes or size > MAX_RECORD_BYTES or (len(line) - len(line.rstrip("\\"))) % 2 == 0:
                break
        return "\n".join(joined) if joined else None


def _is_closed(fields: list[str]) -> bool:
    return not fields[-1].endswith("\n")
