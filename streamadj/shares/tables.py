"""The tables of shares and of differences, and the labels that a narrower interval would take."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np
import pyarrow as pa

from streamadj.estimates.audits import ENOUGH
from streamadj.estimates.intervals import Array, Estimate, Z, difference
from streamadj.estimates.shares import BASES
from streamadj.records.batch import TIME
from streamadj.shares.corpus import Cell, Corpus
from streamadj.shares.estimation import Estimates, Level

ALL_PAIRS = 12
"""Of so many groups or periods, each is compared with each. Of more, a group is compared with the largest, and a period
with the one before, and the last with the first."""
ALL = "all"


def shares_table(corpus: Corpus, found: Estimates) -> pa.Table:
    """A row for each period, group and class, in that order."""
    level, classes = found.cells, found.classes
    each, periods = np.repeat(np.arange(len(level.keys)), len(classes)), [key.period for key in level.keys]
    groups = zip(*((found.model,) * corpus.tenants + key.group for key in level.keys), strict=True)
    time = pa.timestamp("us", pa.scalar(corpus.periods.moment(0)).type.tz) if corpus.periods else TIME
    return pa.table(
        {
            "period": pa.array(periods, time).take(each),
            **{name: pa.array(values, pa.string()).take(each) for name, values in zip(corpus.by, groups, strict=True)},
            "class": pa.array(classes * len(level.keys), pa.string()),
            "messages": level.messages[each],
            "labels": level.labels[each],
            **_figures("share", Estimate(*level.shares[:3])),
            "basis": pa.array(BASES).take(level.shares.basis[each]),
        }
    )


def differences_table(corpus: Corpus, found: Estimates) -> pa.Table:
    """The second's share less the first's: between groups, overall and in each period, and between periods likewise."""
    tables, count = [], len(found.classes)
    for between, overall in (("groups", found.groups), ("periods", found.periods)):
        for level in [overall, *[found.cells] * (len(found.groups.keys) > 1 < len(found.periods.keys))]:
            first, second = np.array(list(pairs(level, between == "periods")), int).reshape(-1, 2).T
            periods = pa.array([corpus.periods.name(key.period) if corpus.periods else ALL for key in level.keys])
            groups = pa.array([group_name(key) for key in level.keys])
            names, within = (periods, groups) if between == "periods" else (groups, periods)
            rows = np.repeat(first, count)
            columns = {"model": pa.repeat(pa.scalar(found.model, pa.string()), len(rows))} if corpus.tenants else {}
            columns |= {
                "between": pa.repeat(between, len(rows)),
                "within": pa.repeat(ALL, len(rows)) if level is overall else within.take(rows),
                "first": names.take(rows),
                "second": names.take(np.repeat(second, count)),
                "class": pa.array(found.classes * len(first), pa.string()),
            }
            tables.append(pa.table(columns | _figures("difference", compare(level, first, second))))
    return pa.concat_tables(tables)


def pairs(level: Level, of_periods: bool) -> Iterator[tuple[int, int]]:
    """The sets to compare: the periods of each group, or the groups of each period."""
    alike = defaultdict(list)
    for at, key in enumerate(level.keys):
        if key.period or not of_periods:
            alike[key.group if of_periods else key.period].append(at)
    for sets in alike.values():
        if len(sets) <= ALL_PAIRS:
            yield from combinations(sets, 2)
        elif of_periods:
            yield from [*pairwise(sets), (sets[0], sets[-1])]
        else:
            largest = sets[level.messages[sets].argmax()]
            yield from ((largest, at) for at in sets if at != largest)


def compare(level: Level, first: Array, second: Array) -> Estimate:
    """A row for each pair of sets, and a column for each class."""
    share, plain = level.shares.share, level.plain
    ends = (Estimate(plain.share[sets], plain.low[sets], plain.high[sets]) for sets in (first, second))
    _, low, high = difference(*ends)
    return Estimate(value := share[second] - share[first], np.minimum(low, value), np.maximum(high, value))


def labels_needed(levels: Sequence[Level], width: float) -> int:
    """How many more labels, spread evenly over the cells, would make every interval about as narrow as `width`.

    A cell needs n = n₀ / (1 + n₀ / N) labels, with n₀ = design effect · s (1 − s) · (2 z / width)². The share s is
    taken halfway from the estimate to the end of its interval that is nearest to a half, where it may prove to be.
    """
    more, room = [], []
    for level in levels:
        (share, low, high, _), audit = level.shares, level.audit
        share = np.nan_to_num((share + np.clip(0.5, low, high)) / 2, nan=0.5)
        labels, effects = audit.labels[:, None], audit.labels[:, None] * np.nan_to_num(audit.design_effect)
        # A cell's own design effect is noisy, so it is shrunk toward that of all cells, and that toward 1.
        effect = (effects + 3 * ENOUGH * (effects.sum(axis=0) + 1) / (labels.sum() + 1)) / (labels + 3 * ENOUGH)
        alone = np.maximum((effect * share * (1 - share)).max(axis=1) * (2 * Z / width) ** 2, Z**2 / width)
        needed = np.ceil(alone / (1 + alone / level.messages)) - audit.labels
        more.append(np.where((high - low).max(axis=1) > width, np.maximum(needed, 1), 0))
        room.append(level.messages - audit.labels)
    return int(np.minimum(np.concatenate(more).max(), np.concatenate(room)).sum())


def group_name(key: Cell) -> str:
    return ", ".join(value or "(missing)" for value in key.group) or ALL


def _figures(name: str, estimate: Estimate) -> dict[str, pa.Array]:
    value, low, high = (pa.array(figure.ravel(), from_pandas=True) for figure in estimate)
    return {name: value, "low": low, "high": high}
