"""Excel's .xlsx workbooks. A sheet gives what it would give as a CSV file, but with its dates and digits whole."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_BYTES, BLOCK_ROWS, Block, Request, listed
from streamadj.io.heading import TOP_ROWS, Fit, fit, note_rows_above, positions, width_of
from streamadj.limits import MAX_RECORD_BYTES, MAX_WORKBOOK_EXPANSION
from streamadj.records.columns import spellings

_LAST_ROW = 1 << 20
"""Of any sheet that Excel can write."""


def is_workbook(archive: zipfile.ZipFile) -> bool:
    names = archive.namelist()
    return "[Content_Types].xml" in names and any(name.startswith("xl/") for name in names)


def read_workbook(file: IO[bytes], archive: zipfile.ZipFile, name: str, request: Request) -> Iterator[Block]:
    import openpyxl  # Its import takes a fifth of a second, which other formats should not pay.

    # The rows are streamed, but a workbook's distinct strings are all held in memory.
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > 2 * MAX_RECORD_BYTES + MAX_WORKBOOK_EXPANSION * file.seek(0, os.SEEK_END):
        raise StreamadjError(
            f"too large: it unpacks to over {MAX_WORKBOOK_EXPANSION} times its size. If that is right, save it as CSV"
        )
    warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and charts, which are not read.
    with _damage():
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        rows = _rows(_sheet(book.worksheets, name, request))
        names, above = list(request.dialect.names), 0
        if not names:
            top = list(islice(rows, TOP_ROWS))
            above = _header_row(top, request)[1] + 1
            names, rows = top[above - 1] if top else [], chain(top[above:], rows)
            note_rows_above(top[: above - 1], names, name, request)
        yield from _blocks(enumerate(rows, above + 1), names, request)


def _sheet(sheets: list[Any], name: str, request: Request) -> Any:
    """The sheet that is named, or else the first that has the wanted columns."""
    titles = [sheet.title for sheet in sheets]
    if wanted := request.dialect.sheet:
        if not (matches := spellings(wanted, titles)):
            raise StreamadjError(f"there is no sheet {wanted!r}; its sheets are {listed(titles)}")
        return sheets[titles.index(matches[0])]
    if not sheets:
        raise StreamadjError("it has no sheet with cells")
    tops = {sheet: top for sheet in sheets if any(map(any, top := list(islice(_rows(sheet), TOP_ROWS))))}
    chosen = max(
        tops,
        key=lambda sheet: (_header_row(tops[sheet], request)[0].certain, sheet.sheet_state == "visible"),
        default=sheets[0],
    )
    if others := listed(sheet.title for sheet in tops if sheet is not chosen):
        request.notes.add(f"Of {name}, the sheet {chosen.title!r} was read, and not {others} (--sheet names another).")
    return chosen


def _header_row(top: list[list[str]], request: Request) -> tuple[Fit, int]:
    best = Fit(False, 0, 0), 0
    for number, row in enumerate(top):
        if not best[0].certain and (score := fit(row, request)) > best[0]:
            best = score, number
    return best


def _blocks(rows: Iterator[tuple[int, list[str]]], names: list[str], request: Request) -> Iterator[Block]:
    found, width = positions(names, request), width_of(names)

    def block(some: list[tuple[int, list[str]]]) -> Block:
        values = {key: pa.array([row[i] or None for _, row in some], pa.string()) for i, key in enumerate(found)}
        return Block(names, values, np.array([number for number, _ in some], np.int64), {}, "row")

    yield block([])
    some, size = [], 0
    for number, row in rows:
        row = row[:width] + [""] * (width - len(row))
        if any(row) and (width == 1 or row != names[:width]):
            some.append((number, [row[i] for i in found.values()]))
            size += sum(map(len, some[-1][1]))
        if len(some) == BLOCK_ROWS or size > BLOCK_BYTES:
            yield block(some)
            some, size = [], 0
    yield block(some)


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state a size that is too small, and the rest would be lost.
    with _damage():
        for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > _LAST_ROW:
                raise ValueError(f"a sheet has more than {_LAST_ROW:,} rows")
            yield ["" if value is None else _spelled(value) for value in row]


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        # Control characters are stored as _x000D_. Those that occur in text are all white space.
        return value.replace("_x000D_", "").strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else str(value).removesuffix(".0")


@contextmanager
def _damage() -> Iterator[None]:
    """openpyxl has no error of its own: a damaged file raises whatever its parsing runs into."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise StreamadjError(f"the workbook cannot be read ({error}); save it again as .xlsx or CSV") from None
