"""One pass over a corpus, which leaves a fixed number of sums for each cell."""

import numpy as np

from streamadj.estimates.intervals import Array, index_in, totals
from streamadj.estimates.text import Scored

AUTHOR_CORRELATION = 0.2
"""Between the errors of two messages by one author."""
SKETCH = 64
"""Authors are hashed into this many signed counts, whose squares add up to about Σ (an author's messages)²."""
LOYAL = 0.9
"""The class belongs to the author where this many of the authors with several labels have only one class."""


class KnownAuthors:
    """Where each author keeps to one class, known authors show whether the text still tells the classes apart."""

    def __init__(self, reference: Scored) -> None:
        named, classes = reference.take(reference.author != 0), reference.evidence.shape[1]
        authors, which, labels = np.unique(named.author, return_inverse=True, return_counts=True)
        y = np.zeros(len(authors), int)
        y[which] = named.y
        loyal, several = np.bincount(which, named.y != y[which], len(authors)) == 0, labels > 1
        used = loyal & (several.sum() >= 5 and loyal[several].mean() >= LOYAL)
        self._authors, self._y = authors[used], y[used]
        members = reference.y[:, None] == np.arange(classes)
        self._members, self._others = (
            (reference.evidence * rows).sum(axis=0) / np.maximum(rows.sum(axis=0), 1) for rows in (members, ~members)
        )

    def leads(self, scored: Scored) -> Array:
        """For each message: 1 if its author is known, its lead for that author's class, and the lead that is usual."""
        if not len(self._authors):
            return np.zeros((len(scored.y), 3))
        at = index_in(scored.author, self._authors)
        y, known = self._y[at], at >= 0
        lead = scored.evidence[np.arange(len(y)), y] - self._others[y]
        return np.asarray(np.column_stack([known, lead, (self._members - self._others)[y]]) * known[:, None])


class Sums:
    """By cell. `predicted` and `all_scores` are of all its messages, and the rest are of those without a label."""

    def __init__(self, cells: int, reference: Scored) -> None:
        classes, self._known = reference.evidence.shape[1], KnownAuthors(reference)
        self._prior = np.bincount(reference.y, minlength=classes) + 1
        self.predicted = np.zeros((cells, classes))
        self.scores, self.all_scores = np.zeros((2, cells, reference.take(slice(0)).scores.shape[1]))
        self.leads = np.zeros((cells, 3))
        self._authors = np.zeros((cells, SKETCH + 1), np.float32)  # The last column counts the messages with one.

    def proba(self, scored: Scored) -> Array:
        joint = scored.evidence * self._prior
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def add(self, cell: Array, scored: Scored, unlabelled: Array) -> None:
        cells, which = np.unique(cell, return_inverse=True)
        self.predicted[cells] += totals(which, self.proba(scored), len(cells))
        self.all_scores[cells] += totals(which, scored.scores, len(cells))
        scored, which = scored.take(unlabelled), which[unlabelled]
        self.scores[cells] += totals(which, scored.scores, len(cells))
        self.leads[cells] += totals(which, self._known.leads(scored), len(cells))
        named = cells[which[scored.author != 0]]
        sign, slot = np.divmod((scored.author[scored.author != 0] % (2 * SKETCH)).astype(int), SKETCH)
        np.add.at(self._authors, (named, slot), 2 * sign - 1)
        np.add.at(self._authors, (named, SKETCH), 1)

    def noise(self, sets: Array, unlabelled: Array) -> Array:
        """For some sets of cells, 1 over the number of independent messages that theirs are worth."""
        sketch, size = totals(sets, self._authors, len(unlabelled)), np.maximum(unlabelled, 1)
        pairs = np.maximum((sketch[:, :SKETCH] ** 2).sum(axis=1) - sketch[:, SKETCH], 0)
        return np.asarray((1 + AUTHOR_CORRELATION * pairs / size) / size)
