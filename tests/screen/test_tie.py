import numpy as np
import pyarrow as pa
import pytest

from streamadj.report.ledger import Ledger
from streamadj.screen.tie import measure_tie


def tie_of(y, z):
    columns = {"text": np.zeros(len(y)), "label": y, "z:z": z}
    ledger = Ledger(["z"], {})
    ledger.add(pa.record_batch({name: pa.array(column).cast(pa.string()) for name, column in columns.items()}))
    return measure_tie(ledger.labelled(), "z")


def test_the_movement_is_the_deviation_of_the_true_correlation():
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.5
    tie = tie_of(y, y ^ (random.random(20_000) < np.repeat([0.4, 0.2], 10_000)))  # r is 0.2, and then 0.6.
    assert tie.moves
    assert (tie.strength, tie.movement) == pytest.approx((0.4, 0.2), abs=0.02)


@pytest.mark.parametrize(("classes", "values"), [(2, 2), (6, 40)])
def test_bursts_by_authors_are_seldom_taken_for_a_move(classes, values):
    random, moved = np.random.default_rng(0), 0
    for _ in range(20):
        author = np.repeat(np.arange(1500), random.geometric(0.2, 1500))
        y, z = random.integers(classes, size=1500), random.integers(values, size=1500)
        z = np.where(random.random(1500) < 0.3, y, z)
        moved += tie_of(y[author], z[author]).moves
    assert moved <= 1
