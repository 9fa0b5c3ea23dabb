"""What becomes of one record of a batch: a message or a label, which may be new, repeated or corrected.

A repeat is a message whose id still waits or is remembered. A correction is a label that differs from the one which
its message has. The scores count a prediction against its first label only.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Bytes, Floats, Integers, Many, inlined, kernel, signed
from streamadj.engine.loop import joining, settled, steps, waiting
from streamadj.engine.loop.message import EARLY, GONE, HELD, LEARNED, NONE, PAUSED, UNLABELLED, Message
from streamadj.engine.loop.settled import EXPIRED, FORGOTTEN, LABELLED
from streamadj.engine.loop.state import Model
from streamadj.engine.loop.waiting import Log
from streamadj.features.bags import Bags
from streamadj.features.texts import Texts, text_at
from streamadj.learn import learner

LEARNING, HOLDING, DROPPING = range(3)
"""What is done with labels. The last two are pauses."""
JOINED, SCORED, SKIPPED, UNMATCHED = range(4)
"""What became of a record: a label found its message or did not, and a message was scored or skipped as a repeat."""


class Batch(NamedTuple):
    records: Many[Message]
    texts: Texts
    bags: Bags
    has_id: NDArray[np.bool_]
    """False where the id is a running number, which makes no message a repeat."""
    outcomes: Integers
    """The hot loop writes them."""
    watermark: int
    """Waiting messages expire by this time, where it is behind the clock."""
    mode: int


class Forecasts(NamedTuple):
    """A row for each message, and a column for each class's index."""

    proba: Floats
    plain: Floats
    known: Integers
    """The classes that had been learned."""


@inlined
def teaches_selection(model: Model, message: Message) -> bool:
    return learner.weighs_labels(model.learner) and not message.holdout


@kernel
def learn_waiting(model: Model, weights: Floats, log: Log, message: Message) -> None:
    """Learn the label that a waiting message has been given."""
    if not message.holdout:
        text = waiting.text_of(log, message)
        steps.score_text(model, weights, text)
        steps.learn(model, weights, message, text, 1.0)
    settled.note(model.settled, message.key, LABELLED, message.label)
    if teaches_selection(model, message):
        message.state = LEARNED
    else:
        waiting.remove(model.waiting, message)


@inlined
def _first_label(model: Model, weights: Floats, log: Log, position: int, labelled: Message, mode: int) -> None:
    """The label of a message that waits for one. If it comes with a repeat, it is delayed as an inline one would be."""
    message = log.messages[position]
    joining.take_label(model, message, labelled)
    delayed = labelled.has_text and model.waiting.delay > 0 and position >= model.waiting.due
    if mode == HOLDING and not delayed:
        message.state = PAUSED
        return
    joining.tally_stored(model, log, message)
    if delayed:
        message.state = HELD
    else:
        learn_waiting(model, weights, log, message)


@inlined
def _new_message(model: Model, weights: Floats, log: Log, message: Message, text: Bytes, early: int, mode: int) -> None:
    """A message that was just observed, whose label may be waiting at the position `early`."""
    if early != NONE:
        model.counts.early_labels += 1
        model.counts.repeated_labels += message.label == log.messages[early].label
        if message.label == NONE or message.label == log.messages[early].label:
            joining.take_label(model, message, log.messages[early])
        waiting.remove(model.waiting, log.messages[early])
    state, own_time = UNLABELLED, message.time
    if message.label != NONE:
        state = HELD if model.waiting.delay and early == NONE else PAUSED if mode == HOLDING else LEARNED
    if message.label != NONE and state != PAUSED:
        steps.tally(model, message, model.learner.proba, model.learner.plain)
    if state != LEARNED or teaches_selection(model, message):
        joining.wait(model, log, message, text, state)
    if state == LEARNED:
        settled.note(model.settled, message.key, LABELLED, message.label)
        if not message.holdout:
            message.time = own_time
            steps.learn(model, weights, message, text, 1.0)


@inlined
def _drop_labels(model: Model, log: Log, record: Message) -> None:
    """Drop the record's label, and any that came early for it."""
    model.counts.paused_labels += record.label != NONE
    record.label = NONE
    position = waiting.find(model.waiting, log, record.key)
    if record.has_text and position != NONE and log.messages[position].state == EARLY:
        model.counts.paused_labels += 1
        waiting.remove(model.waiting, log.messages[position])


class _Past(NamedTuple):
    """What is known of a record's id."""

    position: int
    """In the log, or NONE."""
    state: int
    """Of what is there, or GONE."""
    fate: int
    label: int
    """The latest that was given, or NONE."""


@inlined
def _past_of(model: Model, log: Log, key: int) -> _Past:
    position, (fate, label) = waiting.find(model.waiting, log, key), settled.recall(model.settled, key)
    if position == NONE:
        return _Past(NONE, GONE, fate, label)
    message = log.messages[position]
    return _Past(position, signed(message.state), fate, label if message.state == UNLABELLED else signed(message.label))


@inlined
def _message_waits(past: _Past) -> bool:
    return past.state == UNLABELLED or past.state == HELD or past.state == PAUSED


@inlined
def _corrects(record: Message, past: _Past) -> bool:
    return record.label != NONE and past.label != NONE and record.label != past.label


@inlined
def _is_skipped(model: Model, record: Message, past: _Past, has_id: bool) -> bool:
    """Count a message if it is a repeat. It is not skipped if its text is needed to learn a new label."""
    if not has_id or not (_message_waits(past) or past.fate != FORGOTTEN):
        return False
    new_label = _corrects(record, past) or (record.label != NONE and past.fate == EXPIRED)
    skipped = model.skip_repeats and (_message_waits(past) or not new_label)
    model.counts.repeats += not _corrects(record, past)
    model.counts.skipped_repeats += skipped
    return skipped


@inlined
def _label(model: Model, weights: Floats, log: Log, record: Message, past: _Past, mode: int) -> None:
    """A label that does not come with a new message. Its message may be in the log, or remembered, or yet to come."""
    counts = model.counts
    if past.state == UNLABELLED:
        _first_label(model, weights, log, past.position, record, mode)
    elif past.state == GONE and past.fate == FORGOTTEN:
        joining.wait(model, log, record, log.data[:0], EARLY)
    elif past.state == GONE and past.fate == EXPIRED:
        counts.overdue_labels += 1
    elif not _corrects(record, past):
        counts.repeated_labels += 1
    elif past.state == GONE or (past.state == LEARNED and mode != LEARNING):
        counts.unlearned_corrections += 1
    else:
        joining.take_label(model, log.messages[past.position], record)
        if past.state == LEARNED:
            learn_waiting(model, weights, log, log.messages[past.position])


@inlined
def write_forecast(model: Model, out: Forecasts) -> None:
    row, classes = model.cursor.scored, model.learner.dimensions.classes
    out.known[row] = classes
    for y in range(classes):
        out.proba[row, y], out.plain[row, y] = model.learner.proba[y], model.learner.plain[y]
    model.cursor.scored += 1


@inlined
def take(model: Model, weights: Floats, log: Log, batch: Batch, row: int, out: Forecasts) -> int:
    """Take one record, and return its outcome."""
    record = batch.records[row]
    if batch.mode == DROPPING:
        _drop_labels(model, log, record)
    past = _past_of(model, log, record.key)
    model.counts.corrections += _corrects(record, past)
    if not record.has_text:
        outcome = JOINED if _message_waits(past) else UNMATCHED
    elif _is_skipped(model, record, past, batch.has_id[row]):
        outcome = SKIPPED
    else:
        outcome = SCORED
        steps.score_row(model, weights, batch.bags, row)
        steps.observe(model, record)
        write_forecast(model, out)
        model.counts.duplicates += _message_waits(past)
    if outcome == SCORED and not _message_waits(past):
        if past.state == LEARNED:
            log.messages[past.position].key = ~record.key  # The id now belongs to the new message. No key is negative.
        early = past.position if past.state == EARLY else NONE
        _new_message(model, weights, log, record, text_at(batch.texts, row), early, batch.mode)
    elif record.label != NONE:
        _label(model, weights, log, record, past, batch.mode)
    return outcome
