"""Every estimator of p(z) is right where the confounders are independent, in the engine as in the wrapper."""

from itertools import product

import numpy as np
import pytest

from streamadj.wrapper.shares import Shares
from tests.engine.streams import trained

ROWS = list(product([0, 0, 0, 1], [0, 1], [0, 1, 1]))
"""Three exactly independent confounders, of which the first is 0 three times in four."""


@pytest.mark.parametrize("pz", ["joint", "independent", "pairwise"])
def test_independent_confounders_keep_their_shares(pz):
    records = [{"text": "", "label": "y", **dict(zip("abc", row, strict=True))} for row in ROWS]
    known = trained(records, confounders=list("abc"), strategy="backdoor", pz=pz)._model.learner.combinations
    assert known.share[known.rows[:, 0] == 1].sum() == pytest.approx(0.75)

    wrapped = Shares(pz, 0)
    for row in ROWS:
        wrapped.add(np.array(row) + 1, 1.0)
    rows, shares = wrapped.distribution()
    assert shares[rows[:, 0] == 1].sum() == pytest.approx(0.75)
