"""What an experiment leaves in its folder."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from streamadj.atomic import replacing
from streamadj.report.page import Page

Cell = str | int | float | None
Row = Mapping[str, Cell]
"""An experiment's own keys, then ``method``, ``metric`` and ``value``, and perhaps ``low``, ``high`` and ``note``."""

_LAST = ("method", "metric", "value", "low", "high", "note")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_results(folder: Path, rows: Sequence[Row], page: Page) -> None:
    """Write results.csv and report.html. A gap is a row with no value and a note that says why."""
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "results.csv", rows)
    page.write(folder / "report.html")


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    keys = dict.fromkeys(key for row in rows for key in row if key not in _LAST)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*keys, *_LAST])
        writer.writeheader()
        writer.writerows({key: _spell(cell) for key, cell in row.items()} for row in rows)


def _spell(cell: Cell) -> Cell:
    """A cell as it is written. An apostrophe keeps a spreadsheet from running text as a formula.

    >>> _spell("=1+1"), _spell(-1 / 3), _spell(math.nan)
    ("'=1+1", '-0.333333', None)
    """
    if isinstance(cell, float):
        return None if math.isnan(cell) else f"{cell:z.6g}"
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell
