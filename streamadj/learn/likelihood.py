"""The likelihood of a text in each cell, L(y,z) ∝ exp(a_y + Σₘ b_zₘ), which holds still while p(y,z) moves.

a is calibrated on y given z, and b on z given y. Their offsets are the conditional log-odds of the recent labels.
"""

import math

from streamadj.compiled import Record, inlined
from streamadj.learn import calibration, fading
from streamadj.learn.heads import MISSING, PLAIN
from streamadj.learn.sizes import Sizes, values_of
from streamadj.learn.softmax import first_scored, normalise, softmax

PSEUDOCOUNT = 0.5
SKILL_MEMORY = 4000.0
"""Labels over which the text's power to predict a confounder is measured."""


@inlined
def _label_inputs(model: Record, sizes: Sizes, y: int) -> Record:
    scores, inputs = model.work.scores, model.work.inputs
    calibration.begin(inputs, scores[model.heads[model.chosen].column[y]])
    calibration.append(inputs, scores[model.heads[PLAIN].column[y]])
    for i in range(sizes.value_columns):
        calibration.append(inputs, scores[model.value_column[i]])
    return inputs


@inlined
def _value_inputs(model: Record, sizes: Sizes, confounder: Record, z: int) -> Record:
    scores, inputs, classes = model.work.scores, model.work.inputs, max(sizes.classes, 2)
    calibration.begin(inputs, scores[confounder.head.column[z]])
    for i in range(min(classes - first_scored(classes), calibration.MAX_INPUTS)):
        y = 1 - i if i < 2 else i  # In the order in which classes get columns, so that an input keeps its place.
        calibration.append(inputs, scores[model.heads[PLAIN].column[y]])
        calibration.append(inputs, scores[model.heads[model.chosen].column[y]])
    return inputs


@inlined
def weigh(model: Record, sizes: Sizes) -> None:
    """Set a and each b for the scored text."""
    work, classes = model.work, max(sizes.classes, 2)
    work.a[0] = 0.0
    for y in range(first_scored(classes), classes):
        work.a[y] = calibration.evaluate(model.lines[y], _label_inputs(model, sizes, y))
    for m in range(sizes.confounders):
        confounder = model.confounders[m]
        values = max(values_of(confounder, sizes), 2)
        work.b[m, 0] = 0.0
        for z in range(first_scored(values), values):
            work.b[m, z] = calibration.evaluate(confounder.lines[z], _value_inputs(model, sizes, confounder, z))


@inlined
def labelled_share(confounder: Record, sizes: Sizes, z: int, y: int) -> float:
    """π(z|y) among the recent labels."""
    total = 0.0
    for other in range(max(values_of(confounder, sizes), 2)):
        total += confounder.recent[other, y] + PSEUDOCOUNT
    return (confounder.recent[z, y] + PSEUDOCOUNT) / total  # type: ignore[no-any-return]


@inlined
def calibrate_label(model: Record, sizes: Sizes, lesson: Record) -> None:
    """Fit p(y|x,z) ∝ exp(a_y)·π(y)·Πₘ π(zₘ|y)."""
    proba, classes = model.work.proba, max(sizes.classes, 2)
    for y in range(classes):
        proba[y] = model.work.a[y]
    softmax(proba, classes)
    for y in range(classes):
        proba[y] *= model.recent_classes[y] + 2 * PSEUDOCOUNT
        for m in range(sizes.confounders):
            if lesson.z[m] != MISSING:
                proba[y] *= labelled_share(model.confounders[m], sizes, lesson.z[m], y)
    normalise(proba, classes)
    drift = calibration.drift_at(model.counts.learned)
    for y in range(first_scored(classes), classes):
        calibration.fit(model.lines[y], _label_inputs(model, sizes, y), y == lesson.y, proba[y], lesson.weight, drift)


@inlined
def calibrate_value(model: Record, sizes: Sizes, m: int, lesson: Record) -> None:
    """Fit p(z|x,y) ∝ exp(b_z)·π(z|y), and note its log loss beside that of π(z|y) alone."""
    confounder, proba, seen = model.confounders[m], model.work.proba, lesson.z[m]
    values = max(values_of(confounder, sizes), 2)
    for z in range(values):
        proba[z] = model.work.b[m, z]
    softmax(proba, values)
    for z in range(values):
        proba[z] *= confounder.recent[z, lesson.y] + PSEUDOCOUNT
    normalise(proba, values)
    fading.add(confounder.loss, -math.log(proba[seen]), lesson.weight, SKILL_MEMORY)
    fading.add(
        confounder.blind_loss, -math.log(labelled_share(confounder, sizes, seen, lesson.y)), lesson.weight, SKILL_MEMORY
    )
    drift = calibration.drift_at(model.counts.learned)
    for z in range(first_scored(values), values):
        inputs = _value_inputs(model, sizes, confounder, z)
        calibration.fit(confounder.lines[z], inputs, z == seen, proba[z], lesson.weight, drift)


@inlined
def predictability(confounder: Record) -> float:
    """The share of the uncertainty about z, given y, that the text removes."""
    if confounder.blind_loss.total <= 0:
        return 0.0
    return max(1 - confounder.loss.total / confounder.blind_loss.total, 0.0)
