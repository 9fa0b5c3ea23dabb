"""`backdoor`: p(y|x) = Σ_z p(y|x,z)·p(z), where p(y|x,z) ∝ A(y)·p(y)·Πₘ π(zₘ|y).

The sum is Equation 5 of Landeiro and Culotta, "Robust Text Classification under Confounding Shift" (2018). It takes
p(y|x,z) to hold still, so π is that of the long memory.
"""

from streamadj.compiled import inlined, kernel
from streamadj.learn import priors, pz
from streamadj.learn.example import Example
from streamadj.learn.sizes import Sizes
from streamadj.learn.softmax import normalise
from streamadj.learn.state import Learner

TRACKS = True


@kernel
def _sum_over_z(learner: Learner) -> None:
    known, proba, classes = learner.combinations, learner.given_z, learner.dimensions.classes
    likelihood = learner.likelihood.label[learner.likelihood.chosen].likelihood
    for y in range(classes):
        learner.proba[y] = 0.0
    for c in range(known.count):
        for y in range(classes):
            proba[y] = likelihood[y] * learner.shares.today[y]
        for m in range(learner.dimensions.confounders):
            for y in range(classes if known.rows[c, m] else 0):
                proba[y] *= priors.lasting_share(learner.ties[m], known.rows[c, m] - 1, y)
        normalise(proba, classes)
        for y in range(classes):
            learner.proba[y] += known.share[c] * proba[y]
    normalise(learner.proba, classes)


@inlined
def predict(learner: Learner, sizes: Sizes) -> None:
    _sum_over_z(learner)


@inlined
def learn(learner: Learner, sizes: Sizes, example: Example) -> None:
    pz.learn(learner.combinations, example.z, sizes.confounders, example.weight, learner.pair_counts)
