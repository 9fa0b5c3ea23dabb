"""The holder of the lease, who alone reads the inputs and writes the journal."""

import logging
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import ExitStack, closing
from typing import Any

import msgspec
from msgspec.structs import replace

from streamadj import __version__
from streamadj.engine import Engine, Output
from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.brokers.commit import Transaction
from streamadj.kafka.brokers.log import Log
from streamadj.kafka.brokers.threads import in_background, worker
from streamadj.kafka.config import Config
from streamadj.kafka.intake import redrive as redriving
from streamadj.kafka.intake.dead_letters import DeadLetter
from streamadj.kafka.intake.inputs import LINGER
from streamadj.kafka.intake.intake import Intake
from streamadj.kafka.intake.step import Step
from streamadj.kafka.roles import asks
from streamadj.kafka.roles.control import Order, Refused, begin_rollback, check_redrive, next_order
from streamadj.kafka.state import exports
from streamadj.kafka.state.cursors import SHARDS, read_cursors
from streamadj.kafka.state.journal import Entry, Redrive, Snapshot, encode, iso
from streamadj.kafka.state.replica import Replica, Rollback
from streamadj.kafka.state.snapshots import Upload, worth_keeping
from streamadj.kafka.state.summary import summarise
from streamadj.status import Event

SNAPSHOT_RECORDS = 1_000_000
"""However short a time they took, so many records bring a snapshot: it bounds the work of a recovery."""
ROLLBACK_SLICE = 0.3
"""The seconds that a rollback may take between two batches."""

logger = logging.getLogger(__name__)


class Learner:
    """Made once the replica has reached the journal's end. A turn may begin while the last is being committed."""

    def __init__(self, cluster: Cluster, config: Config, replica: Replica, member: str, first: Engine | None) -> None:
        self._cluster, self._config, self._replica = cluster, config, replica
        self._head = replace(replica.head, learner=member, version=__version__, inputs=config.inputs)
        self._upload: Upload | None = None
        self._successor: Engine | None = None
        """A model that takes the place of the replica's once it is uploaded. Until then no input is read."""
        self._rollback: Rollback | None = None
        self._rolling_back: Order | None = None
        """It is answered once its model has taken the replica's place."""
        self._slowest: Future[int] | None = None
        """The slowest cursor when the upload began. It is read on a thread, as scoring would wait for it."""
        self._snapshot_wanted = replica.head.learner != member
        self._stopping = False
        self.events: list[Event] = []
        self.dead_letters: list[DeadLetter] = []
        self.counts: Counter[str] = Counter()
        """Of records that were redriven or that `Step` has noted. All three are of the last turn."""
        with ExitStack() as clients:
            self._worker = clients.enter_context(worker())
            self._control = clients.enter_context(closing(Log(cluster, config.topic("control"))))
            if not self._control.beginning() <= self._head.control <= self._control.end():  # The topic was made anew.
                self._head = replace(self._head, control=self._control.beginning())
            engine = replica.engine or first
            assert engine is not None
            if not replica.engine:
                self._begin(engine)
            self._settings = config.settings(engine.settings)
            if self._settings.ask:
                asks.prepare(cluster, config)
            self._intake = clients.enter_context(closing(Intake(cluster, config, self._settings, self._head)))
            self.inputs = self._intake.inputs
            self._clients = clients.pop_all()

    def close(self) -> None:
        self._clients.close()

    @property
    def registry_down(self) -> bool:
        return self._intake.registry_down

    @property
    def reads_journal(self) -> bool:
        """Whether the next turn needs all earlier ones to be committed, and the replica's offset to be past them."""
        return self._rollback is not None

    def turn(self, transaction: Transaction) -> None:
        self.events, self.dead_letters, self.counts = [], [], Counter()
        if self._successor or self._stopping:
            time.sleep(LINGER / 10)
        else:
            self._change_settings(transaction)
            self._obey(transaction)
        self._snapshot(transaction)
        if not (self._successor or self._stopping or self._replica.position > self._head.position):
            self._learn(transaction)
        transaction.add("events", ((None, msgspec.json.encode(event)) for event in self.events))
        transaction.offsets.update(self.inputs.offsets())
        offsets = {topic: dict(saved) for topic, saved in self._head.offsets.items()}
        for (topic, partition), offset in self._intake.offsets().items():
            offsets.setdefault(topic, {})[partition] = offset
        self._head = replace(self._head, position=self._replica.position, offsets=offsets)
        if transaction.records or self._head != self._replica.head:
            summary = summarise(self._replica.status())
            self._replica.head = self._head = replace(self._head, time=time.time(), model=summary)
            transaction.add("state", encode(self._head))

    def wind_up(self) -> bool:
        """Read no more input. True once a snapshot holds everything, so that a successor has nothing to replay."""
        if not self._stopping:
            self._stopping = self._snapshot_wanted = True
            self._rollback = None  # Its command is still unanswered, so the successor carries it out.
            self._upload = self._upload if self._successor else None
        return not self._upload and self._head.snapshots[-1].position == self._replica.position

    def _begin(self, engine: Engine) -> None:
        if max(self._cursors()) > 0:
            state, cursors = self._config.topic("state"), self._config.topic("cursors")
            raise StreamadjError(f"{state} is empty but {cursors} is not: delete that too, or choose another name")
        offsets = exports.offsets_of(engine, self._cluster, self._config) or self._head.offsets
        self._head = replace(self._head, control=self._control.end(), offsets=offsets)
        self._hand_over_to(engine)

    def _change_settings(self, transaction: Transaction) -> None:
        """Through the journal, so that every replica changes at the same position."""
        assert self._replica.engine is not None
        if self._replica.engine.settings == self._settings:
            return
        old, new = msgspec.to_builtins(self._replica.engine.settings), msgspec.to_builtins(self._settings)
        changes = {name: value for name, value in new.items() if value != old[name]}
        self._append(Entry(self._replica.position + 1, time.time(), settings=changes), transaction)
        self._report("settings", before={name: old[name] for name in changes}, after=changes)
        for name, value in changes.items():
            logger.info("%s changes from %s to %s", name, old[name], value)

    def _learn(self, transaction: Transaction) -> None:
        if (step := self._intake.take(self._replica.time)) is not None:
            self._apply(step, transaction)
        redrive = self._head.redrive
        if redrive and not redrive.done and not self._head.drops_labels:
            step, redrive = self._intake.take_again(redrive, self._replica.time)
            if step is not None:
                refused = self._apply(step, transaction)
                applied = step.records - refused
                redrive = replace(redrive, applied=redrive.applied + applied, refused=redrive.refused + refused)
                self.counts["redriven"] += applied
            self._head = replace(self._head, redrive=redrive)
            if redrive.done:
                self._report("redrive", applied=redrive.applied, refused=redrive.refused, skipped=redrive.skipped)

    def _apply(self, step: Step, transaction: Transaction) -> int:
        """Returns how many of the records became dead letters."""
        if len(step):
            step.note(self._append(step.entry(self._replica.position + 1), transaction), self._replica.time)
            self._head = replace(self._head, records=self._head.records + len(step))
        self.counts += step.counts()
        letters = self._intake.write_dead_letters(step, transaction)
        self.dead_letters += letters
        return len(letters)

    def _append(self, entry: Entry, transaction: Transaction) -> Output:
        entry = replace(entry, learn=not self._head.paused, hold=self._head.hold, watermark=self.inputs.watermark())
        clock, applying = self._replica.time, self._worker.submit(self._replica.apply, entry)
        transaction.add("state", encode(entry))  # The kernel releases the GIL, so this and reading overlap with it.
        self._intake.read_ahead(clock)
        output = applying.result()
        assert output is not None
        asks.write(entry, output, transaction)
        self.events += [event | {"position": entry.position} for event in output.events]
        return output

    def _snapshot(self, transaction: Transaction) -> None:
        replica = self._replica
        if self._upload:
            if self._slowest and not self._slowest.done():
                return
            records, snapshot = self._upload.take()
            transaction.add("state", records)
            if snapshot:
                self._adopt(snapshot, transaction)
        elif replica.engine and self._snapshot_due():
            self._slowest = in_background(lambda: min(self._cursors()))
            with replica.lock:
                self._upload = Upload(replica.engine, replica.position, self._head.records, replica.offset)

    def _snapshot_due(self) -> bool:
        last = self._head.snapshots[-1]
        wanted, self._snapshot_wanted = self._snapshot_wanted, False
        old = time.time() - last.time >= self._config.snapshot_every
        far = self._head.records - last.records >= SNAPSHOT_RECORDS
        return self._replica.position > last.position and not self._rollback and (wanted or old or far)

    def _adopt(self, snapshot: Snapshot, transaction: Transaction) -> None:
        snapshots = [*self._head.snapshots, snapshot]
        if self._successor:
            entry = Entry(snapshot.position, snapshot.time, model=snapshot)
            self._replica.apply(entry, self._successor)
            transaction.add("state", encode(entry))
            if self._rolling_back:
                self._finish_rollback(self._rolling_back)
        elif self._slowest and not self._stopping:
            snapshots = worth_keeping(snapshots, self._slowest.result(), time.time() - self._config.history)
            transaction.trim_to = snapshots[0].start
        self._head, self._upload, self._successor = replace(self._head, snapshots=snapshots), None, None
        logger.info("wrote a snapshot of position %d in %d chunks", snapshot.position, snapshot.chunks)

    def _hand_over_to(self, engine: Engine) -> None:
        self._successor = engine
        self._upload = Upload(engine, self._replica.position + 1, self._head.records, self._replica.offset)

    def _cursors(self) -> list[int]:
        return read_cursors(self._cluster, self._config, range(SHARDS), settled=True)

    def _obey(self, transaction: Transaction) -> None:
        if self._rollback:
            if self._rollback.catch_up(self._replica.offset, ROLLBACK_SLICE) and self._rollback.engine:
                self._hand_over_to(self._rollback.engine)
                self._rollback = None
            return
        if order := next_order(self._control, self._head):
            try:
                self._carry_out(order, transaction)
            except Refused as refusal:
                self._head = order.answered(self._head, str(refusal))

    def _carry_out(self, order: Order, transaction: Transaction) -> None:
        command, head = order.command, self._head
        if command.kind in ("pause", "resume"):
            paused = command.kind == "pause"
            self._head = order.answered(replace(head, paused=paused, hold=paused and command.hold))
            self._report(command.kind, **{"hold": command.hold} if paused else {})
            if head.hold and not self._head.hold:  # Held labels are learned or dropped now, not with the next batch.
                self._append(Entry(self._replica.position + 1, time.time()), transaction)
        elif command.kind == "redrive":
            check_redrive(head)
            ends = redriving.ends(self._cluster, self._config)
            self._head = order.answered(replace(head, redrive=Redrive(order.offset, ends)))
        elif command.kind == "rollback":
            self._rollback, self._rolling_back = begin_rollback(command, head, self._replica.log), order
            self._upload = None  # Its trimming could take away what the rollback has yet to read.
        else:
            raise Refused("the learner does not know this command")

    def _finish_rollback(self, order: Order) -> None:
        self._head, self._rolling_back, command = order.answered(self._head), None, order.command
        self._report("rollback", to_position=command.position, to_time=iso(command.time) if command.time else None)

    def _report(self, kind: str, **details: Any) -> None:
        self.events.append(
            {"kind": kind, "time": self._head.model.get("time"), "position": self._replica.position, **details}
        )
