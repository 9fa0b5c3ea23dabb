"""What happens to a message: its text is scored, it is predicted and observed, and later its label is learned.

Only here does the hot loop change the learner, and whatever watches the stream is called from here.
"""

from streamadj.compiled import Bytes, Floats, inlined, kernel
from streamadj.engine.loop import gauging
from streamadj.engine.loop.message import NONE, Message, admit, index_of
from streamadj.engine.loop.state import Model
from streamadj.engine.watch import asking, lean, recent, signs, tallies, ties, windows
from streamadj.features import bag, bags
from streamadj.features.vocabulary import note_words
from streamadj.learn import learner
from streamadj.learn.softmax import argmax

WORDS_FROM_FIRST, WORDS_FROM_EVERY = 4096, 256
"""The record of frequent words sees the first labelled messages, and then a sample."""


@inlined
def score_bag(model: Model, weights: Floats) -> None:
    learner.score(model.learner, weights, model.reading.bag)


@kernel
def score_text(model: Model, weights: Floats, text: Bytes) -> None:
    reading = model.reading
    bag.read(reading.reader, text, bag.Rules(reading.pairs, model.legacy))
    learner.fetch(model.learner, weights, reading.reader.bag.hashes, 0, reading.reader.bag.count)
    bag.fill(reading.bag, reading.reader)
    score_bag(model, weights)


@inlined
def score_row(model: Model, weights: Floats, batch: bags.Bags, row: int) -> None:
    """Score one of a batch's bags, while the next one's weights come from memory.

    They are asked for in two lots, since a processor can wait for only so many at once.
    """
    start, end = batch.offsets[row + 1], batch.offsets[min(row + 2, len(batch.offsets) - 1)]
    bags.copy_out(batch, row, model.reading.bag)
    learner.fetch(model.learner, weights, batch.hashes, start, (start + end) // 2)
    score_bag(model, weights)
    learner.fetch(model.learner, weights, batch.hashes, (start + end) // 2, end)


@kernel
def observe(model: Model, message: Message) -> None:
    """Predict the scored message, write the guesses into it, and take in what its text alone tells."""
    own, counts, classes = model.learner, model.counts, model.learner.dimensions.classes
    learner.predict(own)
    counts.messages += 1
    message.serial, message.known = counts.messages, classes
    best = argmax(own.proba, classes)
    message.guess = model.classes.code[best] if classes else NONE
    message.confidence = own.proba[best] if classes > 1 else 0.0
    message.ask_probability = asking.draw(model.asking, message.key)
    message.plain_guess = model.classes.code[argmax(own.plain, classes)] if classes else NONE
    if counts.messages % model.windows.every == 0:
        model.cursor.attention |= windows.note_window(model.windows, model.ties, own, model.clock, counts.messages)
        gauging.read_for_window(model)
    recent.note_message(model.recent, own, message)
    learner.observe(own)
    model.cursor.attention |= ties.note_message(own.dimensions, model.ties, own)


@inlined
def tally(model: Model, message: Message, proba: Floats, plain: Floats) -> None:
    """Count the prediction that was made for a message against its label."""
    y = index_of(model.classes, message.label)
    given, plain_given = (float(proba[y]), float(plain[y])) if NONE < y < message.known else (0.0, 0.0)
    tallies.count(model.tallies, model.learner.dimensions.confounders, message, given, plain_given)
    recent.note_answer(model.recent, message, model.asking.rate)


@inlined
def _admit_categories(model: Model, weights: Floats, message: Message) -> bool:
    """Make room for a class or a value that is learned for the first time, and say whether there was one."""
    dimensions = model.learner.dimensions
    new = admit(model.classes, message.label, dimensions.classes)
    if new:
        learner.add_class(model.learner, weights)
    for m in range(dimensions.confounders):
        if admit(model.values[m], message.z[m], dimensions.values[m]):
            learner.add_value(model.learner, weights, m)
            new = True
    return new


@inlined
def _write_example(model: Model, message: Message, weight: float) -> None:
    example = model.example
    example.y, example.weight, example.serial = index_of(model.classes, message.label), weight, message.serial
    for m in range(model.learner.dimensions.confounders):
        example.z[m] = index_of(model.values[m], message.z[m])
    example.guessed, example.audited = message.guess != NONE, message.audited or message.ask_probability > 0
    example.hit, example.plain_hit = message.guess == message.label, message.plain_guess == message.label


@kernel
def learn(model: Model, weights: Floats, message: Message, text: Bytes, weight: float) -> None:
    """Learn the label of the message that was scored last."""
    counts, cursor, example = model.counts, model.cursor, model.example
    if _admit_categories(model, weights, message):
        score_bag(model, weights)
    _write_example(model, message, weight)
    recent.note_text(model.recent.learning, model.learner, model.recent.lean)
    learner.learn(model.learner, weights, model.reading.bag, example)
    if len(text) and model.reading.bag.count:  # Counts of labels do not tell the mean of numeric features.
        lean.note_step(model.recent.lean, model.learner, example, model.reading.bag.count)
    recent.note_label(model.recent, model.learner, message, example, model.asking.rate)
    signs.note_label(model.signs, example, counts.messages)
    cursor.attention |= windows.note_label(model.windows, example, model.clock, counts.messages)
    cursor.attention |= ties.note_label(model.learner.dimensions, model.ties, example, counts.learned)
    counts.learned += 1
    cursor.attention |= counts.learned == model.retune_at or model.learner.must_retune
    model.labelled_until = max(model.labelled_until, message.time)
    if counts.learned <= WORDS_FROM_FIRST or counts.learned % WORDS_FROM_EVERY == 0:
        note_words(model.vocabulary, text)
