"""What a report needs of a replay and the engine does not keep."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import Engine
from streamadj.engine.engine import Output
from streamadj.limits import MAX_SLICE
from streamadj.report.ledger import Ledger
from streamadj.report.shifts import Outcome
from streamadj.report.words import Change, changes, distances
from streamadj.status import Event

STEP = 500
"""Records between two looks at the engine. They are counted from the start, so batch sizes do not change a report."""
RECENT = 8
"""Steps whose messages the words are compared on, and for which an alarm counts as recent."""
LONGEST = 20_000
"""Characters that are kept of a recent text."""
MARGIN = 1.3
"""The words are compared anew when adjustment moves predictions this many times as far. Each time takes a second."""


class Words(NamedTuple):
    changes: list[Change]
    messages: int
    """How many they were compared on."""
    alarm: Event | None
    """The alarm after which they were compared; None for the end of the stream."""


@dataclass
class _Step:
    texts: list[pa.Array] = field(default_factory=list)
    distances: list[float] = field(default_factory=list)
    alarms: list[Event] = field(default_factory=list)


class Recorder:
    """Stands in for the engine, and watches. Its batches must have passed through `cut`."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.events: list[Event] = []
        self._ledger = Ledger(engine.settings.confounders, engine.settings.keywords)
        self._guesses = [np.zeros((0, 2), np.int8)]
        self._earlier = engine.status().counts.messages
        self._records = 0
        self._steps = deque([_Step()], RECENT + 1)
        self._words: Words | None = None
        self._distance = 0.0

    def cut(self, batches: Iterable[Sequence[pa.RecordBatch]]) -> Iterator[Any]:
        """Each batch, and whatever goes with its rows, in pieces that end with each step."""
        for parts in batches:
            ends = [*range(STEP - self._records % STEP, len(parts[0]), STEP), len(parts[0])]
            for start, end in zip([0, *ends], ends, strict=False):
                yield tuple(part[start:end] for part in parts)

    def replay(self, batch: pa.RecordBatch) -> None:
        """Cut and process a batch, for a caller that needs no outputs."""
        for (piece,) in self.cut([(batch,)]):
            self.process(piece)

    def process(self, batch: pa.RecordBatch) -> Output:
        output, step = self.engine.process(batch), self._steps[-1]
        self._records += len(batch)
        if len(output.predictions) < len(batch) - batch["text"].null_count:  # Of a skipped repeat, only a label counts.
            scored = np.isin(np.arange(len(batch)), output.predictions.rows)
            batch = batch.set_column(batch.schema.names.index("text"), "text", pc.if_else(scored, batch["text"], None))
        self._ledger.add(batch)
        self._guesses.append(self._ledger.guesses(batch, output.predictions))
        self.events += output.events
        step.texts.append(pc.utf8_slice_codeunits(batch["text"].drop_null(), 0, LONGEST).cast(pa.large_string()))
        step.distances += distances(output.predictions).tolist()
        step.alarms += (event for event in output.events if event["kind"] == "shift")
        if len(batch) and self._records % STEP == 0:
            self._look()
            self._steps.append(_Step())
        return output

    def outcome(self) -> Outcome:
        """Of this run alone, whereas the events of a loaded model count its earlier messages too."""
        events = [event | {"messages": event["messages"] - self._earlier} for event in self.events]
        return Outcome(self._ledger.labelled(), np.concatenate(self._guesses), events)

    def words(self) -> Words:
        """As of the shift after which adjustment moved predictions furthest, or else as of now."""
        return self._words or self._compare(None)

    def _look(self) -> None:
        alarms, moved = [alarm for step in self._steps for alarm in step.alarms], self._steps[-1].distances
        if alarms and (distance := sum(moved) / STEP) > MARGIN * self._distance:
            self._words, self._distance = self._compare(alarms[0]), distance

    def _compare(self, alarm: Event | None) -> Words:
        texts = pa.concat_arrays(
            [pa.nulls(0, pa.large_string()), *(text for step in self._steps for text in step.texts)]
        )
        cells = self._ledger.cells(self.engine.settings.names)
        texts = texts[-(2 * MAX_SLICE // cells) :]
        return Words(changes(self.engine, texts, cells), len(texts), alarm)
