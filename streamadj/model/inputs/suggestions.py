"""Another model's answer: a probability q for each class, or one class with probability 1.

It gives two inputs. The first takes the source to mean what it says with probability ρ, its reliability, and otherwise
to guess. The second is what its mistakes tell beyond that, from a confusion matrix (Dawid and Skene, "Maximum
Likelihood Estimation of Observer Error-Rates Using the EM Algorithm", 1979). Both forget, so that they follow a source
that changes.
"""

from typing import Annotated

from streamadj.compiled import Floats, State, kernel
from streamadj.compiled.lanes import blocks, log, spread
from streamadj.model.distributions import MISSING, Mean, PerClass, PerOutcome, add, argmax, flushed

FIRST_BETAS = 1.0, 0.5
FIRST_RELIABILITY = 0.7
PRIOR_LABELS = 10.0
"""The weight of that reliability, and of the mistakes that a reliability implies, in labels."""
MEMORY = 200.0
"""Labels over which the reliability fades, and an outcome's own labels over which its row of the matrix does."""


class Source(State):
    reliable: Mean  # The posterior probability that the source meant its answer.
    answers: PerClass  # How often it named each class first.
    answered: float


class Confusion(State):
    counts: Annotated[Floats, "f4", "outcomes", "classes"]  # By the class that the source named first.
    labels: PerOutcome


@kernel
def reliability(source: Source) -> float:
    return (source.reliable.total + PRIOR_LABELS * FIRST_RELIABILITY) / (source.reliable.weight + PRIOR_LABELS)


@kernel
def score(
    source: Source,
    confusion: Confusion,
    chances: Floats,
    j: int,
    classes: int,
    outcomes: int,
    of_label: bool,
    out: Floats,
    row: int,
) -> None:
    """Write log(ρ·qₖ + (1 − ρ)/K), and the log of how much more often than expected outcome k has had this answer.

    `classes` is 0 where the answer is missing. A confounder gets only the second, against the answer's overall share.
    """
    for block in blocks(outcomes):
        out[row, block] = out[row + 1, block] = spread(0)
    if not classes:
        return
    answer, rho = argmax(chances[j], classes), reliability(source)
    if not source.answered and chances[j, answer] < 1:  # Until a label comes, probabilities stand as they are.
        rho = 1 - 1e-6
    guess, usual = (1 - rho) / classes, (source.answers[answer] + 1) / (source.answered + classes)
    for k in range(outcomes):
        expected = rho * (k == answer) + guess if of_label else usual
        out[row + 1, k] = (confusion.counts[k, answer] / expected + PRIOR_LABELS) / (
            confusion.labels[k] + PRIOR_LABELS
        ) - 1
    for block in blocks(outcomes):
        out[row + 1, block] = log(1 + out[row + 1, block])
    for block in blocks(outcomes if of_label else 0):
        out[row, block] = log(1 + chances[j, block] * (block < classes) * (rho / guess))


@kernel
def learn_confusion(confusion: Confusion, chances: Floats, j: int, classes: int, outcome: int, weight: float) -> None:
    if outcome != MISSING:
        answer, kept = argmax(chances[j], classes), 1 - 1 / MEMORY
        confusion.labels[outcome] = kept * confusion.labels[outcome] + weight
        for k in blocks(classes):
            confusion.counts[outcome, k] = flushed(kept * confusion.counts[outcome, k]) + weight * (k == answer)


@kernel
def learn_source(source: Source, chances: Floats, j: int, classes: int, y: int, weight: float) -> None:
    """Take a step of online EM on the reliability."""
    answer, rho, kept = argmax(chances[j], classes), reliability(source), 1 - 1 / MEMORY
    meant = rho * chances[j, y]
    add(source.reliable, meant / (meant + (1 - rho) / classes), weight, MEMORY)
    source.answered = kept * source.answered + weight
    for k in blocks(classes):
        source.answers[k] = flushed(kept * source.answers[k]) + weight * (k == answer)
