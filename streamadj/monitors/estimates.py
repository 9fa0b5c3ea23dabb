"""From readings to estimates: r(y,z) and the classes' shares from text alone, and the accuracy of recent predictions.

The first axis of every array is the reading, and no reading's figures depend on another's. NaN stands for "not known".
"""

from typing import Any, NamedTuple

import numpy as np

from streamadj.estimates import shares
from streamadj.estimates.audits import ENOUGH, MOST_UNANSWERED, Audit
from streamadj.estimates.intervals import Array, Estimate, Z, wilson
from streamadj.estimates.text import DRIFT, FEW_LABELS, SMOOTHING, SPREAD, Text, gives_away
from streamadj.monitors.readings import OLDEST, UNLABELLED, Readings
from streamadj.monitors.state import RECENT

LESS_KNOWN = 0.1
"""Labels are stale once the model knows this much less of recent messages than it did of the latest labelled ones."""
SELECTION_ERROR = 0.03
"""Of the gap between accuracy and confidence, between messages that get labels and those that do not."""
LARGEST_R_ERROR = 0.15
"""r from text is not given with a larger standard error."""

_IS_CLASS, _IS_VALUE = np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1])


class Mixture(NamedTuple):
    """The estimate for one class and one value."""

    share: Array
    variance: Array
    r: Array
    r_error: Array


def r_of(cells: Array) -> Array:
    """Pearson's r, from counts in the four cells."""
    a, b, c, d = np.moveaxis(cells, -1, 0)
    with np.errstate(all="ignore"):
        return np.asarray(np.clip((a * d - b * c) / np.sqrt((a + b) * (c + d) * (a + c) * (b + d)), -1, 1))


@np.errstate(all="ignore")
def unmix(labelled: Array, unlabelled: Array) -> Mixture:
    """The adjusted count (Forman, "Quantifying Counts and Costs via Classification", 2008), for four cells at once.

    `labelled` has counts by [..., bin, cell], which give P = p(bin | cell), and `unlabelled` has counts by [..., bin].
    Their shares q are a mixture Pπ, which is solved for π by weighted least squares, drawn a little toward the labels'.
    """
    shape, labels, messages = labelled.shape[:-2], labelled.sum(axis=-2), unlabelled.sum(axis=-1, keepdims=True)
    parts = labelled.reshape(*shape, 2, 2, 2, 2)
    of_class, of_value = (parts.sum(axis=axes, keepdims=True) + 0.5 for axes in ((-3, -1), (-4, -2)))
    apart = of_class / of_class.sum(axis=-4, keepdims=True) * of_value / of_value.sum(axis=-3, keepdims=True)
    chances = (labelled + SMOOTHING * apart.reshape(labelled.shape)) / (labels[..., None, :] + SMOOTHING)
    usual, found = labels / np.maximum(labels.sum(axis=-1, keepdims=True), 1), unlabelled / np.maximum(messages, 1)
    expected = (chances * usual[..., None, :]).sum(axis=-1)
    weighted = chances / ((found + expected) / 2 + 1e-4)[..., None]
    noise = 1 / np.maximum(messages, 1)
    information = (weighted[..., None] * chances[..., None, :]).sum(axis=-3) + np.eye(4) * noise[..., None] * 4 / SPREAD
    inverse = np.linalg.inv(information)
    cells = usual + (inverse * (weighted * (found - expected)[..., None]).sum(axis=-2)[..., None, :]).sum(axis=-1)
    cells = np.maximum(cells, 0) / np.maximum(cells, 0).sum(axis=-1, keepdims=True)
    noise = noise[..., 0] + (cells**2 / (labels + SMOOTHING)).sum(axis=-1)

    def spread(gradient: Array) -> Array:
        squares = (inverse * gradient[..., None] * gradient[..., None, :]).sum(axis=-1).sum(axis=-1)
        return np.asarray(np.maximum(squares - (gradient * cells).sum(axis=-1) ** 2, 1e-9))

    py, pz = cells[..., 2:3] + cells[..., 3:], cells[..., 1:2] + cells[..., 3:]
    of_r = (_IS_CLASS - py) * (_IS_VALUE - pz) / np.sqrt(py * (1 - py) * pz * (1 - pz))
    is_known = np.where((labels.sum(axis=-1) >= FEW_LABELS) & (messages[..., 0] > 0), 1, np.nan)
    variance = (noise + DRIFT) * spread(_IS_CLASS)
    return Mixture(is_known * py[..., 0], is_known * variance, is_known * r_of(cells), np.sqrt(noise * spread(of_r)))


def confusion(readings: Readings, *place: Any) -> Array:
    """Of some readings, confounders and classes. Those who are not of a class are counted in the last row."""
    return np.asarray(np.maximum(readings.confusion[place] + readings.confusion[(*place[:2], -1)], 0))


@np.errstate(all="ignore")
def are_stale(totals: Array) -> Array:
    lost = 1 - totals["known"] / totals["recent"] / (totals["latest_known"] / totals["latest"])
    has_moved = (totals["label_age"] >= RECENT) & (lost >= LESS_KNOWN)
    return np.asarray(has_moved | (totals["label_age_microseconds"] > OLDEST))


def are_inseparable(readings: Readings) -> Array:
    """By reading and confounder."""
    return gives_away(readings.cells[: readings.count].swapaxes(-2, -1))


def r_from_text(readings: Readings, is_supported: Array, largest_error: float = LARGEST_R_ERROR) -> Array:
    """By reading and confounder. The bins of all recent messages count, labelled or not."""
    pairs = readings.pairs[: readings.count]
    counts = confusion(readings, *np.indices(pairs.shape), pairs["y"])
    found = unmix(counts[..., :UNLABELLED], counts[..., UNLABELLED:].sum(axis=-1))
    return np.where(is_supported & (found.r_error <= largest_error), found.r, np.nan)


@np.errstate(all="ignore")
def _audit_size(totals: Array) -> Array:
    """The number of independent labels that the audited ones are worth, where they are a random sample."""
    is_random = totals["unanswered"] <= MOST_UNANSWERED * (totals["audits"] + totals["unanswered"])
    left = np.maximum(1 - totals["audit_count"] / totals["recent"], 1e-9)
    return np.where(is_random, totals["audits"] ** 2 / totals["audit_squares"] / left, np.nan)


@np.errstate(all="ignore")
def class_shares(readings: Readings, rows: Array, codes: Array, is_supported: Array) -> shares.Shares:
    """Of some readings, each with a row of the codes of its classes."""
    totals, at = readings.totals[:][rows], rows[:, None]
    labels, size, text = readings.labels[at, 0, codes], _audit_size(totals), Text(*np.full((2, *codes.shape), np.nan))
    if (is_told := is_supported[rows] & (labels.sum(axis=1) < totals["recent"])).any():
        counts = confusion(readings, at[is_told], 0, codes[is_told])
        text.share[is_told], text.variance[is_told], *_ = unmix(counts[..., :UNLABELLED], counts[..., UNLABELLED])
    audited = readings.labels[at, 1, codes] / np.where(size > 0, totals["audits"], np.nan)[:, None]
    audit = Audit(totals["audit_count"] * (size > 0), audited, size[:, None], np.ones(1))
    return shares.combine(totals["recent"], labels, audit, text)


def _gap(totals: Array) -> tuple[Array, Array]:
    """Accuracy less confidence, and the labels behind that: all fresh ones, unless the newest contradict them."""
    weights, squares, gaps = totals["fresh"].T
    gaps, labels = gaps / weights, weights**2 / squares
    has_changed = abs(gaps[1] - gaps[0]) > Z / 2 * np.sqrt(abs(1 / labels[1] - 1 / labels[0]))
    return np.where(has_changed, gaps[1], gaps[0]), np.where(has_changed, labels[1], labels[0])


@np.errstate(all="ignore")
def accuracy(totals: Array, is_supported: Array) -> Estimate:
    """A recent prediction that has a label counts as right or wrong. Any other counts with its confidence, plus the gap
    between accuracy and confidence on the fresh labels, which is as uncertain as it has been variable.

    An audit of the recent messages takes the estimate's place if it is more precise or contradicts it.
    """
    (gap, labels), unchecked = _gap(totals), totals["unchecked"] / totals["guessed"]
    found = np.clip(totals["expected_hits"] / totals["guessed"] + unchecked * gap, 0, 1)
    of_gap = 1 / labels / 4 + 2 * totals["gap_variance"] + SELECTION_ERROR**2
    reach = Z * np.sqrt(1 / totals["guessed"] / 4 + unchecked**2 * of_gap)
    found = np.where(is_supported & (labels >= FEW_LABELS), found, np.nan)
    own = Estimate(found, np.maximum(found - reach, 0), np.minimum(found + reach, 1))
    audit = wilson(totals["audit_hits"] / totals["audits"], _audit_size(totals))
    agrees = (audit.low <= own.value) & (own.value <= audit.high) & (own.high - own.low < audit.high - audit.low)
    by_audit = (totals["audit_count"] >= ENOUGH) & np.isfinite(audit.low) & ~agrees
    return Estimate(*(np.where(by_audit, *both) for both in zip(audit, own, strict=True)))
