"""The account of bad rows, and of values that may be meant as missing."""

from collections import Counter
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from streamadj.errors import StreamadjError
from streamadj.io.blocks import Notes
from streamadj.records.batch import KEPT
from streamadj.records.check import kind_of
from streamadj.records.columns import Columns, several

EXAMPLES = 5
"""Rows of each kind whose place is kept."""

_LIKE_MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
"""As R, spreadsheets, pandas and databases write a missing value."""
_OTHER_MEANING = "A column called id, time or author that means something else is ignored with, say, --time ''"


class Skipped:
    """How many rows were skipped for each kind of reason, and where the first few are."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: list[tuple[str, str]] = []
        """Places and reasons."""

    def __len__(self) -> int:
        return self.counts.total()

    def add(self, place: str, reason: str) -> None:
        self.counts[kind_of(reason)] += 1
        if self.counts[kind_of(reason)] <= EXAMPLES:
            self.examples.append((place, reason))

    def none_usable(self) -> StreamadjError:
        """The error for an input in which every row is bad."""
        place, reason = self.examples[0]
        remedy = f". {_OTHER_MEANING}" if kind_of(reason) == "bad time" else ""
        return StreamadjError(f"no row can be used. The first is {place}: {reason}{remedy}")


def note_missing_values(
    cells: Mapping[str, pa.Array], columns: Columns, tentative: Collection[str], notes: Notes
) -> None:
    """NA may be North America, so it stays a value unless the user says otherwise."""
    named = {spelling.strip().lower() for spelling in several(columns.missing)}
    for part, column in cells.items():
        if column.type != pa.string() or part.startswith(KEPT) or part in tentative:
            continue
        short = pc.unique(column.filter(pc.less_equal(pc.binary_length(column), max(map(len, _LIKE_MISSING)))))
        for spelling in short.filter(pc.is_in(short, pa.array(_LIKE_MISSING))).to_pylist():
            if spelling.lower() not in named:
                notes.add(
                    f"{spelling} in the column {columns.sources[part]!r} was taken as a "
                    f"{'class' if part == 'label' else 'value'}; if it stands for none, give --missing '{spelling}'."
                )
