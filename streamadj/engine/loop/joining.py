"""Waiting and joining, as both ways into the hot loop do it."""

from streamadj.compiled import Bytes, inlined
from streamadj.engine.loop import settled, steps, waiting
from streamadj.engine.loop.message import EARLY, HELD, LEARNED, NONE, PAUSED, Message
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
def tally_stored(model: Model, log: Log, message: Message) -> None:
    """Count the prediction that was made when a waiting message came, against the label that it has been given."""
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
        counts.overdue_labels += message.state == HELD or message.state == PAUSED
        settled.note(model.settled, message.key, settled.EXPIRED, NONE)
    waiting.remove(model.waiting, message)
