"""The hot loop: takes a batch's records in order, and joins labels to their messages."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from streamadj.compiled import Bytes, Floats, Integers, Record, Whole, entry, inlined, kernel
from streamadj.engine import scoring, waiting
from streamadj.engine.learning import learn
from streamadj.engine.state import NO_TIME, NONE
from streamadj.engine.waiting import EARLY, GONE, HELD, LEARNED, WAITING, Log
from streamadj.features.texts import Texts, text_at
from streamadj.learn import selection, table

EXPECTED_AT_ONCE = 32
"""Records whose memory is asked for together, so that the waits overlap."""


class Forecasts(NamedTuple):
    """A row for each message, and a column for each class's index."""

    proba: Floats
    plain: Floats
    known: Integers


@inlined
def _note_forecast(model: Record, out: Forecasts, row: int) -> None:
    out.known[row] = model.classes.count
    for y in range(model.classes.count):
        out.proba[row, y], out.plain[row, y] = model.work.predicted[y], model.work.plain[y]


@inlined
def _take_label(model: Record, message: Record, labelled: Record) -> None:
    """Confounders that come with a label replace those that came with the message."""
    message.label = labelled.label
    message.audited |= labelled.audited
    for m in range(model.confounder_count):
        if labelled.z[m] != NONE:
            message.z[m] = labelled.z[m]


@inlined
def _teaches_selection(model: Record, message: Record) -> bool:
    return model.selection.population != selection.OFF and not message.holdout


@kernel
def _learn_waiting(model: Record, weights: Floats, log: Log, message: Record) -> None:
    if not message.holdout:
        text = waiting.text_of(log, message)
        scoring.read(model, weights, text)
        learn(model, weights, message, text)
    waiting.settle(model.waiting, message.key, waiting.LABELLED)
    if _teaches_selection(model, message):
        message.state = LEARNED
    else:
        waiting.remove(model.waiting, message)


@inlined
def _join(model: Record, weights: Floats, log: Log, position: int, labelled: Record) -> None:
    """A label for something that waits. One that comes with a duplicate is delayed as the first would have been."""
    message = log.messages[position]
    if message.state != WAITING:
        model.counts.repeated_labels += 1
        return
    _take_label(model, message, labelled)
    y, chances = scoring.label_index(model, message), waiting.probabilities(log, message)
    scoring.mark(model, message, chances[y] if y != NONE else 0.0, chances[message.known + y] if y != NONE else 0.0)
    if labelled.has_text and model.waiting.delay and position >= model.waiting.due:
        message.state = HELD
    else:
        _learn_waiting(model, weights, log, message)


@inlined
def _stray_label(model: Record, log: Log, record: Record, nothing: Bytes) -> None:
    fate = waiting.fate_of(model.waiting, record.key)
    model.counts.repeated_labels += fate == waiting.LABELLED
    model.counts.overdue_labels += fate == waiting.EXPIRED
    if fate == waiting.FORGOTTEN:
        waiting.append(model, log, record, nothing, EARLY)


@inlined
def _new_message(model: Record, weights: Floats, log: Log, message: Record, text: Bytes, early: int) -> None:
    """A message that was just scored, whose label may be waiting at the position `early`."""
    if early != NONE:
        model.counts.early_labels += 1
        model.counts.repeated_labels += message.label != NONE
        _take_label(model, message, log.messages[early])
        waiting.remove(model.waiting, log.messages[early])
    state = WAITING
    if message.label != NONE:
        scoring.mark_fresh(model, message)
        state = HELD if model.waiting.delay and early == NONE else LEARNED
    if state != LEARNED or _teaches_selection(model, message):
        waiting.append(model, log, message, text, state)
    if state == LEARNED:
        waiting.settle(model.waiting, message.key, waiting.LABELLED)
        if not message.holdout:
            learn(model, weights, message, text)


@inlined
def _release_label(model: Record, weights: Floats, log: Log, now: int, paused: bool) -> bool:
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


@inlined
def _oldest_expired(queue: Record, log: Log, now: int) -> bool:
    while queue.first < queue.end and log.messages[queue.first].state == GONE:
        queue.first += 1
    queue.due = max(queue.due, queue.first)
    return queue.count > 0 and (queue.horizon == 0 or log.messages[queue.first].time + queue.horizon < now)  # type: ignore[no-any-return]


@kernel
def _drop_oldest(model: Record, weights: Floats, log: Log, expired: bool, paused: bool) -> None:
    message, counts = log.messages[model.waiting.first], model.counts
    if message.state == EARLY:
        counts.unmatched_labels += 1
    elif message.state != LEARNED:
        counts.expired += expired
        counts.evicted += not expired
        counts.overdue_labels += message.state == HELD
        waiting.settle(model.waiting, message.key, waiting.EXPIRED)
    if message.state != EARLY and _teaches_selection(model, message) and not paused:
        scoring.read(model, weights, waiting.text_of(log, message))
        selection.learn_selection(model.selection, model.work, message.state == LEARNED)
        table.step(model.grid, weights, model.work.bag, model.work.errors)
    waiting.remove(model.waiting, message)


@entry
def run(
    whole: Whole,
    weights: Floats,
    log: Log,
    batch: tuple[NDArray[Any], Texts],
    out: Forecasts,
    watermark: int,
    paused: bool,
) -> None:
    """Go on from `work.row` until the batch ends, or until something needs `work.attention`."""
    model, (records, texts) = whole[0], batch
    work, queue = model.work, model.waiting
    while not work.attention:
        finished = work.row == len(records)
        now = model.clock if finished else max(model.clock, records[work.row].time)
        expired = _oldest_expired(queue, log, min(model.clock, watermark))
        if expired or queue.held > queue.cap:
            _drop_oldest(model, weights, log, expired, paused)
        elif finished:
            return
        elif _release_label(model, weights, log, now, paused):
            continue
        elif now > model.clock:
            model.clock = now
        else:
            record, text = records[work.row], text_at(texts, work.row)
            if work.row % EXPECTED_AT_ONCE == 0:
                for coming in range(work.row, min(work.row + EXPECTED_AT_ONCE, len(records))):
                    waiting.expect(queue, records[coming].key)
            work.row += 1
            if paused and record.label != NONE:
                model.counts.paused_labels += 1
                record.label = NONE
            position = waiting.find(queue, log, record.key)
            if paused and record.has_text and position != NONE and log.messages[position].state == EARLY:
                model.counts.paused_labels += 1
                waiting.remove(queue, log.messages[position])
                position = NONE
            if record.has_text:
                scoring.read_row(model, weights, texts, work.row - 1)
                scoring.observe(model, record)
                _note_forecast(model, out, work.scored)
                work.scored += 1
            if record.has_text and (position == NONE or log.messages[position].state == EARLY):
                _new_message(model, weights, log, record, text, position)
                continue
            model.counts.duplicates += record.has_text
            if record.label != NONE and position != NONE:
                _join(model, weights, log, position, record)
            elif record.label != NONE:
                _stray_label(model, log, record, text)


@entry
def forecast(whole: Whole, weights: Floats, texts: Texts, out: Forecasts) -> None:
    """Predict, and change nothing."""
    model = whole[0]
    for row in range(len(out.known)):
        scoring.read_row(model, weights, texts, row)
        scoring.predict(model)
        _note_forecast(model, out, row)
