"""The way into the hot loop for a batch of records, which have ids and times."""

from typing import NamedTuple

from streamadj.compiled import Bytes, Floats, Integers, Many, entry, inlined, kernel
from streamadj.engine.loop import joining, steps, waiting
from streamadj.engine.loop.message import EARLY, HELD, LEARNED, NO_TIME, NONE, UNLABELLED, Message
from streamadj.engine.loop.state import Model
from streamadj.engine.loop.waiting import Log
from streamadj.features.texts import Texts, text_at
from streamadj.learn import learner

EXPECTED_AT_ONCE = 32
"""Records whose memory is asked for together, so that the waits overlap."""


class Batch(NamedTuple):
    records: Many[Message]
    texts: Texts
    watermark: int
    """Waiting messages expire by this time, where it is behind the clock."""
    paused: bool


class Forecasts(NamedTuple):
    """A row for each message, and a column for each class's index."""

    proba: Floats
    plain: Floats
    known: Integers
    """The classes that had been learned."""


@inlined
def _write_forecast(model: Model, out: Forecasts, row: int) -> None:
    out.known[row] = model.learner.dimensions.classes
    for y in range(model.learner.dimensions.classes):
        out.proba[row, y], out.plain[row, y] = model.learner.proba[y], model.learner.plain[y]


@inlined
def _teaches_selection(model: Model, message: Message) -> bool:
    return learner.weighs_labels(model.learner) and not message.holdout


@kernel
def _learn_waiting(model: Model, weights: Floats, log: Log, message: Message) -> None:
    if not message.holdout:
        text = waiting.text_of(log, message)
        steps.score_text(model, weights, text)
        steps.learn(model, weights, message, text, 1.0)
    waiting.settle(model.waiting, message.key, waiting.LABELLED)
    if _teaches_selection(model, message):
        message.state = LEARNED
    else:
        waiting.remove(model.waiting, message)


@inlined
def _late_label(model: Model, weights: Floats, log: Log, position: int, labelled: Message) -> None:
    """A label for something that waits. One that comes with a duplicate is delayed as the first would have been."""
    message = log.messages[position]
    if message.state != UNLABELLED:
        model.counts.repeated_labels += 1
        return
    joining.join(model, log, message, labelled)
    if labelled.has_text and model.waiting.delay and position >= model.waiting.due:
        message.state = HELD
    else:
        _learn_waiting(model, weights, log, message)


@inlined
def _stray_label(model: Model, log: Log, record: Message, nothing: Bytes) -> None:
    """A label for which nothing waits. If its message has not been seen, it waits for that."""
    fate = waiting.fate_of(model.waiting, record.key)
    model.counts.repeated_labels += fate == waiting.LABELLED
    model.counts.overdue_labels += fate == waiting.EXPIRED
    if fate == waiting.FORGOTTEN:
        joining.wait(model, log, record, nothing, EARLY)


@inlined
def _new_message(model: Model, weights: Floats, log: Log, message: Message, text: Bytes, early: int) -> None:
    """A message that was just observed, whose label may be waiting at the position `early`."""
    if early != NONE:
        model.counts.early_labels += 1
        model.counts.repeated_labels += message.label != NONE
        joining.take_label(model, message, log.messages[early])
        waiting.remove(model.waiting, log.messages[early])
    state, own_time = UNLABELLED, message.time
    if message.label != NONE:
        steps.tally(model, message, model.learner.proba, model.learner.plain)
        state = HELD if model.waiting.delay and early == NONE else LEARNED
    if state != LEARNED or _teaches_selection(model, message):
        joining.wait(model, log, message, text, state)
    if state == LEARNED:
        waiting.settle(model.waiting, message.key, waiting.LABELLED)
        if not message.holdout:
            message.time = own_time
            steps.learn(model, weights, message, text, 1.0)


@inlined
def _ignore_labels(model: Model, log: Log, record: Message) -> None:
    """In a pause, drop the record's label, and any that came early for it."""
    model.counts.paused_labels += record.label != NONE
    record.label = NONE
    position = waiting.find(model.waiting, log, record.key)
    if record.has_text and position != NONE and log.messages[position].state == EARLY:
        model.counts.paused_labels += 1
        waiting.remove(model.waiting, log.messages[position])


@inlined
def _take_record(model: Model, weights: Floats, log: Log, batch: Batch, out: Forecasts) -> None:
    cursor, row = model.cursor, model.cursor.row
    record, text = batch.records[row], text_at(batch.texts, row)
    cursor.row += 1
    if row % EXPECTED_AT_ONCE == 0:
        for coming in range(row, min(row + EXPECTED_AT_ONCE, len(batch.records))):
            waiting.expect(model.waiting, batch.records[coming].key)
    if batch.paused:
        _ignore_labels(model, log, record)
    position = waiting.find(model.waiting, log, record.key)
    if record.has_text:
        steps.score_row(model, weights, batch.texts, row)
        steps.observe(model, record)
        _write_forecast(model, out, cursor.scored)
        cursor.scored += 1
        if position == NONE or log.messages[position].state == EARLY:
            _new_message(model, weights, log, record, text, position)
            return
        model.counts.duplicates += 1
    if record.label != NONE and position != NONE:
        _late_label(model, weights, log, position, record)
    elif record.label != NONE:
        _stray_label(model, log, record, text)


@inlined
def _release_label(model: Model, weights: Floats, log: Log, now: int, paused: bool) -> bool:
    """Pass one message whose delay is over, if there is one. A label follows the messages of its own instant."""
    queue = model.waiting
    if not queue.delay or queue.due == queue.end or log.messages[queue.due].time + queue.delay >= now:
        return False
    message = log.messages[queue.due]
    queue.due += 1
    if message.state == HELD and paused:
        model.counts.paused_labels += 1
        waiting.settle(queue, message.key, waiting.LABELLED)
        waiting.remove(queue, message)
    elif message.state == HELD:
        model.clock = max(model.clock, message.time + queue.delay) if message.time != NO_TIME else now
        _learn_waiting(model, weights, log, message)
    return True


@kernel
def _teach_selection(model: Model, weights: Floats, log: Log, message: Message) -> None:
    steps.score_text(model, weights, waiting.text_of(log, message))
    learner.learn_selection(model.learner, weights, model.reading.bag, message.state == LEARNED)


@inlined
def _drop_oldest(model: Model, weights: Floats, log: Log, batch: Batch) -> bool:
    """Drop the oldest record if it has passed its horizon or too much waits, and say whether it did."""
    queue = model.waiting
    if not queue.count:
        return False
    oldest = log.messages[waiting.oldest(queue, log)]
    expired = queue.horizon == 0 or oldest.time + queue.horizon < min(model.clock, batch.watermark)
    if not expired and queue.bytes <= queue.cap:
        return False
    if oldest.state != EARLY and _teaches_selection(model, oldest) and not batch.paused:
        _teach_selection(model, weights, log, oldest)
    joining.drop(model, oldest, expired)
    return True


@entry
def run(state: Many[Model], weights: Floats, log: Log, batch: Batch, out: Forecasts) -> None:
    """Go on from the cursor until the batch ends, or until something needs Python's attention.

    Each turn does the first thing that is due, so that the results do not depend on where a batch ends.
    """
    model = state[0]
    while not model.cursor.attention:
        if _drop_oldest(model, weights, log, batch):
            continue
        if model.cursor.row == len(batch.records):
            return
        now = max(model.clock, batch.records[model.cursor.row].time)
        if _release_label(model, weights, log, now, batch.paused):
            continue
        if now > model.clock:
            model.clock = now
        else:
            _take_record(model, weights, log, batch, out)


@entry
def forecast(state: Many[Model], weights: Floats, texts: Texts, out: Forecasts) -> None:
    """Predict, and change nothing."""
    model = state[0]
    for row in range(len(out.known)):
        steps.score_row(model, weights, texts, row)
        learner.predict(model.learner)
        _write_forecast(model, out, row)
