"""A Gaussian mixture whose components each belong to a class, and the steps of EM on it.

Rows are summed up in *moments*: for each component, Σ r·[1, x]·[1, x]ᵀ over rows x with responsibilities r. Moments
add and fade like counts, so the batch and the streaming form share every step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

ROWS_PER_DIMENSION = 5
STEPS_PER_SPLIT = 20
CLASS_STEPS = 4
"""The steps of EM by which each class's mixture leaves the one that is grown on all labelled rows, unweighted.

Grown apart, one class may get a narrow component where another has none, and then wins there whatever the labels say.
"""
TINY = 1e-12
"""The mass of a component that has no rows, which keeps its logarithm and its mean defined."""


@dataclass(frozen=True)
class Mixture:
    """p(x, y) = Σ_k weight_k·N(x; mean_k, covariance_k), over the components k whose owner is y."""

    owners: Indices
    weights: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def fit(cls, moments: Floats, owners: Indices, ridge: Floats) -> Self:
        """The M step. The ridge, added to the variances, keeps a component from collapsing on a repeated value."""
        masses = moments[:, 0, 0] + TINY
        means = moments[:, 0, 1:] / masses[:, None]
        covariances = moments[:, 1:, 1:] / masses[:, None, None] - means[:, :, None] * means[:, None, :]
        return cls(owners, masses / masses.sum(), means, covariances + np.diag(ridge))

    @cached_property
    def _whiteners(self) -> Floats:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(self.covariances)))

    def log_densities(self, rows: Floats) -> Floats:
        """log(weight_k·N(x; mean_k, covariance_k)), with a column for each component."""
        # With few features, NumPy is much quicker along the rows than across them.
        columns, distances = np.ascontiguousarray(rows.T), np.empty((len(self.means), len(rows)))
        for k, (mean, whitener) in enumerate(zip(self.means, self._whiteners, strict=True)):
            white = whitener @ (columns - mean[:, None])
            distances[k] = (white * white).sum(axis=0)
        heights = np.log(self._whiteners.diagonal(axis1=1, axis2=2) / np.sqrt(2 * np.pi)).sum(axis=1)
        return np.asarray(np.log(self.weights) + heights - distances.T / 2)

    def responsibilities(self, rows: Floats) -> Floats:
        """The E step: p(component|x)."""
        return np.asarray(softmax(self.log_densities(rows), axis=1))

    def posterior(self, rows: Floats) -> Floats:
        """p(y|x), with a column for each class."""
        sums = self.responsibilities(rows) @ np.eye(self.owners.max() + 1)[self.owners]
        return np.asarray(sums / sums.sum(axis=1, keepdims=True))

    def shifted(self, moments: Floats, inertia: float, ridge: Floats) -> "Mixture":
        """Θ ← α·Θ + (1 − α)·Θ′, where Θ′ is the M step. A component without rows keeps its shape."""
        target = Mixture.fit(moments, self.owners, ridge)
        step = np.where(moments[:, 0, 0] > np.sqrt(TINY), 1 - inertia, 0)
        return Mixture(
            self.owners,
            inertia * self.weights + (1 - inertia) * target.weights,
            self.means + step[:, None] * (target.means - self.means),
            self.covariances + step[:, None, None] * (target.covariances - self.covariances),
        )

    def joined(self, other: "Mixture", share: float) -> "Mixture":
        """The mixture of two populations, of which this one has that share."""
        return Mixture(
            np.concatenate([self.owners, other.owners]),
            np.concatenate([share * self.weights, (1 - share) * other.weights]).clip(TINY**2),
            np.concatenate([self.means, other.means]),
            np.concatenate([self.covariances, other.covariances]),
        )


def moments_of(rows: Floats, responsibilities: Floats) -> Floats:
    extended = np.ones((rows.shape[1] + 1, len(rows)))
    extended[1:] = rows.T
    return np.array([(extended * column) @ extended.T for column in responsibilities.T])


def one_class(moments: Floats, ridge: Floats) -> Mixture:
    return Mixture.fit(moments, np.zeros(len(moments), dtype=np.intp), ridge)


def split(moments: Floats, ridge: Floats) -> Floats:
    """One component more: the most spread out is halved across its longest axis, in units of the ridge.

    Growing a mixture this way needs no seed, and takes the batch and the streaming form toward the same optimum.
    """
    mixture, scale = one_class(moments, ridge), np.sqrt(ridge)
    variances, axes = np.linalg.eigh(mixture.covariances / np.outer(scale, scale))
    k = int((mixture.weights * variances[:, -1]).argmax())
    # The mean of half a Gaussian lies √(2/π) deviations from the middle. The ridge itself adds 1 to each variance.
    offset = np.sqrt(2 / np.pi * max(variances[k, -1] - 1, 0)) * axes[k, :, -1] * scale
    change = np.outer(moments[k, 0], [0, *offset])
    change += change.T
    return np.concatenate([np.delete(moments, k, axis=0), [(moments[k] + change) / 2, (moments[k] - change) / 2]])


def refine(moments: Floats, rows: Floats, weights: Floats, ridge: Floats) -> Floats:
    """The moments of weighted rows, shared out among the components of the given moments: one step of EM."""
    return moments_of(rows, one_class(moments, ridge).responsibilities(rows) * weights[:, None])


def growing(rows: Floats, classes: int, ridge: Floats) -> Iterator[Floats]:
    """The moments of all the rows in 1, 2, 3... components, for as far as so many rows a class can support them."""
    ones, most = np.ones(len(rows)), len(rows) // (classes * ROWS_PER_DIMENSION * (len(ridge) + 1))
    moments = moments_of(rows, ones[:, None])
    while True:
        yield moments
        if len(moments) < most and len(ridge):
            moments = split(moments, ridge)
            for _ in range(STEPS_PER_SPLIT):
                moments = refine(moments, rows, ones, ridge)


def grown(rows: Floats, classes: int, components: int, ridge: Floats) -> Floats:
    return next(islice(growing(rows, classes, ridge), components - 1, None))


def of_classes(moments: Sequence[Floats], ridge: Floats) -> Mixture:
    """The mixture of all classes, from the moments of each."""
    return Mixture.fit(np.concatenate(moments), np.repeat(range(len(moments)), list(map(len, moments))), ridge)


def fit_classes(pooled: Floats, rows: Floats, labels: Indices, weights: Floats, ridge: Floats) -> Mixture:
    """The mixture of each class's weighted rows, starting from the moments of all."""
    moments = [pooled for _ in range(labels.max() + 1)]
    for _ in range(CLASS_STEPS):
        moments = [refine(each, rows[labels == y], weights[labels == y], ridge) for y, each in enumerate(moments)]
    return of_classes(moments, ridge)


def shift(mixture: Mixture, rows: Floats, inertia: float, steps: int, ridge: Floats) -> Mixture:
    """The mixture after some steps of EM with inertia on rows without labels."""
    for _ in range(steps):
        mixture = mixture.shifted(moments_of(rows, mixture.responsibilities(rows)), inertia, ridge)
    return mixture
