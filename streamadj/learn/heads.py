"""The logistic models that share the table: the plain p(y|x), a p(y|x,z) for each v, and a p(z|x,y) per confounder.

Beside its word weights a head has terms: an intercept, and one for each value that it is given. v is a prior, not a
feature's value: a confounder's terms have the prior deviation 0.1·v and take Kalman steps, which are stable for any v.
"""

from streamadj.compiled import Floats, Record, inlined, kernel, layout
from streamadj.learn.sizes import Sizes
from streamadj.learn.softmax import curvature, first_scored, softmax
from streamadj.learn.table import new_column
from streamadj.limits import MAX_CANDIDATES, MAX_CLASSES, MAX_VALUES

PLAIN = 0
"""The first of the label heads. Those for the candidates of v follow."""
MAX_HEADS = 1 + MAX_CANDIDATES
MISSING = -1
"""A missing z has terms of its own, in the row before the first value's."""

DEVIATION_PER_V = 0.1
UNIT_PRIOR = 1.0
"""The prior variance of intercepts, and of the terms that give y to a confounder's head."""
DRIFT = 1e-5
"""The share of its prior variance that a term regains at each step."""
WIDEST_DRIFT = 100.0
"""A wider prior drifts like this one, or its terms would follow single labels."""
LONGEST_STEP = 4.0

TERM = layout(weight="f8", variance="f8")
"""A variance of 0 stands for the prior's."""
HEAD = layout(column=("i8", MAX_VALUES), intercept=(TERM, MAX_VALUES))
CONFOUNDER_TERMS = layout(prior=("f8", MAX_HEADS), terms=(TERM, (MAX_VALUES + 1, MAX_HEADS, MAX_CLASSES)))
LABEL_TERMS = (TERM, (MAX_CLASSES, MAX_VALUES))


@kernel
def add_columns(head: Record, outcomes: int, grid: Record, table: Floats) -> None:
    """Give columns to a head that has just come to have this many outcomes. A new head has two."""
    if outcomes == 3:
        head.column[0] = new_column(grid, table)
    head.column[outcomes - 1] = new_column(grid, table)


@inlined
def log_odds(head: Record, scores: Floats, outcomes: int, out: Floats) -> None:
    """lₖ = sₖ + interceptₖ."""
    out[0] = 0.0
    for k in range(first_scored(outcomes), outcomes):
        out[k] = scores[head.column[k]] + head.intercept[k].weight


@inlined
def _variance(term: Record, prior: float) -> float:
    return term.variance if term.variance > 0 else prior


@inlined
def _kalman_step(term: Record, prior: float, error: float, information: float) -> None:
    """u ← u + σ²·e/S;  σ² ← σ² − σ⁴·c/S + drift, given e/S and c/S, where S = 1 + c·Σσ² over the terms in use."""
    variance = _variance(term, prior)
    term.weight += min(max(variance * error, -LONGEST_STEP), LONGEST_STEP)
    term.variance = variance * max(1 - variance * information, 0.0) + DRIFT * min(prior, WIDEST_DRIFT)


@inlined
def learn_label(model: Record, sizes: Sizes, h: int, lesson: Record) -> None:
    """Step the terms of label head h, and leave its columns' errors for the table's step."""
    head, proba, classes = model.heads[h], model.work.proba, max(sizes.classes, 2)
    given = 0 if h == PLAIN else sizes.confounders
    log_odds(head, model.work.scores, classes, proba)
    for m in range(given):
        for k in range(classes):
            proba[k] += model.confounders[m].given.terms[lesson.z[m] + 1, h, k].weight
    softmax(proba, classes)
    for k in range(first_scored(classes), classes):
        error, curve = lesson.weight * ((k == lesson.y) - proba[k]), lesson.weight * curvature(proba[k])
        model.work.errors[head.column[k]] = error
        variance = _variance(head.intercept[k], UNIT_PRIOR)
        for m in range(given):
            own = model.confounders[m].given
            variance += _variance(own.terms[lesson.z[m] + 1, h, k], own.prior[h])
        shrink = 1 / (1 + curve * variance)
        _kalman_step(head.intercept[k], UNIT_PRIOR, error * shrink, curve * shrink)
        for m in range(given):
            own = model.confounders[m].given
            _kalman_step(own.terms[lesson.z[m] + 1, h, k], own.prior[h], error * shrink, curve * shrink)


@inlined
def learn_outcome(head: Record, terms: Record, work: Record, outcomes: int, outcome: int, weight: float) -> None:
    """The same for a head that is given one thing, whose terms these are."""
    log_odds(head, work.scores, outcomes, work.proba)
    for k in range(outcomes):
        work.proba[k] += terms[k].weight
    softmax(work.proba, outcomes)
    for k in range(first_scored(outcomes), outcomes):
        error, curve = weight * ((k == outcome) - work.proba[k]), weight * curvature(work.proba[k])
        work.errors[head.column[k]] = error
        shrink = 1 / (1 + curve * (_variance(head.intercept[k], UNIT_PRIOR) + _variance(terms[k], UNIT_PRIOR)))
        _kalman_step(head.intercept[k], UNIT_PRIOR, error * shrink, curve * shrink)
        _kalman_step(terms[k], UNIT_PRIOR, error * shrink, curve * shrink)
