"""Back-door adjustment: p(y|x) = Σ_z p(y|x,z)·p(z), with the three estimators of p(z).

The sum runs over a list of combinations of the confounders' values, in which "missing" is a value too. The list has
every combination while they fit, and after that the most frequent of those seen.
"""

from streamadj.compiled import Floats, Record, inlined, kernel, layout
from streamadj.learn.heads import log_odds
from streamadj.learn.sizes import Sizes, values_of
from streamadj.learn.softmax import normalise, softmax
from streamadj.limits import MAX_COMBINATIONS, MAX_CONFOUNDERS, MAX_VALUES

ESTIMATORS = ("joint", "independent", "pairwise")
JOINT, INDEPENDENT, PAIRWISE = range(3)

COMBINATIONS = layout(
    estimator="i8",
    count="i8",
    rows=("u1", (MAX_COMBINATIONS, MAX_CONFOUNDERS)),  # Rows of terms: 0 for a missing z, else its value + 1.
    seen=("f8", MAX_COMBINATIONS),
    share=("f8", MAX_COMBINATIONS),
)
PAIR_COUNTS = ("f8", (MAX_VALUES + 1, MAX_VALUES + 1))


@kernel
def _extend(known: Record, m: int, row: int) -> None:
    """If a value is new, list it with every combination of the other confounders' values, where they fit."""
    listed, alike = known.count, 0
    for c in range(listed):
        if known.rows[c, m] == row:
            return
        alike += known.rows[c, m] == known.rows[0, m]
    if listed + alike <= MAX_COMBINATIONS:
        for c in range(listed):
            if known.rows[c, m] == known.rows[0, m]:
                for other in range(MAX_CONFOUNDERS):
                    known.rows[known.count, other] = row if other == m else known.rows[c, other]
                known.count += 1


@kernel
def _place_of(known: Record, lesson: Record, confounders: int) -> int:
    """A combination that is not listed takes a free place, or the rarest one's."""
    rarest = 0
    for c in range(known.count):
        same = True
        for m in range(confounders):
            same &= known.rows[c, m] == lesson.z[m] + 1
        if same:
            return c
        if known.seen[c] < known.seen[rarest]:
            rarest = c
    place = known.count if known.count < MAX_COMBINATIONS else rarest
    known.count, known.seen[place] = max(known.count, place + 1), 0.0
    for m in range(confounders):
        known.rows[place, m] = lesson.z[m] + 1
    return place


@kernel
def _multiply_by_margin(known: Record, first: int, second: int, counts: Floats) -> None:
    """Multiply each combination's share by the count of its values of two confounders, or of one, given twice."""
    for c in range(known.count):
        counts[known.rows[c, first], known.rows[c, second]] = 0.0
    for c in range(known.count):
        counts[known.rows[c, first], known.rows[c, second]] += known.seen[c]
    for c in range(known.count):
        known.share[c] *= counts[known.rows[c, first], known.rows[c, second]]
    normalise(known.share, known.count)


@kernel
def learn_pz(model: Record, lesson: Record) -> None:
    """p(z) ∝ n(z) jointly;  ∝ Πᵢ n(zᵢ) independently;  ∝ Π_{i<j} n(zᵢ, zⱼ) pairwise."""
    known, confounders = model.combinations, model.confounder_count
    if known.count and known.estimator != JOINT:
        for m in range(confounders):
            _extend(known, m, lesson.z[m] + 1)
    place = _place_of(known, lesson, confounders)
    joint = known.estimator == JOINT or confounders == 1
    for c in range(known.count):
        known.seen[c] = known.seen[c] * model.pz_kept + (lesson.weight if c == place else 0.0)
        known.share[c] = known.seen[c] if joint else 1.0
    normalise(known.share, known.count)
    for first in range(0 if joint else confounders):
        for second in range(first, confounders):
            if (first == second) == (known.estimator == INDEPENDENT):
                _multiply_by_margin(known, first, second, model.work.pair_counts)


@kernel
def predict_backdoor(model: Record, h: int, out: Floats) -> None:
    """p(y|x) = Σ_z p(y|x,z)·p(z), by label head h."""
    known, proba, classes = model.combinations, model.work.proba, model.classes.count
    for k in range(classes):
        out[k] = 0.0
    for c in range(known.count):
        if known.share[c] > 0:
            log_odds(model.heads[h], model.work.scores, classes, proba)
            for m in range(model.confounder_count):
                for k in range(classes):
                    proba[k] += model.confounders[m].given.terms[known.rows[c, m], h, k].weight
            softmax(proba, classes)
            for k in range(classes):
                out[k] += known.share[c] * proba[k]
    normalise(out, classes)


@inlined
def log_odds_at_mean_z(model: Record, sizes: Sizes, h: int, out: Floats) -> None:
    """Head h's log-odds with each confounder's terms at their mean: an adjustment that needs no combinations."""
    classes = sizes.classes
    log_odds(model.heads[h], model.work.scores, classes, out)
    for m in range(sizes.confounders):
        confounder, total = model.confounders[m], 0.0
        for z in range(values_of(confounder, sizes)):
            total += confounder.seen[z]
        for z in range(values_of(confounder, sizes) if total > 0 else 0):
            share = confounder.seen[z] / total
            for y in range(classes):
                out[y] += share * confounder.given.terms[z + 1, h, y].weight
