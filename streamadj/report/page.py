"""A report's parts, and their rendering. Every string in them is shown as text, never as markup."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from streamadj import __version__
from streamadj.atomic import replacing
from streamadj.io.encoders import Rows, csv_pieces, flat

MISSING = "–"


class Chart(NamedTuple):
    """A drawing by `streamadj.report.charts`, what it shows for those who cannot see it, and its numbers."""

    svg: str
    description: str
    data: Rows
    narrow_svg: str
    """The same for a small screen."""
    narrow_aspect: float


class Value(NamedTuple):
    """A table's cell that is more than a string."""

    text: str
    detail: str = ""
    """In small print, such as an interval."""
    strong: bool = False
    bar: float | None = None
    """From -1 to 1: the length of a bar from the middle of the cell."""
    shade: float = 0.0
    """From 0 to 1: how dark the cell is."""


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Value]]
    names: int = 1
    """How many columns, from the left, hold words rather than figures."""
    caption: str = ""
    data: Rows = ()
    """The unrounded figures, for a table that is worth saving as CSV."""
    matrix: bool = False
    """Whether its columns are alike, and so keep their places on a small screen."""


class Tile(NamedTuple):
    """A headline figure."""

    label: str
    value: str
    detail: str = ""


class Section(NamedTuple):
    heading: str
    text: str
    blocks: Sequence[Chart | Table] = ()


@dataclass(frozen=True)
class Page:
    """A report. It opens with its findings, in plain sentences, and ends with the facts needed to repeat it.

    Examples
    --------
    >>> "1 &lt; 2" in Page("Order", findings=["1 < 2"]).html()
    True
    """

    title: str
    findings: Sequence[str]
    sections: Sequence[Section] = ()
    subtitle: str = ""
    warnings: Sequence[str] = ()
    """Reasons to doubt the findings, which are shown before them."""
    note: str | None = None
    tiles: Sequence[Tile] = ()
    facts: Mapping[str, str] = field(default_factory=dict)

    def html(self) -> str:
        templates = Environment(
            loader=PackageLoader("streamadj.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.tests["chart"] = lambda block: isinstance(block, Chart)
        templates.filters.update(csv_link=csv_link, svg_link=svg_link, file_name=file_name)
        return templates.get_template("page.html").render(page=self, version=__version__)

    def write(self, path: str | Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.html(), encoding="utf-8", errors="replace")


def percent(share: float | None) -> str:
    """
    >>> percent(0.8125), percent(None)
    ('81.2%', '–')
    """
    return MISSING if share is None else f"{share:.1%}"


def signed(number: float | None, digits: int = 2) -> str:
    """
    >>> signed(-0.5), signed(-0.001)
    ('−0.50', '+0.00')
    """
    return MISSING if number is None else f"{number:+z.{digits}f}".replace("-", "−")


def svg_link(svg: str) -> str:
    """A chart as a file of its own, which has no page to take a font from."""
    styled = svg.replace("<svg ", '<svg font-family="Helvetica, Arial, sans-serif" ', 1)
    return _link("image/svg+xml", styled.encode(errors="replace"))


def csv_link(data: Rows) -> str:
    rows = flat(data)
    return _link("text/csv", b"".join(csv_pieces([rows], rows.schema)))


def file_name(heading: str) -> str:
    """
    >>> file_name("The label's r with ../side")
    'the-label-s-r-with-side'
    """
    return "-".join(re.findall(r"\w+", heading.lower()))[:60]


def _link(kind: str, content: bytes) -> str:
    """A file to save is held in its link, so the page needs no script and no other file."""
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(content).decode()}"
