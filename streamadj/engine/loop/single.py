"""The ways into the hot loop for one message at a time, which has no id and no time.

A message's content serves as its id. Its label brings the content again, so it waits without its text. Messages with
the same content wait as one, and each takes a label.
"""

from streamadj.compiled import Bytes, Floats, Many, entry, inlined
from streamadj.engine.loop import joining, steps, waiting
from streamadj.engine.loop.message import NO_TIME, NONE, UNLABELLED, Message
from streamadj.engine.loop.state import Model
from streamadj.engine.loop.waiting import Log
from streamadj.features.hashing import hash_bytes
from streamadj.learn import learner

TEXT, SCORED_TEXT, NUMBERS = range(3)
"""The forms of content: a text, the text of the call just before, or bytes that name a bag that the caller filled."""
DONE, NEEDS_ATTENTION, NEEDS_ROOM = range(3)


@inlined
def _score(model: Model, weights: Floats, content: Bytes, form: int) -> None:
    if form == TEXT:
        steps.score_text(model, weights, content)
    elif form == NUMBERS:
        steps.score_bag(model, weights)


@inlined
def _wait(model: Model, log: Log, position: int, nothing: Bytes) -> None:
    if position != NONE:
        model.counts.duplicates += 1
        log.messages[position].copies += 1
        return
    joining.wait(model, log, model.given, nothing, UNLABELLED)
    while model.waiting.bytes > model.waiting.cap:
        joining.drop(model, log.messages[waiting.oldest(model.waiting, log)], False)


@inlined
def _joined(model: Model, log: Log, earlier: Message) -> Message:
    """One of the copies of a waiting message, with the given label."""
    model.joined[0] = earlier
    joining.take_label(model, model.joined[0], model.given)
    joining.tally_stored(model, log, model.joined[0])
    earlier.copies -= 1
    if earlier.copies < 0:
        waiting.remove(model.waiting, earlier)
    return model.joined[0]


@entry
def take(state: Many[Model], weights: Floats, log: Log, content: Bytes, form: int, label: int, weight: float) -> int:
    """Take a message whose confounders are in `model.given`. Where the log needs room, nothing has changed."""
    model = state[0]
    message, queue = model.given, model.waiting
    if label == NONE and not waiting.has_room(queue, log, 1, waiting.stored_bytes(0, model.learner.dimensions.classes)):
        return NEEDS_ROOM
    message.label, message.time, message.has_text = label, NO_TIME, True
    message.key = hash_bytes(content) if label == NONE or queue.count else 0
    position = waiting.find(queue, log, message.key)
    _score(model, weights, content, form)
    if label == NONE or position == NONE:
        steps.observe(model, message)
    if label == NONE:
        _wait(model, log, position, content[:0])
    else:
        if position == NONE:
            steps.tally(model, message, model.learner.proba, model.learner.plain)
        else:
            message = _joined(model, log, log.messages[position])
        steps.learn(model, weights, message, content[: 0 if form == NUMBERS else len(content)], weight)
    return NEEDS_ATTENTION if model.cursor.attention or model.windows.group_count else DONE


@entry
def predict(state: Many[Model], weights: Floats, content: Bytes, form: int) -> int:
    """Set the learner's `proba`, and return the number of classes. Nothing that is saved changes."""
    model = state[0]
    _score(model, weights, content, form)
    learner.predict(model.learner)
    return model.learner.dimensions.classes
