"""Appending to a task's journal, and collecting all else that goes into the same transaction."""

import logging
import time
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from streamadj.engine import Output
from streamadj.engine.processing import Prepared
from streamadj.kafka.brokers.threads import worker
from streamadj.kafka.state.journal import Edit, Entry, encode
from streamadj.kafka.state.replica import Replica
from streamadj.kafka.tasks import outputs
from streamadj.kafka.tasks.context import Context
from streamadj.kafka.tasks.outbox import Turn

logger = logging.getLogger(__name__)


class Writer:
    """Made once the replica has reached the journal's end. Its head may be a turn ahead of the committed one."""

    def __init__(self, context: Context, task: int, replica: Replica) -> None:
        self.context, self.task, self.replica = context, task, replica
        self.head = self._written = replica.head
        self.turn = Turn()
        self._worker = worker()

    def close(self) -> None:
        self._worker.shutdown()

    def update(self, **fields: Any) -> None:
        self.head = replace(self.head, **fields)

    def entry(self, **fields: Any) -> Entry:
        """The next one."""
        return Entry(self.replica.position + 1, time.time(), learn=not self.head.paused, hold=self.head.hold, **fields)

    def append(self, entry: Entry, meanwhile: Callable[[], object] = lambda: None) -> Output:
        """Journal an entry, apply it, and write what the engine makes of it.

        The order keeps two cores busy. The engine's Python code gives up the GIL at every call to NumPy, so it stands
        still beside any thread that wants it. So what needs no GIL comes first: finding the features while the last
        turn is sent, and compressing the entry while the engine gets to its loop. `meanwhile` overlaps with that loop.
        """
        assert self.replica.engine is not None
        applying = self._worker.submit(self._apply, entry, self.replica.engine.prepare(entry.batch))
        self.turn.add("state", encode(entry))
        meanwhile()
        output, predictions = applying.result()
        self.turn.add("predictions", *predictions)
        self.turn.add("asks", *outputs.asks(entry, output.predictions))
        arrivals = np.array(entry.arrivals, np.int64)[output.predictions.rows]
        self.turn.arrivals = np.concatenate([self.turn.arrivals, arrivals])
        self.turn.events += [event | self._place() for event in output.events]
        return output

    def edit(self, edit: Edit) -> int:
        """Apply an edit and journal it, unless it raises."""
        entry, erased = self.entry(edit=edit), self.replica.edit(edit)
        self.turn.add("state", encode(entry))
        return erased

    def _apply(self, entry: Entry, records: Prepared) -> tuple[Output, outputs.Rendered]:
        output = self.replica.process(entry, records)
        return output, outputs.predictions(entry, output.predictions)

    def report(self, kind: str, **details: Any) -> None:
        """Write an event of the daemon's own."""
        self.turn.events.append({"kind": kind, "time": self.head.model.get("time"), **self._place(), **details})

    def log(self, message: str, level: int = logging.INFO) -> None:
        logger.log(level, "%s%s", self.context.prefix(self.task), message)

    def end_turn(self) -> Turn:
        turn, self.turn = self.turn, Turn()
        turn.add("events", [(None, msgspec.json.encode(event)) for event in turn.events])
        self.update(position=self.replica.position)
        if turn.records or self.head != self._written:
            turn.head = self.head = self._written = replace(self.head, time=time.time())
            turn.add("state", encode(self.head))
        return turn

    def _place(self) -> dict[str, int]:
        return {"position": self.replica.position} | ({"task": self.task} if self.head.model_per else {})
