"""How far the latest labels have tilted the score of every text toward some class.

Each step on the word weights also moves the frequent words, and so all scores at once. That lean swings by a few tenths
of a log-odds within a few hundred labels. It hardly changes accuracy. But a model keeps its last lean when labels stop,
and an estimate of shares would read that as a change in the messages.
"""

from typing import Annotated

from streamadj.compiled import Floats, Record, inlined
from streamadj.learn.example import Example
from streamadj.learn.fading import PerClass
from streamadj.learn.heads import PLAIN_WORDS, WORDS
from streamadj.learn.learner import class_head
from streamadj.learn.state import Learner
from streamadj.learn.table import ADJUSTED, PLAIN
from streamadj.limits import MAX_CLASSES

MEMORY = 30_000.0
"""The usual lean is the mean over about the later half of the labels, and at most this many."""


class Lean(Record):
    words: Annotated[Floats, 2, MAX_CLASSES]  # The mean text's score by the words of each half of the table.
    usual: PerClass
    labels: int
    features: float  # The sum over those labels.


@inlined
def _now(own: Lean, learner: Learner, y: int) -> float:
    beta, plain = class_head(learner).beta, own.words[PLAIN, y]
    return float(
        beta[WORDS] * own.words[ADJUSTED, y] + beta[PLAIN_WORDS] * plain if learner.adjusts else beta[WORDS] * plain
    )


@inlined
def steady_score(own: Lean, learner: Learner, y: int) -> float:
    """The scored text's score in a class, at the usual lean. The head's bias follows bursts too, and is left out."""
    head = class_head(learner)
    return float(head.score[y] - head.bias[y] - _now(own, learner, y) + own.usual[y])


@inlined
def note_step(own: Lean, learner: Learner, example: Example, features: int) -> None:
    """Add what the step for a label did to the mean text. Its values are this text's, scaled to the mean length."""
    own.labels += 1
    own.features += features
    scale, halves = example.weight * (features * own.labels / own.features) ** 0.5, learner.table.halves
    for y in range(learner.dimensions.classes):
        own.words[PLAIN, y] += scale * halves[PLAIN].reach * ((y == example.y) - learner.head.proba[y])
        if learner.adjusts:
            own.words[ADJUSTED, y] += scale * halves[ADJUSTED].reach * ((y == example.y) - class_head(learner).proba[y])
        own.usual[y] += (_now(own, learner, y) - own.usual[y]) / min(1 + own.labels / 2, MEMORY)
