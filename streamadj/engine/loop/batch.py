"""The way into the hot loop for a batch of records, and all that happens as the stream's time passes."""

from streamadj.compiled import Floats, Many, entry, inlined, kernel
from streamadj.engine.loop import arrivals, joining, settled, steps, waiting
from streamadj.engine.loop.arrivals import DROPPING, HOLDING, LEARNING, Batch, Forecasts
from streamadj.engine.loop.message import EARLY, HELD, LEARNED, NO_TIME, NONE, PAUSED, UNLABELLED, Message
from streamadj.engine.loop.state import Model
from streamadj.engine.loop.waiting import Log
from streamadj.features.bags import Bags
from streamadj.learn import learner

EXPECTED_AT_ONCE = 32
"""Records whose memory is asked for together, so that the waits overlap."""


@kernel
def _release(model: Model, weights: Floats, log: Log, message: Message, mode: int) -> None:
    """Learn or drop a label that the delay has held back."""
    if mode == DROPPING:
        model.counts.paused_labels += 1
        settled.note(model.settled, message.key, settled.LABELLED, NONE)
        waiting.remove(model.waiting, message)
    else:
        model.clock = max(model.clock, message.time + model.waiting.delay) if message.time != NO_TIME else model.clock
        arrivals.learn_waiting(model, weights, log, message)


@inlined
def _catch_up(model: Model, weights: Floats, log: Log, mode: int) -> bool:
    """After labels were held, go through the log one message at a time. Says whether there was one left."""
    queue, cursor = model.waiting, model.cursor
    if not queue.behind or mode == HOLDING:
        return False
    position = max(cursor.caught_up, queue.first)
    if position >= queue.end:
        queue.behind = False
        return False
    message, cursor.caught_up = log.messages[position], position + 1
    if message.state == PAUSED and mode == DROPPING:
        model.counts.paused_labels += 1
        message.state, message.label = UNLABELLED, NONE
    elif message.state == PAUSED:
        joining.tally_stored(model, log, message)
        arrivals.learn_waiting(model, weights, log, message)
    elif message.state == HELD and (not queue.delay or message.time + queue.delay < model.clock):
        _release(model, weights, log, message, mode)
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
    overdue = queue.horizon == 0 or oldest.time + queue.horizon < min(model.clock, batch.watermark)
    expired = overdue and batch.mode != HOLDING
    if not expired and queue.bytes <= queue.cap:
        return False
    if oldest.state != EARLY and arrivals.teaches_selection(model, oldest) and batch.mode == LEARNING:
        _teach_selection(model, weights, log, oldest)
    joining.drop(model, oldest, expired)
    return True


@inlined
def _pass_delay(model: Model, weights: Floats, log: Log, now: int, mode: int) -> bool:
    """Pass one message whose delay is over, if there is one. A label follows the messages of its own instant."""
    queue = model.waiting
    if (
        not queue.delay
        or mode == HOLDING
        or queue.due == queue.end
        or log.messages[queue.due].time + queue.delay >= now
    ):
        return False
    message = log.messages[queue.due]
    queue.due += 1
    if message.state == HELD:
        _release(model, weights, log, message, mode)
    return True


@inlined
def _start_clock(model: Model, log: Log, now: int) -> None:
    """Whatever came before the first time waits from then."""
    model.clock = now
    for position in range(model.waiting.first, model.waiting.end):
        log.messages[position].time = now


@inlined
def _take_record(model: Model, weights: Floats, log: Log, batch: Batch, out: Forecasts) -> None:
    row = model.cursor.row
    if row % EXPECTED_AT_ONCE == 0:
        for coming in range(row, min(row + EXPECTED_AT_ONCE, len(batch.records))):
            settled.expect(model.settled, batch.records[coming].key)
    batch.outcomes[row] = arrivals.take(model, weights, log, batch, row, out)
    model.cursor.row += 1


@entry
def run(state: Many[Model], weights: Floats, log: Log, batch: Batch, out: Forecasts) -> None:
    """Go on from the cursor until the batch ends, or until something needs Python's attention.

    Each turn does the first thing that is due, so that the results do not depend on where a batch ends.
    """
    model = state[0]
    while not model.cursor.attention:
        if _catch_up(model, weights, log, batch.mode) or _drop_oldest(model, weights, log, batch):
            continue
        if model.cursor.row == len(batch.records):
            return
        now = max(model.clock, batch.records[model.cursor.row].time)
        if model.clock == NO_TIME != now:
            _start_clock(model, log, now)
        elif _pass_delay(model, weights, log, now, batch.mode):
            continue
        elif now > model.clock:
            model.clock = now
        else:
            _take_record(model, weights, log, batch, out)


@entry
def forecast(state: Many[Model], weights: Floats, bags: Bags, out: Forecasts) -> None:
    """Predict, from the cursor's row of `out` on. Nothing that is saved changes."""
    model = state[0]
    for row in range(len(bags.offsets) - 1):
        steps.score_row(model, weights, bags, row)
        learner.predict(model.learner)
        arrivals.write_forecast(model, out)
