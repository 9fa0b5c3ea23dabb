"""An engine that follows a task's journal. It is deterministic, so replicas at one position are equal."""

import math
import threading
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import Engine, Output
from streamadj.engine.processing import Prepared
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.interface import Received
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.state.journal import Decoder, Edit, Entry, Head, Snapshot, latest_head
from streamadj.kafka.state.snapshots import download
from streamadj.records.clock import NEVER


class Replica:
    """Begins at a snapshot, or else with no model at the beginning of a journal that has none."""

    def __init__(self, log: Log, snapshot: Snapshot | None = None) -> None:
        self.log = log
        self.lock = threading.Lock()
        """Held to use the engine, or to change it or the position: requests are scored on another thread."""
        self.engine = download(log, snapshot) if snapshot else None
        self.position = snapshot.position if snapshot else -1
        self.head = Head()
        """The last that is known to be committed."""
        self.offset = self._after_head = snapshot.start if snapshot else 0
        """The next offset to read."""
        self._decoder = Decoder(Entry, Head)

    def committed(self, head: Head, offset: int) -> None:
        """Note a head, and the offset that follows it."""
        self.head, self.offset, self._after_head = head, offset, offset

    def resume(self, log: Log) -> bool:
        """Go on after an error, with a new connection. False if the engine may have taken a step that was aborted."""
        if not self.engine or self.position != self.head.position or self._after_head < log.beginning():
            return False
        self.log, self.offset, self._decoder = log, self._after_head, Decoder(Entry, Head)
        return True

    def follow(self, seconds: float) -> None:
        """Apply a few more entries, waiting that long for the first."""
        self._take(*self.log.poll(self.offset, seconds))

    def catch_up(self, end: int, seconds: float = math.inf) -> bool:
        """Follow until an offset or for a while, and tell whether the offset was reached."""
        deadline = time.monotonic() + seconds
        for records, following in self.log.polls(self.offset, end):
            self._take(records, following)
            if time.monotonic() > deadline:
                break
        return self.offset >= end

    def _take(self, records: list[Received], following: int) -> None:
        for record in records:
            item = self._decoder.add(record.key, record.value)
            if isinstance(item, Head):
                self.committed(item, record.offset + 1)
            elif isinstance(item, Entry) and item.position > self.position:
                self.apply(item)
        self.offset = following

    def apply(self, entry: Entry) -> Output | None:
        """Take one step. Only one that may hold records has an output."""
        if entry.position != self.position + 1:
            raise StreamadjError(f"{self.log.topic} is damaged: position {entry.position} follows {self.position}")
        if entry.model:
            self.replace(download(self.log, entry.model))
        elif entry.edit:
            self.edit(entry.edit)
        else:
            return self.process(entry, self._records(entry))
        return None

    def _records(self, entry: Entry) -> pa.RecordBatch:
        """What release 0.1 began has journalled messages without ids, whose labels quote running numbers."""
        assert self.engine is not None
        batch = entry.batch
        ids = batch["id"] if "id" in batch.schema.names else pa.nulls(len(batch), pa.string())
        is_message = batch["text"].is_valid()
        if not ids.null_count or not (lacking := pc.and_(ids.is_null(), is_message)).true_count:
            return batch
        numbers = pa.array(self.engine.arrived + np.cumsum(np.asarray(is_message))).cast(pa.string())
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        return pa.record_batch(columns | {"id": pc.if_else(lacking, numbers, ids)})

    def edit(self, edit: Edit) -> int:
        """Take the step of an edit, and count the messages that it erased. If it raises, nothing has changed."""
        engine, place, erased = self.engine, (edit.confounder, edit.model), 0
        assert engine is not None
        with self.lock:
            match edit.kind:
                case "rename" | "fold":
                    engine.rename(edit.name, edit.new_name, *place, fold=edit.kind == "fold")
                case "retire":
                    engine.retire(edit.name, *place)
                case "erase":
                    erased = engine.erase(edit.ids, edit.authors, edit.model)
                case "erase_model":
                    engine.erase_model(edit.model or "")
                case _:
                    raise StreamadjError(f"the edit {edit.kind[:20]!r} is unknown")
            self.position += 1
        return erased

    def replace(self, engine: Engine) -> None:
        """Take the step to another model."""
        with self.lock:
            self.engine, self.position = engine, self.position + 1

    def process(self, entry: Entry, records: pa.RecordBatch | Prepared) -> Output:
        engine = self.engine
        assert engine is not None
        with self.lock:
            if entry.settings:
                engine.reconfigure(engine.settings.changed(entry.settings))
            output = engine.process(records, learn=entry.learn, watermark=entry.watermark, hold=entry.hold)
            self.position = entry.position
        return output

    @property
    def clock(self) -> int:
        """The stream's time in microseconds since 1970, or `NEVER` before any record had one."""
        return NEVER if not self.engine or self.engine.time is None else self.engine.time


def restored(log: Log) -> Replica:
    """A task as its last transaction left it."""
    replica = Replica(log, latest_head(log).snapshots[-1])
    replica.catch_up(log.end())
    while replica.head.position != replica.position:  # The last poll ended inside a newer transaction.
        replica.catch_up(replica.offset + 1)
    return replica
