"""The batch forms' arguments as lists. pandas is optional: whoever passes its objects has imported it."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from streamadj.errors import StreamadjError

_LISTERS = ("to_pylist", "to_dicts", "to_list", "tolist")
"""Of Arrow, Polars, pandas and NumPy."""


def pandas_of(values: Any) -> Any:
    """The pandas module, if these are its values."""
    pandas = sys.modules.get("pandas")
    return pandas if pandas and isinstance(values, pandas.Series | pandas.DataFrame) else None


def column_names(values: Any) -> list[Any] | None:
    """The columns of a table of Arrow, pandas or Polars, or of a dict of columns. None for anything else."""
    if isinstance(values, Mapping):
        return list(values)
    if len(getattr(values, "shape", ())) != 2:
        return None
    return next((list(getattr(values, name)) for name in ("column_names", "columns") if hasattr(values, name)), None)


def listed(name: str, values: Any, length: int | None = None) -> list[Any]:
    """A column's values, or a table's rows as dicts. A dict of columns is a table."""
    if isinstance(values, Mapping):
        length = len(listed(name, next(iter(values.values()), ()))) if length is None else length
        columns = {key: listed(f"{name}[{key!r}]", column, length) for key, column in values.items()}
        return [{key: column[row] for key, column in columns.items()} for row in range(length)]
    if pandas_of(values) and values.ndim == 2:
        rows = values.to_dict("records")
    else:
        rows = next((getattr(values, lister)() for lister in _LISTERS if hasattr(values, lister)), values)
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise StreamadjError(f"{name} must have a value for each message, but it is one {type(values).__name__}")
    rows = list(rows)
    if length is not None and len(rows) != length:
        raise StreamadjError(f"{name} has {len(rows):,} values for {length:,} messages")
    return rows


def confounder_rows(z: Any, names: list[str], length: int) -> list[Any]:
    """Each message's z. The columns of a 2-D array are the confounders, in the order of `names`."""
    rows: list[Any] = [None] * length if z is None else listed("z", z, length)
    if rows and isinstance(rows[0], Mapping):  # pandas numbers the columns that have no names.
        return [{str(name): value for name, value in row.items()} if isinstance(row, Mapping) else row for row in rows]
    if not (rows and isinstance(rows[0], list | tuple)):
        return rows
    if any(not isinstance(row, list | tuple) or len(row) != len(names) for row in rows):
        raise StreamadjError(f"z must have one column for each of the confounders {names}")
    return [dict(zip(names, row, strict=True)) for row in rows]
