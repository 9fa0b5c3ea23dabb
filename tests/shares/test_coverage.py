"""Seeded simulations: how often the 95% intervals hold the true share."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from streamadj.shares.ledger import Ledger
from streamadj.shares.periods import Periods
from streamadj.shares.table import tabulate
from tests.engine.streams import new_engine, reloaded
from tests.shares.periods import against_truth, coverage, day, error, start, width


def moving(seed, days, size, classes=2, **options):
    """A labelled start, and then days with shares and a tie of their own."""
    random = np.random.default_rng(seed)
    drawn = [(random.dirichlet(np.full(classes, 4)), random.uniform(0.1, 0.9)) for _ in range(days)]
    later = [day(1 + n, size, shares, tie, seed=seed, **options) for n, (shares, tie) in enumerate(drawn)]
    return [start(classes, seed=seed), *later]


def simulated(seeds, *arguments, **options):
    return pd.concat(against_truth(moving(seed, *arguments, **options)) for seed in range(seeds))


@pytest.mark.parametrize("classes", [2, 5])
def test_intervals_from_text_hold_while_shares_and_tie_move(classes):
    rows = simulated(30, 6, 300, classes)
    assert set(rows.basis) == {"text"}
    assert 0.93 <= coverage(rows) <= 0.99
    assert error(rows) < 0.04


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("misleading", [False, True])
def test_audited_intervals_hold_however_bad_the_model_is(classes, misleading):
    rows = simulated(25, 12, 300, classes, audited=0.15, misleading=misleading)
    assert set(rows.basis) == {"audit"}
    assert 0.93 <= coverage(rows) <= 0.99


def test_predictions_narrow_an_audits_interval():
    rows = simulated(3, 10, 600, audited=0.1, fidelity=0.6)
    alone = 2 * 1.96 * np.sqrt(rows.true * (1 - rows.true) / rows.labels * 0.9)
    assert width(rows) < 0.75 * alone.mean()


def test_an_audit_with_no_model_before_it_holds():
    runs = ([day(n, 200, [0.3, 0.7], seed=seed, audited=0.15) for n in range(5)] for seed in range(60))
    assert 0.93 <= coverage(pd.concat(map(against_truth, runs))) <= 0.99


def test_asked_labels_hold_though_their_probability_changes_within_the_period():
    """The class that is common just after the shift is the one that gets most of the asks."""
    errors, held = [], []
    for seed in range(40):
        engine = new_engine(ask=0.05)
        engine._model.asking.hurried = True
        ledger = Ledger(engine, Periods.parse("year"))
        messages = pa.concat_tables([day(0, 1250, [0.9, 0.1], seed=seed), day(1, 2750, [0.2, 0.8], seed=seed)])
        asked = messages.filter(reloaded(engine).process(messages).predictions.asked)
        ledger.process(messages.combine_chunks().to_batches()[0])
        ledger.process(pa.record_batch({"id": asked["id"].combine_chunks(), "label": asked["truth"].combine_chunks()}))
        row, true = tabulate(ledger).to_pylist()[0], np.mean(np.array(messages["truth"]) == "y0")
        assert row["basis"] == "audit"
        assert np.mean(np.array(asked["truth"]) == "y0") > true + 0.25
        errors.append(row["share"] - true)
        held.append(row["low"] <= true <= row["high"])
    assert abs(np.mean(errors)) < 0.02
    assert np.mean(held) >= 0.9
