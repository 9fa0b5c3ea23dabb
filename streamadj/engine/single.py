"""The ways into the hot loop for one message at a time, which has no id and no time.

A message's content is its id. Its label brings the content again, so it waits without its text; and its copies wait as
one, whose weight counts them.
"""

from streamadj.compiled import Bytes, Floats, Record, Whole, entry, inlined
from streamadj.engine import scoring, waiting
from streamadj.engine.learning import learn
from streamadj.engine.state import NO_TIME, NONE
from streamadj.engine.waiting import GONE, WAITING, Log
from streamadj.features.hashing import hash_bytes

TEXT, ASSESSED_TEXT, NUMBERS = range(3)
"""The forms of content: a text, the text of the call just before, or bytes that name a bag that the caller filled."""
DONE, NEEDS_ATTENTION, NEEDS_ROOM = range(3)


@inlined
def _assess(model: Record, weights: Floats, content: Bytes, form: int) -> None:
    if form == TEXT:
        scoring.read(model, weights, content)
    elif form == NUMBERS:
        scoring.assess(model, weights)


@inlined
def _wait(model: Record, log: Log, message: Record, position: int, nothing: Bytes) -> None:
    queue = model.waiting
    if position != NONE:
        model.counts.duplicates += 1
        log.messages[position].weight += 1
        return
    waiting.append(model, log, message, nothing, WAITING)
    while queue.held > queue.cap:
        if log.messages[queue.first].state != GONE:
            model.counts.evicted += 1
            waiting.remove(queue, log.messages[queue.first])
        queue.first += 1
    queue.due = max(queue.due, queue.first)


@inlined
def _join(model: Record, log: Log, message: Record, earlier: Record) -> None:
    """Make the message the late label of an earlier one, and mark the prediction that was made then."""
    message.serial, message.known = earlier.serial, earlier.known
    message.guess, message.plain_guess = earlier.guess, earlier.plain_guess
    y, chances = scoring.label_index(model, message), waiting.probabilities(log, earlier)
    scoring.mark(model, message, chances[y] if y != NONE else 0.0, chances[message.known + y] if y != NONE else 0.0)
    earlier.weight -= 1
    if earlier.weight <= 0:
        waiting.remove(model.waiting, earlier)


@entry
def take(whole: Whole, weights: Floats, log: Log, content: Bytes, form: int, label: int, weight: float) -> int:
    """Take a message whose confounders are in `work.message`. Where the log needs room, nothing has changed."""
    model = whole[0]
    message, queue = model.work.message, model.waiting
    end = queue.data_end + waiting.stored_bytes(0, model.classes.count)
    if label == NONE and (queue.end == len(log.messages) or end > len(log.data)):
        return NEEDS_ROOM
    message.label, message.weight, message.time, message.has_text = label, weight, NO_TIME, True
    message.key = hash_bytes(content) if label == NONE or queue.count else 0
    position = waiting.find(queue, log, message.key)
    _assess(model, weights, content, form)
    if label == NONE or position == NONE:
        scoring.observe(model, message)
    if label == NONE:
        _wait(model, log, message, position, content[:0])
    else:
        if position == NONE:
            scoring.mark_fresh(model, message)
        else:
            _join(model, log, message, log.messages[position])
        learn(model, weights, message, content[: 0 if form == NUMBERS else len(content)])
    return NEEDS_ATTENTION if model.work.attention or model.work.group_count else DONE


@entry
def foresee(whole: Whole, weights: Floats, content: Bytes, form: int) -> int:
    """Set `work.predicted`, and return the number of classes. The state does not change."""
    model = whole[0]
    _assess(model, weights, content, form)
    scoring.predict(model)
    return model.classes.count  # type: ignore[no-any-return]
