"""Seeded simulations: how often the 95% intervals hold the true shares and their differences."""

import numpy as np
import pandas as pd
import pytest

from streamadj import Study, draw_sample
from streamadj.estimates.intervals import guided
from tests.shares.corpora import coverage, day, error, filled, joined, later_days, start, width, with_truth

CELLS = {"every": "day", "by": "area"}
DESIGNS = {
    "simple": [(240, {})],
    "stratified": [(240, CELLS)],
    "two rounds": [(120, {}), (120, CELLS)],
}


@pytest.fixture(scope="module")
def corpus():
    """Cells of unequal size and shares. In the south the classes' words are swapped, so the model is of little use."""
    random = np.random.default_rng(0)
    return joined(
        *(
            day(number, size, random.dirichlet([4, 4, 3]), area=area, misleading=area == "south")
            for number in range(3)
            for area, size in (("north", 400 + 100 * number), ("south", 200))
        )
    )


def true_differences(found, corpus):
    names = {"all": corpus.truth.notna()} | {area: corpus.area == area for area in ("north", "south")}
    names |= {f"{number} Jan 2024": corpus.time.dt.day == number for number in (1, 2, 3)}
    shares = {(a, b): corpus.truth[names[a] & names[b]].value_counts(normalize=True) for a in names for b in names}
    rows = found[["within", "first", "second", "class"]].to_numpy()
    return found.assign(
        true=[shares[within, second][y] - shares[within, first][y] for within, first, second, y in rows]
    )


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_for_shares_and_differences_hold(corpus, design):
    # Plain rows are much quicker to read than a frame, which matters over so many draws.
    shares, differences, given = [], [], corpus[["id", "time", "area", "text"]].astype(str).to_dict("records")
    for seed in range(30):
        sheets = []
        for n, cells in DESIGNS[design]:
            sheets.append(filled(draw_sample(given, n, **cells, seed=seed, labels=sheets or None).to_pandas(), corpus))
        study = Study(given, **CELLS, labels=sheets)
        shares.append(study.shares.to_pandas())
        differences.append(study.differences.to_pandas())
    shares, differences = with_truth(pd.concat(shares), corpus), true_differences(pd.concat(differences), corpus)
    overall = differences.within == "all"
    assert all(0.93 <= coverage(rows) <= 0.99 for rows in (shares, differences[overall], differences[~overall]))
    assert abs((shares.share - shares.true).groupby([shares.area, shares["class"]]).mean()).max() < 0.025


@pytest.mark.parametrize("guide", [0.3, 0.32, 0.25, 0.9])
def test_a_guided_interval_holds_however_wrong_its_guide(guide):
    random = np.random.default_rng(0)
    true = random.uniform(0.29, 0.31, 20_000)
    _, low, high = guided(random.binomial(200, true) / 200, 200, guide)
    assert 0.94 < np.mean((low <= true) & (true <= high)) < 0.96


@pytest.mark.parametrize("classes", [2, 5])
def test_intervals_from_text_hold_while_shares_and_association_move(classes):
    runs = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        drawn = [(random.dirichlet(np.full(classes, 4)), random.uniform(0.1, 0.9)) for _ in range(8)]
        days = (day(1 + n, 200, *own, seed=seed) for n, own in enumerate(drawn))
        runs.append(later_days(joined(start(classes, 1500, seed=seed, agreement=0.9), *days), confounders="z"))
    rows = pd.concat(runs)
    assert set(rows.basis) == {"text"}
    assert coverage(rows) >= 0.93
    assert error(rows) < 0.04
    assert width(rows) < 0.25
