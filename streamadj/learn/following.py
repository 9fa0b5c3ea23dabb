"""Follows p(y) and each tie π(z|y) in the unlabelled text, by online EM, and says how far to believe the result.

EM takes any bias of the heads for a shift. So an estimate is believed only where it explains recent texts better than
the labels' does, by more than such a bias could: the allowance. That grows where labels are few, and where the words
have changed since them.
"""

import math

from streamadj.compiled import Floats, Record, Unsaved, inlined
from streamadj.learn.fading import Cells, Mean, PerClass, PerValue, mean_or
from streamadj.learn.likelihood import ConfounderLikelihood
from streamadj.learn.priors import Tie
from streamadj.learn.softmax import normalise

TEXT_MEMORY = 50.0
"""Messages that make up an estimate."""
SHRINK = 0.1
"""How far it is drawn toward the labels' p(y), or toward independence, so that it does not feed on itself."""
REPORTED_MEMORY, REPORTED_SHRINK = 300.0, 0.005
"""The same for the steadier estimate that gives r_text."""
FIRST_BIAS_MEMORY, LONGEST_BIAS_MEMORY = 2000.0, 50_000.0
"""The bias of that estimate's posteriors is measured on about the later half of the labels, within these bounds."""
GAIN_MEMORY = 100.0
"""Messages over which an estimate's gain is measured, and messages and labels over which their familiarity is."""
EMPTY = 1e-3
"""The weight of the labels' shares in an estimate, so that a cell can come back from nothing."""

SHARES_ALLOWANCE, TIE_ALLOWANCE = 0.06, 0.01
"""In nats a message, with many labels and familiar words. A bias moves p(y) at once, and the tie only by its square."""
SHARES_PER_NOVELTY, TIE_PER_NOVELTY = 4.0, 0.5
"""What novelty adds to each."""
SHARES_PER_PARAMETER, TIE_PER_PARAMETER = 20.0, 10.0
"""What each free share adds, over the number of labels that tell of it."""
WHOLLY = 1.5
"""The gain, in allowances, from which an estimate is believed wholly. Belief begins at 1."""


class Familiarity(Record):
    """How much of a text is in features that were learned before it."""

    of_messages: Mean
    of_labels: Mean


class SharesByText(Record):
    counts: PerClass  # The fading mean of the posteriors.
    gain: float  # The fading mean of log p(x) under these shares, less that under the labels'.
    shares: Unsaved[PerClass]


class TieByText(Record):
    cells: Cells  # The fading mean of the posteriors.
    reported: Cells  # The same over a longer time, less the bias.
    bias: Cells  # The fading mean of how far a labelled text's posterior was above its true cell.
    gain: float
    conditional: Unsaved[Cells]  # π(z|y) of one of those tables.
    margin: Unsaved[PerValue]  # And its p(z).
    growth: Unsaved[PerValue]  # That p(z) over the labels'.
    evidence: Unsaved[PerClass]  # Σ_z B(z)·π(z|y), with the π of `cells`.
    believed: Unsaved[PerClass]  # Between that and the labels' evidence.


@inlined
def novelty(familiarity: Familiarity) -> float:
    """How far recent messages differ from the labelled ones in familiarity, from 0 to 1.

    A model from an older file has none measured on labels, until more come.
    """
    usual = mean_or(familiarity.of_labels, mean_or(familiarity.of_messages, 1.0))
    return min(abs(mean_or(familiarity.of_messages, usual) / usual - 1), 1.0) if usual > 0 else 1.0


@inlined
def shares_allowance(familiarity: Familiarity, classes: int, labels: int) -> float:
    per_label = SHARES_PER_PARAMETER * (classes - 1)
    return SHARES_ALLOWANCE + SHARES_PER_NOVELTY * novelty(familiarity) + per_label / (labels + 1)


@inlined
def tie_allowance(familiarity: Familiarity, tie: Tie, values: int, classes: int) -> float:
    """Only labels that z does not give away tell the words of y from those of z.

    The first free share counts as a half, since it leaves EM little room to fit noise.
    """
    per_label = TIE_PER_PARAMETER * ((classes - 1) * (values - 1) - 0.5)
    return TIE_ALLOWANCE + TIE_PER_NOVELTY * novelty(familiarity) + per_label / (tie.exceptions + 1)


@inlined
def belief(gain: float, allowance: float) -> float:
    return min(max((gain / allowance - 1) / (WHOLLY - 1), 0.0), 1.0)


@inlined
def estimate_shares(own: SharesByText, labelled: Floats, classes: int) -> None:
    for y in range(classes):
        own.shares[y] = own.counts[y] + EMPTY * labelled[y]
    normalise(own.shares, classes)
    for y in range(classes):
        own.shares[y] += SHRINK * (labelled[y] - own.shares[y])


@inlined
def follow_shares(own: SharesByText, likelihood: Floats, labelled: Floats, classes: int) -> None:
    """Score the estimate by a text, and take an EM step."""
    by_text = by_labels = 0.0
    for y in range(classes):
        by_text += likelihood[y] * own.shares[y]
        by_labels += likelihood[y] * labelled[y]
    own.gain += (math.log(by_text / by_labels) - own.gain) * (1 / GAIN_MEMORY)
    for y in range(classes):
        own.counts[y] += (likelihood[y] * own.shares[y] / by_text - own.counts[y]) * (1 / TEXT_MEMORY)


@inlined
def _condition(own: TieByText, cells: Floats, pz: Floats, shrink: float, values: int, classes: int) -> None:
    """π(z|y) = (1 − shrink)·T(z|y) + shrink·T(z), of a table T."""
    for z in range(values):
        own.margin[z] = EMPTY * pz[z]
        for y in range(classes):
            own.margin[z] += cells[z, y]
    normalise(own.margin, values)
    for y in range(classes):
        of_class = EMPTY
        for z in range(values):
            of_class += cells[z, y]
        for z in range(values):
            own.conditional[z, y] = (cells[z, y] + EMPTY * pz[z]) * ((1 - shrink) / of_class) + shrink * own.margin[z]


@inlined
def estimate_tie(own: TieByText, tie: Tie, likelihood: Floats, values: int, classes: int) -> None:
    """Set `evidence` for a text whose likelihood in each value is given."""
    _condition(own, own.cells, tie.pz, SHRINK, values, classes)
    for y in range(classes):
        evidence = 0.0
        for z in range(values):
            evidence += likelihood[z] * own.conditional[z, y]
        own.evidence[y] = evidence


@inlined
def _score_tie(own: TieByText, tie: Tie, a: Floats, b: Floats, shares: Floats, values: int, classes: int) -> None:
    """The labels' π is first scaled to the text's p(z), or a change of p(z) alone would count as a gain."""
    for z in range(values):
        labelled = 0.0
        for y in range(classes):
            labelled += tie.conditional[z, y] * shares[y]
        own.growth[z] = own.margin[z] / labelled
    by_text = by_labels = 0.0
    for y in range(classes):
        evidence = total = 0.0
        for z in range(values):
            evidence += own.growth[z] * tie.conditional[z, y] * b[z]
            total += own.growth[z] * tie.conditional[z, y]
        by_text += a[y] * shares[y] * own.evidence[y]
        by_labels += a[y] * shares[y] * evidence / total
    own.gain += (math.log(by_text / by_labels) - own.gain) * (1 / GAIN_MEMORY)


@inlined
def _em_step(
    own: TieByText, cells: Floats, a: Floats, b: Floats, shares: Floats, memory: float, values: int, classes: int
) -> None:
    """T ← T + (p(y,z|x) − T) / memory, with the prior p(y)·π(z|y)."""
    total = 0.0
    for z in range(values):
        for y in range(classes):
            total += own.conditional[z, y] * (a[y] * shares[y] * b[z])
    for z in range(values):
        for y in range(classes):
            posterior = own.conditional[z, y] * (a[y] * shares[y] * b[z]) * (1 / total)
            cells[z, y] += (posterior - cells[z, y]) * (1 / memory)


@inlined
def follow_tie(
    own: TieByText, tie: Tie, a: Floats, b: Floats, shares: Floats, free: Floats, values: int, classes: int
) -> None:
    """Score the estimate by a text whose likelihood is a(y)·b(z), and take an EM step. It follows `estimate_tie`.

    `shares` is the p(y) in use. `free` is the text's own, so that a change of p(y) is not taken for one of the tie.
    """
    _score_tie(own, tie, a, b, shares, values, classes)
    _em_step(own, own.cells, a, b, free, TEXT_MEMORY, values, classes)


@inlined
def follow_reported(own: TieByText, tie: Tie, a: Floats, b: Floats, shares: Floats, values: int, classes: int) -> None:
    """Take an EM step on the steadier estimate, with the posterior less its bias."""
    _condition(own, own.reported, tie.pz, REPORTED_SHRINK, values, classes)
    _em_step(own, own.reported, a, b, shares, REPORTED_MEMORY, values, classes)
    for z in range(values):
        for y in range(classes):
            own.reported[z, y] = max(own.reported[z, y] - own.bias[z, y] * (1 / REPORTED_MEMORY), 0.0)


@inlined
def measure_bias(
    own: TieByText,
    tie: Tie,
    likelihood: ConfounderLikelihood,
    proba: Floats,
    true: tuple[int, int],
    weight: float,
    values: int,
    classes: int,
) -> None:
    """Set a labelled text's posterior, whose p(y|x) is `proba`, against its true cell.

    EM multiplies a bias by as much as the text leaves unsaid, so even a small one must be taken out.
    """
    memory = min(FIRST_BIAS_MEMORY + likelihood.head.labels / 2, LONGEST_BIAS_MEMORY)
    step, b = min(weight / memory, 1.0), likelihood.head.likelihood
    for y in range(classes):
        without = proba[y] / likelihood.evidence[y]
        for z in range(values):
            own.bias[z, y] += step * (without * tie.conditional[z, y] * b[z] - own.bias[z, y])
    own.bias[true[0], true[1]] -= step
