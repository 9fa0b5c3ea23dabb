"""The logistic models that share the table: the plain p(y|x), a p(y|x,z) for each v, and a p(z|x,y) per confounder.

Beside its word weights a head has terms, which take Kalman steps: an intercept, and one for each value it is given.
"""

from typing import Annotated

from streamadj.compiled import Floats, Integers, Many, Record, Unsaved, inlined, kernel
from streamadj.learn import kalman
from streamadj.learn.example import Example
from streamadj.learn.fading import PerValue
from streamadj.learn.priors import Priors
from streamadj.learn.sizes import Sizes
from streamadj.learn.softmax import curvature, first_scored, softmax
from streamadj.learn.table import Grid, new_column
from streamadj.limits import MAX_CANDIDATES, MAX_CLASSES, MAX_CONFOUNDERS, MAX_VALUES

PLAIN_HEAD = 0
"""The first of the label heads. Those for the candidates of v follow."""
MAX_HEADS = 1 + MAX_CANDIDATES

UNIT_PRIOR = 1.0
"""The prior variance of intercepts, and of the terms that give y to a confounder's head."""
DRIFT = 1e-5
"""The share of its prior variance that a term regains at each step."""
WIDEST_DRIFT = 100.0
"""A wider prior drifts like this one, or its terms would follow single labels."""
LONGEST_STEP = 4.0


class Term(Record):
    weight: float  # What it adds to the log-odds.
    variance: float  # 0 stands for the prior's.


class Head(Record):
    column: Annotated[Integers, MAX_VALUES]  # Each outcome's column in the table.
    intercept: Annotated[Many[Term], MAX_VALUES]


class ClassTerms(Record):
    terms: Annotated[Many[Term], MAX_VALUES]  # What one class adds to each value's log-odds.


class ConfounderHeads(Record):
    prior: Unsaved[Annotated[Floats, MAX_HEADS]]  # The prior variance of its terms in each label head.
    terms: Annotated[Many[Term], MAX_VALUES + 1, MAX_HEADS, MAX_CLASSES]  # By value + 1, so a missing z has row 0.
    head: Head  # p(z|x,y).
    given: Annotated[Many[ClassTerms], MAX_CLASSES]  # That head's terms for y.


class Heads(Record):
    count: Unsaved[int]  # Label heads.
    chosen: int  # The head of the chosen v, or the plain one where there is no other.
    label: Annotated[Many[Head], MAX_HEADS]
    confounders: Annotated[Many[ConfounderHeads], MAX_CONFOUNDERS]
    proba: Unsaved[PerValue]  # The probabilities that the head which is being stepped gives.


@kernel
def add_columns(head: Head, outcomes: int, grid: Grid, table: Floats) -> None:
    """Give columns to a head that has just come to have this many outcomes. A new head has two."""
    if outcomes == 3:
        head.column[0] = new_column(grid, table)
    if outcomes >= 3:
        head.column[outcomes - 1] = new_column(grid, table)


@inlined
def log_odds(head: Head, scores: Floats, outcomes: int, out: Floats) -> None:
    """lₖ = sₖ + interceptₖ."""
    out[0] = 0.0
    for k in range(first_scored(outcomes), outcomes):
        out[k] = float(scores[head.column[k]]) + head.intercept[k].weight


@inlined
def log_odds_at_mean_z(heads: Heads, priors: Priors, scores: Floats, sizes: Sizes, h: int, out: Floats) -> None:
    """Head h's log-odds with each confounder's terms at their mean: an adjustment that needs no combinations."""
    log_odds(heads.label[h], scores, sizes.classes, out)
    for m in range(sizes.confounders):
        seen, values, total = priors.confounders[m].seen, sizes.values[m], 0.0
        for z in range(values):
            total += seen[z]
        for z in range(values if total > 0 else 0):
            share = seen[z] / total
            for y in range(sizes.classes):
                out[y] += share * heads.confounders[m].terms[z + 1, h, y].weight


@inlined
def _variance(term: Term, prior: float) -> float:
    return term.variance if term.variance > 0 else prior


@inlined
def _step(term: Term, prior: float, total_variance: float, error: float, curve: float) -> None:
    change, variance = kalman.step(_variance(term, prior), total_variance, error, curve, LONGEST_STEP)
    term.weight += change
    term.variance = variance + DRIFT * min(prior, WIDEST_DRIFT)


@inlined
def learn_label(heads: Heads, grid: Grid, sizes: Sizes, h: int, example: Example) -> None:
    """Update the terms of label head h, and write its columns' errors; the caller updates the word weights."""
    head, proba, classes = heads.label[h], heads.proba, max(sizes.classes, 2)
    given = 0 if h == PLAIN_HEAD else sizes.confounders
    log_odds(head, grid.scores, classes, proba)
    for m in range(given):
        for k in range(classes):
            proba[k] += heads.confounders[m].terms[example.z[m] + 1, h, k].weight
    softmax(proba, classes)
    for k in range(first_scored(classes), classes):
        error, curve = example.weight * ((k == example.y) - proba[k]), example.weight * curvature(proba[k])
        grid.errors[head.column[k]] = error
        variance = _variance(head.intercept[k], UNIT_PRIOR)
        for m in range(given):
            own = heads.confounders[m]
            variance += _variance(own.terms[example.z[m] + 1, h, k], own.prior[h])
        _step(head.intercept[k], UNIT_PRIOR, variance, error, curve)
        for m in range(given):
            own = heads.confounders[m]
            _step(own.terms[example.z[m] + 1, h, k], own.prior[h], variance, error, curve)


@inlined
def learn_outcome(
    head: Head, terms: Many[Term], grid: Grid, proba: Floats, outcomes: int, outcome: int, weight: float
) -> None:
    """The same for a head that has one further term for each outcome. `proba` is room for its probabilities."""
    log_odds(head, grid.scores, outcomes, proba)
    for k in range(outcomes):
        proba[k] += terms[k].weight
    softmax(proba, outcomes)
    for k in range(first_scored(outcomes), outcomes):
        error, curve = weight * ((k == outcome) - proba[k]), weight * curvature(proba[k])
        grid.errors[head.column[k]] = error
        variance = _variance(head.intercept[k], UNIT_PRIOR) + _variance(terms[k], UNIT_PRIOR)
        _step(head.intercept[k], UNIT_PRIOR, variance, error, curve)
        _step(terms[k], UNIT_PRIOR, variance, error, curve)
