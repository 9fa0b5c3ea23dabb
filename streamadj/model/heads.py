"""A head turns a message into a likelihood for each outcome: each class, each value of a confounder, or being labelled.

scoreₖ = biasₖ + Σⱼ βⱼ·inputⱼₖ. The first input is the head's own word weights, and the others are other models' scores,
as in stacking. All outcomes share β, so a hundred labels are enough to learn it. The current log prior is added as a
fixed offset in training, so that the head models only the likelihood.
"""

from typing import Annotated

from streamadj.compiled import Floats, State, inlined, kernel
from streamadj.compiled.lanes import LANES, blocks, maximum, minimum, spread, total
from streamadj.model.distributions import PerOutcome, softmax
from streamadj.model.table import Scores

FIRST_MEMORY = 20.0
LONGEST_MEMORY = 2000.0
"""β and the biases rest on about the later half of the labels, since young inputs change fast, within these bounds."""
LONGEST_STEP = 0.5
"""Of β or a bias, so that one confident mistake or one heavy label cannot throw it far."""
STEPS_PER_MEMORY = 100
"""β takes a Newton step this many times within its memory,"""
SURPRISING = 0.5
"""and at once after a label whose probability was under this share of an even guess."""
SAMPLED = 500
"""To save time, the information about β is taken from about this many of the labels in its memory."""
PRECISION = 10.0
"""Of β's normal prior."""
FIRST_BETA = 0.5
"""Of the words."""


class Head(State):
    column: int  # Of the first outcome's word weights.
    inputs: int
    labels: int
    beta: Annotated[Floats, "inputs"]
    first_beta: Annotated[Floats, "inputs"]  # The mean of β's prior.
    information: Annotated[Floats, "inputs", "inputs"]  # The fading sum of the inputs' covariances, below the diagonal.
    pending: int  # Labels since β's last step.
    gradient: Annotated[Floats, "f4", "inputs", LANES]  # Theirs, not yet summed over the lanes.
    covariance: Annotated[Floats, "f4", "inputs", "inputs", LANES]
    bias: PerOutcome
    bias_information: PerOutcome


class HeadScratch(State):
    inputs: Annotated[Floats, "f4", "inputs", "outcomes"]
    likelihood: PerOutcome  # The softmax of the score.
    proba: PerOutcome  # The posterior that `learn` compares with the label.
    means: Annotated[Floats, "f4", "inputs"]  # Of each input under `proba`.
    system: Annotated[Floats, "inputs", "inputs"]  # The equations of a Newton step,
    step: Annotated[Floats, "inputs"]  # and their right side.


@inlined
def read_words(head: Head, out: HeadScratch, scores: Scores, outcomes: int) -> None:
    for k in blocks(outcomes):
        out.inputs[0, k] = scores.sums[k + head.column] * (k < outcomes)


@inlined
def copy_input(source: Floats, row: int, out: HeadScratch, j: int, outcomes: int) -> None:
    for k in blocks(outcomes):
        out.inputs[j, k] = source[row, k]


@kernel
def forget(head: Head, outcomes: int) -> None:
    """Start again from `first_beta`."""
    head.labels = head.pending = 0
    for k in blocks(outcomes):
        head.bias[k] = head.bias_information[k] = spread(0)
    for i in range(head.inputs):
        head.beta[i] = head.first_beta[i]
        for lanes in blocks(LANES):
            head.gradient[i, lanes] = spread(0)
            for j in range(head.inputs):
                head.information[i, j], head.covariance[i, j, lanes] = 0.0, spread(0)


@kernel
def evaluate(head: Head, out: HeadScratch, outcomes: int) -> None:
    """Set the likelihood from the inputs."""
    for k in blocks(outcomes):
        score = head.bias[k]
        for j in range(head.inputs):
            score += head.beta[j] * out.inputs[j, k]
        out.likelihood[k] = score
    softmax(out.likelihood, outcomes)


@kernel
def _newton_step(head: Head, room: HeadScratch, kept: float) -> None:
    """H ← kept·H + Cov(inputs); then solve (PRECISION·I + H)·Δβ = gradient − the prior's pull, by elimination."""
    system, step = room.system, room.step
    for i in range(head.inputs):
        for lanes in blocks(LANES):
            step[i] = total(head.gradient[i, lanes]) - (1 - kept) * PRECISION * (head.beta[i] - head.first_beta[i])
            head.gradient[i, lanes] = spread(0)
            for j in range(i + 1):
                head.information[i, j] = kept * head.information[i, j] + total(head.covariance[i, j, lanes])
                head.covariance[i, j, lanes] = spread(0)
                system[j, i] = head.information[i, j] + PRECISION * (i == j)
    for i in range(head.inputs):
        system[i, i] = 1 / max(system[i, i], PRECISION)  # No pivot is under it, but for rounding.
        for j in range(i + 1, head.inputs):
            factor = system[i, j] * system[i, i]
            step[j] -= factor * step[i]
            for k in range(j, head.inputs):
                system[j, k] -= factor * system[i, k]
    for i in range(head.inputs - 1, -1, -1):
        for j in range(i + 1, head.inputs):
            step[i] -= system[i, j] * step[j]
        step[i] *= system[i, i]
        head.beta[i] += min(max(step[i], -LONGEST_STEP), LONGEST_STEP)
    head.pending = 0


@inlined
def _add_covariance(head: Head, room: HeadScratch, outcomes: int, weight: float) -> None:
    """That of the inputs under `proba`, which is the label's information about β."""
    for i in range(head.inputs):
        mean = spread(0)
        for k in blocks(outcomes):
            mean += room.proba[k] * room.inputs[i, k]
        room.means[i] = total(mean)
        for j in range(i + 1):
            products = spread(0)
            for k in blocks(outcomes):
                products += room.proba[k] * (room.inputs[i, k] - room.means[i]) * (room.inputs[j, k] - room.means[j])
            for lanes in blocks(LANES):
                head.covariance[i, j, lanes] += weight * products


@kernel
def learn(
    head: Head, room: HeadScratch, scores: Scores, group: int, outcomes: int, outcome: int, weight: float
) -> None:
    """Update β and the biases from `proba`, and leave its errors for the table's step.

    The words thus learn only what the other inputs leave unexplained.
    """
    memory = min(FIRST_MEMORY + head.labels / 2, LONGEST_MEMORY)
    head.labels += 1
    head.pending += 1
    stride = 1 + int(memory) // SAMPLED
    if head.labels % stride == 0:
        _add_covariance(head, room, outcomes, stride * weight)
    for k in blocks(outcomes):
        proba = room.proba[k]
        error = weight * ((k == outcome) - proba)
        scores.errors[group, k + head.column] += error
        head.bias_information[k] = (1 - 1 / memory) * head.bias_information[k] + weight * proba * (1 - proba)
        head.bias[k] += minimum(maximum(error / (head.bias_information[k] + FIRST_MEMORY), -LONGEST_STEP), LONGEST_STEP)
        for lanes in blocks(LANES):
            for i in range(head.inputs):
                head.gradient[i, lanes] += error * room.inputs[i, k]
    if head.pending * STEPS_PER_MEMORY >= memory or room.proba[outcome] * outcomes < SURPRISING:
        _newton_step(head, room, 1 - head.pending / memory)
