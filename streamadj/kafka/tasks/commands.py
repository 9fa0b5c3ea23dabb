"""Carrying out operators' commands. The answer goes into the head of the same transaction, so each happens once."""

from typing import TypeVar

from msgspec.structs import replace

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.cluster import Cluster
from streamadj.kafka.intake import redrive
from streamadj.kafka.intake.tenants import Tenants
from streamadj.kafka.state.control import Order
from streamadj.kafka.state.journal import Edit, Redrive, iso
from streamadj.kafka.state.rollback import Refused, Rollback
from streamadj.kafka.tasks.snapshotting import Snapshots
from streamadj.kafka.tasks.writer import Writer

KEPT_ANSWERS = 8
ROLLBACK_SLICE = 0.3
"""The seconds that a rollback may take between two batches."""

T = TypeVar("T")


class Commands:
    def __init__(self, cluster: Cluster, writer: Writer, snapshots: Snapshots, tenants: Tenants) -> None:
        self._cluster, self._writer, self._snapshots, self._tenants = cluster, writer, snapshots, tenants
        self._control = writer.context.control
        self._rollback: Rollback | None = None
        self._next: Order | None = None

    def close(self) -> None:
        """A rollback that is cut short has not been answered, so the task's next learner carries it out."""
        if self._rollback:
            self._rollback.log.close()
            self._rollback = None

    @property
    def rolling_back(self) -> bool:
        """Meanwhile the journal must stay untrimmed."""
        return self._rollback is not None

    @property
    def pending(self) -> bool:
        """Whether the next turn carries out a command, and so needs all earlier ones to be committed."""
        return self._next is not None

    def turn(self) -> None:
        if (order := self._next) and order.offset >= self._writer.head.control:
            try:
                self._carry_out(order)
            except Refused as refusal:
                self.close()
                self._writer.log(f"{order.command.kind[:20]}: {refusal}")
                refused = _with_latest(self._writer.head.refused, order.offset, str(refusal))
                self._writer.update(control=order.offset + 1, refused=refused)
        self._next = self._control.order_from(self._writer.head.control)

    def _carry_out(self, order: Order) -> None:
        command, engine = order.command, self._writer.replica.engine
        if command.model is not None and not (engine and engine.has_model(command.model)):
            self._writer.update(control=order.offset + 1)  # It is for another task.
            return
        match command.kind:
            case "pause" | "resume":
                self._pause_or_resume(order)
            case "redrive":
                self._begin_redrive(order)
            case "rollback":
                self._roll_back(order)
            case _ if command.edit:
                self._edit(order, replace(command.edit, model=command.model))
            case _:
                raise Refused("the learner does not know this command")

    def _answer(self, order: Order, count: int = 0) -> None:
        self._writer.log(f"{order.command.kind}: accepted")
        answers = _with_latest(self._writer.head.answers, order.offset, count)
        self._writer.update(control=order.offset + 1, answers=answers)

    def _pause_or_resume(self, order: Order) -> None:
        writer, command = self._writer, order.command
        paused, held = command.kind == "pause", writer.head.hold
        writer.update(paused=paused, hold=paused and command.hold)
        writer.report(command.kind, **{"hold": command.hold} if paused else {})
        if held and not writer.head.hold:  # Held labels are learned or dropped now, not with the next batch.
            writer.append(writer.entry())
        self._answer(order)

    def _edit(self, order: Order, edit: Edit) -> None:
        """Its event outlives the journal, so it names no erased message or author."""
        try:
            erased = self._writer.edit(edit)
        except StreamadjError as error:
            raise Refused(error) from None
        if edit.kind == "erase_model":
            self._tenants.forget(edit.model)
        details = {key: value for key in ("name", "new_name", "confounder", "model") if (value := getattr(edit, key))}
        self._writer.report(edit.kind, **details, **{"messages": erased} if edit.kind == "erase" else {})
        self._answer(order, erased)

    def _begin_redrive(self, order: Order) -> None:
        head = self._writer.head
        if head.redrive and not head.redrive.done:
            raise Refused("another is going on")
        if head.drops_labels:
            raise Refused("learning is paused, so their labels would be dropped: resume first")
        self._writer.update(redrive=Redrive(order.offset, redrive.ends(self._cluster, self._writer.context.config)))
        self._answer(order)

    def _roll_back(self, order: Order) -> None:
        """It takes many turns, between which scoring goes on."""
        writer, command = self._writer, order.command
        if not (rollback := self._rollback):
            self._snapshots.abandon()
            self._rollback = Rollback(writer.replica.log.another(), writer.head, command)
            return
        if not rollback.catch_up(writer.replica.offset, ROLLBACK_SLICE):
            return
        self.close()

        def finish() -> None:
            writer.update(rollbacks=[*writer.head.rollbacks, *rollback.dropped(writer.replica.position)])
            after, until = (moment and iso(moment) for moment in (command.time, command.until_time))
            limits = {"to_position": command.position, "to_time": after}
            limits |= {"until_position": command.until_position, "until_time": until}
            writer.report("rollback", **limits, model=command.model, dropped=rollback.labels)
            self._answer(order, rollback.labels)

        assert rollback.engine is not None
        if rollback.labels:
            self._snapshots.replace_model(rollback.engine, finish)
        else:
            finish()


def _with_latest(answers: dict[int, T], offset: int, answer: T) -> dict[int, T]:
    return dict([*answers.items(), (offset, answer)][-KEPT_ANSWERS:])
