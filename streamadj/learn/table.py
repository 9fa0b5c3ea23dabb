"""Every head's word weights, side by side in one hashed table, and their AdaGrad steps.

A feature's row is made of blocks of one cache line each: eight columns' weights, then their sums of squared gradients.
The table never grows. When the heads need more columns, rows merge two by two and become twice as wide. While there is
a lone column, a row is just its two numbers, and seven eighths of the table stay untouched.
"""

import math
from typing import Annotated

import numpy as np

from streamadj.compiled import Floats, Record, Unsaved, inlined, kernel, signed, single, unsigned
from streamadj.features.bag import Bag
from streamadj.features.lanes import LANES, load, prefetch, spread, sqrt, store
from streamadj.limits import MAX_CANDIDATES, MAX_CLASSES, MAX_CONFOUNDERS, MAX_VALUES

RATE = 1.0
FIRST_SQUARE = 0.001
"""Where a sum of squared gradients starts."""
WELL_KNOWN = 0.05
"""The sum of squared gradients from which a feature counts as fully familiar."""

BLOCK = 2 * LANES
LONE_ROW = 2
BLOCK_BYTES = 4 * BLOCK
MAX_COLUMNS = (1 + MAX_CANDIDATES) * MAX_CLASSES + MAX_CONFOUNDERS * MAX_VALUES + LANES


class Grid(Record):
    """How the table is divided, and what passes between it and the heads. The weights are an array of their own."""

    columns: int  # In use.
    row_blocks: int  # Blocks in a feature's row.
    shift: int  # A feature's row is its hash without this many low bits.
    scores: Unsaved[Annotated[Floats, "f4", MAX_COLUMNS]]  # By column, of the bag that was scored last.
    familiarity: Unsaved[float]  # From 0 to 1: how much the first column has learned of that bag's features.
    errors: Unsaved[Annotated[Floats, "f4", MAX_COLUMNS]]  # By column: the heads write them, and `step` uses them up.


def allocate(megabytes: float) -> Floats:
    """The largest table of zeros that fits, with its blocks on cache lines."""
    blocks = 1 << int(megabytes * 2**20 // BLOCK_BYTES).bit_length() - 1
    memory = np.zeros((blocks + 1) * BLOCK, np.float32)
    start = -memory.ctypes.data % BLOCK_BYTES // memory.itemsize
    return memory[start : start + blocks * BLOCK]


def start(grid: Grid, table: Floats, columns: int) -> None:
    """Lay out an empty table for the columns that two classes and two-valued confounders will need."""
    grid.columns = columns
    grid.row_blocks = 1 << ((columns - 1) // LANES).bit_length()
    grid.shift = 33 - int(len(table) // BLOCK // grid.row_blocks).bit_length()


@inlined
def _width(grid: Grid) -> int:
    return LONE_ROW if grid.columns == 1 else grid.row_blocks * BLOCK


@inlined
def _row(bag: Bag, i: int, shift: int, width: int) -> int:
    return (signed(bag.hashes[unsigned(i)]) >> shift) * width


@kernel
def fetch(grid: Grid, table: Floats, bag: Bag) -> None:
    """Ask for the bag's rows all at once, so that the waits for memory overlap."""
    shift, width = grid.shift, _width(grid)
    for i in range(bag.count):
        prefetch(table, _row(bag, i, shift, width))


@inlined
def _score_lone(table: Floats, bag: Bag, shift: int) -> float:
    total = single(0)
    for i in range(bag.count):
        total += table[unsigned(_row(bag, i, shift, LONE_ROW))] * bag.values[unsigned(i)]
    return total


@inlined
def _step_lone(table: Floats, bag: Bag, shift: int, error: float) -> None:
    for i in range(bag.count):
        at, gradient = _row(bag, i, shift, LONE_ROW), error * bag.values[unsigned(i)]
        table[unsigned(at + 1)] += gradient * gradient
        table[unsigned(at)] += single(RATE) * gradient / math.sqrt(single(FIRST_SQUARE) + table[unsigned(at + 1)])


@kernel
def score(grid: Grid, table: Floats, bag: Bag) -> None:
    """s = Σᵢ wᵢ·xᵢ, for every column, and the familiarity. A lone column, which is a plain model's, has none."""
    shift, width, known = grid.shift, _width(grid), 0.0
    if width == LONE_ROW:
        grid.scores[0], grid.familiarity = _score_lone(table, bag, shift), math.nan
        return
    for column in range(0, grid.columns, LANES):
        total = spread(0.0)
        for i in range(bag.count):
            at = _row(bag, i, shift, width) + 2 * column
            total = total + load(table, at) * spread(bag.values[unsigned(i)])
            if column == 0:
                known += min(table[unsigned(at + LANES)], WELL_KNOWN)
        store(grid.scores, column, total)
    grid.familiarity = known / (WELL_KNOWN * max(bag.count, 1))


@kernel
def step(grid: Grid, table: Floats, bag: Bag) -> None:
    """gᵢ = e·xᵢ;  Gᵢ ← Gᵢ + gᵢ²;  wᵢ ← wᵢ + RATE·gᵢ / √(FIRST_SQUARE + Gᵢ), for every column's error e."""
    shift, width, errors = grid.shift, _width(grid), grid.errors
    if width == LONE_ROW:
        _step_lone(table, bag, shift, errors[0])
        errors[0] = 0.0
        return
    for column in range(0, grid.columns, LANES):
        error = load(errors, column)
        store(errors, column, spread(0.0))
        for i in range(bag.count):
            at = _row(bag, i, shift, width) + 2 * column
            gradient = error * spread(bag.values[unsigned(i)])
            squares = load(table, at + LANES) + gradient * gradient
            store(table, at + LANES, squares)
            store(table, at, load(table, at) + spread(RATE) * gradient / sqrt(spread(FIRST_SQUARE) + squares))


@kernel
def _merge_rows(grid: Grid, table: Floats) -> None:
    """Each weight becomes the mean of two, weighted by how much each has learned."""
    half = grid.row_blocks * BLOCK
    for row in range(0, len(table), 2 * half):
        for block in range(row, row + half, BLOCK):
            for kept in range(block, block + LANES):
                other = kept + half
                if table[other + LANES] > 0:
                    squares = table[kept + LANES] + table[other + LANES]
                    table[kept] += (table[other] - table[kept]) * table[other + LANES] / squares
                    table[kept + LANES] = squares
                if table[other] != 0 or table[other + LANES] != 0:  # Writing zeros would make untouched memory real.
                    table[other] = table[other + LANES] = 0
    grid.row_blocks *= 2
    grid.shift += 1


@kernel
def _widen_lone_rows(table: Floats) -> None:
    for row in range(len(table) // BLOCK - 1, -1, -1):
        weight, square = table[LONE_ROW * row], table[LONE_ROW * row + 1]
        if weight != 0 or square != 0:
            table[LONE_ROW * row] = table[LONE_ROW * row + 1] = 0
            table[BLOCK * row], table[BLOCK * row + LANES] = weight, square


@kernel
def new_column(grid: Grid, table: Floats) -> int:
    if grid.columns == 1:
        _widen_lone_rows(table)
    if grid.columns == grid.row_blocks * LANES:
        _merge_rows(grid, table)
    grid.columns += 1
    return grid.columns - 1
