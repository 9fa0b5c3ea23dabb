"""When a task takes snapshots, and when it trims its journal."""

import time
from collections.abc import Callable

from streamadj.engine import Engine
from streamadj.kafka.state.journal import Entry, Snapshot, encode
from streamadj.kafka.state.snapshots import Upload, worth_keeping
from streamadj.kafka.tasks.writer import Writer

SNAPSHOT_RECORDS = 1_000_000
"""However short a time they took, so many records bring a snapshot: it bounds the work of a recovery."""
IDLE_SECONDS = 5
"""However short `history` is, a task must be idle for so long before that brings a snapshot."""


class Snapshots:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._config = writer, writer.context.config
        self._upload: Upload | None = None
        self._successor: tuple[Engine, Callable[[], object]] | None = None
        self._changed = writer.replica.position, time.time()
        self._interval = min(self._config.snapshot_every, max(60, self._config.history / 4))
        self.wanted = False
        """Set to have one taken soon."""

    @property
    def replacing(self) -> bool:
        """Whether a model waits to take the replica's place. Until then, nothing may be appended."""
        return self._successor is not None

    @property
    def at_rest(self) -> bool:
        return self._upload is None

    @property
    def complete(self) -> bool:
        """Whether the newest one holds everything."""
        return not self._upload and self._writer.head.snapshots[-1].position == self._writer.replica.position

    def replace_model(self, engine: Engine, then: Callable[[], object]) -> None:
        """Upload a model, for every replica to load. ``then`` is called in the turn in which it takes its place."""
        self._successor = engine, then
        self._begin(engine, self._writer.replica.position + 1)

    def abandon(self) -> None:
        if not self._successor:
            self._upload = None

    def turn(self) -> None:
        """Go on with the one that is on its way, or else begin one that is due, and trim."""
        replica = self._writer.replica
        if self._upload:
            records, snapshot = self._upload.take()
            self._writer.turn.add("state", records)
            if snapshot:
                self._adopt(snapshot)
            return
        if replica.engine and self._due():
            self._begin(replica.engine, replica.position)
        self._trim()

    def _begin(self, engine: Engine, position: int) -> None:
        self.wanted = False
        with self._writer.replica.lock:
            self._upload = Upload(engine, position, self._writer.head.records, self._writer.replica.offset)

    def _due(self) -> bool:
        """The journal is trimmed only up to a snapshot, so `history` needs several, and one after the last entry."""
        head, position, now = self._writer.head, self._writer.replica.position, time.time()
        if position == (last := head.snapshots[-1]).position:
            self.wanted = False
            return False
        if position != self._changed[0]:
            self._changed = position, now
        idle = now - self._changed[1] >= max(IDLE_SECONDS, self._config.history / 4)
        old = now - last.time >= self._interval or head.records - last.records >= SNAPSHOT_RECORDS
        return self.wanted or old or idle

    def _adopt(self, snapshot: Snapshot) -> None:
        writer, successor, self._upload, self._successor = self._writer, self._successor, None, None
        writer.update(snapshots=[*writer.head.snapshots, snapshot])
        if successor:
            engine, then = successor
            writer.replica.replace(engine)
            writer.turn.add("state", encode(Entry(snapshot.position, snapshot.time, model=snapshot)))
            then()
        writer.log(f"wrote a snapshot of position {snapshot.position} in {snapshot.chunks} chunks")

    def _trim(self) -> None:
        """An entry is at most one interval older than the snapshot after it, so none outlasts `history`."""
        head, history = self._writer.head, self._config.history
        since = time.time() - history + min(self._interval, history / 4)
        if (kept := worth_keeping(head.snapshots, since)) != head.snapshots:
            rollbacks = [each for each in head.rollbacks if each.done > kept[0].position]
            self._writer.update(snapshots=kept, rollbacks=rollbacks)
            self._writer.turn.trim_to = kept[0].start
