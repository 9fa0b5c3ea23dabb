"""`plain`: p(y|x), ignoring z."""

from streamadj.compiled import Floats, inlined
from streamadj.learn import heads
from streamadj.learn.example import Example
from streamadj.learn.sizes import Sizes
from streamadj.learn.state import Learner

ADJUSTS = False


@inlined
def predict(learner: Learner, sizes: Sizes) -> None:
    for y in range(sizes.classes):
        learner.proba[y] = learner.plain[y]


@inlined
def judge(learner: Learner, sizes: Sizes, h: int, out: Floats) -> None:
    heads.log_odds(learner.heads.label[h], learner.grid.scores, sizes.classes, out)


@inlined
def learn(learner: Learner, sizes: Sizes, example: Example) -> None:
    pass


@inlined
def word_score(learner: Learner, y: int) -> float:
    return float(learner.grid.scores[learner.heads.label[heads.PLAIN_HEAD].column[y]])
