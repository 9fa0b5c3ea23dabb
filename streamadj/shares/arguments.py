"""What the command and the function check alike, before they load the engine."""

from collections.abc import Sequence

import msgspec

from streamadj.errors import StreamadjError
from streamadj.records.columns import Columns, fold

COLUMNS = ("period", "class", "messages", "labels", "share", "low", "high", "basis")
"""Of the table. Those of the groups come after the first."""

NO_CLASS = "no message has a label, so there are no classes to count; name the column of labels, or load a model"


def with_groups(columns: Columns, by: Sequence[str]) -> Columns:
    """The columns, reading those of the groups as confounders are read. The engine passes over those."""
    for name in by:
        if name in COLUMNS:
            raise StreamadjError(f"cannot group by {name!r}: the table of shares has a column of that name; rename it")
        if fold(name) in map(fold, ("", columns.label or "", *columns.texts)):
            raise StreamadjError(f"cannot group by {name!r}: name a column other than the label and the text")
    if not columns.time:
        raise StreamadjError("shares are given by period, so they need the column of times")
    return msgspec.structs.replace(columns, confounders=tuple(dict.fromkeys([*columns.confounders, *by])))
