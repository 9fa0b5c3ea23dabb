"""p(s|x), the chance that a message gets its label within the horizon, and the weights that undo it.

Messages are learned from at their horizon, labelled or not, in their own order. Learning s = 1 as labels come, and
s = 0 a horizon later, would make every new word look like a reason to be labelled.
"""

import math

from streamadj.compiled import Record, inlined, kernel, layout
from streamadj.learn import calibration, fading
from streamadj.learn.heads import HEAD, TERM, learn_outcome
from streamadj.limits import MAX_CLASSES

POPULATIONS = ("off", "general", "unlabelled")
OFF, GENERAL, UNLABELLED = range(3)

MEMORY = 5000.0
"""Messages that make up p(s) and the diagnosis."""
ENOUGH = 200
"""Messages past their horizon before any weight differs from 1."""
FARTHEST = 14.0
"""Log-odds are cut here, which is one in a million."""

RESIDUALS = layout(count="i8", weight="f8", square_weight="f8", total=("f8", MAX_CLASSES), squares=("f8", MAX_CLASSES))
"""Weighted sums of [y = k] − p(y = k|x)."""
SELECTION = layout(
    population="i8",
    max_weight="f8",
    head=HEAD,
    terms=(TERM, 2),
    line=calibration.LINE,
    settled="i8",
    labelled=fading.MEAN,
    loss=fading.MEAN,
    blind_loss=fading.MEAN,
    uncovered=fading.MEAN,
    weighed="i8",
    clipped="i8",
    weight="f8",
    square_weight="f8",
    guessed="f8",
    hits="f8",
    plain_hits="f8",
    audited_hits="i8",
    all_residuals=RESIDUALS,
    audited_residuals=RESIDUALS,
)


@inlined
def _share(selection: Record) -> float:
    return (selection.labelled.total + 0.5) / (selection.labelled.weight + 1)  # type: ignore[no-any-return]


@kernel
def propensity(selection: Record, work: Record) -> float:
    """p(s = 1|x) of the scored text."""
    calibration.begin(work.inputs, work.scores[selection.head.column[1]])
    return 1 / (1 + math.exp(-min(max(calibration.evaluate(selection.line, work.inputs), -FARTHEST), FARTHEST)))


@kernel
def learn_selection(selection: Record, work: Record, labelled: bool) -> None:
    """Learn from the scored text, whose horizon has passed, and leave its column's error for the table's step."""
    chance, share = propensity(selection, work), _share(selection)
    fading.add(selection.loss, -math.log(chance if labelled else 1 - chance), 1.0, MEMORY)
    fading.add(selection.blind_loss, -math.log(share if labelled else 1 - share), 1.0, MEMORY)
    fading.add(selection.uncovered, 1.0 * (share / chance > selection.max_weight), 1.0, MEMORY)
    fading.add(selection.labelled, 1.0 * labelled, 1.0, MEMORY)
    calibration.fit(selection.line, work.inputs, labelled, chance, 1.0, calibration.drift_at(selection.settled))
    learn_outcome(selection.head, selection.terms, work, 2, 1 * labelled, 1.0)
    selection.settled += 1


@kernel
def _note_residuals(residuals: Record, model: Record, y: int, weight: float) -> None:
    residuals.count += 1
    residuals.weight += weight
    residuals.square_weight += weight * weight
    for k in range(model.classes.count):
        residual = (k == y) - model.work.plain[k]
        residuals.total[k] += weight * residual
        residuals.squares[k] += weight * residual * residual


@kernel
def weigh_label(model: Record, lesson: Record) -> float:
    """The clipped weight of the scored text's label.

    Lemma 1, for all messages: p(s) / p(s|x). Lemma 2, for the unlabelled: that times (1 − p(s|x)) / (1 − p(s)).
    """
    selection, general, weight = model.selection, 1.0, 1.0
    if selection.settled >= ENOUGH:
        chance, share = propensity(selection, model.work), _share(selection)
        general = share / chance
        weight = general * (1 - chance) / (1 - share) if selection.population == UNLABELLED else general
    selection.weighed += 1
    selection.clipped += weight > selection.max_weight
    weight = min(weight, selection.max_weight)
    selection.weight += weight
    selection.square_weight += weight * weight
    selection.guessed += weight * lesson.guessed
    selection.hits += weight * lesson.hit
    selection.plain_hits += weight * lesson.plain_hit
    _note_residuals(selection.all_residuals, model, lesson.y, min(general, selection.max_weight))
    if lesson.audited and lesson.guessed:
        selection.audited_hits += lesson.hit
        _note_residuals(selection.audited_residuals, model, lesson.y, 1.0)
    return weight
