"""Bayesian model averaging over three experts, and the test for a sudden change, which starts the young one.

They are the plain model; the adjusted one, p(y|x) ∝ p(y)·A(y)·Πₘ Σ_z Bₘ(z)·π(z|y); and the young one. The last two must
beat the plain one by a margin on each label, so on a steady stream it has nearly all the weight.
"""

import math

from streamadj.compiled import Floats, inlined, kernel
from streamadj.compiled.lanes import blocks, spread, sqrt, total
from streamadj.model import doubt, following, priors, young
from streamadj.model.distributions import dot, posterior
from streamadj.model.state import EXPERTS, Model, Scratch, Tracker
from streamadj.model.strength import HANDICAP

PLAIN, ADJUSTED, YOUNG = range(EXPERTS)
LEAST_ADJUSTED = 3e-4
LEAST_WEIGHT = 1e-9
"""The least weights, from which an expert can come back. A young learner that falls to the second is retired."""
ALARM = -2.5
"""Page's statistic must pass this plus the log of the labels so far, so false alarms grow rarer as a model ages."""
FIRST_WEIGHT = 0.3
"""The share that the young learner starts with, and the least that the adjusted one then gets."""
YOUNG_HANDICAP = 1.1
"""More than the adjusted model's, since what the young learner gains from a passing topic is gone when labels lag."""
TAKEN_OVER = 0.999
"""The young learner's weight at which a change is reported. After a false alarm it is retired without a word."""
SETTLED = 100.0
"""Labels before a model is tested for a change, or its labels are doubted."""
KNOWN_CLASS = 20.0
"""Labels of a class before a mistake on it tells of a change."""


@kernel
def mix(model: Model, scratch: Scratch, prior: Floats, classes: int, odds: float) -> None:
    """Set `likelihood` to the experts' mean, each scaled so that its probabilities under `prior` sum to 1.

    By the `odds` against the labels that the young learner has won on, its weight goes to the plain model.
    """
    weights, plain = model.tracker.weights, scratch.plain_head.likelihood
    of_young = weights[YOUNG] / (1 + odds)
    scale = (weights[PLAIN] + (weights[YOUNG] - of_young)) / dot(plain, prior, classes)
    for y in blocks(classes):
        scratch.likelihood[y] = plain[y] * scale
    if len(model.adjusted):
        scale = weights[ADJUSTED] / dot(scratch.adjusted, prior, classes)
        for y in blocks(classes):
            scratch.likelihood[y] += scratch.adjusted[y] * scale
    if model.young.is_active:
        scale = of_young / dot(scratch.young.head.likelihood, prior, classes)
        for y in blocks(classes):
            scratch.likelihood[y] += scratch.young.head.likelihood[y] * scale


@inlined
def effective_labels(model: Model) -> float:
    """The labels that the mixture rests on: the experts' weighted harmonic mean.

    The adjusted model rests on those that no confounder gave away.
    """
    weights, told_apart = model.tracker.weights, 1.0 * model.labels
    for m in range(len(model.confounders)):
        told_apart = min(told_apart, model.confounders[m].association.exceptions)
    inverse = weights[PLAIN] / (model.labels + 1) + weights[ADJUSTED] / (told_apart + 1)
    return float(1 / (inverse + weights[YOUNG] / (model.young.head.labels + 1)))


@inlined
def favour_adjusted(tracker: Tracker, share: float) -> None:
    """Give the adjusted model a share of the others' weight, since the association that they rely on has moved."""
    for expert in range(EXPERTS):
        tracker.weights[expert] += share * ((expert == ADJUSTED) - tracker.weights[expert])


@inlined
def _has_changed(model: Model, scratch: Scratch, classes: int, y: int) -> bool:
    """Page's cumulative test of the mixture that `mix` left against its square root, which is half as sure."""
    tracker, prior, tempered = model.tracker, model.prior.of_label, spread(0)
    labels = model.young.head.labels if model.young.is_active else model.labels
    if labels < SETTLED or model.prior.labels[y] < KNOWN_CLASS:
        return False
    for k in blocks(classes):
        tempered += prior[k] * sqrt(scratch.likelihood[k])
    tracker.change = max(tracker.change - math.log(math.sqrt(scratch.likelihood[y]) * total(tempered)), 0.0)
    return tracker.change > 0 and tracker.change > ALARM + math.log(model.labels)


@inlined
def weigh(model: Model, scratch: Scratch, adjusted_chance: float, classes: int, y: int) -> bool:
    """Apply Bayes's rule to the chances that the experts gave a label. Says whether the young one has just taken over.

    A batch's labels judge no expert.
    """
    weights, doubts = model.tracker.weights, model.tracker.doubt
    of_plain, of_adjusted = weights[PLAIN] * scratch.plain_head.proba[y], weights[ADJUSTED] * adjusted_chance
    of_young = weights[YOUNG] * scratch.young.head.proba[y] if model.young.is_active else 0.0
    chance = of_plain + of_adjusted + of_young
    posterior(scratch.plain_head.likelihood, model.prior.shares[priors.LONG], classes, scratch.partial)
    doubt.weigh_corrections(doubts, scratch.partial, classes, y, chance)
    # Only a model that has settled, and is still the one that predicts, can be corrected.
    doubts.corrections *= model.plain.labels >= SETTLED and not model.young.has_taken_over
    if priors.is_batch(model.prior, y):
        return False
    doubt.weigh_noise(doubts, model.prior.of_label[y] / YOUNG_HANDICAP / chance)
    mix(model, scratch, model.prior.of_label, classes, 0.0)
    following.note_label(model.tracker.by_text, scratch.likelihood, model.prior.shares[priors.LONG], classes, y)
    has_changed = _has_changed(model, scratch, classes, y)
    of_adjusted, of_young = of_adjusted / HANDICAP, of_young / YOUNG_HANDICAP
    whole = of_plain + of_adjusted + of_young
    weights[PLAIN] = max(of_plain / whole, LEAST_WEIGHT)
    weights[ADJUSTED] = max(of_adjusted / whole, LEAST_ADJUSTED) if len(model.adjusted) else 0.0
    weights[YOUNG] = of_young / whole
    if has_changed:
        weights[ADJUSTED] = max(weights[ADJUSTED], FIRST_WEIGHT) if len(model.adjusted) else 0.0
        weights[YOUNG] = FIRST_WEIGHT * (1 - weights[ADJUSTED])
        weights[PLAIN] = max(1 - weights[ADJUSTED] - weights[YOUNG], LEAST_WEIGHT)
        model.tracker.change = 0.0
    if has_changed or (model.young.is_active and weights[YOUNG] < LEAST_WEIGHT):
        young.restart(model.young, model.plain, classes, has_changed)
        doubts.noise = 1.0 * has_changed
    takes_over = weights[YOUNG] > TAKEN_OVER and not doubt.is_doubted(doubts) and not model.young.has_taken_over
    model.young.has_taken_over |= takes_over
    return bool(takes_over)
