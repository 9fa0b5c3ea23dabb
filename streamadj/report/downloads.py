"""The files that a page offers for saving. Each is held in its link, so the page needs no script and no other file."""

import base64
import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

Data = Sequence[Mapping[str, Any]]
"""The numbers behind a chart or a table: rows of values by column. None and NaN are empty cells."""


def svg_link(svg: str) -> str:
    """A chart as a file of its own, which has no page to take a font from."""
    return _link("image/svg+xml", svg.replace("<svg ", '<svg font-family="Helvetica, Arial, sans-serif" ', 1))


def csv_link(data: Data) -> str:
    file, columns = io.StringIO(), list(dict.fromkeys(column for row in data for column in row))
    csv.writer(file).writerows([map(_cell, columns), *([_cell(row.get(name)) for name in columns] for row in data)])
    return _link("text/csv", file.getvalue())


def file_name(heading: str) -> str:
    """
    >>> file_name("The label's tie to ../side")
    'the-label-s-tie-to-side'
    """
    return "-".join(re.findall(r"\w+", heading.lower()))[:60]


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isnan(value) else f"{value:z.6g}"
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")):
        return f"'{value}"
    return value


def _link(kind: str, text: str) -> str:
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(text.encode(errors='replace')).decode()}"
