"""Settings for a mixture from what is at hand: the labels that there are, and the features of all rows."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from streamadj.errors import StreamadjError
from streamadj.mixtures.gaussians import Mixture, fit_classes, growing, shift
from streamadj.mixtures.options import checked
from streamadj.mixtures.rows import UNLABELLED, encode, standardised, units
from streamadj.mixtures.weights import fit_chances, lemma_weights

MOST_COMPONENTS = 6
SMOOTHINGS = (0.3, 0.1, 0.01)
INERTIAS = (0.99, 0.95, 0.9, 0.8, 0.5)
FOLDS = 3
MOST_ROWS = 20_000
"""Of the labelled, and of the unlabelled, drawn at random. It bounds the time that choosing takes."""
TOLERANCE = 0.01


def choose_settings(
    X: ArrayLike, y: ArrayLike, seed: int = 0, *, components: int | None = None, inertia: float | None = None
) -> dict[str, Any]:
    """``components``, ``smoothing`` and ``inertia`` for either form of the classifier, without any hidden label.

    The first two are the smoothest and simplest that come within half a point of the best cross-validated accuracy,
    with the labelled rows weighted to stand for all. EM on unlabelled rows can pull a component over to another class,
    and its likelihood would not show it. So the inertia is lowered from 0.99 only while the shifted Gaussians, given
    back their first weights, lose at most a point of that accuracy.

    Parameters
    ----------
    X, y
        As for `MixtureClassifier.fit`.
    seed
        Of the folds.
    components, inertia
        Values to keep, and to choose the others for.

    Examples
    --------
    One class lies on both sides of the other, and then again beyond it.

    >>> X = np.random.default_rng(0).normal(np.tile([0, 6, 12, 18], 200))[:, None]
    >>> choose_settings(X, 200 * ["a", "b"] + 400 * [None])["components"]
    2
    """
    kept = {name: value for name, value in (("components", components), ("inertia", inertia)) if value is not None}
    options = checked(kept)
    raw = check_array(X, dtype=float, ensure_all_finite="allow-nan")
    classes, labels = encode(raw, y)
    order = np.random.default_rng(seed).permutation(len(raw))
    rows, labels = standardised(raw, *units(raw))[order], labels[order]
    selected = labels != UNLABELLED
    weights = lemma_weights(fit_chances(rows, selected), selected.mean(), "general", options.max_weight)
    unlabelled = rows[~selected][:MOST_ROWS]
    rows, labels, weights = (each[selected][:MOST_ROWS] for each in (rows, labels, weights))
    if len(rows) < FOLDS:
        raise StreamadjError(f"choosing settings takes {FOLDS} labelled rows at the least; there are {len(rows)}")
    folds = [np.arange(len(rows)) % FOLDS == fold for fold in range(FOLDS)]

    def accuracy(mixtures: list[Mixture]) -> float:
        hits = (m.posterior(rows[out]).argmax(axis=1) == labels[out] for m, out in zip(mixtures, folds, strict=True))
        return float(sum(weights[out] @ hit for hit, out in zip(hits, folds, strict=True)) / weights.sum())

    fits: dict[tuple[int, float], list[Mixture]] = {}
    for smoothing in SMOOTHINGS:
        ridge = np.full(rows.shape[1], smoothing)
        for out in folds:
            sizes = islice(growing(rows[~out], len(classes), ridge), components or MOST_COMPONENTS)
            for size, pooled in enumerate(sizes, start=1):
                if components in (None, size):
                    mixture = fit_classes(pooled, rows[~out], labels[~out], np.ones((~out).sum()), ridge)
                    fits.setdefault((size, smoothing), []).append(mixture)
    scores = {key: accuracy(mixtures) for key, mixtures in fits.items()}
    good = [key for key, score in scores.items() if score >= max(scores.values()) - TOLERANCE / 2]
    components, smoothing = min(good, key=lambda key: (-key[1], key[0]))
    best, ridge = fits[components, smoothing], np.full(rows.shape[1], smoothing)

    lowest = INERTIAS[0]
    for lower in INERTIAS[1:] if len(unlabelled) and inertia is None else ():
        moved = [replace(shift(m, unlabelled, lower, options.steps, ridge), weights=m.weights) for m in best]
        if accuracy(moved) < scores[components, smoothing] - TOLERANCE:
            break
        lowest = lower
    return {"components": components, "smoothing": smoothing, "inertia": lowest} | kept
