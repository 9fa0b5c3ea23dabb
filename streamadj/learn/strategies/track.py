"""`track`: the prediction with today's p(y,z), which `learn.track` follows."""

from streamadj.compiled import Floats, inlined
from streamadj.learn import heads
from streamadj.learn.example import Example
from streamadj.learn.sizes import Sizes
from streamadj.learn.state import Learner

ADJUSTS = True


@inlined
def predict(learner: Learner, sizes: Sizes) -> None:
    for y in range(sizes.classes):
        learner.proba[y] = learner.tracker.proba[y]


@inlined
def judge(learner: Learner, sizes: Sizes, h: int, out: Floats) -> None:
    heads.log_odds_at_mean_z(learner.heads, learner.priors, learner.grid.scores, sizes, h, out)


@inlined
def learn(learner: Learner, sizes: Sizes, example: Example) -> None:
    pass


@inlined
def word_score(learner: Learner, y: int) -> float:
    """a(x): what the words tell of y, whatever z is."""
    return float(learner.likelihood.a[y])
