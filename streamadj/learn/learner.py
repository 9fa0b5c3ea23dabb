"""All that the hot loop asks of the learner.

For a message: `score`, `predict`, `observe`. For its label: `add_class` and `add_value` where one is new, `score`,
`learn`. The functions after those tell the engine's detectors and reports what the learner makes of the text.
"""

import math

from streamadj.compiled import Floats, inlined, kernel, viewing
from streamadj.features.bag import Bag
from streamadj.learn import calibration, fading, heads, likelihood, priors, selection, strategies, table, track, tuner
from streamadj.learn.example import MISSING, Example
from streamadj.learn.sizes import Sizes, sized
from streamadj.learn.softmax import argmax, softmax
from streamadj.learn.state import Learner

CONFIDENCE_MEMORY = 500.0
ENOUGH_LABELS = 100
"""Before that many, nothing is said of what the text tells about a confounder."""


@inlined
def fetch(learner: Learner, weights: Floats, bag: Bag) -> None:
    """Ask for the memory that scoring this bag will need."""
    table.fetch(learner.grid, weights, bag)


@sized
def _score(sizes: Sizes, learner: Learner, weights: Floats, bag: Bag) -> None:
    grid, classes = learner.grid, max(sizes.classes, 2)
    table.score(grid, weights, bag)
    heads.log_odds(learner.heads.label[heads.PLAIN_HEAD], grid.scores, classes, learner.plain)
    softmax(learner.plain, classes)
    if learner.adjusts:
        likelihood.weigh(learner.likelihood, learner.heads, grid.scores, sizes)


@inlined
def score(learner: Learner, weights: Floats, bag: Bag) -> None:
    """Score a bag with every head. The calls that follow are about this bag. Nothing that is saved changes."""
    _score(learner.dimensions, learner, weights, bag)


@sized
def _predict(sizes: Sizes, learner: Learner) -> None:
    if sizes.classes < 2:
        learner.proba[0] = learner.plain[0] = 1.0
        return
    if learner.adjusts:
        distrust = track.predict(learner.tracker, learner.likelihood, learner.priors, learner.progress, sizes)
        if distrust:
            track.fall_back(learner.tracker, learner.heads, learner.priors, learner.grid.scores, sizes, distrust)
    strategies.predict(learner.strategy, learner, sizes)


@inlined
def predict(learner: Learner) -> None:
    """Set `learner.proba` and `learner.plain`. Nothing that is saved changes."""
    _predict(learner.dimensions, learner)


@sized
def _observe(sizes: Sizes, learner: Learner) -> None:
    learner.progress.messages += 1
    if sizes.classes < 2:
        return
    best, tracker = argmax(learner.proba, sizes.classes), learner.tracker
    sureness = tracker.proba[best] if learner.adjusts else learner.plain[best]
    fading.add(learner.confidence, sureness, 1.0, CONFIDENCE_MEMORY)
    if learner.adjusts:
        fading.add(tracker.familiarity, learner.grid.familiarity, 1.0, track.FAMILIARITY_MEMORY)
        if tracker.labels_stopped:
            track.hold_classes(tracker, learner.priors, sizes.classes, fading.mean_or(learner.confidence, 1.0))
        for m in range(sizes.confounders):
            if sizes.values[m] >= 2:
                track.follow_text(tracker, sizes, m)


@inlined
def observe(learner: Learner) -> None:
    """Take in what the predicted message tells without its label."""
    _observe(learner.dimensions, learner)


@kernel
def add_class(learner: Learner, weights: Floats) -> None:
    """Make room for one more class. The bag must be scored again afterwards."""
    learner.dimensions.classes += 1
    for h in range(learner.heads.count):
        heads.add_columns(learner.heads.label[h], learner.dimensions.classes, learner.grid, weights)


@kernel
def add_value(learner: Learner, weights: Floats, m: int) -> None:
    """Make room for one more value of confounder m. The bag must be scored again afterwards."""
    dimensions, grid, first = learner.dimensions, learner.grid, learner.grid.columns
    dimensions.values[m] += 1
    if learner.adjusts:
        heads.add_columns(learner.heads.confounders[m].head, dimensions.values[m], grid, weights)
    for column in range(first, min(grid.columns, first + calibration.MAX_INPUTS - dimensions.value_columns)):
        learner.likelihood.value_column[dimensions.value_columns] = column
        dimensions.value_columns += 1


@inlined
def _test_candidates(learner: Learner, sizes: Sizes, example: Example) -> None:
    for h in range(1, learner.heads.count):
        strategies.judge(learner.strategy, learner, sizes, h, learner.tuner.judged)
        learner.tuner.guesses[h] = argmax(learner.tuner.judged, sizes.classes)
    tuner.note_guesses(learner.tuner, sizes, example, learner.heads.count)


@inlined
def _learn_adjusted(learner: Learner, sizes: Sizes, example: Example) -> None:
    grid, drift = learner.grid, calibration.drift_at(learner.progress.labels)
    fading.add(learner.tracker.labelled_familiarity, grid.familiarity, example.weight, track.FAMILIARITY_MEMORY)
    if learner.heads.count > 2 and sizes.classes >= 2:
        _test_candidates(learner, sizes, example)
    likelihood.calibrate(learner.likelihood, learner.heads, learner.priors, grid.scores, sizes, example, drift)
    for m in range(sizes.confounders):
        own, values, z = learner.heads.confounders[m], max(sizes.values[m], 2), example.z[m]
        if z != MISSING:
            terms = own.given[example.y].terms
            heads.learn_outcome(own.head, terms, grid, learner.heads.proba, values, z, example.weight)


@sized
def _learn_terms(sizes: Sizes, learner: Learner, example: Example) -> None:
    """Update all but the word weights. Whatever judges the heads sees the label before they learn it."""
    if learner.adjusts:
        _learn_adjusted(learner, sizes, example)
    strategies.learn(learner.strategy, learner, sizes, example)
    for h in range(learner.heads.count):
        heads.learn_label(learner.heads, learner.grid, sizes, h, example)
    priors.count(learner.priors, sizes, example)


@inlined
def weighs_labels(learner: Learner) -> bool:
    """Whether selection weights are on, so that `learn_selection` must see every message at its horizon."""
    return learner.selection.population != selection.OFF


@inlined
def learn(learner: Learner, weights: Floats, bag: Bag, example: Example) -> None:
    """Learn the label of the scored bag."""
    progress, classes = learner.progress, learner.dimensions.classes
    if weighs_labels(learner):
        example.weight *= selection.weigh_label(learner.selection, learner.grid, learner.plain, classes, example)
    _learn_terms(learner.dimensions, learner, example)
    table.step(learner.grid, weights, bag)
    progress.labels += 1
    progress.last_label_at, progress.newest_labelled = progress.messages, max(progress.newest_labelled, example.serial)


@inlined
def learn_selection(learner: Learner, weights: Floats, bag: Bag, labelled: bool) -> None:
    """Learn whether the scored bag's message got a label within the horizon."""
    selection.learn_selection(learner.selection, learner.grid, labelled)
    table.step(learner.grid, weights, bag)


@inlined
def staleness(learner: Learner) -> float:
    """From 0, where the newest message has its label, toward 1."""
    return track.staleness(learner.progress)


@inlined
def predictability(learner: Learner, m: int) -> float:
    """The share of the uncertainty about confounder m, given y, that the text removes. NaN until that is known."""
    own = learner.likelihood.confounders[m]
    return likelihood.predictability(own) if learner.adjusts and own.loss.weight >= ENOUGH_LABELS else math.nan


@inlined
def trust(learner: Learner, m: int) -> float:
    """From 0 to 1: how far the text can be believed about p(y,z)."""
    return track.trust_in_text(learner.tracker, learner.likelihood.confounders[m])


@viewing
def cells_by_text(learner: Learner, m: int) -> Floats:
    """p(y,z) from the last few hundred texts, which gives `r_text`."""
    return learner.tracker.confounders[m].by_text


@inlined
def add_text_evidence(learner: Learner, sizes: Sizes, m: int, cells: Floats) -> None:
    """Add the observed message's posterior over the cells, free of any estimate of the tie, for the shift detector."""
    track.add_independent_posterior(learner.tracker, sizes, m, cells)
