"""Waiting and joining, as both ways into the hot loop do it."""

from streamadj.compiled import Bytes, inlined
from streamadj.engine.loop import steps, waiting
from streamadj.engine.loop.message import EARLY, HELD, LEARNED, NONE, Message
from streamadj.engine.loop.state import Model
from streamadj.engine.loop.waiting import Log


@inlined
def wait(model: Model, log: Log, record: Message, text: Bytes, state: int) -> None:
    """Let a record wait from now on, with the prediction that was just made if it is a message."""
    record.state, record.time = state, model.clock
    waiting.append(model.waiting, log, record, text, model.learner.proba, model.learner.plain)


@inlined
def take_label(model: Model, message: Message, labelled: Message) -> None:
    """Confounders that come with a label replace those that came with the message."""
    message.label = labelled.label
    message.audited |= labelled.audited
    for m in range(model.learner.dimensions.confounders):
        if labelled.z[m] != NONE:
            message.z[m] = labelled.z[m]


@inlined
def join(model: Model, log: Log, message: Message, labelled: Message) -> None:
    """Give a waiting message its label, and count the prediction that was made when it came."""
    take_label(model, message, labelled)
    stored = waiting.probabilities(log, message)
    steps.tally(model, message, stored, stored[message.known :])


@inlined
def drop(model: Model, message: Message, expired: bool) -> None:
    """Remove a record that has passed its horizon, or else must make room, and count what was lost with it."""
    counts = model.counts
    if message.state == EARLY:
        counts.unmatched_labels += 1
    elif message.state != LEARNED:
        counts.expired += expired
        counts.evicted += not expired
        counts.overdue_labels += message.state == HELD
        waiting.settle(model.waiting, message.key, waiting.EXPIRED)
    waiting.remove(model.waiting, message)
