"""Each prediction that met its label, from which accuracy over any stretch of a stream can be told afterwards."""

from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

import numpy as np

from streamadj.engine import iso_time
from streamadj.estimates.intervals import Array, Estimate, clustered

RUNS = 20
"""Messages without an author are grouped into this many runs of neighbours, since those are alike too."""
FEW_AUTHORS = 5
"""Fewer say too little about how authors differ, and are treated as none."""

Place = dict[str, Any]
"""Where a message is, in the fields that an event has for that."""


class Accuracies(NamedTuple):
    """Of one stretch of a stream. The gain is the model's accuracy less the plain model's."""

    messages: int
    model: Estimate
    plain: Estimate
    gain: Estimate

    def flat(self) -> dict[str, float]:
        """As a row of a data file."""
        estimates = {"accuracy": self.model, "plain_accuracy": self.plain, "gain": self.gain}
        return {"messages": self.messages} | {
            name + end: bound
            for name, estimate in estimates.items()
            for end, bound in zip(("", "_low", "_high"), estimate, strict=True)
        }


@dataclass(frozen=True)
class Outcomes:
    """One model's labelled messages, in the order in which the messages came.

    Attributes
    ----------
    serial
        Each one's number among the model's messages, from 1.
    time, author
        Microseconds since 1970, and a hash that is 0 if the author is unknown.
    y, guess, plain_guess, z
        Codes into `classes`, and by confounder into `values`. A negative one is missing.
    zone
        In which times are shown to a person. Data files have them in UTC.
    """

    serial: Array
    time: Array
    author: Array
    y: Array
    guess: Array
    plain_guess: Array
    z: dict[str, Array]
    classes: list[str]
    values: dict[str, list[str]]
    zone: tzinfo = UTC

    def __len__(self) -> int:
        return len(self.y)

    @property
    def has_authors(self) -> bool:
        return _has_authors(self.author)

    def place(self, row: int) -> Place:
        timed = self.time[0] != self.time[-1]
        return {"time": iso_time(self.time[row]) if timed else None, "messages": int(self.serial[row])}

    def ends(self, rows: slice) -> tuple[Place, Place]:
        return self.place(rows.start), self.place(rows.stop - 1)

    def span(self, rows: slice) -> dict[str, Any]:
        """The ends for a data file: as times, or else as the messages' numbers."""
        first, last = (place["time"] or place["messages"] for place in self.ends(rows))
        return {"from": first, "to": last}

    def accuracies(self, *stretches: slice) -> Accuracies | None:
        """Over the messages in any of the stretches that had a prediction. One author's messages count as alike."""
        chosen = np.zeros(len(self), bool)
        for stretch in stretches:
            chosen[stretch] = self.guess[stretch] >= 0
        if (count := int(chosen.sum())) < 2:
            return None
        authors, runs = self.author[chosen], -1 - np.arange(count) * RUNS // count
        groups = np.where(authors != 0, authors, runs) if _has_authors(authors) else runs
        cluster = np.unique(groups, return_inverse=True)[1]
        model, plain = (guess[chosen] == self.y[chosen] for guess in (self.guess, self.plain_guess))
        gain = Estimate(*np.clip(clustered(1.0 * model - plain, cluster), -1, 1).tolist())
        return Accuracies(count, clustered(model, cluster), clustered(plain, cluster), gain)


def _has_authors(authors: Array) -> bool:
    return len(np.unique(authors[authors != 0])) >= FEW_AUTHORS
