"""The weights that make labelled rows stand for another population, if getting a label depends on x alone."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from streamadj.mixtures.gaussians import Floats
from streamadj.mixtures.options import Population

Flags = NDArray[np.bool_]

LEAST_CHANCE = 1e-6
LEAST_CURVATURE = 0.01
"""Keeps a Newton step short where the model is sure and wrong, as after a change in who gets labelled."""


def lemma_weights(chances: Floats, share: float, population: Population, max_weight: float) -> Floats:
    """The weights of labelled rows, from their chances p(s=1|x) and the labelled share p(s=1).

    Lemma 1, for the general population, is p(s=1) / p(s=1|x). Lemma 2, for the unlabelled, multiplies that by
    p(s=0|x) / p(s=0). Where every row has a label there is nothing to correct.

    Examples
    --------
    >>> lemma_weights(np.array([0.5, 0.1, 0.001]), 0.2, "general", max_weight=20).round(2)
    array([ 0.4,  2. , 20. ])
    >>> lemma_weights(np.array([0.5, 0.1, 0.001]), 0.2, "unlabelled", max_weight=20).round(2)
    array([ 0.25,  2.25, 20.  ])
    """
    if share >= 1:
        return np.ones(len(chances))
    chances = chances.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
    weights = share / chances
    if population == "unlabelled":
        weights *= (1 - chances) / (1 - share)
    return np.minimum(weights, max_weight)


def fit_chances(rows: Floats, selected: Flags) -> Floats:
    """p(s=1|x) of each standardised row, by logistic regression."""
    if selected.all() or not rows.shape[1]:
        return np.full(len(rows), selected.mean())
    return np.asarray(LogisticRegression(max_iter=1000).fit(rows, selected).predict_proba(rows)[:, 1])


class RunningLogistic:
    """Logistic regression for a stream of standardised rows, which takes one Newton step on each block."""

    def __init__(self) -> None:
        self.coefficients = np.zeros(1)
        """The intercept, and then one for each feature."""
        self.curvature = np.zeros((1, 1))

    def learn(self, rows: Floats, targets: Flags, keep: float, weights: Floats | float = 1.0) -> Floats:
        """Learn from a block, keeping that share of the past, and give the probabilities that it had beforehand."""
        extended = np.column_stack([np.ones(len(rows)), rows])
        if new := extended.shape[1] - len(self.coefficients):
            self.coefficients, self.curvature = np.pad(self.coefficients, (0, new)), np.pad(self.curvature, (0, new))
        proba: Floats = expit(extended @ self.coefficients)
        spread = weights * np.maximum(proba * (1 - proba), LEAST_CURVATURE)
        self.curvature = keep * self.curvature + (extended.T * spread) @ extended
        damped = self.curvature + np.eye(len(self.curvature))
        self.coefficients += np.linalg.solve(damped, extended.T @ (weights * (targets - proba)))
        return proba
