"""An engine that follows the journal. It is deterministic, so replicas at one position are equal."""

import math
import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from streamadj.engine import Engine, Output
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.errors import BrokerError
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.state.journal import Decoder, Entry, Head, Snapshot, latest_head
from streamadj.kafka.state.snapshots import download
from streamadj.status import Status

Observer = Callable[[Entry, Output | None], None]


class Replica:
    """``observe`` sees every entry that is applied, and ``check`` every engine that is loaded."""

    def __init__(
        self, log: Log, observe: Observer = lambda *_: None, check: Callable[[Engine], object] = lambda _: None
    ) -> None:
        self.log, self._observe, self._check = log, observe, check
        self.engine: Engine | None = None
        self.position = -1
        self.lock = threading.Lock()
        """Held to use the engine, or to change it or the position: requests are scored on another thread."""
        self.head = Head()
        self.offset = 0
        """The next offset to read of the state topic."""
        self._decoder = Decoder(Entry, Head)
        self._status: Status | None = None

    def restore(self, position: float = math.inf) -> None:
        """Go to the newest snapshot that is not past a position."""
        self.head = latest_head(self.log)
        if usable := [snapshot for snapshot in self.head.snapshots if snapshot.position <= position]:
            self.start_from(usable[-1])
        elif self.head.snapshots:
            raise StreamadjError(
                f"predictions are missing from position {position} on, but {self.log.topic} no longer goes back so "
                "far: was the cursors topic deleted? Export the model, and start from it under another name"
            )

    def start_from(self, snapshot: Snapshot) -> None:
        self._load(snapshot)
        self.offset, self._decoder = snapshot.start, Decoder(Entry, Head)

    def follow(self, seconds: float) -> None:
        """Apply a few more entries, waiting that long for the first."""
        records, self.offset = self.log.poll(self.offset, seconds)
        for record in records:
            item = self._decoder.add(record.key, record.value)
            if isinstance(item, Head):
                self.head = item
            elif isinstance(item, Entry) and item.position > self.position:
                self.apply(item)

    def catch_up(self, end: int, seconds: float = math.inf) -> bool:
        """Follow until an offset or for a while, and tell whether the offset was reached."""
        began = moved = time.monotonic()
        while self.offset < end and time.monotonic() - began < seconds:
            self.log.cluster.pulse()
            before = self.offset
            self.follow(0.02)
            if self.offset > before:
                moved = time.monotonic()
            elif time.monotonic() - moved > self.log.cluster.patience:
                raise BrokerError(f"{self.log.topic} gives nothing at offset {self.offset}")
        return self.offset >= end

    def apply(self, entry: Entry, engine: Engine | None = None) -> Output | None:
        """Take one step. ``engine`` is the entry's model, if that is at hand."""
        if entry.position != self.position + 1:
            raise StreamadjError(f"{self.log.topic} is damaged: position {entry.position} follows {self.position}")
        output = None
        if entry.model:
            self._load(entry.model, engine)
        with self.lock:
            if self.engine and not entry.model:
                if entry.settings:
                    self.engine.reconfigure(self.engine.settings.changed(entry.settings))
                output = self.engine.process(entry.batch, learn=entry.learn, watermark=entry.watermark, hold=entry.hold)
            self.position, self._status = entry.position, None
        self._observe(entry, output)
        return output

    @property
    def time(self) -> int | None:
        """The stream's clock, in microseconds since 1970."""
        return self.engine.time if self.engine else None

    def status(self) -> Status | None:
        if self.engine and not self._status:
            with self.lock:
                self._status = self.engine.status()
        return self._status

    def _load(self, snapshot: Snapshot, engine: Engine | None = None) -> None:
        with self.lock:
            self.engine = self._status = None  # One model's memory is free before the next is read.
        engine = engine or download(self.log.cluster, self.log.topic, snapshot)
        self._check(engine)
        with self.lock:
            self.engine, self.position = engine, snapshot.position


class Rollback(Replica):
    """The model as it would be had learning been paused since a position or a time.

    Merely loading the old model would forget the messages that came since: their labels would find nothing, and running
    ids would be given twice.
    """

    def __init__(self, log: Log, position: float, moment: float) -> None:
        super().__init__(log)
        self._last_position, self._last_moment = position, moment

    def apply(self, entry: Entry, engine: Engine | None = None) -> Output | None:
        if entry.time > self._last_moment:
            self._last_position = min(self._last_position, self.position)
        if entry.position <= self._last_position:
            return super().apply(entry)
        if entry.model:  # An earlier rollback, which this one reaches past.
            self.position = entry.position
            return None
        return super().apply(replace(entry, learn=False, hold=False))
