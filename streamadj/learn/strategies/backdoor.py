"""`backdoor`: p(y|x) = Σ_z p(y|x,z)·p(z).

This is Equation 5 of Landeiro and Culotta, "Robust Text Classification under Confounding Shift" (2018).
"""

from streamadj.compiled import Floats, inlined, kernel
from streamadj.learn import heads, pz
from streamadj.learn.example import Example
from streamadj.learn.sizes import Sizes
from streamadj.learn.softmax import normalise, softmax
from streamadj.learn.state import Learner

ADJUSTS = True


@kernel
def _sum_over_z(learner: Learner, h: int, out: Floats) -> None:
    known, proba, classes = learner.combinations, learner.given_z, learner.dimensions.classes
    for k in range(classes):
        out[k] = 0.0
    for c in range(known.count):
        if known.share[c] > 0:
            heads.log_odds(learner.heads.label[h], learner.grid.scores, classes, proba)
            for m in range(learner.dimensions.confounders):
                for k in range(classes):
                    proba[k] += learner.heads.confounders[m].terms[known.rows[c, m], h, k].weight
            softmax(proba, classes)
            for k in range(classes):
                out[k] += known.share[c] * proba[k]
    normalise(out, classes)


@inlined
def predict(learner: Learner, sizes: Sizes) -> None:
    _sum_over_z(learner, learner.heads.chosen, learner.proba)


@inlined
def judge(learner: Learner, sizes: Sizes, h: int, out: Floats) -> None:
    _sum_over_z(learner, h, out)


@inlined
def learn(learner: Learner, sizes: Sizes, example: Example) -> None:
    pz.learn(learner.combinations, example.z, sizes.confounders, example.weight, learner.pair_counts)


@inlined
def word_score(learner: Learner, y: int) -> float:
    return float(learner.grid.scores[learner.heads.label[learner.heads.chosen].column[y]])
