"""Vectors, from the forms in which files and Python hold them to lists of single-precision numbers."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.limits import MAX_VECTOR
from streamadj.records.batch import VECTOR
from streamadj.records.fields import Values, as_list
from streamadj.records.missing import is_missing

_NONE = np.zeros(0)
_ONE_OR_SEVERAL = re.compile(r"[-+]?\d+(,\d+|([,. ]\d{3})*[, ]\d{3}(\.\d+)?|([. ]\d{3})+,\d+)|\([\d.,]+\)")
"""A number with a decimal comma or with its thousands marked, or an accountant's negative one, may be a list too."""
_decode = msgspec.json.Decoder(list[float]).decode


def as_vectors(values: Values, name: str, bad: dict[int, str]) -> pa.Array:
    """One column as lists. A single number is a list of one, and an empty list is missing.

    Examples
    --------
    >>> bad = {}
    >>> as_vectors([[1, 2], "[3. 4.]", 5, None, [float("inf")]], "v", bad).to_pylist()[:4], bad
    ([[1.0, 2.0], [3.0, 4.0], [5.0], None], {4: "bad vector: 'v' holds a null, a NaN or an infinity"})
    """
    numbers, lengths = _typed(values) or _one_by_one(as_list(values), name, bad)
    with np.errstate(over="ignore"):
        numbers = numbers.astype(np.float32, copy=False)
    for row in np.unique(np.cumsum(lengths).searchsorted(np.flatnonzero(~np.isfinite(numbers)), "right")).tolist():
        bad.setdefault(row, f"bad vector: {name!r} holds a null, a NaN or an infinity")
    return as_lists(numbers, lengths)


def joined(columns: Mapping[str, pa.Array], bad: dict[int, str]) -> pa.Array:
    """The columns of `as_vectors`, by name, end to end. A row must have all of them or none."""
    lengths = np.array([_lengths(column) for column in columns.values()])
    total, names = lengths.sum(axis=0), list(columns)
    for row in np.flatnonzero((total > 0) & (lengths == 0).any(axis=0)).tolist():
        bad.setdefault(row, f"bad vector: {names[lengths[:, row].argmin()]!r} is missing, but its other parts are not")
    for row in np.flatnonzero(total > MAX_VECTOR).tolist():
        bad.setdefault(row, f"bad vector: it has {total[row]:,} numbers, and the limit is {MAX_VECTOR:,}")
    if len(columns) == 1:
        return columns[names[0]]
    rows = np.concatenate([np.repeat(np.arange(len(total)), some) for some in lengths])
    numbers = np.concatenate([column.flatten().to_numpy() for column in columns.values()])
    return as_lists(numbers[np.argsort(rows, kind="stable")], total)


def refuse_odd_lengths(cells: Mapping[str, pa.Array], usual: dict[str, int], bad: dict[int, str]) -> None:
    """The commonest length in a column's first block goes into ``usual``. A model would go by its first vector."""
    for part, column in cells.items():
        if column.type == VECTOR and (lengths := _lengths(column)).any():
            length = usual.setdefault(part, int(np.bincount(lengths[lengths > 0]).argmax()))
            for row in np.flatnonzero((lengths > 0) & (lengths != length)).tolist():
                bad.setdefault(row, f"bad vector: it has {lengths[row]:,} numbers, where most have {length:,}")


def _lengths(column: pa.Array) -> NDArray[np.int64]:
    return np.asarray(pc.list_value_length(column).fill_null(0), np.int64)


def as_lists(numbers: NDArray[np.float32], lengths: NDArray[np.int64]) -> pa.Array:
    """The numbers cut into lists of these lengths. One of no length is missing."""
    offsets = pa.array(np.append(0, np.cumsum(lengths)), pa.int32())
    return pa.ListArray.from_arrays(offsets, pa.array(numbers), VECTOR, mask=pa.array(lengths == 0))


def _typed(column: Values) -> tuple[NDArray[Any], NDArray[np.int64]] | None:
    """All the numbers and each row's count of them, if Arrow holds them as numbers."""
    if not isinstance(column, pa.Array):
        return None
    if isinstance(column, pa.ExtensionArray):  # Such as a tensor.
        column = column.storage
    is_list = isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray)
    numbers = column.flatten() if is_list else column
    if not (pa.types.is_floating(numbers.type) or pa.types.is_integer(numbers.type)):
        return None
    numbers = numbers.to_numpy(zero_copy_only=False)
    if is_list:
        return numbers, _lengths(column)
    present = ~np.isnan(numbers)
    return numbers[present], present.astype(np.int64)


def _one_by_one(values: Sequence[Any], name: str, bad: dict[int, str]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    rows = []
    for row, value in enumerate(values):
        try:
            rows.append(_numbers(value))
        except (TypeError, ValueError, OverflowError):
            cut = isinstance(value, str) and "..." in value
            cause = "was cut short with '...'; write it as JSON" if cut else "must be written as -1234.5 or [0.5, -1]"
            bad.setdefault(row, f"bad vector: {name!r} {cause}")
            rows.append(_NONE)
    return np.concatenate([_NONE, *rows]), np.fromiter(map(len, rows), np.int64, len(rows))


def _numbers(value: Any) -> NDArray[np.float64]:
    if isinstance(value, str):
        value = _written(value.strip())
    elif not hasattr(value, "__len__") and is_missing(value):
        return _NONE
    numbers = np.array(value, np.float64, ndmin=1)
    if numbers.ndim > 1:
        raise ValueError
    return numbers


def _written(text: str) -> Sequence[Any]:
    """JSON, or else numbers as NumPy and PostgreSQL print them."""
    with suppress(msgspec.DecodeError):
        return _decode(text)
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if _ONE_OR_SEVERAL.fullmatch(text):
        raise ValueError
    return text.strip("[]{}()").replace(",", " ").split()
