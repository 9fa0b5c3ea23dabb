"""Puts records through an engine, and keeps the sums of each period and group."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamadj.engine import Engine
from streamadj.engine.categories import Categories
from streamadj.engine.encoding import column
from streamadj.engine.loop.message import NO_TIME
from streamadj.engine.readout.tap import Tap, add_to_table
from streamadj.engine.watch.recent import RECENT
from streamadj.engine.watch.sums import ClassSums, Table, Totals
from streamadj.records.batch import CONFOUNDER, TIME
from streamadj.shares.periods import Periods
from streamadj.shares.samples import Samples, grown


class Ledger:
    """Has a row for each period and group. The columns of `by` come as those of confounders do.

    A period's estimate from text is made when the stream leaves the period. Its labels count whenever they come.
    """

    def __init__(self, engine: Engine, periods: Periods, by: Sequence[str] = ()) -> None:
        self.engine, self._periods, self._tap = engine, periods, Tap(engine)
        self.groups = {name: Categories(2**31 - 1) for name in by}
        self.keys: dict[tuple[int, ...], int] = {}
        """The row of each period's start and groups' codes."""
        self._totals, self._sums = np.zeros(0, Totals.dtype), np.zeros((0, 1), ClassSums.dtype)
        self._estimated = np.zeros(0)  # The messages behind each row's estimate from text.
        self._samples = Samples()
        self._rows = np.zeros(0, np.int32)  # Of the messages whose label may still come.
        self._first_serial = self._tap.serial + 1  # Of the first of those.
        self._last = self._latest = NO_TIME  # The period of the last record, and the latest of any.

    @property
    def classes(self) -> list[str]:
        return self._tap.classes

    def process(self, batch: pa.RecordBatch) -> list[tuple[int, str]]:
        """Take the next records. Returns the rows that the engine rejected, each with its reason."""
        starts = self._starts(batch)
        latest = np.maximum.accumulate(np.append(self._latest, starts))
        opening = set(np.flatnonzero(np.diff(latest)).tolist())
        self._latest, rejected = int(latest[-1]), []
        for first, end in pairwise(sorted({*opening, *range(0, len(batch), RECENT), len(batch)})):
            if first in opening:
                self._close()
            output = self.engine.process(batch[first:end])
            rejected += [(first + row, reason) for row, reason in output.rejected]
            scored = first + output.predictions.rows
            self._enter(batch.take(scored), starts[scored])
        return rejected

    def table(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The `Totals` and `ClassSums` of every row, once the stream has ended."""
        self._close()
        return self._totals[: len(self.keys)], self._sums[: len(self.keys), : len(self.classes)]

    def _starts(self, batch: pa.RecordBatch) -> NDArray[np.int64]:
        """Each record's period. One without a time is in that of the record before it, or else in NO_TIME."""
        times = column(batch, "time", TIME).cast(pa.int64())
        starts = np.append(self._last, self._periods.starts(np.asarray(times.fill_null(0))))
        starts = starts[np.maximum.accumulate(np.arange(1, len(starts)) * np.asarray(times.is_valid()))]
        self._last = int(starts[-1]) if len(starts) else self._last
        return starts

    def _enter(self, messages: pa.RecordBatch, starts: NDArray[np.int64]) -> None:
        codes = [self._codes(messages, name) for name in self.groups]
        distinct, which = np.unique(np.column_stack([starts, *codes]), axis=0, return_inverse=True)
        rows = np.array([self.keys.setdefault(tuple(key), len(self.keys)) for key in distinct.tolist()], int)[which]
        table, seen, answers = self._grown_table(), self._tap.messages(), self._tap.answers()
        add_to_table(table, rows, seen, False)
        self._samples.add(rows, seen, column(messages, "author", pa.string()), len(self.classes))
        answers = answers[answers["serial"] >= self._first_serial]  # Others waited in a loaded model.
        add_to_table(table, self._rows_of(answers["serial"], rows), answers, True)

    def _codes(self, messages: pa.RecordBatch, name: str) -> NDArray[np.int64]:
        encoded = column(messages, CONFOUNDER + name, pa.string()).dictionary_encode(null_encoding="encode")
        codes = [self.groups[name].code(spelling or "") for spelling in encoded.dictionary.to_pylist()]
        return np.array(codes, np.int64)[encoded.indices.to_numpy()]  # type: ignore[no-any-return]

    def _grown_table(self) -> Table:
        """The last column is that of a class which has not come, and a new class starts as a copy of it."""
        if (added := len(self.classes) + 1 - self._sums.shape[1]) > 0:
            self._sums = np.concatenate([self._sums, *[self._sums[:, -1:]] * added], axis=1)
        self._sums = grown(self._sums, len(self.keys), self._sums.shape[1])
        self._totals, self._estimated = grown(self._totals, len(self.keys)), grown(self._estimated, len(self.keys))
        return Table(cast(Any, self._totals), cast(Any, self._sums), self._sums.shape[1])

    def _rows_of(self, serials: NDArray[np.int64], new: NDArray[np.intp]) -> NDArray[np.intp]:
        """The rows of some messages, after those of the new ones are noted. Those that no longer wait are forgotten."""
        count = self._tap.serial + 1 - self._first_serial
        self._rows = grown(self._rows, count)
        self._rows[count - len(new) : count] = new
        rows = self._rows[serials - self._first_serial].astype(np.intp)
        if (gone := self._tap.oldest_waiting() - self._first_serial) > count // 2:
            self._rows, self._first_serial = self._rows[gone:count].copy(), self._first_serial + gone
        return rows

    def _close(self) -> None:
        """Make the open rows' estimates from text. A row that has one, as in a stream out of order, gets the mean."""
        table = self._grown_table()
        for row, sample in self._samples:
            sums = self._sums[row]
            shares, deviations = sums["text_share"].copy(), np.sqrt(sums["text_variance"])
            self._tap.estimate(sample, table, row)
            if kept := self._estimated[row] / (self._estimated[row] + sample.size):
                sums["text_share"] = kept * shares + (1 - kept) * sums["text_share"]
                sums["text_variance"] = (kept * deviations + (1 - kept) * np.sqrt(sums["text_variance"])) ** 2
            self._estimated[row] += sample.size * sums["text_variance"].any()
        self._samples = Samples()
