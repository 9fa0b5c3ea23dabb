"""For a driver that keeps sums by period and group: what the engine has just seen, and its estimate from text."""

from typing import Any

import numpy as np

from streamadj.compiled import Integers, Many, boxed, entry
from streamadj.engine.engine import Engine
from streamadj.engine.loop import gauging
from streamadj.engine.loop.message import EARLY, GONE
from streamadj.engine.loop.state import Model
from streamadj.engine.watch import mixture, recent, sums
from streamadj.engine.watch.mixture import Fit, Sample
from streamadj.engine.watch.recent import RECENT
from streamadj.engine.watch.sums import Seen, Table


@entry
def add_to_table(table: Table, rows: Integers, seen: Many[Seen], as_labels: bool) -> None:
    for i in range(len(rows)):
        if as_labels:
            sums.add_label(table, rows[i], seen[i])
        else:
            sums.add_message(table, rows[i], seen[i])


@entry
def _estimate(state: Many[Model], sample: Many[Sample], fit: Many[Fit], table: Table, row: int) -> None:
    model = state[0]
    classes, reference = model.learner.dimensions.classes, model.recent.reference
    if mixture.estimate(reference, classes, sample[0], mixture.STEPS, fit[0]):
        recent.write_text_estimate(reference, fit[0], gauging.is_blind(model), model.classes.code[:classes], table, row)


class Tap:
    """The engine keeps the last RECENT messages and labels, so it may be given no more records between two readings."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._fit = engine, Fit()
        self._model = model = engine._model
        self.classes = engine._encoder.classes.spellings
        """By code, also those that were not learned. The list grows."""
        self.serial = model.counts.messages
        """Of the last message that was read."""
        self._answered = model.recent.answered

    def messages(self) -> Any:
        """The `Seen` records of the messages that were scored since the last call."""
        first, self.serial = self.serial + 1, self._model.counts.messages
        return np.take(self._model.recent.messages[:], np.arange(first, self.serial + 1) % RECENT)

    def answers(self) -> Any:
        """Those of the messages whose first label came since the last call."""
        first, self._answered = self._answered, self._model.recent.answered
        return np.take(self._model.recent.answers[:], np.arange(first, self._answered) % RECENT)

    def oldest_waiting(self) -> int:
        """No message with a lower serial can still get its first label."""
        queue = self._model.waiting
        first = self._engine._log.messages[queue.first : min(queue.first + RECENT, queue.end)]
        serials = first["serial"][(first["state"] != GONE) & (first["state"] != EARLY)]
        return int(serials[0]) if len(serials) else 0 if queue.count else self.serial + 1

    def estimate(self, sample: Sample, table: Table, row: int) -> None:
        """Write the estimate from a sample's text, by the labels so far, into a row. Without ground it stays empty."""
        self._fit.cells[:] = 0
        _estimate(boxed(self._model), boxed(sample), boxed(self._fit), table, row)
