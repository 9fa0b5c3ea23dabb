"""From a bag to a prediction, and what the learner takes from a message without its label."""

from streamadj.compiled import Floats, Integers, inlined
from streamadj.features.bag import Bag
from streamadj.learn import bayes, fading, following, heads, likelihood, priors, strategies, strength, table, track
from streamadj.learn.heads import BAYES
from streamadj.learn.selection import OFF
from streamadj.learn.sizes import Sizes, sized
from streamadj.learn.softmax import normalise
from streamadj.learn.state import Learner
from streamadj.learn.table import ADJUSTED, PLAIN

PLAIN_INPUTS = 2
"""The plain model's head has the words and naive Bayes."""


@inlined
def fetch(learner: Learner, weights: Floats, hashes: Integers, start: int, end: int) -> None:
    """Ask for the memory that scoring these features will need."""
    plain, adjusted = learner.table.halves[PLAIN], learner.table.halves[ADJUSTED]
    table.fetch(plain, weights, hashes, start, end)
    if learner.adjusts and adjusted.row_blocks != plain.row_blocks:
        table.fetch(adjusted, weights, hashes, start, end)


@sized
def _estimate(sizes: Sizes, learner: Learner) -> None:
    classes = max(sizes.classes, 2)
    priors.estimate_shares(learner.shares, classes)
    bayes.set_scales(learner.bayes, learner.table.halves[PLAIN], classes)
    for m in range(sizes.confounders if learner.adjusts else 0):
        values, own = max(sizes.values[m], 2), learner.strengths[m]
        priors.estimate_tie(learner.ties[m], values, classes, strength.pseudocounts(own, own.chosen, values))
        bayes.set_scales(learner.likelihood.confounders[m].bayes, learner.table.halves[ADJUSTED], values)
    learner.is_estimated = True


@inlined
def _evaluate_adjusted(learner: Learner, sizes: Sizes, classes: int) -> None:
    half, own, adjusted = learner.table.halves[ADJUSTED], learner.likelihood, learner.tracker.adjusted
    for y in range(classes):
        own.tied[y], adjusted[y] = 0.0, 1.0
    for m in range(sizes.confounders):
        values, conditional = max(sizes.values[m], 2), learner.ties[m].conditional
        likelihood.weigh_values(own.confounders[m], half, learner.head, conditional, own.tied, values, classes)
        for y in range(classes):
            adjusted[y] *= own.confounders[m].evidence[y]
    likelihood.weigh_classes(own, half, learner.head, classes)
    for y in range(classes):
        adjusted[y] *= own.label[own.chosen].likelihood[y]


@sized
def evaluate(sizes: Sizes, learner: Learner) -> None:
    """Set every head's likelihood, and the plain prediction, from the table's scores."""
    classes, half = max(sizes.classes, 2), learner.table.halves[PLAIN]
    bayes.read(learner.bayes, half, classes)
    for y in range(classes):
        learner.head.inputs[y, BAYES] = learner.bayes.score[y]
    heads.evaluate(learner.head, half, classes, PLAIN_INPUTS)
    learner.stale = priors.staleness(learner.progress)
    priors.set_today(learner.shares, classes, learner.stale)
    for y in range(classes):
        learner.plain[y] = learner.head.likelihood[y] * learner.shares.today[y]
    normalise(learner.plain, classes)
    if learner.adjusts:
        _evaluate_adjusted(learner, sizes, classes)


@inlined
def uses_second_half(learner: Learner) -> bool:
    return learner.adjusts or learner.selection.population != OFF


@inlined
def score(learner: Learner, weights: Floats, bag: Bag) -> None:
    """Score a bag with every head. The calls that follow are about this bag. Nothing that is saved changes."""
    if not learner.is_estimated:
        _estimate(learner.dimensions, learner)
    table.weigh_features(learner.table, weights, bag)
    for half in range(2 if uses_second_half(learner) else 1):
        table.score(learner.table.halves[half], weights, bag, learner.table.values)
    evaluate(learner.dimensions, learner)


@sized
def _predict(sizes: Sizes, learner: Learner) -> None:
    classes, tracker = sizes.classes, learner.tracker
    if classes < 2:
        learner.proba[0] = learner.plain[0] = 1.0
        return
    if learner.tracks:
        track.mix(tracker, learner.head.likelihood, learner.shares.today, classes)
        for m in range(sizes.confounders):
            own, values = learner.likelihood.confounders[m], max(sizes.values[m], 2)
            track.correct_tie(tracker, m, learner.ties[m], own, learner.stale, values, classes)
        track.conclude(tracker, learner.shares.today, learner.progress.labels, learner.stale, classes)
    strategies.predict(learner.strategy, learner, sizes)


@inlined
def predict(learner: Learner) -> None:
    """Set `learner.proba`. Nothing that is saved changes."""
    _predict(learner.dimensions, learner)


@sized
def _observe(sizes: Sizes, learner: Learner) -> None:
    classes, tracker = sizes.classes, learner.tracker
    learner.progress.messages += 1
    if learner.tracks and classes >= 2:
        fading.add(tracker.familiarity.of_messages, learner.table.familiarity, 1.0, following.GAIN_MEMORY)
        for m in range(sizes.confounders):
            if sizes.values[m] >= 2:
                track.follow_tie(
                    tracker, m, learner.ties[m], learner.likelihood.confounders[m], sizes.values[m], classes
                )
        following.follow_shares(tracker.by_text, tracker.likelihood, learner.shares.today, classes)
        if tracker.holds_shares:
            track.hold_shares(tracker, learner.shares, learner.stale, classes)


@inlined
def observe(learner: Learner) -> None:
    """Take in what the predicted message tells without its label."""
    _observe(learner.dimensions, learner)
