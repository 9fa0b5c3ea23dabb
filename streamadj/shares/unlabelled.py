"""The shares among the messages without a label, from their text, corrected by what the labels show of its errors."""

import numpy as np
from scipy.linalg import solve_banded
from scipy.ndimage import distance_transform_edt

from streamadj.estimates.intervals import Array, totals
from streamadj.estimates.text import DRIFT, FEW_LABELS, Quantifier, Text
from streamadj.shares.sums import Sums

GROUP_LABELS = 100
"""A group's own labels count for half of its correction when there are this many."""
PERSISTENCE = 0.8
"""The correlation between the errors of neighbouring periods."""
LATEST, LOADED_DRIFT, RUN = 400, 2 * DRIFT, 50
"""A loaded model leans the way of its last labels, and scored the earlier ones otherwise. So the errors on its LATEST
labels correct the estimates. Its drift is at least LOADED_DRIFT, and that between runs of RUN labels."""
FEW_KNOWN, LEAST_LEAD = 30, 0.5
"""The text supports no estimate where so many messages by known authors show less than this part of the usual lead."""


class FromText:
    """`period` and `group` number each cell's. `labelled` has the cell of each of the quantifier's last labels."""

    def __init__(
        self, quantifier: Quantifier, sums: Sums, unlabelled: Array, period: Array, group: Array, labelled: Array
    ) -> None:
        self._quantifier, self._sums, self._unlabelled = quantifier, sums, unlabelled
        self._scores = sums.scores / np.maximum(unlabelled, 1)[:, None]
        signal = quantifier.signal(self._scores)
        (loaded, residuals), least = np.split(quantifier.residuals, [len(quantifier.residuals) - len(labelled)]), DRIFT
        if len(loaded) > len(labelled):
            signal -= loaded[-LATEST:].sum(axis=0) / (len(loaded[-LATEST:]) + 1 / DRIFT)
            least = max(LOADED_DRIFT, quantifier.excess(loaded, np.arange(len(loaded)) // RUN))
        seen, doubt = self._of_groups(signal, period, group, residuals, group[labelled])
        residuals, self._doubt = residuals - seen[group[labelled]], doubt[group]
        self._drift = max(least, quantifier.drift, quantifier.excess(residuals, labelled))
        self._drifts = self._drift * _remoteness(period[labelled], period.max() + 1)[period, None]
        self._signal = signal - seen[group] - self._of_periods(residuals, period[labelled], period.max() + 1)[period]
        self.swapped = _have_swapped(sums.leads, period) & (unlabelled > 0)
        """For each cell, whether its known authors seem to have changed class."""

    def estimate(self, sets: Array) -> Text:
        """For the unlabelled messages of some sets of cells. `sets` has each cell's set."""
        quantifier, unlabelled = self._quantifier, np.bincount(sets, self._unlabelled)
        signal, doubt, drift = (_means(sets, x, self._unlabelled) for x in (self._signal, self._doubt, self._drifts))
        noise = self._sums.noise(sets, unlabelled) + drift[:, 0]
        share, variance = quantifier.estimate(signal, noise, _means(sets, self._scores, self._unlabelled))
        variance += quantifier.effect(doubt, noise) ** 2
        unsupported = np.bincount(sets, self.swapped)[:, None] > 0
        return Text(np.where(unsupported, np.nan, share), np.where(unsupported, np.nan, variance))

    def guide(self, sets: Array, messages: Array) -> Array:
        """For all the messages of those sets. No label corrects it, so that it is independent of their audit."""
        scores = totals(sets, self._sums.all_scores, len(messages)) / messages[:, None]
        return self._quantifier.shares(self._quantifier.signal(scores), 1 / messages + DRIFT)

    def _of_groups(
        self, signal: Array, period: Array, group: Array, residuals: Array, labelled: Array
    ) -> tuple[Array, Array]:
        """Each group's error, and its standard deviation.

        A group is a confounder of its own shares. If the text does not show the group, its distance from the others is
        all real. If the model has learned the group's words, its mean prediction is right as it stands, and the
        quantifier, which stretches that distance, exaggerates. Until the group's labels tell, the error is taken to be
        half of that exaggeration, with a standard deviation that covers both cases.
        """
        distance = _means(group, signal - _means(period, signal, self._unlabelled)[period], self._unlabelled)
        exaggeration = distance * (1 - self._quantifier.reliability)
        labels = np.bincount(labelled, minlength=len(distance))[:, None] + GROUP_LABELS
        error = (totals(labelled, residuals, len(distance)) + GROUP_LABELS * exaggeration / 2) / labels
        return error, np.sqrt(GROUP_LABELS / labels) * exaggeration / 3

    def _of_periods(self, residuals: Array, labelled: Array, periods: int) -> Array:
        """Each period's error, as the posterior mean of a first-order autoregression that the labels observe."""
        if periods < 2 or not residuals.size:
            return np.zeros((periods, residuals.shape[1]))
        precision = np.array([[-PERSISTENCE], [1 + PERSISTENCE**2], [-PERSISTENCE]]).repeat(periods, axis=1)
        precision[1, [0, -1]] = 1
        precision /= self._drift * (1 - PERSISTENCE**2)
        precision[1] += np.bincount(labelled, minlength=periods)
        return np.asarray(solve_banded((1, 1), precision, totals(labelled, residuals, periods)))


def _means(sets: Array, values: Array, weights: Array) -> Array:
    sizes = np.maximum(np.bincount(sets, weights), 1)
    return np.asarray(totals(sets, values * weights[:, None], len(sizes)) / sizes[:, None])


def _remoteness(labelled: Array, periods: int) -> Array:
    """Each period's drift as a multiple of the labels' own. As in a random walk, it grows with the distance.

    >>> _remoteness(np.repeat([1, 2], 50), 6).tolist()
    [1.5, 1.0, 1.0, 1.5, 2.0, 2.5]
    """
    unlabelled = np.bincount(labelled, minlength=periods) < FEW_LABELS
    return np.ones(periods) if unlabelled.all() else 1 + distance_transform_edt(unlabelled) / np.sum(~unlabelled)


def _have_swapped(leads: Array, period: Array) -> Array:
    """By a cell's own known authors, and by those of its period or, if those are few, of the whole corpus."""
    by_period = totals(period, leads, period.max() + 1)[period]
    wider = np.where(by_period[:, :1] >= FEW_KNOWN, by_period, leads.sum(axis=0))
    known, lead, usual = np.stack([leads, wider]).transpose(2, 0, 1)
    return np.asarray(((known >= FEW_KNOWN) & (lead < LEAST_LEAD * usual)).any(axis=0))
