"""The likelihood of a text in each cell, L(y,z) ∝ exp(a_y + Σₘ b_zₘ), which holds still while p(y,z) moves.

a is calibrated on y given z, and b on z given y. Their offsets are the conditional log-odds of the recent labels.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, Integers, Many, Record, Unsaved, inlined
from streamadj.learn import calibration, fading
from streamadj.learn.calibration import MAX_INPUTS, Inputs, Line
from streamadj.learn.example import MISSING, Example
from streamadj.learn.fading import Mean, PerClass, PerValue
from streamadj.learn.heads import PLAIN_HEAD, Heads
from streamadj.learn.priors import PSEUDOCOUNT, Priors, labelled_share
from streamadj.learn.sizes import Sizes
from streamadj.learn.softmax import first_scored, normalise, softmax
from streamadj.limits import MAX_CLASSES, MAX_CONFOUNDERS, MAX_VALUES

SKILL_MEMORY = 4000.0
"""Labels over which the text's power to predict a confounder is measured."""


class ConfounderLikelihood(Record):
    lines: Annotated[Many[Line], MAX_VALUES]  # They give b.
    loss: Mean  # The log loss of p(z|x,y).
    blind_loss: Mean  # That of π(z|y), which does not see the text.
    b: Unsaved[PerValue]  # Of the scored text.


class Likelihood(Record):
    value_column: Annotated[Integers, MAX_INPUTS]  # The columns of the confounders' heads that a's lines take.
    lines: Annotated[Many[Line], MAX_CLASSES]  # They give a.
    confounders: Annotated[Many[ConfounderLikelihood], MAX_CONFOUNDERS]
    a: Unsaved[PerClass]  # Of the scored text.
    inputs: Unsaved[Inputs]  # Of the line in use.
    proba: Unsaved[PerValue]  # What the lines that are being fitted predict.


@inlined
def _label_inputs(own: Likelihood, heads: Heads, scores: Floats, sizes: Sizes, y: int) -> Inputs:
    calibration.begin(own.inputs, scores[heads.label[heads.chosen].column[y]])
    calibration.append(own.inputs, scores[heads.label[PLAIN_HEAD].column[y]])
    for i in range(sizes.value_columns):
        calibration.append(own.inputs, scores[own.value_column[i]])
    return own.inputs


@inlined
def _value_inputs(inputs: Inputs, heads: Heads, scores: Floats, classes: int, m: int, z: int) -> Inputs:
    calibration.begin(inputs, scores[heads.confounders[m].head.column[z]])
    for i in range(min(classes - first_scored(classes), MAX_INPUTS)):
        y = 1 - i if i < 2 else i  # In the order in which classes get columns, so that an input keeps its place.
        calibration.append(inputs, scores[heads.label[PLAIN_HEAD].column[y]])
        calibration.append(inputs, scores[heads.label[heads.chosen].column[y]])
    return inputs


@inlined
def weigh(own: Likelihood, heads: Heads, scores: Floats, sizes: Sizes) -> None:
    """Set a and each b for the scored text."""
    classes = max(sizes.classes, 2)
    own.a[0] = 0.0
    for y in range(first_scored(classes), classes):
        own.a[y] = calibration.evaluate(own.lines[y], _label_inputs(own, heads, scores, sizes, y))
    for m in range(sizes.confounders):
        confounder, values = own.confounders[m], max(sizes.values[m], 2)
        confounder.b[0] = 0.0
        for z in range(first_scored(values), values):
            inputs = _value_inputs(own.inputs, heads, scores, classes, m, z)
            confounder.b[z] = calibration.evaluate(confounder.lines[z], inputs)


@inlined
def _calibrate_label(
    own: Likelihood, heads: Heads, priors: Priors, scores: Floats, sizes: Sizes, example: Example, drift: float
) -> None:
    """Fit p(y|x,z) ∝ exp(a_y)·π(y)·Πₘ π(zₘ|y)."""
    proba, classes = own.proba, max(sizes.classes, 2)
    for y in range(classes):
        proba[y] = own.a[y]
    softmax(proba, classes)
    for y in range(classes):
        proba[y] *= priors.recent_classes[y] + 2 * PSEUDOCOUNT
        for m in range(sizes.confounders):
            if example.z[m] != MISSING:
                proba[y] *= labelled_share(priors.confounders[m], sizes.values[m], example.z[m], y)
    normalise(proba, classes)
    for y in range(first_scored(classes), classes):
        inputs = _label_inputs(own, heads, scores, sizes, y)
        calibration.fit(own.lines[y], inputs, y == example.y, proba[y], example.weight, drift)


@inlined
def _predict_value(own: Likelihood, priors: Priors, values: int, m: int, example: Example) -> None:
    """Set `proba` to p(z|x,y) ∝ exp(b_z)·π(z|y), and note its log loss beside that of π(z|y) alone."""
    confounder, counts, proba, seen = own.confounders[m], priors.confounders[m], own.proba, example.z[m]
    for z in range(values):
        proba[z] = confounder.b[z]
    softmax(proba, values)
    for z in range(values):
        proba[z] *= counts.recent[z, example.y] + PSEUDOCOUNT
    normalise(proba, values)
    blind = labelled_share(counts, values, seen, example.y)
    fading.add(confounder.loss, -math.log(proba[seen]), example.weight, SKILL_MEMORY)
    fading.add(confounder.blind_loss, -math.log(blind), example.weight, SKILL_MEMORY)


@inlined
def calibrate(
    own: Likelihood, heads: Heads, priors: Priors, scores: Floats, sizes: Sizes, example: Example, drift: float
) -> None:
    """Fit the lines of a, and those of b for each confounder that the example has."""
    _calibrate_label(own, heads, priors, scores, sizes, example, drift)
    for m in range(sizes.confounders):
        if example.z[m] != MISSING:
            values, lines = max(sizes.values[m], 2), own.confounders[m].lines
            _predict_value(own, priors, values, m, example)
            for z in range(first_scored(values), values):
                inputs = _value_inputs(own.inputs, heads, scores, max(sizes.classes, 2), m, z)
                calibration.fit(lines[z], inputs, z == example.z[m], own.proba[z], example.weight, drift)


@inlined
def predictability(confounder: ConfounderLikelihood) -> float:
    """The share of the uncertainty about z, given y, that the text removes."""
    if confounder.blind_loss.total <= 0:
        return 0.0
    return max(1 - confounder.loss.total / confounder.blind_loss.total, 0.0)
