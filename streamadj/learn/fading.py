"""Means and tables of counts that forget."""

from typing import Annotated

from streamadj.compiled import Floats, Record, inlined
from streamadj.limits import MAX_CLASSES, MAX_VALUES

PerClass = Annotated[Floats, MAX_CLASSES]
PerValue = Annotated[Floats, MAX_VALUES]
Cells = Annotated[Floats, MAX_VALUES, MAX_CLASSES]


class Mean(Record):
    total: float  # The fading sum of weight · value.
    weight: float  # The fading sum of weights.


@inlined
def add(mean: Mean, value: float, weight: float, memory: float) -> None:
    """Take a value into a mean of about the last `memory` ones."""
    kept = 1 - 1 / memory
    mean.total = kept * mean.total + weight * value
    mean.weight = kept * mean.weight + weight


@inlined
def mean_or(mean: Mean, otherwise: float) -> float:
    return mean.total / mean.weight if mean.weight > 0 else otherwise


def mean_of(mean: Mean) -> float | None:
    return mean.total / mean.weight if mean.weight > 0 else None


@inlined
def count(counts: Floats, outcomes: int, outcome: int, weight: float, kept: float) -> None:
    for k in range(outcomes):
        counts[k] *= kept
    counts[outcome] += weight


@inlined
def pour(source: Floats, target: Floats, values: int, classes: int) -> None:
    """Add one table of cells to another."""
    for z in range(values):
        for y in range(classes):
            target[z, y] += source[z, y]


@inlined
def fade(cells: Floats, values: int, classes: int, kept: float) -> None:
    for z in range(values):
        for y in range(classes):
            cells[z, y] *= kept
