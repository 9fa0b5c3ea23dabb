"""A table with a row for each feature that has been learned, and an index from features' hashes to their rows.

A row holds the word weights of several heads, and then naive Bayes's counts. Row 0 is all zeros, and stands for every
unknown feature. `sizing` grows the table, and prunes its rarest features once it is as large as it may be.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, Integers, State, Unsaved, inlined, kernel, signed, single
from streamadj.compiled.lanes import LANES, blocks, find, largest, log_ratio, prefetch, spread, sqrt, total

RATE = 2.0
"""AdaGrad's."""
FIRST_SQUARE = 0.1
"""Where AdaGrad's sum of squared gradients starts."""
LEAST_ERROR = 1e-3
"""A block of columns whose errors are all smaller takes no step, which saves time where there are many classes."""
RARITY = 0.5
"""The weight of a feature's inverse document frequency in its value."""
SMOOTHING = 0.3
"""Of multinomial naive Bayes's counts."""
LARGEST_COUNT = 2.0**23
"""A row's counts are halved here, since a 32-bit float stops counting at twice this."""

PLAIN, ADJUSTED = GROUPS = range(2)
"""The groups of heads. Column g holds the sum of squared gradients of group g, so neither slows the other down."""
BUCKET = 2 * LANES
"""The index is a hash table of buckets, each a cache line: a block of features' hashes, and then their rows."""
LINE, FETCHED = 16, 512
"""The columns in a cache line, and how many of a row's are asked for ahead."""

PerColumn = Annotated[Floats, "f4", "columns"]
"""It has a block more than a row, so that a head's block may start at any column."""
PerFeature = Annotated[Floats, "f4", "features"]


class Table(State):
    rows: Unsaved[Annotated[Floats, "f4", "rows", "width"]]  # Those that are not used hold anything.
    keys: Unsaved[Annotated[Integers, "u4", "keys"]]  # The hash of each row's feature, for the rows that `index` fits.
    index: Unsaved[Annotated[Integers, "u4", "slots"]]  # At most half full. An empty slot has the hash 0.
    used: Unsaved[int]  # Rows.
    budget: float  # The bytes that the rows and their index may take.
    most_new: int  # Rows that one text may add.
    counts: int  # The column with a feature's count of labels, on a block's edge. All after it are counts.
    ignored_bits: int  # Of a hash. Older model files kept only its upper bits.
    labels: float  # The weight of those that were counted.
    scales: PerColumn  # Of each column of counts; see `Scores`.
    shares: PerColumn  # Its outcome's share of all counts.


class Scores(State):
    """What passes between a table and its heads, for one text."""

    features: int
    known: float  # The share of the text's squared length that is in features which were learned before.
    rows: Annotated[Integers, "i4", "features"]
    unknown: Annotated[Integers, "i4", "features"]  # The places of those whose row is 0.
    values: PerFeature  # x.
    totals: PerFeature  # The features' counts of labels.
    rates: Annotated[Floats, "f4", 2, "features"]  # By group: the sums of squares, until `step` makes them its rates.
    sums: PerColumn  # Σᵢ xᵢ·wᵢ of weights; Σᵢ xᵢ·log(1 + scale·(totalᵢ − countᵢ)) of counts.
    ratios: PerColumn  # Σᵢ xᵢ·log((countᵢ + SMOOTHING) / (share·totalᵢ + SMOOTHING)) of counts.
    errors: Annotated[Floats, "f4", 2, "columns"]  # What the heads of each group leave for `step`.
    counted: PerColumn  # What `step` adds to the counts.


@inlined
def _first_slot(table: Table, key: int) -> int:
    return key * len(table.index) >> 32 & -BUCKET


@inlined
def slot_of(table: Table, key: int) -> int:
    """Where a feature's hash is in the index, or where it would go. Its row is a block further on."""
    slot = find(table.index, _first_slot(table, key), key)
    while slot & LANES:  # The bucket is full of others.
        slot = find(table.index, (slot + LANES) % len(table.index), key)
    return slot


@inlined
def fetch(table: Table, hashes: Integers) -> None:
    """Ask for the index's buckets of some features all at once, so that the waits for memory overlap."""
    for i in range(len(hashes)):
        prefetch(table.index, _first_slot(table, signed(hashes[i]) | table.ignored_bits))


@inlined
def _row_of(table: Table, key: int) -> int:
    return signed(table.index[slot_of(table, key) + LANES])


@inlined
def fetch_rows(table: Table, hashes: Integers) -> None:
    """The same for the starts of their rows, once the buckets have come."""
    ignored = table.ignored_bits
    for i in range(len(hashes)):
        prefetch(table.rows, (_row_of(table, signed(hashes[i]) | ignored), 0))


@inlined
def _find_rows(table: Table, out: Scores, hashes: Integers) -> None:
    ignored = table.ignored_bits
    for i in range(len(hashes)):
        out.rows[i] = _row_of(table, signed(hashes[i]) | ignored)
    for column in range(LINE, min(table.rows.shape[1], FETCHED), LINE):
        for i in range(len(hashes)):
            prefetch(table.rows, (out.rows[i], column))


@inlined
def _weigh_features(table: Table, out: Scores, values: Floats) -> None:
    """xᵢ ∝ valueᵢ·(1 + RARITY·log((labels + 1) / (totalᵢ + 1))), at the bag's own length."""
    counts, features = table.counts, len(values)
    for i in range(features):
        row = out.rows[i]
        out.values[i], out.totals[i] = values[i], table.rows[row, counts]
        out.rates[PLAIN, i], out.rates[ADJUSTED, i] = table.rows[row, PLAIN], table.rows[row, ADJUSTED]
    before = after = known = spread(0)
    for i in blocks(features):
        value = out.values[i] * (i < features)
        out.values[i] = x = value * (1 + RARITY * log_ratio(table.labels + 1, out.totals[i] + 1))
        before, after = before + value * value, after + x * x
        known += value * value * out.totals[i] / (out.totals[i] + 1e-6)
    length = total(before)
    scale, out.known = (math.sqrt(length / total(after)), total(known) / length) if length > 0 else (single(0), 1.0)
    for i in blocks(features):
        out.values[i] *= scale


@kernel
def score(table: Table, out: Scores, hashes: Integers, values: Floats) -> None:
    """Set `sums` for every column."""
    out.features, counts = len(hashes), table.counts
    _find_rows(table, out, hashes)
    _weigh_features(table, out, values)
    for column in blocks(counts):
        sums = spread(0)
        for i in range(len(hashes)):
            sums += out.values[i] * table.rows[signed(out.rows[i]), column]
        out.sums[column] = sums
    for column in blocks(table.rows.shape[1] - counts):
        sums = ratios = spread(0)
        scales, shares = table.scales[column + counts], table.shares[column + counts]
        for i in range(len(hashes)):
            count, whole = table.rows[signed(out.rows[i]), column + counts], out.totals[i]
            sums += out.values[i] * log_ratio(1 + scales * (whole - count), 1)
            ratios += out.values[i] * log_ratio(count + SMOOTHING, shares * whole + SMOOTHING)
        out.sums[column + counts], out.ratios[column + counts] = sums, ratios


@inlined
def has_room(table: Table, features: int) -> bool:
    return table.used + min(features, table.most_new) <= len(table.keys)


@inlined
def _add_rows(table: Table, scores: Scores, hashes: Integers) -> None:
    """Give the unknown features rows, as far as one text may. They are listed first, which takes no branch."""
    unknown = 0
    for i in range(len(hashes)):
        scores.unknown[unknown] = i
        unknown += scores.rows[i] == 0
    for j in range(min(unknown, table.most_new)):
        key = signed(hashes[scores.unknown[j]]) | table.ignored_bits
        slot = slot_of(table, key)
        if not table.index[slot]:
            table.index[slot], table.index[slot + LANES], table.keys[table.used] = key, table.used, key
            for column in blocks(table.rows.shape[1]):
                table.rows[table.used, column] = spread(0)
            table.used += 1
            prefetch(table.rows, (table.used + LINE, 0))
        scores.rows[scores.unknown[j]] = table.index[slot + LANES]


@kernel
def _halve_counts(table: Table, scores: Scores) -> None:
    for i in range(scores.features):
        for column in blocks(table.rows.shape[1] - table.counts if scores.totals[i] > LARGEST_COUNT else 0):
            table.rows[signed(scores.rows[i]), column + table.counts] /= 2


@inlined
def _set_rates(table: Table, scores: Scores, group: int) -> float:
    """Write each feature's step for an error of 1, and return Σe²/2."""
    squares = spread(0)
    for column in blocks(table.counts):
        squares += scores.errors[group, column] * scores.errors[group, column]
    square = total(squares) / 2
    for i in blocks(scores.features):
        x = scores.values[i]
        scores.rates[group, i] = RATE * x / sqrt(FIRST_SQUARE + scores.rates[group, i] + x * x * square)
    return square


@kernel
def step(table: Table, scores: Scores, hashes: Integers, weight: float) -> None:
    """Add a label's counts, and take an AdaGrad step on each column's error e.

    Gᵢ ← Gᵢ + xᵢ²·Σe²/2 and wᵢ ← wᵢ + RATE·e·xᵢ / √(FIRST_SQUARE + Gᵢ), with one G for a feature and a group.
    """
    _add_rows(table, scores, hashes)
    if table.labels > LARGEST_COUNT:
        _halve_counts(table, scores)
    of_plain, of_adjusted, counts = _set_rates(table, scores, PLAIN), _set_rates(table, scores, ADJUSTED), table.counts
    for column in blocks(counts):
        plain, adjusted = scores.errors[PLAIN, column], scores.errors[ADJUSTED, column]
        squares = of_plain * (column == PLAIN) + of_adjusted * (column == ADJUSTED)
        matters = largest(plain * plain + adjusted * adjusted + squares) > LEAST_ERROR**2
        for i in range(len(hashes) if matters else 0):
            x = scores.values[i]
            change = plain * scores.rates[PLAIN, i] + adjusted * scores.rates[ADJUSTED, i] + squares * (x * x)
            table.rows[signed(scores.rows[i]), column] += change
        table.rows[0, column] = scores.errors[PLAIN, column] = scores.errors[ADJUSTED, column] = spread(0)
    for column in blocks(table.rows.shape[1] - counts):
        counted = scores.counted[column + counts] + weight * (column == 0)
        for i in range(len(hashes) if largest(counted) else 0):
            table.rows[signed(scores.rows[i]), column + counts] += counted
        table.rows[0, column + counts] = scores.counted[column + counts] = spread(0)
    table.labels += weight


@kernel
def clear(table: Table) -> None:
    for slot in range(len(table.index)):
        table.index[slot] = 0
    table.used, table.labels = 1, 0.0
