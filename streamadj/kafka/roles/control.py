"""Operators' commands: reading them, judging them, and noting the answer in the journal's head."""

import logging
import math
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from streamadj.kafka.brokers.log import Log
from streamadj.kafka.state.journal import Command, Head, iso
from streamadj.kafka.state.replica import Rollback

KEPT_REFUSALS = 4

logger = logging.getLogger(__name__)


class Refused(Exception):
    """Its message is for the operator."""


class Order(NamedTuple):
    offset: int
    """In the control topic."""
    command: Command

    def answered(self, head: Head, refusal: str | None = None) -> Head:
        """The head past this order. It goes in the transaction that carries the order out, so that happens once."""
        logger.info("%.20s: %s", self.command.kind, refusal or "accepted")
        refused = head.refused | ({self.offset: refusal} if refusal else {})
        return replace(head, control=self.offset + 1, refused=dict(list(refused.items())[-KEPT_REFUSALS:]))


def next_order(control: Log, head: Head) -> Order | None:
    for record in control.poll(head.control, 0, most=1)[0]:
        try:
            return Order(record.offset, msgspec.json.decode(record.value or b"", type=Command))
        except (msgspec.DecodeError, UnicodeDecodeError):
            return Order(record.offset, Command("unreadable"))
    return None


def check_redrive(head: Head) -> None:
    if head.redrive and not head.redrive.done:
        raise Refused("another is going on")
    if head.drops_labels:
        raise Refused("learning is paused, so their labels would be dropped: resume first")


def begin_rollback(command: Command, head: Head, state: Log) -> Rollback:
    position, moment = (math.inf if limit is None else limit for limit in (command.position, command.time))
    usable = [each for each in head.snapshots if each.position <= position and each.time <= moment]
    if not usable:
        oldest = head.snapshots[0]
        raise Refused(f"the history begins at position {oldest.position}, {iso(oldest.time)}")
    if position >= head.position and moment >= head.time:
        raise Refused(f"nothing has been learned since: the journal ends at position {head.position}")
    rollback = Rollback(state, position, moment)
    rollback.start_from(usable[-1])
    return rollback
