"""The compiled heads and back-door adjustment against plain NumPy statements of the same formulas."""

from collections import Counter, defaultdict
from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import softmax

from streamadj.learn import heads, kalman, table
from streamadj.learn.softmax import LEAST_CURVATURE
from tests.engine.streams import accuracy, biased, new_engine, replaced, stream, strings, trained


class Head:
    """Logistic regression. Words take AdaGrad steps; the intercept and the given values take scalar Kalman steps."""

    def __init__(self, v=None):
        self.v, self.classes = v or {}, []
        self.words = defaultdict(lambda: np.array([np.zeros(3), np.full(3, table.FIRST_SQUARE)]))
        self.terms = {}

    def terms_of(self, z):
        priors = {"intercept": heads.UNIT_PRIOR}
        priors |= {(name, z[name]): (kalman.DEVIATION_PER_V * v) ** 2 for name, v in self.v.items()}
        return [(*self.terms.setdefault(key, np.outer([0, prior], np.ones(3))), prior) for key, prior in priors.items()]

    def proba(self, text, z=None):
        words = set(text.split())
        odds = sum(self.words[word][0] for word in words) / len(words) ** 0.5
        return softmax((odds + sum(weight for weight, _, _ in self.terms_of(z)))[: max(len(self.classes), 2)])

    def learn(self, text, label, z):
        self.classes += [label] * (label not in self.classes)
        words, p = set(text.split()), self.proba(text, z)
        moving = slice(1, 2) if len(p) == 2 else slice(3)  # Of two classes, the first is the reference.
        error = (np.eye(len(p))[self.classes.index(label)] - p)[moving]
        curvature = np.maximum(p * (1 - p), LEAST_CURVATURE)[moving]
        for weight, squares in map(self.words.get, words):
            gradient = error / len(words) ** 0.5
            squares[moving] += gradient**2
            weight[moving] += table.RATE * gradient / np.sqrt(squares[moving])
        innovation = 1 + curvature * sum(variance[moving] for _, variance, _ in self.terms_of(z))
        for weight, variance, prior in self.terms_of(z):
            weight[moving] += np.clip(variance[moving] * error / innovation, -heads.LONGEST_STEP, heads.LONGEST_STEP)
            variance[moving] -= variance[moving] ** 2 * curvature / innovation
            variance[moving] += heads.DRIFT * min(prior, heads.WIDEST_DRIFT)


def rows_of(records):
    return [(row.pop("text"), row.pop("label"), {k[2:]: z for k, z in row.items()}) for row in records.to_pylist()]


def exact_engine(**settings):
    """Its table is so large that the few generated words do not collide."""
    return new_engine(strategy="backdoor", pairs=False, table_mb=64, **settings)


@pytest.mark.parametrize("v", [1, 1000])
@pytest.mark.parametrize(
    "tie", [biased(0.8), [[0.7, 0.2, 0.1], [0.2, 0.7, 0.1], [0.1, 0.3, 0.6]]], ids=["two", "three"]
)
def test_predictions_are_those_of_the_formulas_at_every_step(tie, v):
    records = stream(200, ties={"z": tie})
    records = replaced(records, "z:z", np.where(np.arange(200) % 7 == 6, None, strings(records, "z:z")))
    predictions = exact_engine(v=v).process(records).predictions
    plain, adjusted, seen = Head(), Head({"z": v}), Counter()
    for row, (text, label, z) in enumerate(rows_of(records)):
        if (known := len(plain.classes)) >= 2:
            summed_out = sum(n / row * adjusted.proba(text, {"z": value}) for value, n in seen.items())
            assert predictions.plain_proba[row, :known] == pytest.approx(plain.proba(text), abs=1e-4)
            assert predictions.proba[row, :known] == pytest.approx(summed_out, abs=1e-4)
        plain.learn(text, label, z)
        adjusted.learn(text, label, z)
        seen[z["z"]] += 1
    assert predictions.classes == plain.classes


def test_a_lone_plain_head_keeps_its_weights_when_a_third_class_comes():
    records = stream(200)
    records = replaced(records, "label", np.where(np.arange(200) % 50 == 49, "late", strings(records, "label")))
    predictions = new_engine(strategy="plain", pairs=False, table_mb=64).process(records).predictions
    head = Head()
    for row, (text, label, z) in enumerate(rows_of(records)):
        if (known := len(head.classes)) >= 2:
            assert predictions.proba[row, :known] == pytest.approx(head.proba(text), abs=1e-4)
        head.learn(text, label, z)
    assert known == 3


@pytest.mark.parametrize(
    ("pz", "margins"),
    [("joint", [(0, 1, 2)]), ("independent", [(0,), (1,), (2,)]), ("pairwise", list(combinations(range(3), 2)))],
)
@pytest.mark.parametrize("memory", [0, 20])
def test_each_estimator_of_pz_with_a_v_for_each_confounder(pz, margins, memory):
    v = {"a": 1, "b": 10, "c": 100}
    records = stream(60, ties={"a": biased(0.9), "b": biased(0.9), "c": [[0.7, 0.2, 0.1], [0.1, 0.1, 0.8]]})
    engine, head, counts = exact_engine(confounders=list(v), v=v, pz=pz, pz_memory=memory), Head(v), np.zeros((2, 2, 3))
    engine.process(records)
    for text, label, z in rows_of(records):
        head.learn(text, label, z)
        counts *= 1 - 1 / memory if memory else 1
        counts[tuple(int(z[name][1]) for name in v)] += 1
    assert not counts.all()
    shares = np.ones_like(counts)
    for margin in margins:
        shares *= counts.sum(axis=tuple({0, 1, 2} - set(margin)), keepdims=True) ** (0.5 if pz == "pairwise" else 1)
    text = "y0w1 y1w2 a1w3"
    expected = sum(
        shares[cell] / shares.sum() * head.proba(text, {name: f"v{k}" for name, k in zip(v, cell, strict=True)})
        for cell in product(*map(range, counts.shape))
    )
    assert engine.score([{"text": text}]).proba[0] == pytest.approx(expected, abs=1e-4)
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


def test_the_explanation_adds_up_to_the_log_odds():
    engine, text = trained(stream(1000, 0.8)), "y0w1 y1w2 z1w3 y0w1"
    odds = np.log(engine.score([{"text": text}, {"text": ""}]).plain_proba) @ [-1, 1]
    assert sum(word.plain @ [-1, 1] for word in engine.explain(text)) == pytest.approx(odds[0] - odds[1], abs=1e-4)
