"""From a ledger to the table of shares."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.engine.categories import category_key
from streamadj.engine.loop.message import NO_TIME, NONE
from streamadj.engine.readout import intervals
from streamadj.records.batch import TIME
from streamadj.shares.ledger import Ledger

TRUSTED_PERIODS = 3.0
"""The periods' worth of evidence with which the variance of the estimate from text is taken to be right."""


def tabulate(ledger: Ledger) -> pa.Table:
    """A row for each period, group and class, in that order."""
    totals, sums = ledger.table()
    names = sorted(ledger.classes, key=category_key)
    keys = np.array(list(ledger.keys), np.int64).reshape(len(totals), 1 + len(ledger.groups))
    by_row = {"period": pa.array(keys[:, 0], TIME, mask=keys[:, 0] == NO_TIME)}
    for (name, group), codes in zip(ledger.groups.items(), keys.T[1:], strict=True):
        by_row[name] = pa.array(group.spellings, pa.string()).take(pa.array(codes, mask=codes == NONE))
    order = np.asarray(pc.sort_indices(pa.table(by_row), [(place, "ascending") for place in range(len(by_row))]), int)
    totals, sums = totals[order], sums[order][:, [ledger.classes.index(name) for name in names]]
    sums["text_variance"] *= overdispersion(totals, sums)
    found, each = intervals.estimate(totals, sums), np.repeat(np.arange(len(order)), len(names))
    figures = {"share": found.share, "low": found.low, "high": found.high}
    return pa.table(
        {
            **{name: values.take(order[each]) for name, values in by_row.items()},
            "class": pa.array(names * len(order), pa.string()),
            "messages": totals["messages"].astype(np.int64)[each],
            "labels": sums["labels"].sum(axis=1).astype(np.int64)[each],
            **{name: pa.array(values.ravel(), from_pandas=True) for name, values in figures.items()},
            "basis": pa.array(intervals.BASES).take(found.basis[each]),
        }
    )


@np.errstate(all="ignore")
def overdispersion(totals: NDArray[Any], sums: NDArray[Any]) -> float:
    """How many times its stated variance the estimate from text was off by, where all labels or an audit tell.

    It is never under 1, since those labels were in the reference of the estimate that they test.
    """
    text = intervals.from_text(sums)
    audit = intervals.from_audits(totals, sums, np.full(sums.shape, np.nan))
    whole = (sums["labels"].sum(axis=1) == totals["messages"])[:, None]
    truth = np.where(whole, sums["labels"] / totals["messages"][:, None], audit.share)
    noise = np.where(whole, 0, audit.variance)
    weight = (text.variance / (text.variance + noise)) ** 2 / sums.shape[1]
    ratio = ((sums["text_share"] - truth) ** 2 - noise) / text.variance
    known = np.isfinite(ratio)
    return max(float((TRUSTED_PERIODS + (weight * ratio)[known].sum()) / (TRUSTED_PERIODS + weight[known].sum())), 1.0)
