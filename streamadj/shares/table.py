"""From a ledger to the table of shares."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine.categories import category_key
from streamadj.engine.loop.message import NO_TIME, NONE
from streamadj.engine.readout import intervals
from streamadj.records.batch import TIME
from streamadj.shares.checks import check
from streamadj.shares.ledger import Ledger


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
    check(totals, sums, np.unique(keys[order, 1:], axis=0, return_inverse=True)[1])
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
