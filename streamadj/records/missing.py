"""What counts as no value at all, in the Python estimators."""

from typing import Any


def is_missing(value: Any) -> bool:
    """
    >>> [is_missing(value) for value in (None, float("nan"), " ", 0, "NA")]
    [True, True, True, False, False]
    """
    if isinstance(value, str):
        return not value.strip()
    # NaN differs from itself, and pandas' NA answers the comparison with NA.
    return value is None or str(value == value) != "True"
