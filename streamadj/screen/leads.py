"""Words whose tie to the label reversed. They hint at a confounder that the table has no column for."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from streamadj.report.ledger import Array, Labelled
from streamadj.report.shifts import correlation
from streamadj.screen.bags import Bags
from streamadj.screen.tie import periods

LISTED = 30
FEW = 3
"""A period tells nothing of a word unless chance would put it in this many messages of the class, and of the rest."""
DEVIATIONS = 4.0
"""How clear both ties must be. It is high because so many words and stretches are tried."""


class Stretch(NamedTuple):
    rows: slice
    """Of the labelled messages."""
    r: float


class Lead(NamedTuple):
    """A word that went with a class in one stretch of the stream, and against it in another."""

    word: str
    label: str
    earlier: Stretch
    later: Stretch

    @property
    def swing(self) -> float:
        return abs(self.later.r - self.earlier.r)


def find_leads(labelled: Labelled, bags: Bags) -> list[Lead]:
    """The largest swing first."""
    spans, classes, (rows, matrix, words) = periods(len(labelled)), labelled.classes.spellings, bags
    if len(spans) < 2:
        return []
    y, in_period = labelled.y[rows], sparse.csr_array([(span.start <= rows) & (rows < span.stop) for span in spans])

    def by_period(chosen: Array) -> tuple[Array, Array]:
        """How many of the chosen messages each period has, and how many with each word."""
        own = in_period[:, chosen]
        return own.sum(axis=1)[:, None], (own @ matrix[chosen]).toarray().astype(int)

    n, having = by_period(np.ones(len(rows), bool))
    found: dict[str, Lead] = {}
    for code, label in enumerate(classes[:1] if len(classes) == 2 else classes):
        own, both = by_period(y == code)
        r = np.where(having * np.minimum(own, n - own) >= FEW * n, np.nan_to_num(correlation(n, own, having, both)), 0)
        for at, ends in _reversals(r * np.sqrt(n)):
            stretches = [Stretch(slice(spans[a].start, spans[b - 1].stop), float(r[a:b, at].mean())) for a, b in ends]
            lead = Lead(words[at], label, *stretches)
            found[lead.word] = max(found.get(lead.word, lead), lead, key=lambda own: own.swing)
    return sorted(found.values(), key=lambda lead: -lead.swing)[:LISTED]


def _reversals(scores: Array) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """Each word with a clearly positive and a clearly negative run of periods, and those two in order.

    `scores` are by period and word, and standard normal where there is no tie and messages are independent. They are
    not, so a word's noise is taken from how its scores differ from period to period. A step hardly adds to that.
    """
    noise = np.maximum(np.median(np.abs(np.diff(scores, axis=0)), axis=0) / 0.954, 1)  # The median of |N(0, 2)|.
    runs = list(combinations(range(len(scores) + 1), 2))
    clarity = np.array([scores[a:b].sum(axis=0) / np.sqrt(b - a) for a, b in runs]) / noise
    lesser = np.minimum(clarity.max(axis=0), -clarity.min(axis=0))
    for at in np.flatnonzero(lesser >= DEVIATIONS).tolist():
        yield at, sorted([runs[clarity[:, at].argmax()], runs[clarity[:, at].argmin()]])
