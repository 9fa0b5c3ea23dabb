"""A head turns a text into a likelihood for each outcome: each class, each value of a confounder, or being labelled.

scoreₖ = biasₖ + Σⱼ βⱼ·inputⱼₖ. The first input is the head's own word weights, and the others are other models' scores.
All outcomes share β, so a hundred labels are enough to learn it. A head learns beside the prior of the time, and so its
score holds none: it speaks of the text alone.
"""

from typing import Annotated

from streamadj.compiled import Floats, Integers, Record, Unsaved, inlined
from streamadj.learn.fading import PerValue
from streamadj.learn.softmax import softmax
from streamadj.learn.table import Half
from streamadj.limits import MAX_VALUES

INPUTS = 4
WORDS, BAYES, TIED_BAYES, PLAIN_WORDS = range(INPUTS)
"""The inputs. `likelihood` says what the last two are, which only the adjusting heads have."""
FIRST_BETA = (1.0, 0.5, 0.0, 0.0)
"""The mean of β's prior, whose variance is 1."""

FIRST_MEMORY, LONGEST_MEMORY = 20.0, 2000.0
"""β and the biases rest on about the later half of the labels, since young inputs change fast, within these bounds."""
LONGEST_STEP = 0.5
"""Of β or a bias, so that one confident mistake or one heavy label cannot throw it far."""


class Head(Record):
    column: Annotated[Integers, MAX_VALUES]  # Of each outcome's word weights.
    labels: int  # Learned.
    beta: Annotated[Floats, INPUTS]
    information: Annotated[Floats, INPUTS, INPUTS]  # About β: the fading sum of its curvatures, below the diagonal.
    bias: PerValue
    bias_information: PerValue
    inputs: Unsaved[Annotated[Floats, MAX_VALUES, INPUTS]]  # For the scored bag.
    score: Unsaved[PerValue]
    likelihood: Unsaved[PerValue]  # The softmax of the score.
    proba: Unsaved[PerValue]  # The likelihood times a prior: what `learn` compares with the label.
    mean: Unsaved[Annotated[Floats, INPUTS]]  # Of each input under `proba`.
    system: Unsaved[Annotated[Floats, INPUTS, INPUTS + 1]]  # The equations of a Newton step.


@inlined
def evaluate(head: Head, half: Half, outcomes: int, inputs: int) -> None:
    """Set `score` and `likelihood`, once the inputs other than the words are set."""
    for k in range(outcomes):
        head.inputs[k, WORDS], score = half.sums[head.column[k]], head.bias[k]
        for j in range(inputs):
            score += head.beta[j] * head.inputs[k, j]
        head.score[k] = head.likelihood[k] = score
    softmax(head.likelihood, outcomes)


@inlined
def bounded(step: float) -> float:
    return min(max(step, -LONGEST_STEP), LONGEST_STEP)


@inlined
def _set_up_step(head: Head, outcomes: int, inputs: int, outcome: int, weight: float, kept: float) -> None:
    """H ← kept·H + Cov(inputs), and the equations (I + H)·Δβ = the outcome's inputs − their mean − the prior's pull."""
    for i in range(inputs):
        head.mean[i] = 0.0
        for k in range(outcomes):
            head.mean[i] += head.proba[k] * head.inputs[k, i]
        pull = (1 - kept) * (head.beta[i] - FIRST_BETA[i])
        head.system[i, inputs] = weight * (head.inputs[outcome, i] - head.mean[i]) - pull
        for j in range(i + 1):
            covariance = 0.0
            for k in range(outcomes):
                covariance += head.proba[k] * (head.inputs[k, i] - head.mean[i]) * (head.inputs[k, j] - head.mean[j])
            head.information[i, j] = kept * head.information[i, j] + weight * covariance
            head.system[j, i] = head.information[i, j] + (i == j)


@inlined
def _take_step(head: Head, inputs: int) -> None:
    """Solve the symmetric equations by elimination, above the diagonal. No pivot is under 1 but for rounding."""
    system = head.system
    for i in range(inputs):
        system[i, i] = 1 / max(system[i, i], 1.0)
        for j in range(i + 1, inputs):
            factor = system[i, j] * system[i, i]
            for k in range(j, inputs + 1):
                system[j, k] -= factor * system[i, k]
    for i in range(inputs - 1, -1, -1):
        for j in range(i + 1, inputs):
            system[i, inputs] -= system[i, j] * system[j, inputs]
        system[i, inputs] *= system[i, i]
        head.beta[i] += bounded(system[i, inputs])


@inlined
def learn(head: Head, half: Half, outcomes: int, inputs: int, outcome: int, weight: float) -> None:
    """Take a Newton step on β and on each bias, and leave the errors of `proba` for the word weights' step.

    The words thus learn only what the other inputs leave unexplained.
    """
    kept = 1 - 1 / min(FIRST_MEMORY + head.labels / 2, LONGEST_MEMORY)
    head.labels += 1
    _set_up_step(head, outcomes, inputs, outcome, weight, kept)
    _take_step(head, inputs)
    for k in range(outcomes):
        proba = head.proba[k]
        half.errors[head.column[k]] = error = weight * ((k == outcome) - proba)
        head.bias_information[k] = kept * head.bias_information[k] + weight * proba * (1 - proba)
        head.bias[k] += bounded(error / (head.bias_information[k] + FIRST_MEMORY))
