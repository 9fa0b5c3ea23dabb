"""The Arrow types that pandas and Polars write for categories and periods, as plain values."""

import re

import numpy as np
import pyarrow as pa

_PERIOD = "pandas.period"
_UNITS = {"Y-DEC": "Y", "A-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}
"""NumPy's unit for each of pandas' frequencies. Both count from 1970."""


def unpacked(column: pa.Array) -> pa.Array:
    """The values of a dictionary, and the starts of periods. Any other column is left as it is."""
    if pa.types.is_dictionary(column.type):
        values = column.dictionary
        # Arrow cannot take from string views, in which Polars keeps its categories.
        return (values.cast(pa.large_string()) if pa.types.is_string_view(values.type) else values).take(column.indices)
    if getattr(column.type, "extension_name", None) == _PERIOD:
        return _starts(column.storage, column.type.freq)
    return column


def of_field(column: pa.Array, field: pa.Field) -> pa.Array:
    """Without pandas, periods arrive as whole numbers, and only their field says what they count."""
    about = {key.decode(errors="replace"): value for key, value in (field.metadata or {}).items()}
    if about.get("ARROW:extension:name") == _PERIOD.encode() and column.type == pa.int64():
        frequency = re.search(rb'"freq": *"([\w-]+)"', about.get("ARROW:extension:metadata", b""))
        return _starts(column, frequency[1].decode() if frequency else "")
    return column


def _starts(counts: pa.Array, frequency: str) -> pa.Array:
    """A period of another length is spelled out, so that it serves as a category and is refused as a time.

    Examples
    --------
    >>> _starts(pa.array([648, None]), "M").to_pylist(), _starts(pa.array([2817]), "W-SUN").to_pylist()
    (['2024-01-01', None], ['period 2817 of W-SUN'])
    """
    numbers = np.asarray(counts.fill_null(0))
    if unit := _UNITS.get(frequency):
        spelled = np.datetime_as_string(numbers.astype(f"M8[{unit}]").astype("M8[s]"), "auto").tolist()
    else:
        spelled = [f"period {number} of {frequency}" for number in numbers.tolist()]
    return pa.array(spelled, pa.string(), mask=np.asarray(counts.is_null()))
