"""Tables keep what they hold when they are swept or widened."""

import numpy as np
import pytest

from streamadj.compiled import zeros
from streamadj.model import setup, sizing
from streamadj.runtime import ids
from streamadj.runtime.message import LABELLED
from streamadj.settings import Settings


@pytest.mark.parametrize("forgotten", [0, 0.3, 0.9])
def test_a_sweep_keeps_every_id_that_is_remembered_within_reach(forgotten):
    rng, table, entries = np.random.default_rng(0), ids.Ids(), zeros(ids.Known, 300)[:]
    # Half of the keys belong in the last slots, and so spill over into the first.
    entries["key"] = ids.keys_of(rng.integers(np.repeat([0, 2**63 - 2**55], 150), 2**63 - 1))
    is_kept, table.departures = rng.random(300) >= forgotten, ids.REMEMBERED + 1
    entries["state"], entries["left"], entries["label"] = LABELLED, is_kept, np.arange(300)
    table.slots = zeros(ids.Known, 610)
    ids._insert(table, entries)
    ids.make_room(table)
    slots = table.slots[:]
    assert (len(slots), table.used, np.count_nonzero(slots["key"])) == (610, is_kept.sum(), is_kept.sum())
    for key, label in entries[is_kept][["key", "label"]].tolist():
        run = np.roll(slots, -ids._first_slot(table, key))
        run = run[: np.argmin(run["key"] != 0)]
        assert run["label"][run["key"] == key].tolist() == [label]


@pytest.mark.parametrize("classes", [12, 200], ids=["in place", "into new memory"])
def test_widening_keeps_every_weight_and_count(classes):
    model, rng = setup.new_model(Settings(confounders=("z",))), np.random.default_rng(0)
    table, before = next(sizing.layouts(model))
    old = rng.random((9000, table.rows.shape[1]), np.float32)
    sizing.fill(table, np.arange(9000, dtype=np.uint32), old)
    firsts, counts, memory = [part.column for part, _ in before], table.counts, table.rows
    sizing.widen(model, classes, {0: 3})
    expected = np.zeros((9000, table.rows.shape[1]), np.float32)
    expected[:, [0, 1, table.counts]] = old[:, [0, 1, counts]]
    for first, (part, columns) in zip(firsts, before, strict=True):
        expected[:, part.column : part.column + columns] = old[:, first : first + columns]
    assert np.array_equal(table.rows[: table.used], expected)
    assert np.shares_memory(table.rows, memory) == (classes == 12)
