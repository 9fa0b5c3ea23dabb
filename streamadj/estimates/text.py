"""Class shares from text alone, by matching the mean of a model's scores.

A cell is a class together with a value of the confounder. Labelled messages that the model had not learned show each
cell's mean scores. The mean of any set of messages is a mixture of those means, and the mixture's weights are solved
for (Bella and others' probabilistic adjusted count, by generalised least squares). Every cell's weight is free, so the
shares and their association with the confounder may move at once, and nothing relies on the model's calibration.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamadj.estimates.intervals import Array, totals

FEW_LABELS = 20
"""With fewer, nothing is estimated."""
VALUES = 4
"""Of the confounder. The last stands for all further ones."""
SMOOTHING = 5.0
"""The labels' worth with which a cell is taken to be scored like its class and its value are."""
SPREAD = 0.5
"""The prior variance of a share s is SPREAD · s (1 − s). It settles what the text cannot."""
EVEN = 0.2
"""The part of that variance which is spread evenly over the cells, so that a rare class may become common."""
RIDGE = 0.05
"""The part of a score's whole variance that is added to its noise. A score that gives its cell away in the labels, as
a firm's name does, would otherwise turn the least change in new messages into a large one in the shares."""
DRIFT, BLOCKS = 0.003, 10
"""The scores of a period are off by as much as the mean of 1 / DRIFT messages, or by as much as they vary between
BLOCKS runs of the labels, if that is more."""


class Scored(NamedTuple):
    """A row for each message."""

    evidence: Array
    """The likelihood of each class, normalised, without a class prior."""
    values: Array
    """The same for the first confounder's values. It has no column if there is no confounder."""
    y: Array
    """The column of its class, or -1."""
    z: Array
    """The column of its value, or -1."""
    author: Array
    """A hash, or 0 if the author is unknown."""
    content: Array
    """A hash of the text."""

    @property
    def scores(self) -> Array:
        """A column for each class, and VALUES for the confounder. Only the likeliest of each has its likelihood.

        That is all that a model keeps of its labelled messages. With a confounder, the classes' columns come again for
        the messages that seem not to have its first value, which shows how class and value are associated.
        """
        classes, rows = self.evidence.shape[1], np.arange(len(self.y))
        scores = np.zeros((len(rows), classes + VALUES), np.float32)
        for first, last, chances in ((0, classes - 1, self.evidence), (classes, VALUES - 1, self.values)):
            if chances.shape[1] > 1:
                likeliest = np.minimum(chances.argmax(axis=1), last)
                scores[rows, first + likeliest] = chances.max(axis=1) - 1 / chances.shape[1]
        if self.values.shape[1] < 2:
            return scores
        return np.hstack([scores, scores[:, :classes] * (self.values.argmax(axis=1) > 0)[:, None]])

    def take(self, rows: Array | slice) -> "Scored":
        return Scored(*(column[rows] for column in self))

    @staticmethod
    def joined(parts: Sequence["Scored"]) -> "Scored":
        """The rows of all, which have the same classes. A value that a part does not know has the likelihood 0."""
        width = max(part.values.shape[1] for part in parts)
        values = (np.pad(part.values, ((0, 0), (0, width - part.values.shape[1]))) for part in parts)
        padded = (part._replace(values=own) for part, own in zip(parts, values, strict=True))
        return Scored(*map(np.concatenate, zip(*padded, strict=True)))


class Text(NamedTuple):
    """By set of messages and class. The figures are NaN where the text supports no estimate."""

    share: Array
    variance: Array


class Quantifier:
    """Is fitted to labelled messages in order of time. It needs FEW_LABELS of them.

    `signal` turns scores into coordinates in which one message's noise has the variance 1 in every direction. So any
    error can be stated as one number, its `noise`, which is 1 / n for the mean of n independent messages.
    """

    def __init__(self, reference: Scored) -> None:
        scores, self._classes = reference.scores.astype(float), reference.evidence.shape[1]
        z = np.unique(np.minimum(reference.z, VALUES - 1), return_inverse=True)[1]
        cell = reference.y * (z.max() + 1) + z
        self._labels = np.bincount(cell, minlength=self._classes * (z.max() + 1))
        means = _cell_means(scores, reference.y, z, self._classes)
        self._usual, self._centre = self._labels / len(cell), self._labels @ means / len(cell)
        self._confidence = means[:, : self._classes].sum(axis=1)
        # The prior lets the cells vary as if class and value were independent, so that a rare cell may become common.
        table = self._usual.reshape(self._classes, -1)
        prior = (1 - EVEN) * np.outer(table.sum(axis=1), table.sum(axis=0)).ravel() + EVEN / table.size
        self._variance = SPREAD * self._by_class(prior) * (1 - self._by_class(prior))

        errors = scores - means[cell]
        variances, axes = np.linalg.eigh(errors.T @ errors / len(cell) + np.diag(RIDGE * scores.var(axis=0)))
        whiten = axes / np.sqrt(np.maximum(variances, 0) + variances.mean() * len(variances) / len(cell) + 1e-6)
        root = np.sqrt(SPREAD * prior)[:, None]
        left, strength, right = np.linalg.svd(root * (means - prior @ means) @ whiten, full_matrices=False)
        kept = strength > 1e-6
        self._axes, self._loadings = whiten @ right[kept].T, root * left[:, kept]
        # The means' own sampling error looks like signal, and a useless model must not seem to tell anything.
        self._power = np.maximum(strength[kept] ** 2 - SPREAD * (prior / (self._labels + SMOOTHING)).sum(), 0)
        self.reliability = self._power / (self._power + SPREAD)
        """In each direction, the part of one message's variance that its cell explains."""
        self.residuals = errors @ self._axes
        """The signal of each labelled message, less that of its cell."""
        self.drift = max(DRIFT, self.excess(self.residuals, np.arange(len(cell)) * BLOCKS // len(cell)))
        """The noise by which a period's scores are off however many messages it has."""

    def signal(self, scores: Array) -> Array:
        return np.asarray((scores - self._centre) @ self._axes)

    def excess(self, residuals: Array, sets: Array) -> float:
        """How much more the mean residuals of some sets of labels vary than sampling explains, as a noise."""
        labels = np.bincount(sets)
        squares = (totals(sets, residuals, len(labels))[labels > 0] / labels[labels > 0, None]) ** 2
        noise = 1 / labels[labels > 0, None]
        weight = self._power / (noise + DRIFT) ** 2
        # Taking off a standard error keeps a few small sets from widening every interval by chance.
        found = (weight * (squares - noise)).sum() - np.sqrt(2 * ((weight * noise) ** 2).sum())
        return float(found / max(weight.sum(), 1e-12))

    def shares(self, signal: Array, noise: Array | float) -> Array:
        """The posterior mean for each row of mean signals. It is linear, and so may lie outside [0, 1]."""
        return self._by_class(self._cells(signal, np.reshape(noise, (-1, 1))))

    def estimate(self, signal: Array, noise: Array, scores: Array) -> Text:
        """`noise` is that of each row's messages and of drift. That of the cells' means is added here.

        Where the mean `scores` are less confident than those of such a mixture of labels, some messages are of a kind
        that the model has not learned. The estimate divides those among the classes as a model that knows nothing does,
        but they may be divided as the other messages are. The gap between the two is one more standard deviation.
        """
        cells = np.maximum(self._cells(signal, noise[:, None]), 0)
        cells /= cells.sum(axis=1, keepdims=True)
        noise = (noise + (cells**2 / (self._labels + 1)).sum(axis=1))[:, None]
        explained = self._power / (self._power + noise) @ self._by_class(self._loadings.T) ** 2
        fading = np.maximum(cells @ self._confidence / (scores[:, : self._classes].sum(axis=1) + 1e-9) - 1, 0)
        of_classes = np.ones(scores.shape[1])
        of_classes[self._classes : self._classes + VALUES] = 0
        gap = self.effect(fading[:, None] * scores * of_classes @ self._axes, noise)
        return Text(self.shares(signal, noise), np.maximum(self._variance - explained, 0) + gap**2)

    def effect(self, error: Array, noise: Array) -> Array:
        """How far an error in the signal moves the shares."""
        return np.asarray(self.shares(error, noise) - self._by_class(self._usual))

    def _cells(self, signal: Array, noise: Array) -> Array:
        return np.asarray(self._usual + signal * np.sqrt(self._power) / (self._power + noise) @ self._loadings.T)

    def _by_class(self, cells: Array) -> Array:
        return np.asarray(cells.reshape(*cells.shape[:-1], self._classes, len(self._labels) // self._classes).sum(-1))


def _cell_means(scores: Array, y: Array, z: Array, classes: int) -> Array:
    """Each cell's mean scores, shrunk toward its class's mean evidence and its value's mean for the confounder."""

    def means(sets: Array, count: int, prior: Array, worth: float) -> Array:
        sums = totals(sets, scores, count) + worth * prior
        return np.asarray(sums / (np.bincount(sets, minlength=count)[:, None] + worth))

    values, overall = z.max() + 1, scores.mean(axis=0)
    by_class, by_value = means(y, classes, overall, 0.01), means(z, values, overall, 0.01)
    prior = np.hstack([by_class[:, :classes].repeat(values, axis=0), np.tile(by_value[:, classes:], (classes, 1))])
    return means(y * values + z, classes * values, prior, SMOOTHING)


def gives_away(tables: Array) -> Array:
    """Whether a column's value has (almost) always told the class, in counts of labels by [..., class, value].

    No model can then tell the value's words from the class's.

    >>> gives_away(np.array([[[400, 1], [0, 300]], [[400, 40], [30, 300]]])).tolist()
    [True, False]
    """
    labels = tables.sum(axis=(-2, -1))
    unexpected, exceptions = labels - tables.sum(axis=-1).max(axis=-1), labels - tables.max(axis=-2).sum(axis=-1)
    enough = (unexpected >= 30) & (labels >= 5 * np.count_nonzero(tables.sum(axis=-2), axis=-1))
    return np.asarray(enough & (exceptions < 50) & (exceptions + 2 * np.abs(exceptions) ** 0.5 < 0.05 * unexpected))
