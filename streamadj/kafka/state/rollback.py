"""Learning again from a snapshot, without the labels of a range of the journal."""

import math
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import Output
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.state.journal import Command, Dropped, Entry, Head, iso
from streamadj.kafka.state.replica import Replica


class Refused(Exception):
    """A command cannot be carried out. The message is for the operator."""


class Rollback(Replica):
    """The model as it would be had the labels in the command's range never come.

    Merely loading an old model would forget the messages that came since, and the good labels after the bad ones.
    """

    def __init__(self, log: Log, head: Head, command: Command) -> None:
        position, moment = (math.inf if limit is None else limit for limit in (command.position, command.time))
        # A snapshot from between an earlier rollback's labels and its end has learned them.
        sound = [each for each in head.snapshots if not any(r.first <= each.position < r.done for r in head.rollbacks)]
        # Position 0 is the first model, and no label came before that.
        usable = [each for each in sound if not each.position or (each.position <= position and each.time <= moment)]
        if not usable:
            start = f"position {sound[0].position}, {iso(sound[0].time)}"
            raise Refused(f"the history begins at {start}, so the range cannot begin earlier")
        if position >= head.position and moment >= head.time:
            raise Refused(f"nothing has been learned since: the journal ends at position {head.position}")
        super().__init__(log, usable[-1])
        self._command, self._earlier, self._after = command, head.rollbacks, (position, moment)
        self._range = range(0)
        """The positions whose labels it drops, so far."""
        self.labels = 0
        """How many it has dropped."""

    def dropped(self, done: int) -> list[Dropped]:
        """What the head must remember, once this model has taken the other's place at a position."""
        return [Dropped(self._range[0], self._range[-1], self._command.model, done)] if self.labels else []

    def apply(self, entry: Entry) -> Output | None:
        if self._in_range(entry):
            self._range = range(self._range.start if self._range else entry.position, entry.position + 1)
        if entry.model and not entry.replayable:
            if not self._range:
                return super().apply(entry)
            if entry.position not in self._range or self._command.model:
                raise Refused(f"an earlier release rolled back at position {entry.position}: let the range include it")
        if not entry.model:  # Replaying makes an earlier rollback's model again.
            # An edit may name a class that only the dropped labels had brought.
            with suppress(*[StreamadjError] if entry.edit else []):
                super().apply(entry)
        self.position = entry.position
        return None

    def _records(self, entry: Entry) -> pa.RecordBatch:
        batch = super()._records(entry)
        if "label" in batch.schema.names:
            for earlier in self._earlier:
                if earlier.first <= entry.position <= earlier.last:
                    batch, _ = _without_labels(batch, earlier.model)
            if entry.position in self._range and (entry.learn or entry.hold):
                batch, count = _without_labels(batch, self._command.model)
                self.labels += count
        return batch

    def _in_range(self, entry: Entry) -> bool:
        """Once the range has ended it stays so, even if a clock went back."""
        (position, moment), command = self._after, self._command
        begun = entry.position == self._range.stop if self._range else entry.position > position or entry.time > moment
        ended = command.until_position is not None and entry.position > command.until_position
        return begun and not ended and (command.until_time is None or entry.time <= command.until_time)


def _without_labels(batch: pa.RecordBatch, model: str | None) -> tuple[pa.RecordBatch, int]:
    """Messages stay, and wait for their labels again. Also returns how many labels went."""
    bad = batch["label"].is_valid()
    if model is not None:
        bad = pc.and_(bad, pc.equal(batch["model"], model).fill_null(False))
    labels = pc.if_else(bad, pa.scalar(None, batch["label"].type), batch["label"])
    batch = batch.set_column(batch.schema.get_field_index("label"), "label", labels)
    return batch.filter(pc.or_(batch["text"].is_valid(), pc.invert(bad))), bad.true_count
