"""What the learner takes from a label. Whatever judges a head sees the label before the head learns it."""

from streamadj.compiled import Floats, inlined, kernel
from streamadj.features.bag import Bag
from streamadj.learn import (
    bayes,
    fading,
    following,
    heads,
    likelihood,
    priors,
    selection,
    strategies,
    strength,
    table,
    track,
    tuner,
)
from streamadj.learn.example import MISSING, Example
from streamadj.learn.heads import INPUTS
from streamadj.learn.scoring import PLAIN_INPUTS
from streamadj.learn.sizes import Sizes, sized
from streamadj.learn.softmax import normalise
from streamadj.learn.state import Learner
from streamadj.learn.table import ADJUSTED, PLAIN, SELECTION_SQUARES, SQUARES, TOTAL


@kernel
def add_class(learner: Learner, weights: Floats) -> None:
    """Make room for one more class; there is room for two from the start. The bag must be scored again afterwards."""
    y, plain, adjusted = learner.dimensions.classes, learner.table.halves[PLAIN], learner.table.halves[ADJUSTED]
    learner.dimensions.classes, learner.is_estimated = y + 1, False
    if y >= 2:
        learner.head.column[y] = table.new_column(plain, weights, False)
        learner.bayes.column[y] = table.new_column(plain, weights, True)
        for h in range(learner.likelihood.count):
            learner.likelihood.label[h].column[y] = table.new_column(adjusted, weights, False)


@kernel
def add_value(learner: Learner, weights: Floats, m: int) -> None:
    """The same for one more value of confounder m."""
    z, own, half = learner.dimensions.values[m], learner.likelihood.confounders[m], learner.table.halves[ADJUSTED]
    learner.dimensions.values[m], learner.is_estimated = z + 1, False
    if z >= 2 and learner.adjusts:
        own.head.column[z] = table.new_column(half, weights, False)
        own.bayes.column[z] = table.new_column(half, weights, True)


@inlined
def _learn_classes(learner: Learner, sizes: Sizes, classes: int, example: Example) -> None:
    """Each head for A learns p(y|x,z) ∝ A(y)·p(y)·Πₘ π(zₘ|y), with the π of its own v."""
    own, half = learner.likelihood, learner.table.halves[ADJUSTED]
    if own.count > 1:
        tuner.note_guesses(learner.tuner, own, learner.shares.labelled, learner.dimensions, example)
    for h in range(own.count):
        head = own.label[h]
        for y in range(classes):
            head.proba[y] = head.likelihood[y] * learner.shares.labelled[y]
        for m in range(sizes.confounders):
            tie, z = learner.ties[m], example.z[m]
            pseudocounts = strength.pseudocounts(learner.strengths[m], h, max(sizes.values[m], 2))
            for y in range(classes if z != MISSING else 0):
                head.proba[y] *= tie.conditional[z, y] if h == own.chosen else priors.share(tie, z, y, pseudocounts)
        normalise(head.proba, classes)
        heads.learn(head, half, classes, INPUTS, example.y, example.weight)


@inlined
def _learn_value(learner: Learner, m: int, values: int, classes: int, example: Example) -> float:
    """Learn B and the tie of one confounder, whose z is given. Returns how far the label tells of a sudden shift."""
    own, tie, candidates = learner.likelihood.confounders[m], learner.ties[m], learner.strengths[m]
    z, y, weight = example.z[m], example.y, example.weight
    likelihood.set_value_proba(own, learner.adjusted, tie.conditional, values, classes)
    heads.learn(own.head, learner.table.halves[ADJUSTED], values, INPUTS, z, weight)
    following.measure_bias(learner.tracker.confounders[m], tie, own, learner.adjusted, (z, y), weight, values, classes)
    likelihood.count_cell(own, tie.conditional, z, y, weight)
    learner.must_retune |= strength.weigh_candidates(candidates, tie, values, z, y)
    surprise = priors.judge_tie(tie, learner.shares, classes, z, y)
    priors.count_cell(tie, values, classes, z, y, weight)
    return surprise


@inlined
def _learn_adjusted(learner: Learner, sizes: Sizes, classes: int, example: Example, mass: float) -> None:
    half, tracker, surprise = learner.table.halves[ADJUSTED], learner.tracker, 0.0
    _learn_classes(learner, sizes, classes, example)
    for y in range(classes):
        learner.adjusted[y] = tracker.adjusted[y] * learner.shares.labelled[y]
    normalise(learner.adjusted, classes)
    for m in range(sizes.confounders):
        bayes.count(learner.likelihood.confounders[m].bayes, half, example.z[m], example.weight, mass)
        if example.z[m] != MISSING:
            surprise = max(surprise, _learn_value(learner, m, max(sizes.values[m], 2), classes, example))
    track.judge(tracker, learner.head.proba[example.y], learner.adjusted[example.y], surprise)
    tracker.wins += example.hit and not example.plain_hit
    tracker.losses += example.plain_hit and not example.hit
    half.counted[TOTAL] = example.weight


@sized
def _learn_heads(sizes: Sizes, learner: Learner, example: Example, mass: float) -> None:
    """Update all but the table, and leave the errors and counts for its step."""
    classes, half, head, weight = max(sizes.classes, 2), learner.table.halves[PLAIN], learner.head, example.weight
    for y in range(classes):
        head.proba[y] = head.likelihood[y] * learner.shares.labelled[y]
    normalise(head.proba, classes)
    heads.learn(head, half, classes, PLAIN_INPUTS, example.y, weight)
    bayes.count(learner.bayes, half, example.y, weight, mass)
    half.counted[TOTAL] = weight
    if learner.adjusts:
        _learn_adjusted(learner, sizes, classes, example, mass)
    strategies.learn(learner.strategy, learner, sizes, example)
    fading.add(learner.tracker.familiarity.of_labels, learner.table.familiarity, 1.0, following.GAIN_MEMORY)
    priors.count_class(learner.shares, classes, example.y, weight)
    for m in range(sizes.confounders):
        if example.z[m] != MISSING:
            fading.count(learner.ties[m].seen, sizes.values[m], example.z[m], weight, learner.pz_kept)


@inlined
def weighs_labels(learner: Learner) -> bool:
    """Whether selection weights are on, so that `learn_selection` must see every message at its horizon."""
    return learner.selection.population != selection.OFF


@inlined
def learn(learner: Learner, weights: Floats, bag: Bag, example: Example) -> None:
    """Learn the label of the scored bag."""
    own, progress, classes = learner.table, learner.progress, learner.dimensions.classes
    if weighs_labels(learner):
        example.weight *= selection.weigh_label(
            learner.selection, own.halves[ADJUSTED], learner.plain, classes, example
        )
    _learn_heads(learner.dimensions, learner, example, bayes.mass_of(learner.bayes, own.labels, bag.count))
    for half in range(2 if learner.adjusts else 1):
        table.step(own, own.halves[half], weights, bag, SQUARES)
        own.halves[half].reach = table.reach(own, bag)
    own.labels += example.weight
    progress.labels += 1
    progress.newest_labelled = max(progress.newest_labelled, example.serial)
    learner.is_estimated = False


@inlined
def learn_selection(learner: Learner, weights: Floats, bag: Bag, labelled: bool) -> None:
    """Learn whether the scored bag's message got a label within the horizon."""
    half = learner.table.halves[ADJUSTED]
    selection.learn_selection(learner.selection, half, labelled)
    table.step(learner.table, half, weights, bag, SELECTION_SQUARES)
