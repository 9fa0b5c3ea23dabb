"""Excel's .xlsx workbooks. A sheet gives what it would give as a CSV file, but with its dates and digits whole."""

import functools
import os
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date, datetime, time
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_BYTES, Block, Request, gathered, listed
from streamadj.io.heading import TOP_ROWS, Fit, fit, further_headers, note_rows_above, positions, width_of
from streamadj.io.spreadsheet import as_meant, like_missing
from streamadj.limits import MAX_RECORD_BYTES, MAX_WORKBOOK_EXPANSION
from streamadj.records.columns import several, spellings

_LAST_ROW = 1 << 20
"""Of any sheet that Excel can write."""
_UNCOMPUTED = "\0="
"""Stands for a formula that has no stored value."""
_NO_VALUE = "no value: {!r} is a formula that was never computed; open the workbook in a spreadsheet and save it"
_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")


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
    with ExitStack() as stack:

        @functools.cache
        def book(computed: bool) -> Any:
            """openpyxl gives either the formulas or their stored values."""
            with _damage():
                opened = openpyxl.load_workbook(file, read_only=True, data_only=computed, keep_links=False)
            return stack.enter_context(closing(opened))

        titles = _chosen(book, name, request)
        for title in titles:
            rows, names, above = _rows(book, title), list(request.dialect.column_names), 0
            if not names:
                top = list(islice(rows, TOP_ROWS))
                above = _header_row(top, request)[1] + 1
                names = top[above - 1] if top else []
                note_rows_above(top[: above - 1], names, name, request)
                above += further_headers(top[above : above + 3], names, name, request)
                rows = chain(top[above:], rows)
            if len(titles) > 1 and not fit(names, request).certain:
                raise StreamadjError(f"the sheet {title!r} lacks some of the columns; it has {listed(names)}")
            unit = f"sheet {title!r}, row" if len(titles) > 1 else "row"
            yield from _blocks(enumerate(rows, above + 1), names, unit, name, request)


def _chosen(book: Callable[[bool], Any], name: str, request: Request) -> list[str]:
    """The sheets that are named, or else the one that has the wanted columns."""
    sheets = {sheet.title: sheet for sheet in book(False).worksheets}
    named = several(request.dialect.sheet or ())
    for wanted in (wanted for wanted in named if not spellings(wanted, sheets)):
        raise StreamadjError(f"there is no sheet {wanted!r}; its sheets are {listed(sheets)}")
    if named:
        return list(dict.fromkeys(spellings(wanted, sheets)[0] for wanted in named))
    if not sheets:
        raise StreamadjError("it has no sheet with cells")
    tops = {title: top for title in sheets if any(map(any, top := list(islice(_rows(book, title), TOP_ROWS))))}
    ranks = {
        title: (_header_row(top, request)[0].certain, sheets[title].sheet_state == "visible")
        for title, top in tops.items()
    }
    best = [title for title in ranks if ranks[title] == max(ranks.values())] or list(sheets)
    if len(best) > 1 and ranks.get(best[0], [False])[0]:  # One may go on where another ends, or be a copy of it.
        raise StreamadjError(f"the sheets {listed(best)} all have the columns; name each one to read with --sheet")
    if others := listed(title for title in tops if title != best[0]):
        request.notes.add(f"Of {name}, the sheet {best[0]!r} was read, and not {others} (--sheet names others).")
    return best[:1]


def _header_row(top: list[list[str]], request: Request) -> tuple[Fit, int]:
    best = Fit(False, 0, 0), 0
    for number, row in enumerate(top):
        if not best[0].certain and (score := fit(row, request)) > best[0]:
            best = score, number
    return best


def _blocks(
    rows: Iterator[tuple[int, list[str]]], names: list[str], unit: str, file: str, request: Request
) -> Iterator[Block]:
    found, width = positions(names, request), width_of(names)

    def fitted(row: list[str]) -> list[str]:
        if any(row[width:]):
            request.notes.add(f"{file} has cells to the right of its header, which were not read; give them a name.")
        return row[:width] + [""] * (width - len(row))

    even = ((number, fitted(row)) for number, row in rows)
    filled = ((number, row) for number, row in even if any(row) and (width == 1 or row != names[:width]))
    for some in chain([[]], gathered(filled, BLOCK_BYTES, lambda item: sum(map(len, item[1])) + 8 * width)):
        cells, bad = {key: pa.array([row[i] for _, row in some], pa.string()) for key, i in found.items()}, {}
        for key, column in cells.items():
            for row in np.flatnonzero(pc.equal(column, _UNCOMPUTED)).tolist():
                bad[row] = _NO_VALUE.format(names[found[key]])
            if key in request.nullable and (missing := like_missing(column)).true_count:
                cells[key] = pc.if_else(missing, "", column)
                request.missing[key] += missing.true_count
        yield Block(names, as_meant(cells), np.array([number for number, _ in some], np.int64), bad, unit)


def _rows(book: Callable[[bool], Any], title: str) -> Iterator[list[str]]:
    """The sheet's rows. It is read a second time, for the stored values, only from the first formula on."""
    stored = None
    with _damage():
        for number, row in enumerate(_cells(book(False)[title], 1), 1):
            if number > _LAST_ROW:
                raise ValueError(f"a sheet has more than {_LAST_ROW:,} rows")
            if stored is None and any(cell.data_type == "f" for cell in row):
                stored = _cells(book(True)[title], number)
            pairs = zip(row, next(stored) if stored else row, strict=True)
            yield [_spelled(kept.value, cell.data_type == "f" and kept.data_type == "n") for cell, kept in pairs]


def _cells(sheet: Any, first: int) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs state a size that is too small, and the rest would be lost.
    yield from sheet.iter_rows(min_row=first)


def _spelled(value: Any, is_formula: bool) -> str:
    if value is None:
        return _UNCOMPUTED if is_formula else ""
    if isinstance(value, str):
        return _ESCAPES.sub(_unescaped, value).replace("\r\n", "\n").strip()
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else str(value).lower().removesuffix(".0")


def _unescaped(escapes: re.Match[str]) -> str:
    """A workbook stores a character that XML forbids as _x000D_, in units of UTF-16."""
    return bytes.fromhex(re.sub("_x?", "", escapes[0])).decode("utf-16-be", errors="replace")


@contextmanager
def _damage() -> Iterator[None]:
    """openpyxl has no error of its own: a damaged file raises whatever its parsing runs into."""
    try:
        yield
    except (MemoryError, StreamadjError):
        raise
    except Exception as error:
        raise StreamadjError(f"the workbook cannot be read ({error}); save it again as .xlsx or CSV") from None
