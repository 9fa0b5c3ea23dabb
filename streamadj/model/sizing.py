"""Makes room in a model: rows for new features, and columns for new classes and values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamadj.compiled import Floats, Integers, aligned, entry, resize, signed
from streamadj.compiled.lanes import LANES, blocks, padded
from streamadj.limits import MAX_BAG
from streamadj.model import selection
from streamadj.model.heads import Head
from streamadj.model.inputs.bayes import Bayes
from streamadj.model.state import Model
from streamadj.model.table import BUCKET, GROUPS, Table, fetch, slot_of

FIRST_BYTES = 1 << 17
LARGE_BYTES = 1 << 21
GROWTH = 4
PRUNED = 0.25
"""The share of its rows that a full table gives up."""
MOST_NEW = 1 / 16
"""The share of a full table that one text may take."""
LEAST_ROWS = 64
INDEX_BYTES = 20
"""For each row: its key, and two slots of the index."""
AT_ONCE = 32
"""Keys whose buckets are fetched together."""
CACHED_BYTES = 1 << 18
"""Of the rows that are moved together."""


class Owner(NamedTuple):
    """What has columns in a table, and how many."""

    part: Head | Bayes
    columns: int


def layouts(model: Model) -> Iterator[tuple[Table, list[Owner]]]:
    """Each table of the model, with the owners of its columns in order."""
    adjusting = model.confounders if model.adjusted else []
    heads = [Owner(head, model.room) for head in (model.plain, *model.adjusted)]
    heads += [Owner(confounder.head, confounder.room) for confounder in adjusting]
    counts = [Owner(confounder.scorers.bayes, confounder.room) for confounder in adjusting]
    yield model.table, [*heads, Owner(model.scorers.bayes, model.room), *counts]
    yield model.young.table, [Owner(model.young.head, model.room), Owner(model.young.bayes, model.room)]
    yield model.selection.table, [Owner(model.selection.head, selection.OUTCOMES)]


def room_for(count: int) -> int:
    """The next of 2, 3, 4, 6, 8, 12, 16, ..."""
    power = 1 << max(count - 1, 1).bit_length()
    return max(3 * power // 4 if count <= 3 * power // 4 else power, 2)


def columns_of(owners: list[Owner]) -> tuple[list[int], int, int]:
    """Each owner's first column, the column of the total count, and the width of a row."""
    counts = padded(len(GROUPS) + sum(columns for part, columns in owners if isinstance(part, Head)))
    ends, firsts = {Head: len(GROUPS), Bayes: counts + 1}, []
    for part, columns in owners:
        firsts.append(ends[type(part)])
        ends[type(part)] += columns
    return firsts, counts, padded(ends[Bayes])


def most_rows(table: Table, width: int) -> int:
    return max(int(table.budget) // (4 * width + INDEX_BYTES), LEAST_ROWS)


def _capacity(table: Table) -> int:
    return min(len(table.rows), most_rows(table, table.rows.shape[1]))


@entry
def _index_keys(table: Table) -> None:
    for first in range(1, table.used, AT_ONCE):
        end = min(first + AT_ONCE, table.used)
        fetch(table, table.keys[end : min(end + AT_ONCE, table.used)])
        for row in range(first, end):
            slot = slot_of(table, signed(table.keys[row]))
            table.index[slot], table.index[slot + LANES] = table.keys[row], row


def _index(table: Table, keys: Integers, capacity: int) -> None:
    """Make these the features of the first rows, in an index with room for so many."""
    table.used, table.keys = len(keys), np.zeros(max(min(capacity, _capacity(table)), len(keys)), np.uint32)
    table.keys[: len(keys)] = keys
    table.index = aligned((BUCKET * (2 * len(table.keys) // LANES + 1),), np.uint32)
    if len(keys) > 1:
        _index_keys(table)


def _allocate(table: Table, rows: int, width: int) -> None:
    """New rows, for so many and some more. None is set to zeros, so none takes memory before it is used."""
    growth = GROWTH if 4 * width * rows < LARGE_BYTES else GROWTH**2
    most = max(int(table.budget) // (4 * width) + 1, LEAST_ROWS)  # Wider rows will leave less of it to the index.
    table.rows = aligned((max(min(growth * rows, most), rows), width), np.float32, np.empty)


def fill(table: Table, keys: Integers, rows: Floats) -> None:
    """Make these the table's rows, of which the first is that of unknown features."""
    _allocate(table, *rows.shape)
    table.rows[: len(rows)] = rows
    _index(table, keys, 2 * len(keys))


@entry
def _drop_rows(table: Table, is_dropped: Integers) -> None:
    used, table.used = table.used, 1
    for row in range(1, used):
        for column in blocks(table.rows.shape[1]):
            table.rows[table.used, column] = table.rows[row, column]
        table.keys[table.used] = table.keys[row]
        table.used += not is_dropped[row - 1]


def _prune(table: Table, most: int) -> None:
    """Drop the rarest features, and among equals the older. It works in place, since the table is at its largest."""
    totals, count = table.rows[1 : table.used, table.counts].copy(), table.used - int(most * (1 - PRUNED))
    highest = np.partition(totals, count - 1)[count - 1]
    is_dropped = totals < highest
    is_dropped[np.flatnonzero(totals == highest)[: count - np.count_nonzero(is_dropped)]] = True
    _drop_rows(table, is_dropped)
    table.index[:] = 0
    _index_keys(table)


def make_rows(table: Table, features: int) -> None:
    """Make room for a text's features: by growing while the budget allows, and then by dropping the rarest."""
    rows, width, new = table.rows, table.rows.shape[1], min(features, table.most_new)
    if table.used + new > (most := most_rows(table, width)):
        _prune(table, most)
    if table.used + new > len(table.keys):
        needed = max(table.used + new, FIRST_BYTES // (4 * width * GROWTH))
        if needed > len(rows):
            _allocate(table, min(needed, most), width)
            table.rows[: table.used] = rows[: table.used]
        _index(table, table.keys[: table.used], GROWTH * needed)


def _widen_rows(table: Table, width: int, moves: list[tuple[int, int, int]]) -> None:
    """A move is a column, its new place, and how many go with it. Rows move in place if they fit, the last first."""
    old, fitting, step = table.rows[: table.used], table.rows.size // width, CACHED_BYTES // (4 * width) + 1
    if table.used <= fitting:
        table.rows = table.rows.ravel()[: fitting * width].reshape(fitting, width)
    else:
        _allocate(table, table.used, width)
    for first in reversed(range(0, table.used, step)):
        some = old[first : first + step].copy()
        new = table.rows[first : first + len(some)]
        new[:] = 0
        for source, target, columns in moves:
            new[:, target : target + columns] = some[:, source : source + columns]


def lay_out(table: Table, owners: list[Owner], before: list[Owner]) -> None:
    """Move the table's columns to where the owners' new numbers of them put them."""
    firsts, counts, width = columns_of(owners)
    if table.used > (most := most_rows(table, width)):
        _prune(table, most)
    if before:
        moves = [(old.part.column, first, old.columns) for old, first in zip(before, firsts, strict=True)]
        _widen_rows(table, width, [(0, 0, len(GROUPS)), (table.counts, counts, 1), *moves])
    else:
        fill(table, np.zeros(1, np.uint32), np.zeros((1, width), np.float32))
    if len(table.keys) > _capacity(table):
        _index(table, table.keys[: table.used], len(table.keys))
    table.scales, table.shares = np.zeros((2, width + LANES), np.float32)
    table.counts, table.most_new = counts, min(int(most * MOST_NEW), MAX_BAG)
    for owner, first in zip(owners, firsts, strict=True):
        owner.part.column = first


def widen(model: Model, classes: int, values: dict[int, int]) -> None:
    """Make room for so many classes, and for so many values of some confounders. The model must be refreshed next."""
    before = [owners for _, owners in layouts(model)]
    if classes > model.room:
        had, model.room = padded(model.room), room_for(classes)
        if model.room > had:
            resize(model, classes=padded(model.room))
    for m, count in values.items():
        confounder = model.confounders[m]
        confounder.room = max(confounder.room, room_for(count))
        resize(confounder, values=padded(confounder.room))
    for (table, owners), old in zip(layouts(model), before, strict=True):
        if [owner.columns for owner in owners] != [owner.columns for owner in old]:
            lay_out(table, owners, old)
