"""Pearson's r between "y is this class" and "z is this value", from a table of cells."""

import math

import numpy as np

from streamadj.compiled import Floats, kernel

LEAST_VARIANCE = 1e-12


@kernel
def correlate(cells: Floats, values: int, classes: int, out: Floats) -> None:
    """r = (p(y,z) − p(y)·p(z)) / √(p(y)·(1 − p(y))·p(z)·(1 − p(z))) for every cell; NaN where y or z is constant."""
    total = 0.0
    for y in range(classes):
        of_class = 0.0
        for z in range(values):
            of_class += cells[z, y]
        out[values - 1, y] = of_class  # The last row holds the margin until it is written itself.
        total += of_class
    total = total or 1.0
    for z in range(values):
        pz = 0.0
        for y in range(classes):
            pz += cells[z, y] / total
        for y in range(classes):
            py = out[values - 1, y] / total
            variance = py * (1 - py) * pz * (1 - pz)
            r = (cells[z, y] / total - py * pz) / math.sqrt(variance) if variance > LEAST_VARIANCE else math.nan
            out[z, y] = 1.0 if r > 1 else -1.0 if r < -1 else r


def correlations(cells: Floats) -> Floats:
    """r for every cell of a table of counts.

    >>> correlations(np.array([[9.0, 1.0], [1.0, 9.0]])).round(2).tolist()
    [[0.8, -0.8], [-0.8, 0.8]]
    """
    out = np.empty(cells.shape)
    correlate(cells, len(cells), cells.shape[1], out)
    return out
