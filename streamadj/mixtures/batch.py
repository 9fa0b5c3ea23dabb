"""The batch form, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from streamadj.mixtures.gaussians import Floats, Mixture, fit_classes, grown, shift
from streamadj.mixtures.options import BatchOptions, checked
from streamadj.mixtures.rows import UNLABELLED, check_magnitudes, encode, standardised, units
from streamadj.mixtures.weights import fit_chances, lemma_weights


class MixtureClassifier(BatchOptions, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A Gaussian mixture for each class, fitted to labelled and unlabelled rows.

    Parameters
    ----------
    components
        The Gaussians of each class, with full covariances. There are fewer if the labelled rows are few.
    population
        Whom to predict for: the ``general`` population, or the ``unlabelled`` part of it.
    weighted
        Weight labelled rows to stand for that population. This is right if getting a label depends on x alone.
    shifted
        The shifted mixture model, which assumes only that the unlabelled are like the labelled: a copy of the labelled
        rows' mixture follows the unlabelled rows by EM. If ``weighted`` too, the copy starts from the weighted fit.
    inertia
        α in Θ ← α·Θ + (1 − α)·Θ′, where Θ′ is EM's update.
    steps
        The number of those updates.
    smoothing
        The share of each feature's variance that is added to every component's.
    max_weight
        The value at which weights are clipped.

    Examples
    --------
    Two classes lie at 0 and at 4 where there are labels, and at 2 and at 6 where there are none.

    >>> random = np.random.default_rng(0)
    >>> X = random.normal(np.repeat([0, 4, 2, 6], 500))[:, None]
    >>> y = 500 * ["low"] + 500 * ["high"] + 1000 * [None]
    >>> MixtureClassifier(components=1).fit(X, y).predict([[3.0]]).tolist()
    ['high']
    >>> shifted = MixtureClassifier(components=1, population="unlabelled", shifted=True, inertia=0.5, steps=50)
    >>> shifted.fit(X, y).predict([[3.0]]).tolist()
    ['low']
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to rows whose y is None or NaN where there is no label. A missing feature counts as its mean."""
        options = checked(self.get_params())
        raw = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan")
        self.classes_, labels = encode(raw, y)
        self._mean, self._deviation = units(raw)
        rows, selected = standardised(raw, self._mean, self._deviation), labels != UNLABELLED
        share, ridge = selected.mean(), np.full(rows.shape[1], options.smoothing)
        pooled = grown(rows[selected], len(self.classes_), options.components, ridge)

        def fitted(weights: Floats) -> Mixture:
            return fit_classes(pooled, rows[selected], labels[selected], weights, ridge)

        weights = ones = np.ones(selected.sum())
        if options.weighted:
            chances = fit_chances(rows, selected)[selected]
            weights = lemma_weights(chances, share, options.weighted_for, options.max_weight)
        self._mixture = start = fitted(weights)
        if options.shifted and share < 1:
            self._mixture = shift(start, rows[~selected], options.inertia, options.steps, ridge)
            if options.population == "general":
                self._mixture = (fitted(ones) if options.weighted else start).joined(self._mixture, share)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each of ``classes_``, for each row."""
        check_is_fitted(self)
        raw = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)
        check_magnitudes(raw)
        return self._mixture.posterior(standardised(raw, self._mean, self._deviation))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likeliest class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
