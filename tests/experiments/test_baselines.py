import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.special import expit, log_expit

from streamadj.experiments import baselines


def draw(bias, seed, n=2000):
    """Ten words that go with y, weakly, and ten that go with z, strongly."""
    rng = np.random.default_rng(seed)
    z = rng.integers(2, size=n)
    y = np.where(rng.random(n) < bias, z, 1 - z)
    chances = np.repeat(np.column_stack([0.3 + 0.3 * y, 0.1 + 0.6 * z]), 10, axis=1)
    return sparse.csr_array((rng.random((n, 20)) < chances).astype(np.int8)), y, z


def accuracy(model, x, y):
    return np.mean((model.proba(x) > 0.5) == y)


@pytest.mark.parametrize(("v", "penalty"), [(1, 1), (10, 1), (10, 5), (1000, 1)])
def test_backdoor_is_equations_5_to_7(v, penalty):
    x, y, z = draw(0.9, 0, n=300)
    uneven = (z == 1) | (np.arange(300) % 2 == 1)
    x, y, z = x[uneven], y[uneven], z[uneven]
    features = np.column_stack([x.toarray(), np.ones(len(y)), 1 - z, z])
    penalties = penalty * np.array([1] * 21 + [1 / v**2] * 2)

    def loss(theta):
        return penalties @ theta**2 - log_expit((2 * y - 1) * (features @ theta)).sum()

    theta = optimize.minimize(loss, np.zeros(23)).x
    words = features[:, :21] @ theta[:21]
    expected = (1 - z.mean()) * expit(words + theta[21]) + z.mean() * expit(words + theta[22])
    assert baselines.backdoor(x, y, z, v, penalty).proba(x) == pytest.approx(expected, abs=0.01)


def test_adjustment_survives_a_reversal():
    (x, y, z), (test, truth, _) = draw(0.9, 0), draw(0.1, 1)
    rng = np.random.default_rng(0)
    plain = accuracy(baselines.logistic(x, y), test, truth)
    assert plain < 0.6
    assert accuracy(baselines.backdoor(x, y, z, 10), test, truth) > 0.72
    assert accuracy(baselines.subsampled(x, y, z, rng), test, truth) > 0.72
    assert accuracy(baselines.summed_out(x, y, z), test, truth) == pytest.approx(plain, abs=0.05)


def test_matching_gives_no_weight_to_the_confounder_itself():
    x, y, z = draw(0.9, 0)
    x = sparse.hstack([x, sparse.csr_array(z[:, None])], format="csr")
    model = baselines.matched(x, y, z, np.random.default_rng(0))
    assert model.weights[-1] == 0
    assert model.weights[:10].min() > 0.5
    assert accuracy(model, x, y) > 0.75


def test_an_empty_cell_is_a_gap_where_the_method_needs_it():
    x, y, z = draw(1.0, 0)
    for method in (baselines.subsampled, baselines.matched):
        with pytest.raises(baselines.Gap, match="needs"):
            method(x, y, z, np.random.default_rng(0))
    assert accuracy(baselines.summed_out(x, y, z), x, y) > 0.95
