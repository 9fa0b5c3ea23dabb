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


def listed(name: str, values: Any, length: int | None = None) -> list[Any]:
    """A column's values, or a table's rows as dicts. A dict of columns is a table."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise StreamadjError(f"{name} must have a value for each message, but it is one {type(values).__name__}")
    if isinstance(values, Mapping):
        length = len(listed(name, next(iter(values.values()), ()))) if length is None else length
        columns = {key: listed(f"{name}[{key!r}]", column, length) for key, column in values.items()}
        return [{key: column[row] for key, column in columns.items()} for row in range(length)]
    if pandas_of(values) and values.ndim == 2:  # type: ignore[attr-defined]
        rows = values.to_dict("records")  # type: ignore[attr-defined]
    else:
        rows = next((getattr(values, lister)() for lister in _LISTERS if hasattr(values, lister)), values)
    rows = list(rows)
    if length is not None and len(rows) != length:
        raise StreamadjError(f"{name} has {len(rows):,} values for {length:,} messages")
    return rows
