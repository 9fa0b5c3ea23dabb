"""The compiled model against worked cases, and against scikit-learn where it has the same method."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from streamadj.model.priors import LONG
from streamadj.store import container
from tests.engine.streams import accuracy, biased, new_engine, replaced, stream, trained

THREE = [[0.7, 0.2, 0.1], [0.1, 0.7, 0.2], [0.2, 0.1, 0.7]]


def test_on_gaussian_vectors_the_probabilities_are_those_of_linear_discriminant_analysis():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=6000)
    x = (rng.normal(size=(3, 12))[y] / 3 + rng.normal(size=(6000, 12))) @ (np.eye(12) + 0.2)
    x = x * 10.0 ** rng.integers(-3, 4, size=12) + 100
    records = [{"x": vector, "label": str(label)} for vector, label in zip(x.tolist(), y, strict=True)]
    engine = trained(records[:5000], confounders=[], vectors=["x"])
    expected = LinearDiscriminantAnalysis().fit(x[:5000], y[:5000]).predict_proba(x[5000:])
    assert abs(engine.score(records[5000:]).proba[:, np.argsort(engine.classes)] - expected).mean() < 0.02


@pytest.mark.parametrize("strategy", ["track", "backdoor"])
def test_the_plain_model_is_the_same_beside_any_confounder(strategy):
    records = replaced(stream(600, ties={"z": THREE}), "z:z", (np.arange(600) % 200).astype(str))
    alone, beside = (
        new_engine(strategy=name, table_mb=64).process(records).predictions for name in ("plain", strategy)
    )
    np.testing.assert_array_equal(alone.proba, beside.plain_proba)


@pytest.mark.parametrize(
    ("pz", "margins"),
    [("joint", [(0, 1, 2)]), ("independent", [(0,), (1,), (2,)]), ("pairwise", list(combinations(range(3), 2)))],
)
@pytest.mark.parametrize("memory", [0, 20])
def test_each_estimator_of_pz_with_a_v_for_each_confounder(pz, margins, memory):
    v = {"a": 1, "b": 10, "c": 100}
    records = stream(60, ties={"a": biased(0.9), "b": biased(0.9), "c": [[0.7, 0.2, 0.1], [0.1, 0.1, 0.8]]})
    engine, counts = (
        new_engine(strategy="backdoor", confounders=list(v), v=v, pz=pz, pz_memory=memory),
        np.zeros((2, 2, 3)),
    )
    engine.process(records)
    for row in records.to_pylist():
        counts *= 1 - 1 / memory if memory else 1
        counts[tuple(int(row[f"z:{name}"][1]) for name in v)] += 1
    assert not counts.all()
    shares = np.ones_like(counts)
    for margin in margins:
        shares *= counts.sum(axis=tuple({0, 1, 2} - set(margin)), keepdims=True) ** (0.5 if pz == "pairwise" else 1)
    found, terms = engine.score([{"text": "y0w1 y1w2 a1w3"}]).proba[0], engine.confounder_weights()
    prior = engine._tenants.one(None).model.prior.shares[LONG, :2]
    without_z = np.log(engine.scored([{"text": "y0w1 y1w2 a1w3"}]).evidence[0] * prior)
    expected = sum(
        share * softmax(without_z + sum(terms[name][f"v{k}"] for name, k in zip(v, cell, strict=True)))
        for cell, share in np.ndenumerate(shares / shares.sum())
    )
    assert found == pytest.approx(expected, abs=1e-3)
    assert [confounder.v for confounder in engine.status().confounders] == list(v.values())


def test_with_no_words_adjustment_gives_the_worked_case():
    """p(y1|v1) = 0.9 and p(y1|v0) = 0.3, with p(v1) = 0.25: 0.25·0.9 + 0.75·0.3 = 0.45."""
    cells = np.random.default_rng(0).permuted(np.tile(np.repeat(range(4), [21, 9, 1, 9]), (100, 1)), axis=1).ravel()
    engine = trained([{"text": "", "label": f"y{c % 2}", "z": f"v{c // 2}"} for c in cells], strategy="backdoor", v=10)
    assert engine.status().confounders[0].shares == {"v0": 0.75, "v1": 0.25}
    assert next(iter(engine.score([{"text": ""}])))["proba"]["y1"] == pytest.approx(0.45, abs=0.02)
    y1, weights = engine.classes.index("y1"), engine.confounder_weights()["z"]
    assert 2 * (weights["v1"][y1] - weights["v0"][y1]) == pytest.approx(np.log(9 / (3 / 7)), abs=0.2)


@pytest.mark.parametrize("strategy", ["backdoor", "track"])
@pytest.mark.parametrize("v", [0.1, 1, 10, 100, 1000])
def test_every_v_stays_finite_and_beats_chance(v, strategy):
    test = stream(1000, 0.5, 1)
    predictions = trained(stream(3000, 0.9), v=v, strategy=strategy).score(test)
    assert np.isfinite(predictions.proba).all()
    assert accuracy(predictions, test) > 0.6


def test_a_larger_v_takes_more_weight_off_the_confounder_s_words():
    def leaning(v):
        engine = trained(stream(3000, 0.9), v=v, strategy="backdoor", pairs=False)
        return abs(np.mean([word.adjusted[0] for word in engine.word_weights(f"z1w{k}" for k in range(30))]))

    assert leaning(0.1) > leaning(1) > 2 * leaning(100)


@pytest.mark.parametrize("strategy", ["plain", "backdoor", "track"])
def test_the_explanation_adds_up_to_the_log_odds(strategy):
    engine, text = trained(stream(1000, 0.8), strategy=strategy), "y0w1 y1w2 z1w3 y0w1 y0w123456"
    engine.process(stream(300, 0.2, 1))
    predictions, words = engine.score([{"text": text}, {"text": ""}]), engine.explain(text)
    for proba, parts in ((predictions.plain_proba, "plain"), (predictions.proba, "adjusted")):
        with_text, without = np.log(proba) @ [-1, 1]
        assert sum(getattr(word, parts) @ [-1, 1] for word in words) == pytest.approx(with_text - without, abs=1e-4)


def test_the_counts_of_a_class_that_stops_coming_never_become_subnormal():
    table = stream(3000, ties={"z": THREE})
    engine = trained(replaced(table, "label", [*table["label"].to_pylist()[:100], *["y0", "y1"] * 1450]))
    for name, array in container.unpack(engine.to_bytes(), "").arrays.items():
        if name.endswith("counts") and array.dtype == np.float32:
            assert not ((array != 0) & (abs(array) < np.finfo(np.float32).tiny)).any(), name
