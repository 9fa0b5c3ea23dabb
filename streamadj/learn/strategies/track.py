"""`track`: the prediction with today's p(y,z), which `learn.track` follows."""

from streamadj.compiled import inlined
from streamadj.learn.example import Example
from streamadj.learn.sizes import Sizes
from streamadj.learn.state import Learner

TRACKS = True


@inlined
def predict(learner: Learner, sizes: Sizes) -> None:
    for y in range(sizes.classes):
        learner.proba[y] = learner.tracker.proba[y]


@inlined
def learn(learner: Learner, sizes: Sizes, example: Example) -> None:
    pass
