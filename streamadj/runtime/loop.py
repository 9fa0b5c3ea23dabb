"""The one way into the loop, and all that happens as a stream's time passes.

Each turn does the first thing that is due, so that the results do not depend on where a batch ends.
"""

from streamadj.compiled import entry, inlined, kernel
from streamadj.compiled.lanes import prefetch
from streamadj.runtime import arrivals, ids, steps, waiting
from streamadj.runtime.message import (
    EARLY,
    EXPIRED,
    GONE,
    HELD,
    LABELLED,
    LEARNED,
    NO_TIME,
    NONE,
    PAUSED,
    UNLABELLED,
    Message,
)
from streamadj.runtime.state import DROPPING, HOLDING, LEARNING, SCORING, Batch, Stream, Work
from streamadj.runtime.steps import AHEAD, CLASSES_FULL, DONE, IDS_FULL, LOG_FULL, TRACE_FULL
from streamadj.runtime.trace import WINDOWS

STEPS_IN_A_TURN = 3


@kernel
def _release(work: Work, stream: Stream, message: Message, mode: int) -> None:
    """Learn or drop a label that the delay has held back."""
    if mode == DROPPING:
        stream.counts.paused_labels += 1
        arrivals.leave(stream, message, EXPIRED)
    else:
        stream.clock = max(stream.clock, message.time + work.delay) if message.time != NO_TIME else stream.clock
        arrivals.learn_waiting(work, stream, message, NONE)


@inlined
def _catch_up(work: Work, stream: Stream, mode: int) -> bool:
    """After labels were held, go through the log one message at a time. Says whether there was one left."""
    log = stream.log
    if not log.behind or mode == HOLDING:
        return False
    position = max(work.caught_up, log.first)
    if position >= log.end:
        log.behind = False
        return False
    message, work.caught_up = log.messages[position], position + 1
    if message.state == PAUSED and mode == DROPPING:
        stream.counts.paused_labels += 1
        message.state, message.label = UNLABELLED, NONE
    elif message.state == PAUSED:
        steps.note_stored_outcome(work, stream, message)
        arrivals.learn_waiting(work, stream, message, NONE)
    elif message.state == HELD and (not work.delay or message.time + work.delay < stream.clock):
        _release(work, stream, message, mode)
    return True


@inlined
def _drop_oldest(work: Work, stream: Stream, batch: Batch) -> bool:
    """Drop the oldest record if it has passed its horizon or too much waits, and say whether it did."""
    if not stream.log.count:
        return False
    oldest, counts = waiting.oldest(stream.log), stream.counts
    overdue = work.horizon == 0 or oldest.time + work.horizon < min(stream.clock, batch.watermark)
    expired = overdue and batch.mode != HOLDING and not oldest.anonymous
    if not expired and stream.log.bytes <= work.cap:
        return False
    if arrivals.teaches_selection(work, oldest) and batch.mode == LEARNING:
        steps.set_lesson(work, steps.LEARN_SELECTION, oldest, NONE)
    if oldest.state == EARLY:
        counts.unmatched_labels += 1
    elif oldest.state != LEARNED:
        counts.expired += expired
        counts.evicted += not expired
        counts.overdue_labels += oldest.state != UNLABELLED
    arrivals.leave(stream, oldest, GONE if oldest.state == EARLY else LABELLED if oldest.state == LEARNED else EXPIRED)
    return True


@inlined
def _pass_time(work: Work, stream: Stream, now: int, mode: int) -> bool:
    """Take one step toward a time, if any is left. A delayed label follows the messages of its own instant."""
    log = stream.log
    if stream.clock == NO_TIME != now:
        for position in range(log.first, log.end):  # Whatever came before the first time waits from then.
            log.messages[position].time = now
    elif work.delay and mode != HOLDING and log.due < log.end and log.messages[log.due].time + work.delay < now:
        log.due += 1
        if log.messages[log.due - 1].state == HELD:
            _release(work, stream, log.messages[log.due - 1], mode)
        return True
    moved, stream.clock = now > stream.clock, now
    return moved


@inlined
def _take_record(work: Work, stream: Stream, batch: Batch) -> int:
    record, content = batch.records[work.row], steps.content_of_row(batch, work.row)
    if not steps.admit_suggested(stream, content.suggestions):
        return CLASSES_FULL
    if not ids.has_room(stream.ids):
        return IDS_FULL
    work.wanted = 2 * stream.model.classes + len(content.suggestions) + len(content.vector) + len(content.hashes)
    may_wait = record.label < 0 or not record.has_text or work.delay or work.selects or batch.mode != LEARNING
    if may_wait and not waiting.has_room(stream.log, work.wanted):
        return LOG_FULL
    prefetch(batch.records, batch.order[min(work.at + 2 * AHEAD, len(batch.order) - 1)])
    ids.expect(stream.ids, batch.records[batch.order[min(work.at + AHEAD, len(batch.order) - 1)]].id)
    steps.count_mentions(stream, content.suggestions)
    batch.fates[work.row] = arrivals.take(work, stream, batch)
    work.at += 1
    return DONE


@inlined
def _score(work: Work, stream: Stream, batch: Batch, end: int) -> int:
    """Nothing changes, but that a stream with no message yet, which stands in for a model, takes suggested classes."""
    while work.at < end:
        work.row = batch.order[work.at]
        suggestions = steps.content_of_row(batch, work.row).suggestions
        if not stream.arrived and not steps.admit_suggested(stream, suggestions):
            return CLASSES_FULL
        steps.predict(work, stream, batch)
        work.at += 1
    return DONE


@inlined
def _go_on(work: Work, stream: Stream, batch: Batch, end: int) -> int:
    stream.log.behind |= batch.mode == HOLDING
    while work.trace.count + STEPS_IN_A_TURN <= len(work.trace.steps) and work.trace.windows < WINDOWS:
        need = DONE
        if work.lesson:
            need = steps.learn(work, stream, batch)
        elif work.ends_window:
            steps.end_window(work, stream, batch.records[work.row])
        elif not (_catch_up(work, stream, batch.mode) or _drop_oldest(work, stream, batch)):
            if work.at == end:
                return DONE
            work.row = batch.order[work.at]
            if not _pass_time(work, stream, max(stream.clock, batch.records[work.row].time), batch.mode):
                need = _take_record(work, stream, batch)
        if need:
            return need
    return TRACE_FULL


@entry
def run(work: Work, batch: Batch, mode: int) -> int:
    """Go on until the batch is DONE, or until Python must do what the result names and then call again."""
    batch.mode = mode
    while work.stream < len(batch.streams):
        stream, end = batch.streams[work.stream], batch.ends[work.stream]
        need = _score(work, stream, batch, end) if batch.mode >= SCORING else _go_on(work, stream, batch, end)
        if need:
            return need
        work.stream, work.row, work.caught_up = work.stream + 1, NONE, 0
    work.stream = work.at = 0
    return DONE
