"""A straight boundary cannot follow a curved truth, so the best one differs from population to population."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from streamadj.mixtures import MixtureClassifier, StreamingMixtureClassifier
from streamadj.mixtures.weights import RunningLogistic, fit_chances, lemma_weights

POPULATIONS = ["general", "unlabelled"]


@cache
def world(seed, n=30_000):
    """The true boundary is a parabola, and the rows on its left are the likelier to get a label."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (n, 2)) * [1, 2]
    y = random.random(n) < expit(4 * (X[:, 1] - 2 * X[:, 0] ** 2 + 0.7))
    chances = expit(-2.5 * X[:, 0])
    return X, y, random.random(n) < chances, chances


def members(population, selected):
    return ~selected if population == "unlabelled" else np.ones_like(selected)


def slope_and_height(X, y, weights=None):
    model = LogisticRegression().fit(X, y, sample_weight=weights)
    return -np.array([model.coef_[0, 0], model.intercept_[0]]) / model.coef_[0, 1]


def running_chances(X, selected):
    model = RunningLogistic()
    return np.concatenate([model.learn(X[i : i + 100], selected[i : i + 100], 0.98) for i in range(0, len(X), 100)])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("learn", [fit_chances, running_chances])
@pytest.mark.parametrize("population", POPULATIONS)
def test_each_lemma_recovers_the_best_line_for_its_population(population, learn, seed):
    X, y, s, _ = world(seed)
    best = slope_and_height(X[members(population, s)], y[members(population, s)])
    chances = learn(X, s)[s]
    errors = {
        lemma: np.abs(slope_and_height(X[s], y[s], lemma_weights(chances, s.mean(), lemma, 20)) - best).max()
        for lemma in POPULATIONS
    }
    assert errors.pop(population) < 0.1
    assert min(*errors.values(), np.abs(slope_and_height(X[s], y[s]) - best).max()) > 0.5


def batch(X, y, probes, **options):
    return MixtureClassifier(1, **options).fit(X, y).predict_proba(probes)[:, 1]


def streaming(X, y, probes, **options):
    model = StreamingMixtureClassifier(1, **options)
    for row, label in zip(X.tolist(), y, strict=True):
        model.learn_one(dict(enumerate(row)), label)
    return np.array([model.predict_proba_one(dict(enumerate(row)))[True] for row in probes])


@pytest.mark.parametrize("form", [batch, streaming])
@pytest.mark.parametrize("population", POPULATIONS)
def test_each_lemma_recovers_the_best_gaussians_for_its_population(population, form):
    X, y, s, _ = world(0)
    inside, visible = members(population, s), np.where(s, y, None)
    probes = X[inside][:1000]
    best = batch(X[inside], y[inside], probes)
    errors = {
        lemma: np.abs(form(X, visible, probes, population=lemma, weighted=True) - best).mean() for lemma in POPULATIONS
    }
    error = errors.pop(population)
    assert error < 0.015
    assert min(*errors.values(), np.abs(form(X, visible, probes) - best).mean()) > 2 * error


def test_the_running_chances_follow_a_change_in_who_gets_labelled():
    X, _, s, chances = world(0)
    late = np.arange(len(X)) >= 5000
    errors = np.abs(running_chances(X, s ^ late) - np.where(late, 1 - chances, chances))
    assert errors[4000:5000].mean() < 0.03
    assert errors[-1000:].mean() < 0.03
