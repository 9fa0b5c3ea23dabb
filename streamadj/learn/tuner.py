"""Scores each v by mean F1 − deviation / λ over biases from 0.1 to 0.9: Equation 8 of Landeiro and Culotta (2018).

Nothing is refitted. Each candidate's head keeps its recent test-then-train hit rate in every cell, and reweighting the
cells gives its F1 under any bias.
"""

from typing import Annotated

import numpy as np

from streamadj.compiled import Floats, Many, Record, kernel
from streamadj.learn.example import MISSING, Example
from streamadj.learn.fading import Cells
from streamadj.learn.likelihood import Likelihood
from streamadj.learn.sizes import Dimensions
from streamadj.limits import MAX_CANDIDATES, MAX_CLASSES, MAX_CONFOUNDERS, MAX_VALUES

CELL_MEMORY = 200.0
"""Each cell remembers this many of its own labels, so a cell that has become rare is still known."""
FILLED = 5.0
"""Labels in a cell before it counts."""
TILTS = np.linspace(-0.8, 0.8, 9)
"""2b − 1 for the biases b = 0.1, 0.2, ... 0.9."""


class HitRates(Record):
    labels: Cells  # Fading counts.
    hits: Annotated[Floats, MAX_VALUES, MAX_CLASSES, MAX_CANDIDATES]  # Those of them that each head got right.


class Tuner(Record):
    mistakes: Annotated[Floats, MAX_CLASSES, MAX_CANDIDATES, MAX_CLASSES]  # What each head took each class for.
    confounders: Annotated[Many[HitRates], MAX_CONFOUNDERS]


@kernel
def note_guesses(
    tuner: Tuner, likelihood: Likelihood, shares: Floats, dimensions: Dimensions, example: Example
) -> None:
    """Count against the label what each candidate's head guesses without z."""
    y, weight, kept = example.y, example.weight, 1 - 1 / CELL_MEMORY
    for h in range(likelihood.count):
        chances, guess = likelihood.label[h].likelihood, 0
        for k in range(dimensions.classes):
            guess = k if chances[k] * shares[k] > chances[guess] * shares[guess] else guess
        tuner.mistakes[y, h, guess] += weight * (guess != y)
        for m in range(dimensions.confounders):
            rates, z = tuner.confounders[m], example.z[m]
            if z != MISSING:
                rates.hits[z, y, h] = kept * rates.hits[z, y, h] + weight * (guess == y)
                if h == 0:
                    rates.labels[z, y] = kept * rates.labels[z, y] + weight


def _direction(observed: Floats) -> Floats:
    """How the observed table differs from independence, with even margins and at most 1 in size."""
    counts = np.log(observed + 1)
    tie = counts - counts.mean(axis=0) - counts.mean(axis=1, keepdims=True) + counts.mean()
    if np.abs(tie).max() < 1e-9:
        tie = np.outer(*(np.eye(size)[0] - 1 / size for size in observed.shape))
    return np.asarray(tie / np.abs(tie).max())


def f1_by_bias(labels: Floats, hits: Floats, mistakes: Floats, observed: Floats) -> Floats | None:
    """Each head's F1, as a mean over classes, under each bias: [head, bias].

    The cells' weights go from the mirror image of the observed tie, through independence, to that tie. With two classes
    and two values they are b, 1 − b, 1 − b, b. None where the filled cells cannot tell y from z.

    Parameters
    ----------
    labels, observed
        The labels behind the hit rates, and the recent labels: [value, class].
    hits
        [value, class, head].
    mistakes
        [class, head, class taken for].
    """
    filled = labels >= FILLED
    present = filled.any(axis=0)
    if not filled.any() or filled.sum() < present.sum() + filled.any(axis=1).sum():
        return None
    weights = (1 + TILTS[:, None, None] * _direction(observed)) * filled
    actual = weights.sum(axis=1)
    right = np.einsum("bzy,zyh->hby", weights, hits / np.maximum(labels, FILLED)[..., None])
    taken_for = mistakes + 1e-9 * (1 - np.eye(len(mistakes)))[:, None]
    wrong = np.einsum("hby,yhk->hbk", actual - right, taken_for / taken_for.sum(axis=2, keepdims=True))
    return np.asarray((2 * right[..., present] / (actual + right + wrong)[..., present]).mean(axis=2))


def robust_scores(f1: Floats, tradeoff: float) -> Floats:
    """μ(F1) − σ(F1) / λ for each head.

    >>> robust_scores(np.array([[0.9, 0.7], [0.78, 0.76]]), tradeoff=1).round(2).tolist()
    [0.7, 0.76]
    """
    return np.asarray(f1.mean(axis=1) - f1.std(axis=1) / tradeoff)
