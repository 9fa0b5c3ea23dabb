"""What a report needs of a replay and the engine does not keep."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import Engine, Output
from streamadj.estimates.intervals import Array
from streamadj.report.outcomes import Outcomes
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
_KEPT = {"serial": "i8", "time": "i8", "author": "u4", "label": "i2", "guess": "i2", "plain_guess": "i2"}
"""The fields of `Output.outcomes` that a report needs, in little memory."""


class Words(NamedTuple):
    changes: list[Change]
    messages: int
    """How many they were compared on."""
    alarm: Event | None
    """The alarm after which they were compared; None for the end of the stream."""


class Recorder:
    """Stands in for the engine, and watches. Its batches must have passed through `cut`, if it watches `words`.

    The report shows times in the `zone`.
    """

    def __init__(self, engine: Engine, zone: tzinfo = UTC, *, words: bool = True) -> None:
        self.engine, self.zone, settings = engine.keep_outcomes(), zone, engine.settings
        self._kept = np.dtype([*_KEPT.items(), ("z", "i2", (len(settings.names),))])
        self.events: list[Event] = []
        self._outcomes: defaultdict[str | None, list[Array]] = defaultdict(list)
        self._has_words = words and bool(settings.names) and settings.strategy != "plain" and not settings.model_per
        self._records, self._alarms = 0, deque[tuple[int, Event]]()
        self._texts: deque[list[pa.Array]] = deque([[]], RECENT + 1)
        self._words: Words | None = None
        self._moved = self._furthest = 0.0

    def cut(self, batches: Iterable[Sequence[pa.RecordBatch]]) -> Iterator[Any]:
        """Each batch, and whatever goes with its rows, in pieces that end with each step."""
        for parts in batches:
            ends = [*range(STEP - self._records % STEP, len(parts[0]) * self._has_words, STEP), len(parts[0])]
            for start, end in zip([0, *ends], ends, strict=False):
                yield tuple(part[start:end] for part in parts)

    def replay(self, batch: pa.RecordBatch) -> None:
        """Cut and process a batch, for a caller that needs no outputs."""
        for (piece,) in self.cut([(batch,)]):
            self.process(piece)

    def process(self, batch: pa.RecordBatch) -> Output:
        output = self.engine.process(batch)
        self._records += len(batch)
        self.events += output.events
        rows, tenants = np.zeros(len(output.outcomes), self._kept), output.outcome_models
        for name in _KEPT:
            rows[name] = output.outcomes[name]
        rows["z"] = output.outcomes["z"][:, : len(self.engine.settings.names)]
        for tenant in set(tenants):
            self._outcomes[tenant or None].append(rows[np.array(tenants, object) == tenant])
        if self._has_words and len(batch):
            self._watch_words(batch, output)
        return output

    def outcomes(self, tenant: str | None = None) -> Outcomes:
        """Of the labels that came in this run."""
        rows = np.concatenate([np.zeros(0, self._kept), *self._outcomes[tenant]])
        rows = rows[np.argsort(rows["serial"], kind="stable")]
        rows["time"] = np.maximum.accumulate(rows["time"])
        serial, time, author, y, guess, plain_guess = (rows[name] for name in _KEPT)
        z = dict(zip(self.engine.settings.names, rows["z"].T, strict=True))
        return Outcomes(serial, time, author, y, guess, plain_guess, z, *self.engine.spellings(tenant), self.zone)

    def words(self) -> Words | None:
        """As of the shift after which adjustment moved predictions furthest, or else as of now."""
        return self._words or self._compare(None) if self._has_words else None

    def _watch_words(self, batch: pa.RecordBatch, output: Output) -> None:
        self._texts[-1].append(pc.utf8_slice_codeunits(batch["text"].drop_null(), 0, LONGEST).cast(pa.large_string()))
        self._moved = sum(distances(output.predictions).tolist(), self._moved)
        step = (self._records - 1) // STEP
        self._alarms += ((step, event) for event in output.events if event["kind"] == "shift")
        if self._records % STEP == 0:
            while self._alarms and self._alarms[0][0] < step - RECENT:
                self._alarms.popleft()
            is_further = self._alarms and self._moved > MARGIN * self._furthest
            # The adjustment may have lost its weight by the end of the step, and then no word shows it.
            if is_further and (words := self._compare(self._alarms[0][1])).changes:
                self._words, self._furthest = words, self._moved
            self._texts.append([])
            self._moved = 0.0

    def _compare(self, alarm: Event | None) -> Words:
        texts = pa.concat_arrays([pa.nulls(0, pa.large_string()), *(text for step in self._texts for text in step)])
        return Words(changes(self.engine, texts), len(texts), alarm)
