"""Finding the header among the top rows of a CSV file or a sheet."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from streamadj.io.blocks import Request
from streamadj.records.columns import fold, is_content, spellings
from streamadj.records.fields import the_one

TOP_ROWS = 50
"""Those among which the header is looked for."""
_SURVEY_MARKS = ('{"ImportId":', "Open-Ended Response")
"""Of Qualtrics and SurveyMonkey."""


class Fit(NamedTuple):
    """How much a row looks like the header. The greater is the likelier."""

    certain: bool
    named: int
    filled: int
    """Failing any wanted name, an error should list a row that is more like a header than a title."""


def fit(row: Sequence[str], request: Request) -> Fit:
    """The header is the first row that has the named columns.

    Messages and their labels may be in separate files, so a text or a label with one more column is enough.
    """
    names = set(map(fold, set(row)))
    found = {key for key, name in request.wanted.items() if fold(name) in names}
    needed = request.wanted.keys() - request.optional
    whole = found >= needed if needed else len(found) > 1
    enough = len(found) > 1 and ("label" in found or any(map(is_content, found)))
    return Fit(bool(found) and (whole or enough), len(found), 0 if found else min(sum(map(bool, row)), 3))


def note_rows_above(above: Iterable[Sequence[str]], header: Sequence[str], file: str, request: Request) -> None:
    """A title is passed over in silence, but not what looks like rows of the table."""
    width = sum(map(bool, header))
    if fit(header, request).named and (rows := sum(sum(map(bool, row)) >= max(width, 2) for row in above)) > 1:
        request.notes.add(f"{file} has {rows} rows above its header, which were not read.")


def further_headers(below: Sequence[Sequence[str]], header: Sequence[str], file: str, request: Request) -> int:
    """How many of the rows under the header belong to it. Survey tools put the questions and their codes there.

    Examples
    --------
    >>> below = [["Start Date", "Response ID", "How was it?"], ["2024-03-01", "R_1", "fine"]]
    >>> further_headers(below, ["StartDate", "ResponseId", "Q1"], "a.csv", Request({}))
    1
    """

    def belongs(row: Sequence[str]) -> bool:
        echoes = sum(bool(name) and fold(name) == fold(cell[:200]) for name, cell in zip(header, row, strict=False))
        return any(cell.startswith(_SURVEY_MARKS) for cell in row) or (row is below[0] and echoes > 1)

    rows = max((number for number, row in enumerate(below, 1) if belongs(row)), default=0)
    if rows:
        request.notes.add(f"The header of {file} takes {rows + 1} rows, of which the first names the columns.")
    return rows


def positions(names: Sequence[str], request: Request) -> dict[str, int]:
    """Where each wanted column is in a header, if it is there."""
    matches = {key: spellings(name, names) for key, name in request.wanted.items()}
    return {key: names.index(the_one(request.wanted[key], some)) for key, some in matches.items() if some}


def width_of(names: Sequence[str]) -> int:
    """The number of columns, without those that a trailing separator adds."""
    return max((i + 1 for i, name in enumerate(names) if name), default=1)
