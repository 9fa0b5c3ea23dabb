"""`plain`: p(y|x), ignoring z."""

from streamadj.compiled import inlined
from streamadj.learn.example import Example
from streamadj.learn.sizes import Sizes
from streamadj.learn.state import Learner

TRACKS = False


@inlined
def predict(learner: Learner, sizes: Sizes) -> None:
    for y in range(sizes.classes):
        learner.proba[y] = learner.plain[y]


@inlined
def learn(learner: Learner, sizes: Sizes, example: Example) -> None:
    pass
