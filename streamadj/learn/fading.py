"""Means and tables of counts that forget."""

from streamadj.compiled import Floats, Record, inlined, layout
from streamadj.limits import MAX_CLASSES, MAX_VALUES

CELLS = ("f8", (MAX_VALUES, MAX_CLASSES))
MEAN = layout(total="f8", weight="f8")


@inlined
def add(mean: Record, value: float, weight: float, memory: float) -> None:
    """Take a value into a mean of about the last `memory` ones."""
    kept = 1 - 1 / memory
    mean.total = kept * mean.total + weight * value
    mean.weight = kept * mean.weight + weight


@inlined
def mean_or(mean: Record, otherwise: float) -> float:
    return mean.total / mean.weight if mean.weight > 0 else otherwise


def mean_of(mean: Record) -> float | None:
    return float(mean.total / mean.weight) if mean.weight > 0 else None


@inlined
def count(counts: Floats, outcomes: int, outcome: int, weight: float, kept: float) -> None:
    for k in range(outcomes):
        counts[k] *= kept
    counts[outcome] += weight


@inlined
def fade(cells: Floats, values: int, classes: int, kept: float) -> None:
    for z in range(values):
        for y in range(classes):
            cells[z, y] *= kept
