"""Following p(y,z): p(y|x) ∝ p(y)·exp(a_y)·Πₘ Σ_z exp(b_z)·π(z|y), with today's π.

π comes from the labels while they are fresh, and from the unlabelled text as they go stale. Confounders are taken to be
independent given y, so the cost grows with the sum of their values, not the product. p(y) stays at its labelled value:
an estimate that may move it takes a drift of vocabulary for a change of prior. When labels stop, a small offset
even holds the mean prediction there, which makes up for such drift and for the noise in the intercept.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, Many, Record, Unsaved, inlined
from streamadj.learn import fading
from streamadj.learn.example import Progress
from streamadj.learn.fading import Cells, Mean, PerClass, PerValue
from streamadj.learn.heads import Heads, log_odds_at_mean_z
from streamadj.learn.likelihood import ConfounderLikelihood, Likelihood, predictability
from streamadj.learn.priors import CLASS_MEMORY, LABEL_MEMORY, PSEUDOCOUNT, ConfounderPriors, Priors
from streamadj.learn.sizes import Sizes
from streamadj.learn.softmax import normalise, softmax
from streamadj.limits import MAX_CONFOUNDERS

STALE_AFTER = 300.0
"""Messages behind the newest labelled one, at which labels keep 1/e of their say."""
TEXT_MEMORY = 50.0
TEXT_SHRINK = 0.1
"""How far the quick estimate from text is drawn toward independence, which keeps it from feeding on itself."""
REPORTED_MEMORY = 300.0
"""Messages that make up the slower table, which gives r_text."""
REPORTED_SHRINK = 0.005
EMPTY = 1e-3
"""The weight of p(z) in an estimate from text, so that a cell can come back from nothing."""

HOLD_GAIN = 2.5
"""The step in each class's offset that would close a gap of 1 between p(y) and the mean prediction, roughly."""
HOLD_START = 100.0
"""Messages' worth of evidence that the offset starts with."""
LARGEST_HOLD = 0.5
"""Of each class's offset. A larger gap is more likely a real change of p(y) than an error."""
UNSURE = 0.35
"""The estimated error rate below which that limit shrinks, as its square. Where predictions are sure, the intercept
decides little, and a gap is a real change."""

WORTH_ADJUSTING = 0.01
"""The predictability below which a confounder's evidence is scaled down, to nothing at 0."""
HALF_TRUST = 0.03
"""The predictability at which an estimate from text is trusted by half."""
FOREIGN, FAMILIAR = 0.4, 0.8
"""The familiarity of recent text, against that of labelled text, at which trust ends and at which it is whole."""
FAMILIARITY_MEMORY = 200.0


class ConfounderTracker(Record):
    latest: Cells  # p(y,z) from about TEXT_MEMORY texts.
    by_text: Cells  # The same from about REPORTED_MEMORY.
    pz: Unsaved[PerValue]
    likelihood: Unsaved[PerValue]  # exp(b_z) of the scored text, normalised.
    evidence: Unsaved[PerClass]  # Σ_z exp(b_z)·π(z|y).


class Tracker(Record):
    familiarity: Mean  # Of recent messages.
    labelled_familiarity: Mean  # Of recent labelled ones.
    hold: PerClass  # The offset that holds the mean prediction at p(y).
    held_for: float  # The messages that it was learned from.
    confounders: Annotated[Many[ConfounderTracker], MAX_CONFOUNDERS]
    labels_stopped: Unsaved[float]  # From 0, where a label has just come, toward 1.
    proba: Unsaved[PerClass]  # p(y|x) of the scored text.
    independent: Unsaved[PerClass]  # What that would be if y and z were independent.
    fallback: Unsaved[PerClass]  # The chosen head's p(y|x).
    conditional: Unsaved[Cells]  # π(z|y), from a table of the text's.
    posterior: Unsaved[Cells]  # p(y,z|x) in a step of EM, not normalised.


@inlined
def trust_in_text(tracker: Tracker, likelihood: ConfounderLikelihood) -> float:
    """From 0, for independence as in `backdoor`, to 1, for the estimate from text."""
    usual = fading.mean_or(tracker.labelled_familiarity, 0.0)
    familiar = fading.mean_or(tracker.familiarity, usual) / usual if usual > 0 else 0.0
    known, skill = min(max((familiar - FOREIGN) / (FAMILIAR - FOREIGN), 0.0), 1.0), predictability(likelihood)
    return known * skill**2 / (skill**2 + HALF_TRUST**2)


@inlined
def _aged(messages: int) -> float:
    return 1 - math.exp(-messages / STALE_AFTER) if messages else 0.0


@inlined
def staleness(progress: Progress) -> float:
    """From 0, where the newest message has its label, toward 1."""
    return _aged(progress.messages - progress.newest_labelled)


@inlined
def _conditional(cells: Floats, pz: Floats, values: int, classes: int, shrink: float, out: Floats) -> None:
    """π(z|y) = (1 − shrink)·T(z|y) + shrink·T(z), of a table T that was estimated from text."""
    total = EMPTY
    for y in range(classes):
        of_class = 0.0
        for z in range(values):
            of_class += cells[z, y]
        total += of_class
        for z in range(values):
            out[z, y] = (1 - shrink) * (cells[z, y] + EMPTY * pz[z]) / (of_class + EMPTY)
    for z in range(values):
        of_value = EMPTY * pz[z]
        for y in range(classes):
            of_value += cells[z, y]
        for y in range(classes):
            out[z, y] += shrink * of_value / total


@inlined
def _weigh_values(own: ConfounderTracker, fitted: ConfounderLikelihood, counts: ConfounderPriors, values: int) -> None:
    strength = min(predictability(fitted) / WORTH_ADJUSTING, 1.0)
    for z in range(values):
        own.likelihood[z], own.pz[z] = strength * fitted.b[z], counts.seen[z] + PSEUDOCOUNT
    softmax(own.likelihood, values)
    normalise(own.pz, values)


@inlined
def _weigh_confounder(tracker: Tracker, recent: Floats, sizes: Sizes, m: int, stale: float, trust: float) -> None:
    """evidence(y) = Σ_z exp(b_z)·π(z|y)."""
    own, values = tracker.confounders[m], sizes.values[m]
    if stale:
        _conditional(own.latest, own.pz, values, sizes.classes, TEXT_SHRINK, tracker.conditional)
    for y in range(sizes.classes):
        by_labels = labels = by_text = 0.0
        for z in range(values):
            labels += recent[z, y] + PSEUDOCOUNT
            by_labels += own.likelihood[z] * (recent[z, y] + PSEUDOCOUNT)
            if stale:
                by_text += own.likelihood[z] * (trust * tracker.conditional[z, y] + (1 - trust) * own.pz[z])
        own.evidence[y] = (1 - stale) * by_labels / labels + stale * by_text if values else 1.0


@inlined
def predict(tracker: Tracker, likelihood: Likelihood, priors: Priors, progress: Progress, sizes: Sizes) -> float:
    """Set `proba` and `independent`. Returns the share of the prediction that `fall_back` should take."""
    classes, stale = sizes.classes, staleness(progress)
    tracker.labels_stopped = _aged(progress.messages - progress.last_label_at)
    for y in range(classes):
        tracker.independent[y] = likelihood.a[y] + tracker.labels_stopped * tracker.hold[y]
    softmax(tracker.independent, classes)
    for y in range(classes):
        tracker.independent[y] *= priors.usual_classes[y] + 2 * PSEUDOCOUNT
        tracker.proba[y] = tracker.independent[y]
    normalise(tracker.independent, classes)
    most_trust = 0.0
    for m in range(sizes.confounders):
        trust = trust_in_text(tracker, likelihood.confounders[m]) if stale else 1.0
        most_trust = max(most_trust, trust)
        _weigh_values(tracker.confounders[m], likelihood.confounders[m], priors.confounders[m], sizes.values[m])
        _weigh_confounder(tracker, priors.confounders[m].recent, sizes, m, stale, trust)
        for y in range(classes):
            tracker.proba[y] *= tracker.confounders[m].evidence[y]
        normalise(tracker.proba, classes)
    return stale * (1 - most_trust)


@inlined
def fall_back(tracker: Tracker, heads: Heads, priors: Priors, scores: Floats, sizes: Sizes, share: float) -> None:
    """Give a share of the prediction to the chosen head, adjusted as in `backdoor`."""
    log_odds_at_mean_z(heads, priors, scores, sizes, heads.chosen, tracker.fallback)
    softmax(tracker.fallback, sizes.classes)
    for y in range(sizes.classes):
        tracker.proba[y] += share * (tracker.fallback[y] - tracker.proba[y])


@inlined
def hold_classes(tracker: Tracker, priors: Priors, classes: int, confidence: float) -> None:
    """offset_y ← offset_y + (p(y) − p(y|x))·gain / n, over the n messages since labels stopped."""
    stopped, labels = tracker.labels_stopped, 0.0
    limit = LARGEST_HOLD * min((1 - confidence) / UNSURE, 1.0) ** 2
    kept = 1 - (1 - stopped) / LABEL_MEMORY
    tracker.held_for = min(kept * tracker.held_for + stopped, CLASS_MEMORY)
    for y in range(classes):
        labels += priors.usual_classes[y] + 2 * PSEUDOCOUNT
    for y in range(classes):
        gap = (priors.usual_classes[y] + 2 * PSEUDOCOUNT) / labels - tracker.proba[y]
        offset = kept * tracker.hold[y] + stopped * gap * HOLD_GAIN / (HOLD_START + tracker.held_for)
        tracker.hold[y] = min(max(offset, -limit), limit)


@inlined
def _em_step(tracker: Tracker, sizes: Sizes, m: int, cells: Floats, memory: float, shrink: float) -> None:
    """T ← T + (p(y,z|x) − T) / memory, with T's own π(z|y) as the prior."""
    own, values, classes = tracker.confounders[m], sizes.values[m], sizes.classes
    _conditional(cells, own.pz, values, classes, shrink, tracker.conditional)
    total = 0.0
    for y in range(classes):
        without = tracker.proba[y] / own.evidence[y]
        for z in range(values):
            tracker.posterior[z, y] = tracker.conditional[z, y] * (without * own.likelihood[z])
            total += tracker.posterior[z, y]
    for z in range(values):
        for y in range(classes):
            cells[z, y] += (tracker.posterior[z, y] / total - cells[z, y]) * (1 / memory)


@inlined
def follow_text(tracker: Tracker, sizes: Sizes, m: int) -> None:
    """Move a confounder's estimates from text."""
    _em_step(tracker, sizes, m, tracker.confounders[m].latest, TEXT_MEMORY, TEXT_SHRINK)
    _em_step(tracker, sizes, m, tracker.confounders[m].by_text, REPORTED_MEMORY, REPORTED_SHRINK)


@inlined
def add_independent_posterior(tracker: Tracker, sizes: Sizes, m: int, cells: Floats) -> None:
    """Add p(y,z|x) as it would be if y and z were independent."""
    own, total = tracker.confounders[m], 0.0
    for z in range(sizes.values[m]):
        total += own.pz[z] * own.likelihood[z]
    for z in range(sizes.values[m]):
        for y in range(sizes.classes):
            cells[z, y] += own.pz[z] * own.likelihood[z] / total * tracker.independent[y]
