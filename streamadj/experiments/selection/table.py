"""From columns of text to the numbers that the comparison takes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.errors import StreamadjError
from streamadj.limits import MAX_LEVELS
from streamadj.mixtures.gaussians import Floats, Indices
from streamadj.mixtures.rows import MAX_CLASSES, UNLABELLED, check_magnitudes, check_sizes, standardised, units
from streamadj.mixtures.weights import Flags
from streamadj.records.categories import category_key
from streamadj.records.check import FALSE, TRUE
from streamadj.records.numbering import BLANK, categories

LEAST_ROWS = 20
"""With a label, on either side of the selection."""
NO_NUMBER = ("na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$"
_LIKE_A_NUMBER = r"^[-+−($€£\s]*\d[\d.,'’\s\x{a0}\x{202f}]*(e[-+]?\d+)?[%)$€£]?$"


@dataclass(frozen=True)
class Rows:
    """Standardised features, each row's class number or UNLABELLED, and whether its label may be learned from."""

    features: Floats
    labels: Indices
    selected: Flags
    classes: Sequence[str]
    names: Sequence[str]

    @classmethod
    def of(cls, features: Mapping[str, Floats], label: pa.ChunkedArray, selected: Flags) -> "Rows":
        """Rows from a column or a block of columns for each feature. A row without a label is not selected."""
        classes, codes = categories(label)
        labels = np.where(codes == BLANK, UNLABELLED, codes)
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise StreamadjError(f"the label needs from 2 to {MAX_CLASSES} classes, but it has {len(classes)}")
        selected = selected & (labels != UNLABELLED)
        if (count := selected.sum()) < LEAST_ROWS:
            raise StreamadjError(f"{count} rows are selected and have a label; the comparison needs {LEAST_ROWS}")
        if (count := (labels[~selected] != UNLABELLED).sum()) < LEAST_ROWS:
            raise StreamadjError(
                f"{count} rows have a label without being selected; the comparison needs {LEAST_ROWS}, "
                "as it hides their labels and scores each method against them"
            )
        raw = np.column_stack(list(features.values())).astype(float)
        check_sizes(raw.shape[1], len(classes))
        check_magnitudes(raw)
        return cls(standardised(raw, *units(raw)), labels, selected, classes, list(features))


def among(column: pa.ChunkedArray, *values: str) -> Flags:
    names, codes = categories(column)
    return np.isin(codes, [i for i, name in enumerate(names) if category_key(name) in map(category_key, values)])


def flags(column: pa.ChunkedArray, name: str, value: str | None) -> Flags:
    """Where the column has that value or, without one, says yes. A blank says no."""
    names, _ = categories(column)
    shown = ", ".join(map(repr, names[:8]))
    if value is not None and category_key(value) not in map(category_key, names):
        raise StreamadjError(f"no row has {value!r} in the column {name!r}, which has {shown or 'only blanks'}")
    if value is None and not set(map(category_key, names)) <= {*TRUE, *FALSE}:
        raise StreamadjError(f"the column {name!r} has {shown}, not true and false; give --selected {name}=VALUE")
    return among(column, *(TRUE if value is None else [value]))


def numbers(column: pa.ChunkedArray, name: str, remedy: str = "") -> Floats:
    """The column's numbers, with NaN where one is missing."""
    cells = _without_gaps(column)
    if len(odd := cells.filter(pc.invert(pc.match_substring_regex(cells, _NUMBER)))):
        row = pc.index(cells, odd[0]).as_py()
        raise StreamadjError(
            f"row {row + 1} has {column[row].as_py()!r} in the column {name!r}, which is no plain number; "
            f"write numbers as 1234.5{remedy}"
        )
    return np.asarray(cells.cast(pa.float64()).to_numpy())


def feature(column: pa.ChunkedArray, name: str, categorical: bool) -> Floats:
    """Numbers if most cells look like them, and else a column of 0 and 1 for each category but the commonest."""
    share = pc.mean(pc.match_substring_regex(_without_gaps(column), _LIKE_A_NUMBER)).as_py()
    if share is None:
        raise StreamadjError(f"the column {name!r} has no values")
    if share > 0.5 and not categorical:
        return numbers(column, name, f", or give --categorical {name} instead")
    _, codes = categories(column)
    common = [code for code, _ in Counter(codes.tolist()).most_common()]
    if len(common) <= MAX_LEVELS:
        return np.equal.outer(codes, common[1:]).astype(float)
    pooled = ~np.isin(codes, common[: MAX_LEVELS - 1])
    return np.column_stack([np.equal.outer(codes, common[1 : MAX_LEVELS - 1]), pooled]).astype(float)


def _without_gaps(column: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = pc.utf8_lower(column)
    return pc.if_else(pc.is_in(cells, pa.array(NO_NUMBER)), None, cells)
