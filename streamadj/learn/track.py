"""The `track` strategy: p(y|x) ∝ p(y)·exp(a_y)·Πₘ Σ_z exp(b_z)·π(z|y), with today's π.

π comes from the labels while they are fresh, and from the unlabelled text as they go stale. Confounders are taken to be
independent given y, so the cost grows with the sum of their values, not the product. p(y) stays at its labelled value:
an estimate that may move it takes a drift of vocabulary for a change of prior. When labels stop, a small offset
even holds the mean prediction there, which makes up for such drift and for the noise in the intercept.
"""

import math

from streamadj.compiled import Floats, Record, inlined
from streamadj.learn import fading
from streamadj.learn.backdoor import log_odds_at_mean_z
from streamadj.learn.likelihood import PSEUDOCOUNT, predictability
from streamadj.learn.sizes import Sizes, values_of
from streamadj.learn.softmax import normalise, softmax

LABEL_MEMORY = 200.0
"""Labels that make up the labelled π(z|y)."""
CLASS_MEMORY = 2000.0
"""Labels that make up p(y)."""
STALE_AFTER = 300.0
"""Messages behind the newest labelled one, at which labels keep 1/e of their say."""
TEXT_MEMORY = 50.0
TEXT_SHRINK = 0.1
"""How far the quick estimate from text is drawn toward independence, which keeps it from feeding on itself."""
REPORTED_MEMORY = 300.0
"""Messages or labels that make up the slower tables, which give r_text and r_labels."""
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


@inlined
def trust_in_text(model: Record, confounder: Record) -> float:
    """From 0, for independence as in `backdoor`, to 1, for the estimate from text."""
    usual = fading.mean_or(model.labelled_familiarity, 0.0)
    familiar = fading.mean_or(model.familiarity, usual) / usual if usual > 0 else 0.0
    known, skill = min(max((familiar - FOREIGN) / (FAMILIAR - FOREIGN), 0.0), 1.0), predictability(confounder)
    return known * skill**2 / (skill**2 + HALF_TRUST**2)


@inlined
def _aged(messages: int) -> float:
    return 1 - math.exp(-messages / STALE_AFTER) if messages else 0.0


@inlined
def staleness(model: Record) -> float:
    """From 0, where the newest message has its label, toward 1."""
    return _aged(model.counts.messages - model.newest_labelled)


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
def _weigh_confounder(model: Record, sizes: Sizes, m: int, stale: float, trust: float) -> None:
    """evidence(y) = Σ_z exp(b_z)·π(z|y)."""
    confounder, work, classes = model.confounders[m], model.work, sizes.classes
    values, pz, likelihood = values_of(confounder, sizes), work.pz[m], work.value_likelihood[m]
    strength = min(predictability(confounder) / WORTH_ADJUSTING, 1.0)
    for z in range(values):
        likelihood[z], pz[z] = strength * work.b[m, z], confounder.seen[z] + PSEUDOCOUNT
    softmax(likelihood, values)
    normalise(pz, values)
    if stale:
        _conditional(confounder.quick, pz, values, classes, TEXT_SHRINK, work.cells)
    for y in range(classes):
        by_labels = labels = by_text = 0.0
        for z in range(values):
            labels += confounder.recent[z, y] + PSEUDOCOUNT
            by_labels += likelihood[z] * (confounder.recent[z, y] + PSEUDOCOUNT)
            if stale:
                by_text += likelihood[z] * (trust * work.cells[z, y] + (1 - trust) * pz[z])
        work.evidence[m, y] = (1 - stale) * by_labels / labels + stale * by_text if values else 1.0


@inlined
def _fall_back(model: Record, sizes: Sizes, share: float) -> None:
    """Give a share of the prediction to the chosen head, adjusted as in `backdoor`."""
    work, classes = model.work, sizes.classes
    log_odds_at_mean_z(model, sizes, model.chosen, work.mixed)
    softmax(work.mixed, classes)
    for y in range(classes):
        work.tracked[y] += share * (work.mixed[y] - work.tracked[y])


@inlined
def predict_track(model: Record, sizes: Sizes) -> None:
    """Set `work.tracked` to p(y|x), and `work.independent` to what it would be if y and z were independent."""
    work, classes, stale = model.work, sizes.classes, staleness(model)
    work.silence = _aged(model.counts.messages - model.last_label_at)
    for y in range(classes):
        work.independent[y] = work.a[y] + work.silence * model.hold[y]
    softmax(work.independent, classes)
    for y in range(classes):
        work.independent[y] *= model.usual_classes[y] + 2 * PSEUDOCOUNT
        work.tracked[y] = work.independent[y]
    normalise(work.independent, classes)
    most_trust = 0.0
    for m in range(sizes.confounders):
        trust = trust_in_text(model, model.confounders[m]) if stale else 1.0
        most_trust = max(most_trust, trust)
        _weigh_confounder(model, sizes, m, stale, trust)
        for y in range(classes):
            work.tracked[y] *= work.evidence[m, y]
        normalise(work.tracked, classes)
    if stale:
        _fall_back(model, sizes, stale * (1 - most_trust))


@inlined
def hold_classes(model: Record, sizes: Sizes) -> None:
    """offset_y ← offset_y + (p(y) − p(y|x))·gain / n, over the n messages since labels stopped."""
    silence, classes, labels = model.work.silence, sizes.classes, 0.0
    limit = LARGEST_HOLD * min((1 - fading.mean_or(model.confidence, 1.0)) / UNSURE, 1.0) ** 2
    kept = 1 - (1 - silence) / LABEL_MEMORY
    model.held_for = min(kept * model.held_for + silence, CLASS_MEMORY)
    for y in range(classes):
        labels += model.usual_classes[y] + 2 * PSEUDOCOUNT
    for y in range(classes):
        gap = (model.usual_classes[y] + 2 * PSEUDOCOUNT) / labels - model.work.tracked[y]
        offset = kept * model.hold[y] + silence * gap * HOLD_GAIN / (HOLD_START + model.held_for)
        model.hold[y] = min(max(offset, -limit), limit)


@inlined
def _em_step(model: Record, sizes: Sizes, m: int, cells: Floats, memory: float, shrink: float) -> None:
    """T ← T + (p(y,z|x) − T) / memory, with T's own π(z|y) as the prior."""
    work, values, classes = model.work, values_of(model.confounders[m], sizes), sizes.classes
    _conditional(cells, work.pz[m], values, classes, shrink, work.cells)
    total = 0.0
    for y in range(classes):
        without = work.tracked[y] / work.evidence[m, y]
        for z in range(values):
            work.cells[z, y] *= without * work.value_likelihood[m, z]
            total += work.cells[z, y]
    for z in range(values):
        for y in range(classes):
            cells[z, y] += (work.cells[z, y] / total - cells[z, y]) * (1 / memory)


@inlined
def follow_text(model: Record, sizes: Sizes, m: int) -> None:
    """Move the estimates from text, and leave in `work.cells` the posterior under independence, for the detector."""
    confounder, work, posterior = model.confounders[m], model.work, model.work.proba
    _em_step(model, sizes, m, confounder.quick, TEXT_MEMORY, TEXT_SHRINK)
    _em_step(model, sizes, m, confounder.by_text, REPORTED_MEMORY, REPORTED_SHRINK)
    for z in range(values_of(confounder, sizes)):
        posterior[z] = work.pz[m, z] * work.value_likelihood[m, z]
    normalise(posterior, values_of(confounder, sizes))
    for z in range(values_of(confounder, sizes)):
        for y in range(sizes.classes):
            work.cells[z, y] = posterior[z] * work.independent[y]
