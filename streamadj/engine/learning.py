"""What happens to a label: everything that judges the heads sees it first, and then the heads learn it."""

from streamadj.compiled import Bytes, Floats, Record, inlined, kernel
from streamadj.drift import detector, tuner
from streamadj.engine.scoring import ACCURACY_MEMORY, assess
from streamadj.engine.state import BACKDOOR, NONE, PLAIN
from streamadj.engine.windows import note_error
from streamadj.features.vocabulary import note_words
from streamadj.learn import backdoor, fading, heads, likelihood, selection, table, track
from streamadj.learn.calibration import MAX_INPUTS
from streamadj.learn.sizes import Sizes, sized, values_of
from streamadj.learn.softmax import argmax

WORDS_FROM_FIRST, WORDS_FROM_EVERY = 4096, 256
"""The record of frequent words sees the first labelled messages, and then a sample."""
FORGET_EVERY, FORGET_POWER = 50, 6
"""What the text detector compares with fades as (labels then / labels now)⁶, since learning changes the posteriors."""


@inlined
def _admit(categories: Record, code: int) -> bool:
    """Give a category its index if it has none, and say whether its heads now need more columns."""
    if code == NONE or categories.index_after[code]:
        return False
    categories.code[categories.count] = code
    categories.count += 1
    categories.index_after[code] = categories.count
    return categories.count > 2  # type: ignore[no-any-return]


@kernel
def _prepare(model: Record, weights: Floats, message: Record) -> bool:
    """Make the message the lesson, and say whether the table has changed for a new category."""
    lesson, columns = model.work.lesson, model.grid.columns
    if _admit(model.classes, message.label):
        for h in range(model.head_count):
            heads.add_columns(model.heads[h], model.classes.count, model.grid, weights)
    for m in range(model.confounder_count):
        confounder, code, first = model.confounders[m], message.z[m], model.grid.columns
        if _admit(confounder.values, code) and model.strategy != PLAIN:
            heads.add_columns(confounder.head, confounder.values.count, model.grid, weights)
        for column in range(first, min(model.grid.columns, first + MAX_INPUTS - model.value_columns)):
            model.value_column[model.value_columns] = column
            model.value_columns += 1
        lesson.z[m] = heads.MISSING if code == NONE else confounder.values.index_after[code] - 1
    lesson.y, lesson.audited = model.classes.index_after[message.label] - 1, message.audited
    lesson.guessed = message.guess != NONE
    lesson.hit, lesson.plain_hit = message.guess == message.label, message.plain_guess == message.label
    return model.grid.columns != columns  # type: ignore[no-any-return]


@inlined
def _test_candidates(model: Record, sizes: Sizes, lesson: Record) -> None:
    work = model.work
    for h in range(1, model.head_count):
        if model.strategy == BACKDOOR:
            backdoor.predict_backdoor(model, h, work.mixed)
        else:
            backdoor.log_odds_at_mean_z(model, sizes, h, work.mixed)
        guess = argmax(work.mixed, sizes.classes)
        work.guesses[h] = guess
        model.mistakes[lesson.y, h, guess] += lesson.weight * (guess != lesson.y)
    for m in range(sizes.confounders):
        if lesson.z[m] != heads.MISSING:
            rates = model.confounders[m].hit_rates
            tuner.note_guesses(rates, lesson.z[m], lesson.y, work.guesses, model.head_count, lesson.weight)


@inlined
def _learn_adjusted(model: Record, sizes: Sizes, lesson: Record) -> None:
    fading.add(model.labelled_familiarity, model.work.familiarity, lesson.weight, track.FAMILIARITY_MEMORY)
    if model.head_count > 2 and sizes.classes >= 2:
        _test_candidates(model, sizes, lesson)
    likelihood.calibrate_label(model, sizes, lesson)
    for m in range(sizes.confounders):
        confounder, values = model.confounders[m], max(values_of(model.confounders[m], sizes), 2)
        if lesson.z[m] != heads.MISSING:
            likelihood.calibrate_value(model, sizes, m, lesson)
            terms = confounder.label_terms[lesson.y]
            heads.learn_outcome(confounder.head, terms, model.work, values, lesson.z[m], lesson.weight)
        if model.counts.learned % FORGET_EVERY == 0:
            kept = (model.counts.learned / (model.counts.learned + FORGET_EVERY)) ** FORGET_POWER
            detector.forget(confounder.text_detector, values, sizes.classes, kept)
            fading.fade(confounder.text_since_shift, values, sizes.classes, kept)
    if model.strategy == BACKDOOR:
        backdoor.learn_pz(model, lesson)


@inlined
def _count_cells(model: Record, sizes: Sizes, lesson: Record) -> None:
    classes, y, weight = sizes.classes, lesson.y, lesson.weight
    fading.count(model.recent_classes, classes, y, weight, 1 - 1 / track.LABEL_MEMORY)
    fading.count(model.usual_classes, classes, y, weight, 1 - 1 / track.CLASS_MEMORY)
    for m in range(sizes.confounders):
        confounder, z = model.confounders[m], lesson.z[m]
        if z != heads.MISSING:
            values = values_of(confounder, sizes)
            fading.count(confounder.seen, values, z, weight, model.pz_kept)
            fading.fade(confounder.recent, values, classes, 1 - 1 / track.LABEL_MEMORY)
            fading.fade(confounder.by_labels, values, classes, 1 - 1 / track.REPORTED_MEMORY)
            confounder.recent[z, y] += weight
            confounder.by_labels[z, y] += weight
            detector.open_cells(confounder.label_detector)[z, y] += weight
            model.work.attention |= detector.advance(
                confounder.label_detector, model.work.correlations, values, classes
            )


@sized
def _teach(model: Record, sizes: Sizes, lesson: Record) -> None:
    """Step all but the table, and leave its columns' errors."""
    if model.strategy != PLAIN:
        _learn_adjusted(model, sizes, lesson)
    for h in range(model.head_count):
        heads.learn_label(model, sizes, h, lesson)
    _count_cells(model, sizes, lesson)


@kernel
def learn(model: Record, weights: Floats, message: Record, text: Bytes) -> None:
    """Learn the label of the assessed message."""
    work, lesson = model.work, model.work.lesson
    if _prepare(model, weights, message):
        assess(model, weights)
    lesson.weight = message.weight
    if model.selection.population != selection.OFF:
        lesson.weight *= selection.weigh_label(model, lesson)
    if lesson.guessed:
        fading.add(model.accuracy, 1.0 * lesson.hit, lesson.weight, ACCURACY_MEMORY)
        fading.add(model.plain_accuracy, 1.0 * lesson.plain_hit, lesson.weight, ACCURACY_MEMORY)
        note_error(model, 0.0 if lesson.hit else lesson.weight)
    _teach(model, lesson)
    table.step(model.grid, weights, work.bag, work.errors)
    model.counts.learned += 1
    model.labels_per_message.total += 1
    model.last_label_at = model.counts.messages
    model.newest_labelled = max(model.newest_labelled, message.serial)
    model.labelled_until = max(model.labelled_until, message.time)
    work.attention |= model.counts.learned == model.retune_at
    if model.counts.learned <= WORDS_FROM_FIRST or model.counts.learned % WORDS_FROM_EVERY == 0:
        note_words(model.vocabulary, text)
