"""What happens to a message: it is predicted and observed, and later it is learned from.

Only here does the loop use a model, and write the trace. Learning is a turn of its own, a *lesson*, so that there is
one place in which a model can run out of room.
"""

import math

from streamadj.compiled import Floats, inlined, kernel, signed, unrolled
from streamadj.compiled.lanes import prefetch
from streamadj.limits import MAX_SUGGESTIONS
from streamadj.model import Model
from streamadj.model import steps as model_steps
from streamadj.model.distributions import MISSING, argmax
from streamadj.model.heads import HeadScratch
from streamadj.model.table import LINE
from streamadj.runtime import trace, waiting
from streamadj.runtime.message import LEARNED, NO_VALUE, NONE, Content, Message
from streamadj.runtime.state import FEATURES, LIKELIHOODS, NUMBERS, SCORING, SUGGESTIONS, Batch, Stream, Work
from streamadj.runtime.trace import Step

DONE, TRACE_FULL, IDS_FULL, LOG_FULL, TABLE_FULL, CLASSES_FULL, VALUES_FULL, RETUNE = range(8)
"""Why the loop returns to Python."""
LEARN_LABEL, LEARN_SELECTION = 1, 2
"""The lessons."""
AHEAD = 8
"""Records or steps by which their memory is asked for before it is needed."""
LINES_AHEAD = 4
"""Cache lines of a bag that are asked for. The processor sees for itself that a longer one is being read."""
LABELS_PER_MENTION = 20
"""A name that no label has had becomes a class if it has been suggested once for every so many labels. So another
model's stray answers do not."""


@inlined
def content_of_row(batch: Batch, row: int) -> Content:
    starts = batch.starts
    return Content(
        batch.hashes[starts[FEATURES, row] : starts[FEATURES, row + 1]],
        batch.values[starts[FEATURES, row] : starts[FEATURES, row + 1]],
        batch.vectors[starts[NUMBERS, row] : starts[NUMBERS, row + 1]],
        batch.suggestions[starts[SUGGESTIONS, row] : starts[SUGGESTIONS, row + 1]],
    )


@inlined
def _content_of_waiting(work: Work, stream: Stream, message: Message) -> Content:
    waiting.unpack_features(stream.log, message, work.hashes, work.values)
    numbers, hashes = waiting.numbers_of(stream.log, message)[2 * message.classes :], work.hashes[: message.features]
    model_steps.fetch(stream.model, hashes)
    return Content(hashes, work.values[: len(hashes)], numbers[message.suggestions :], numbers[: message.suggestions])


@inlined
def _index(stream: Stream, code: int) -> int:
    """NONE for a class that the model does not have."""
    return signed(stream.class_places[code]) - 1 if 0 <= code < len(stream.class_places) else NONE


@kernel
def _give(work: Work, stream: Stream, content: Content) -> None:
    """Hand the model a message's vector and suggestions."""
    given, classes = work.scratch.given, stream.model.classes
    given.vector.is_given = len(content.vector) > 0
    for i in range(len(content.vector)):
        given.vector.numbers[i] = content.vector[i]
    for source in range(work.sources):
        given.suggested[source] = False
        for y in range(classes):
            given.suggestions[source, y] = 0
    for i in range(0, len(content.suggestions) - 1, 2):
        place = int(content.suggestions[i])
        source, y = place & MAX_SUGGESTIONS - 1, _index(stream, place // MAX_SUGGESTIONS)
        if y != NONE:
            given.suggested[source] = True
            given.suggestions[source, y] += content.suggestions[i + 1]


@kernel
def _admit_class(stream: Stream, code: int) -> bool:
    """Give a class an index if it has none, and say whether there was room."""
    if stream.class_places[code]:
        return True
    if not model_steps.add_class(stream.model):
        return False
    stream.class_codes[stream.model.classes - 1], stream.class_places[code] = code, stream.model.classes
    return True


@kernel
def admit_suggested(stream: Stream, suggestions: Floats) -> bool:
    """A suggested class can be predicted before any label has it. Says whether there was room."""
    for i in range(0, len(suggestions), 2):
        code = int(suggestions[i]) // MAX_SUGGESTIONS
        if stream.mentions[code] >= stream.counts.learned // LABELS_PER_MENTION and not _admit_class(stream, code):
            return False
    return True


@inlined
def count_mentions(stream: Stream, suggestions: Floats) -> None:
    for i in range(0, len(suggestions), 2):
        code = int(suggestions[i]) // MAX_SUGGESTIONS
        stream.mentions[code] += not stream.class_places[code]


@inlined
def _class_head(work: Work, stream: Stream) -> HeadScratch:
    """Its likelihood knows no prior, and so does not move with a shift."""
    model, scratch = stream.model, work.scratch
    return scratch.adjusted_heads[model.chosen] if len(model.adjusted) else scratch.plain_head


@unrolled
def _write_distribution(proba: Floats, classes: int, out: Floats) -> None:
    """In double precision, in which it sums to 1."""
    total = 0.0
    for y in range(classes):
        total += proba[y]
    for y in range(classes):
        out[y] = proba[y] * (1 / total)


@inlined
def _row_ahead(work: Work, batch: Batch, places: int) -> int:
    return signed(batch.order[min(work.at + places, batch.ends[work.stream] - 1)])


@inlined
def _fetch_ahead(work: Work, model: Model, batch: Batch) -> None:
    """Each message's memory is asked for in three steps: its bag, its features' places in the index, and their rows."""
    start = batch.starts[FEATURES, _row_ahead(work, batch, 4)]
    for line in range(LINES_AHEAD):
        prefetch(batch.hashes, start + line * LINE)
        prefetch(batch.values, start + line * LINE)
    model_steps.fetch_weights(model, content_of_row(batch, _row_ahead(work, batch, 1)).hashes)
    model_steps.fetch(model, content_of_row(batch, _row_ahead(work, batch, 2)).hashes)


@kernel
def predict(work: Work, stream: Stream, batch: Batch) -> None:
    """Predict the current row, while the next one's weights come from memory."""
    model, scratch, content = stream.model, work.scratch, content_of_row(batch, work.row)
    _give(work, stream, content)
    model_steps.score(model, scratch, content.hashes, content.values)
    if work.at + 1 < batch.ends[work.stream]:
        _fetch_ahead(work, model, batch)
    model_steps.predict(model, scratch, batch.mode < SCORING)
    batch.records[work.row].classes = batch.classes[work.row] = model.classes
    first, second, count = scratch.proba, scratch.plain, model.classes
    if batch.mode == LIKELIHOODS:
        first, second = _class_head(work, stream).likelihood, scratch.confounders[0].head.likelihood
        count = model.confounders[0].values if len(model.adjusted) else 0
    _write_distribution(first, model.classes, batch.proba[work.row])
    _write_distribution(second, count, batch.plain[work.row])


@unrolled
def _note(work: Work, stream: Stream, kind: int, message: Message) -> Step:
    step = work.trace.steps[work.trace.count]
    work.trace.count += 1
    prefetch(work.trace.steps, work.trace.count + AHEAD)
    step.kind, step.stream, step.row, step.clock = kind, work.stream, work.row, stream.clock
    step.messages = stream.counts.messages
    step.serial, step.time, step.author, step.text = message.serial, message.time, message.author, message.text
    step.label, step.guess, step.plain_guess = message.label, message.guess, message.plain_guess
    step.confidence, step.asked, step.classes = message.confidence, message.asked, stream.model.classes
    step.holdout, step.audited, step.weight = message.holdout, message.audited or message.asked > 0, message.weight
    for m in range(len(step.z)):
        step.z[m] = message.z[m]
    for source in range(len(step.suggested)):
        step.suggested[source] = message.suggested[source]
    return step


@kernel
def _note_leanings(work: Work, stream: Stream, step: Step) -> None:
    model, scratch, likelihood = stream.model, work.scratch, _class_head(work, stream).likelihood
    best = argmax(likelihood, model.classes)
    step.leaning = stream.class_codes[best] if model.classes > 1 else NONE
    step.known, step.leaning_share, step.value_share = scratch.known, likelihood[best], 0.0
    for m in range(len(step.z_leaning)):
        step.z_leaning[m] = NO_VALUE
    for m in range(work.confounders - 1 if len(model.adjusted) else NONE, NONE, -1):
        likelihood, values = scratch.confounders[m].head.likelihood, model.confounders[m].values
        best = argmax(likelihood, values)
        step.z_leaning[m], step.value_share = stream.value_codes[m, best] if values > 1 else NO_VALUE, likelihood[best]


@inlined
def trust(stream: Stream, m: int) -> float:
    """NaN until it is known what the text tells of the confounder."""
    return math.nan if math.isnan(model_steps.predictability(stream.model, m)) else model_steps.trust(stream.model, m)


@inlined
def observe(work: Work, stream: Stream, message: Message) -> None:
    """Write the guesses into a new message that was just predicted, and take in what it tells without its label."""
    model, scratch = stream.model, work.scratch
    stream.counts.messages += 1
    message.serial = stream.counts.messages
    if model.classes:
        best = argmax(scratch.proba, model.classes)
        message.guess, message.confidence = stream.class_codes[best], scratch.proba[best] * (model.classes > 1)
        message.plain_guess = stream.class_codes[argmax(scratch.plain, model.classes)]
    _note_leanings(work, stream, _note(work, stream, trace.MESSAGE, message))
    model_steps.observe(model, scratch)
    work.ends_window = message.serial % work.window == 0


@inlined
def end_window(work: Work, stream: Stream, message: Message) -> None:
    """After its last message, and after any label that came with that."""
    _note(work, stream, trace.WINDOW, message)
    for m in range(work.confounders):
        work.trace.trust[work.trace.windows, m] = trust(stream, m)
    work.trace.windows, work.ends_window = work.trace.windows + 1, False


@kernel
def note_outcome(work: Work, stream: Stream, message: Message, proba: Floats, plain: Floats) -> None:
    """The prediction that was made for a message has met its first label."""
    if message.guess != NONE:
        step, y = _note(work, stream, trace.OUTCOME, message), _index(stream, message.label)
        step.chance, step.plain_chance = (proba[y], plain[y]) if NONE < y < message.classes else (0.0, 0.0)


@inlined
def note_stored_outcome(work: Work, stream: Stream, message: Message) -> None:
    stored = waiting.numbers_of(stream.log, message)
    note_outcome(work, stream, message, stored, stored[message.classes :])


@inlined
def set_lesson(work: Work, lesson: int, message: Message, row: int) -> None:
    if not message.holdout:
        work.lesson, work.pupil_row, work.is_scored = lesson, row, False
        work.pupil[0] = message


@inlined
def _admit_categories(work: Work, stream: Stream, message: Message) -> int:
    """Make the message's label the model's example, and add the class and the values that are new."""
    model, example = stream.model, work.scratch.example
    work.is_scored &= stream.class_places[message.label] > 0
    if not _admit_class(stream, signed(message.label)):
        return CLASSES_FULL
    example.y, example.weight, example.serial = _index(stream, message.label), message.weight, message.serial
    for m in range(work.confounders):
        code = message.z[m]
        if code != NO_VALUE and not stream.value_places[m, code]:
            work.is_scored, work.wanted = False, m
            if not model_steps.add_value(model, m):
                return VALUES_FULL
            values = model.confounders[m].values
            stream.value_codes[m, values - 1], stream.value_places[m, code] = code, values
        example.z[m] = MISSING if code == NO_VALUE else signed(stream.value_places[m, code]) - 1
    return DONE


@kernel
def learn(work: Work, stream: Stream, batch: Batch) -> int:
    """Give the lesson, unless the model first needs room."""
    model, scratch, message, row = stream.model, work.scratch, work.pupil[0], work.pupil_row
    need = _admit_categories(work, stream, message) if work.lesson == LEARN_LABEL else DONE
    if need:
        return need
    content = _content_of_waiting(work, stream, message) if row == NONE else content_of_row(batch, row)
    if not model_steps.has_room(model, len(content.hashes)):
        work.is_scored, work.wanted = False, len(content.hashes)
        return TABLE_FULL
    lesson, work.lesson = work.lesson, 0
    step = _note(work, stream, trace.LABEL if lesson == LEARN_LABEL else trace.SELECTION, message)
    step.plain_chance = model_steps.labelled_share(model)
    if lesson == LEARN_SELECTION:
        step.label = message.label if message.state == LEARNED else NONE
        step.chance = model_steps.learn_selection(model, scratch, content.hashes, content.values, step.label != NONE)
        return DONE
    if not work.is_scored:
        _give(work, stream, content)
        model_steps.score(model, scratch, content.hashes, content.values)
    _note_leanings(work, stream, step)
    flags = model_steps.learn(model, scratch, content.hashes, content.values)
    step.weight, step.chance = scratch.example.weight, scratch.example.propensity
    stream.counts.learned += 1
    if flags & model_steps.RESTARTED:
        stream.counts.error_drifts += 1
        _note(work, stream, trace.RESTART, message)
    return RETUNE if flags & model_steps.RETUNE else DONE
