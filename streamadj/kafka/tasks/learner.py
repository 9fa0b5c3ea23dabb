"""The one process that, for now, reads a task's inputs and writes its journal."""

import logging
import time
from contextlib import ExitStack, closing

import msgspec
from msgspec.structs import replace

from streamadj import __version__
from streamadj.engine import Engine
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.intake.intake import Intake
from streamadj.kafka.intake.step import Step
from streamadj.kafka.intake.tenants import Tenants
from streamadj.kafka.state import exports
from streamadj.kafka.state.replica import Replica
from streamadj.kafka.state.summary import summarise
from streamadj.kafka.tasks import outputs
from streamadj.kafka.tasks.commands import Commands
from streamadj.kafka.tasks.context import Context
from streamadj.kafka.tasks.outbox import Turn
from streamadj.kafka.tasks.snapshotting import Snapshots
from streamadj.kafka.tasks.writer import Writer
from streamadj.monitoring.stats import EngineStats

LABELS_TO_EXPECT_Z = 1000
REVIEW_SHARE = 0.03
"""Of the time, how much a process may spend on reading its models' status, which is slow with many tenants."""


class Learner:
    """Made once the replica has reached the journal's end. A turn may begin while the last is being committed."""

    def __init__(self, cluster: Cluster, context: Context, task: int, replica: Replica) -> None:
        self._context, self._replica = context, replica
        self.stats: EngineStats | None = None
        self._reviewed, self._review_at = -1, 0.0
        self._stopping = self._warned = False
        config, control = context.config, context.control
        with ExitStack() as clients:
            self._writer = writer = clients.enter_context(closing(Writer(context, task, replica)))
            self._snapshots = Snapshots(writer)
            control.catch_up()
            if not control.beginning <= writer.head.control <= control.end:  # The topic was made anew.
                writer.update(control=control.beginning)
            engine = self._take_over(replica.engine) if replica.engine else self._begin(cluster, task)
            writer.update(learner=context.member.name, scorers=False, **context.layout._asdict())
            self._settings = config.settings(engine.settings)
            if self._settings.ask:
                outputs.prepare_asks(cluster, config)
            tenants = Tenants(control, task, engine.models, self._settings.max_models)
            self._commands = clients.enter_context(closing(Commands(cluster, writer, self._snapshots, tenants)))
            intake = Intake(cluster, config, self._settings, writer.head, task, tenants)
            self.intake = clients.enter_context(closing(intake))
            self._clients = clients.pop_all()
        for partition, (saved, first) in intake.lost.items():
            count = max(0, first - saved)
            writer.report("lost", **partition._asdict(), from_offset=saved, to_offset=first, records=count)
            writer.turn.counts["lost_records"] += count

    def close(self) -> None:
        self._clients.close()

    @property
    def reads_journal(self) -> bool:
        """Whether the next turn needs all earlier ones to be committed, and the replica's offset to be past them."""
        return self._commands.pending

    def turn(self) -> Turn:
        writer, snapshots = self._writer, self._snapshots
        if not (snapshots.replacing or self._stopping):
            self._change_settings()
            self._commands.turn()
        if not self._commands.rolling_back:
            snapshots.turn()
        if snapshots.replacing or self._stopping:
            time.sleep(0.01)
        else:
            self._learn(hurry=self._commands.pending or not snapshots.at_rest or bool(writer.turn.events))
        writer.turn.offsets.update(self.intake.inputs.offsets())
        offsets = {topic: dict(saved) for topic, saved in writer.head.offsets.items()}
        for (topic, partition), offset in self.intake.offsets().items():
            offsets.setdefault(topic, {})[partition] = offset
        writer.update(offsets=offsets)
        self._review()
        return writer.end_turn()

    def wind_up(self) -> bool:
        """Read no more input. True once a snapshot holds everything, so that a successor has nothing to replay."""
        if not self._stopping:
            self._stopping = self._snapshots.wanted = True
            self._commands.close()
            self._snapshots.abandon()
        return self._snapshots.complete

    def resign(self) -> Turn:
        """The last turn, which tells a successor that it need not wait."""
        self._writer.update(learner="")
        return self._writer.end_turn()

    def _begin(self, cluster: Cluster, task: int) -> Engine:
        context = self._context
        with context.loading:
            engine, offsets = exports.beginning(cluster, context.config, context.layout, task, context.control)
        self._writer.update(control=context.control.end, offsets=offsets or self._writer.head.offsets)
        self._snapshots.replace_model(engine, self._note_version)
        return engine

    def _take_over(self, engine: Engine) -> Engine:
        head = self._writer.head
        if head.scorers or head.version != __version__:
            # Another release learns differently, so replicas that began at different ones of its snapshots differ.
            self._writer.update(version="")
            self._snapshots.replace_model(engine, self._note_version)
        self._snapshots.wanted = head.learner != self._context.member.name
        return engine

    def _note_version(self) -> None:
        self._writer.update(version=__version__)

    def _change_settings(self) -> None:
        """Through the journal, so that every replica changes at the same position."""
        writer, engine = self._writer, self._replica.engine
        if not engine or engine.settings == self._settings:
            return
        old, new = msgspec.to_builtins(engine.settings), msgspec.to_builtins(self._settings)
        changes = {name: value for name, value in new.items() if value != old[name]}
        writer.append(writer.entry(settings=changes, watermark=self.intake.inputs.watermark()))
        writer.report("settings", before={name: old[name] for name in changes}, after=changes)
        for name, value in changes.items():
            writer.log(f"{name} changes from {old[name]} to {value}")

    def _learn(self, *, hurry: bool) -> None:
        """With ``hurry``, other work is waiting, so an idle input is not waited for."""
        writer, redrive = self._writer, self._writer.head.redrive
        redriving = redrive and not redrive.done and not writer.head.drops_labels
        if (step := self.intake.take(self._replica.clock, hurry=hurry or bool(redriving))) is not None:
            self._apply(step)
        if redrive and redriving:
            step, redrive = self.intake.take_again(redrive, self._replica.clock)
            if step is not None:
                refused = self._apply(step)
                applied = step.records - refused
                redrive = replace(redrive, applied=redrive.applied + applied, refused=redrive.refused + refused)
                writer.turn.counts["redriven"] += applied
            writer.update(redrive=redrive)
            if redrive.done:
                writer.report("redrive", applied=redrive.applied, refused=redrive.refused, skipped=redrive.skipped)

    def _apply(self, step: Step) -> int:
        """Returns how many of the records became dead letters."""
        writer, clock = self._writer, self._replica.clock
        if len(step):
            if step.has_times or step.has_messages:  # A label does not show whether its message has a time.
                writer.update(timed=writer.head.timed or step.has_times)
            contents = step.contents(by_arrival=writer.head.timed is False)
            entry = writer.entry(**contents, watermark=self.intake.inputs.watermark())
            step.note(writer.append(entry, lambda: self.intake.read_ahead(clock)), self._replica.clock)
            writer.update(records=writer.head.records + len(step))
        letters = self.intake.dead_letters(step)
        writer.turn.add("dead-letters", *outputs.dead_letters(letters, self._context.config))
        writer.turn.counts.update(step.counts())
        writer.turn.dead_letters.update(letter.kind for letter in letters)
        return len(letters)

    def _review(self) -> None:
        """Read the status for the head and the metrics.

        Time that was not used for it is saved up, for 10 s. A backlog spends no savings, and gets one review a second.
        """
        replica, now, began = self._replica, time.monotonic(), time.thread_time()
        busy = self.intake.inputs.has_backlog and self.stats is not None
        if not replica.engine or self._reviewed == replica.position or now < self._review_at + (10 if busy else 0):
            return
        engines = max(1, self._context.plan.learners.count(self._context.member.name))
        with replica.lock:
            self.stats, self._reviewed = EngineStats.of(replica.engine, engines), replica.position
        pause = (time.thread_time() - began) * engines / REVIEW_SHARE
        self._review_at = max(self._review_at, now - 10) + max(pause, 1 if busy else 0)
        status = self.stats.status
        self._writer.update(model=summarise(status) | {"position": replica.position})
        if not self._warned and status.counts.learned >= LABELS_TO_EXPECT_Z:
            self._warned = True
            for name in (confounder.name for confounder in status.confounders if not confounder.shares):
                warning = f"no labelled message has had the field {name!r}, so nothing is adjusted for it"
                self._writer.log(warning, logging.WARNING)
