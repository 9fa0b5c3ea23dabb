"""What happens to a message: it is read, predicted and observed, and marked once its label is known."""

import math

from streamadj.compiled import Bytes, Floats, Record, inlined, kernel, single
from streamadj.drift import detector
from streamadj.engine.state import BACKDOOR, NONE, PLAIN, TRACK
from streamadj.engine.windows import note_window
from streamadj.features import bag
from streamadj.features.texts import Texts, fetch_text, text_at
from streamadj.learn import fading, heads, likelihood, table, track
from streamadj.learn.backdoor import predict_backdoor
from streamadj.learn.sizes import Sizes, sized, values_of
from streamadj.learn.softmax import argmax, softmax

ACCURACY_MEMORY = 500.0
LEAST_PROBABILITY = 1e-6
"""Log loss is cut here, since a class that was not yet known had a probability of 0."""
LABELS_BEFORE_TEXT_ALARMS = 200
TRUST_FOR_TEXT_ALARMS = 0.25


@sized
def assess(model: Record, sizes: Sizes, weights: Floats) -> None:
    """Score the bag with every head."""
    work, classes = model.work, max(sizes.classes, 2)
    work.familiarity = table.score(model.grid, weights, work.bag, work.scores)
    heads.log_odds(model.heads[heads.PLAIN], work.scores, classes, work.plain)
    softmax(work.plain, classes)
    if model.strategy != PLAIN:
        likelihood.weigh(model, sizes)


@kernel
def _find_features(model: Record, weights: Floats, reader: Record, text: Bytes) -> None:
    bag.read(reader, text, model.pairs)
    table.fetch(model.grid, weights, reader.bag)


@inlined
def read(model: Record, weights: Floats, text: Bytes) -> None:
    _find_features(model, weights, model.work.reader, text)
    bag.fill(model.work.bag, model.work.reader)
    assess(model, weights)


@inlined
def read_row(model: Record, weights: Floats, texts: Texts, row: int) -> None:
    """Read one of a batch's texts, and the next one too, so that its weights come from memory in the meantime."""
    work = model.work
    if row == 0 or work.row_ahead != row:
        _find_features(model, weights, work.batch_reader, text_at(texts, row))
    bag.fill(work.bag, work.batch_reader)
    if row + 2 < len(texts.offsets):
        fetch_text(texts, row + 2)
        _find_features(model, weights, work.batch_reader, text_at(texts, row + 1))
        work.row_ahead = row + 1
    assess(model, weights)


@sized
def predict(model: Record, sizes: Sizes) -> None:
    """Set `work.predicted` for the assessed bag. The state does not change."""
    work, classes = model.work, sizes.classes
    if classes < 2:
        work.predicted[0] = work.plain[0] = 1.0
        return
    if model.strategy != PLAIN:
        track.predict_track(model, sizes)
    if model.strategy == BACKDOOR:
        predict_backdoor(model, model.chosen, work.predicted)
    else:
        for y in range(classes):
            work.predicted[y] = work.tracked[y] if model.strategy == TRACK else work.plain[y]


@inlined
def _watch_text(model: Record, sizes: Sizes, m: int) -> None:
    confounder, classes = model.confounders[m], sizes.classes
    watcher, values = confounder.text_detector, values_of(confounder, sizes)
    track.follow_text(model, sizes, m)
    young = model.counts.learned < LABELS_BEFORE_TEXT_ALARMS
    if young or track.trust_in_text(model, confounder) < TRUST_FOR_TEXT_ALARMS:
        return
    cells = detector.open_cells(watcher)
    for z in range(values):
        for y in range(classes):
            cells[z, y] += model.work.cells[z, y]
            confounder.text_since_shift[z, y] += confounder.by_text[z, y]
    model.work.attention |= detector.advance(watcher, model.work.correlations, values, classes)


@sized
def observe(model: Record, sizes: Sizes, message: Record) -> None:
    """Predict the assessed message, note the guesses in it, and take in what its text alone tells."""
    work, classes = model.work, sizes.classes
    predict(model)
    model.counts.messages += 1
    fading.add(model.labels_per_message, 0.0, 1.0, track.LABEL_MEMORY)
    message.serial, message.known = model.counts.messages, classes
    best = argmax(work.predicted, classes)
    message.guess = model.classes.code[best] if classes else NONE
    message.plain_guess = model.classes.code[argmax(work.plain, classes)] if classes else NONE
    if model.counts.messages % model.window == 0:
        note_window(model)
    if classes < 2:
        return
    fading.add(
        model.confidence, work.plain[best] if model.strategy == PLAIN else work.tracked[best], 1.0, ACCURACY_MEMORY
    )
    if model.strategy != PLAIN:
        fading.add(model.familiarity, work.familiarity, 1.0, track.FAMILIARITY_MEMORY)
        if work.silence:
            track.hold_classes(model, sizes)
        for m in range(sizes.confounders):
            if values_of(model.confounders[m], sizes) >= 2:
                _watch_text(model, sizes, m)


@inlined
def label_index(model: Record, message: Record) -> int:
    """The place of its label in a message's prediction, or NONE if that class was not yet known."""
    index = model.classes.index_after[message.label] - 1
    return index if index < message.known else NONE


@sized
def mark(model: Record, sizes: Sizes, message: Record, chance: float, plain_chance: float) -> None:
    """Count a prediction against its label, to which the model and the plain head had given these probabilities."""
    if message.guess == NONE:
        return
    y, group = message.label, 1 if message.holdout else 0
    tally = model.tallies[group]
    tally.labels[y] += 1
    for which, (guess, probability) in enumerate(((message.guess, chance), (message.plain_guess, plain_chance))):
        tally.guesses[which, guess] += 1
        tally.hits[which, y] += guess == y
        tally.loss[which] -= math.log(max(single(probability), LEAST_PROBABILITY))  # As a waiting message keeps it.
    for m in range(sizes.confounders):
        if message.z[m] != NONE:
            cells = model.confounders[m].tallies[group]
            cells.labels[message.z[m], y] += 1
            cells.hits[message.z[m], y, 0] += message.guess == y
            cells.hits[message.z[m], y, 1] += message.plain_guess == y


@inlined
def mark_fresh(model: Record, message: Record) -> None:
    """Mark the prediction that was just made."""
    y, work = label_index(model, message), model.work
    mark(model, message, work.predicted[y] if y != NONE else 0.0, work.plain[y] if y != NONE else 0.0)
