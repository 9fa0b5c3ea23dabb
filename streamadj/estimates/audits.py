"""Shares from labels that were drawn at random, made more precise by a model's predictions.

This is the regression estimator of survey sampling, which is also known as prediction-powered inference with a fitted
slope. It is valid however bad the model is, provided that no prediction has seen its own label.
"""

from typing import NamedTuple

import numpy as np

from streamadj.estimates.intervals import Array, totals

ENOUGH = 10
"""Labels, below which no slope is fitted."""
MOST_UNANSWERED = 0.2
"""Of the asks. With more, those that were answered may not be a random sample."""
UNEXPLAINED = 0.5
"""Added to the squared residuals, since a small sample may hold none of the model's rare mistakes."""


class Sample(NamedTuple):
    """A row for each label: its set of messages, how many of them it stands for, its class, and its prediction."""

    sets: Array
    weight: Array
    y: Array
    proba: Array


class Audit(NamedTuple):
    """By set, and all but `labels` also by class. The figures are NaN in a set with no label."""

    labels: Array
    share: Array
    size: Array
    """The number of independent labels that would give the same variance."""
    design_effect: Array
    """The variance as a part of that which the labels alone would give."""


@np.errstate(all="ignore")
def from_audit(sample: Sample, messages: Array, predicted: Array) -> Audit:
    """share = Σ w y / N + λ (the mean prediction of all messages − Σ w f / N).

    `messages` is N for each set, which its weights add up to, and `predicted` is the sum of its messages' probabilities
    f. One slope λ is fitted for all sets and classes.
    """
    (sets, w, y, f), (count, classes) = sample, predicted.shape
    y, labels = y[:, None] == np.arange(classes), np.bincount(sets, minlength=count)

    def total(values: Array) -> Array:
        return totals(sets, values, count)

    part = (w / messages[sets])[:, None]
    mean_y, mean_f = total(part * y), total(part * f)
    noise = part * np.maximum(w - 1, 0)[:, None] / messages[sets, None]  # What a squared residual adds to a variance.
    sampled = part * (noise > 0)
    dy, df = (values - np.nan_to_num(total(sampled * values) / total(sampled))[sets] for values in (y, f))
    slope = np.clip((noise * dy * df).sum() / max((noise * df**2).sum(), 1e-12), 0, 2) * (len(y) >= ENOUGH)
    share = np.clip(mean_y + slope * (predicted / messages[:, None] - mean_f), 0, 1)
    share /= share.sum(axis=1, keepdims=True)

    effective = np.nan_to_num(total(sampled) ** 2 / total(sampled**2))  # Kish's effective number of labels.
    residual = np.nan_to_num(total(noise * (dy - slope * df) ** 2) / total(noise))
    squares = effective * residual * effective / np.maximum(effective - 1, 1)
    design_effect = (squares + UNEXPLAINED) / (effective * share * (1 - share) + UNEXPLAINED)
    size = 1 / np.maximum(design_effect * total(noise), 1e-12)
    return Audit(labels, *(np.where(labels[:, None] > 0, figure, np.nan) for figure in (share, size, design_effect)))


@np.errstate(all="ignore")
def joint_weights(rounds: Array, sets: Array, weight: Array, messages: Array) -> Array:
    """Weights that add up to each set's messages, for labels of several rounds. Each round samples what is left.

    Round 0 has labels that stand only for themselves. Every later round gives an estimate of its own, in which the
    earlier labels stand for themselves and its own for the rest (Des Raj's estimator). These estimates are averaged
    by the rounds' effective numbers of labels in the set.

    >>> joint_weights(np.array([1, 1, 2, 2]), np.zeros(4, int), np.array([5, 5, 4, 4]), np.array([10])).tolist()
    [3.0, 3.0, 2.0, 2.0]
    """
    shape = rounds.max(initial=0) + 1, len(messages)
    counts, sums, squares = (
        np.bincount(rounds * shape[1] + sets, weight**power, shape[0] * shape[1]).reshape(shape) for power in range(3)
    )
    effective = np.nan_to_num(sums**2 / squares) * (np.arange(shape[0]) > 0)[:, None]
    part = np.nan_to_num(effective / effective.sum(axis=0))
    rest, later = messages - (counts.cumsum(axis=0) - counts), 1 - part.cumsum(axis=0)
    return np.asarray(weight * (part * rest / sums)[rounds, sets] + later[rounds, sets])
