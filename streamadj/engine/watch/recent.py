"""The recent messages, from which live shares and the estimated accuracy are read."""

from typing import Annotated

from streamadj.compiled import Integers, Many, Record, Unsaved, inlined, kernel
from streamadj.engine.loop.message import NONE, Message
from streamadj.engine.watch import evidence, mixture, sums
from streamadj.engine.watch.lean import Lean
from streamadj.engine.watch.mixture import Fit, Reference, Sample
from streamadj.engine.watch.sums import ClassSums, Seen, Table, Totals
from streamadj.learn.example import Example
from streamadj.learn.state import Learner
from streamadj.limits import MAX_CLASSES

RECENT = 1000
"""Messages."""
OF_CLASSES, OF_HITS = range(2)
RIGHT, WRONG = range(2)
"""Accuracy is estimated as the share of the first of these two classes."""

HIT_VARIANCE = 0.2
"""Of whether one prediction is right."""
FIRST_GAP_VARIANCE = 0.1
GAP_DRIFT = 3e-8
"""The variance by which the gap between accuracy and confidence is taken to move with each message."""
SELECTION_VARIANCE = 0.03**2
"""Of that gap between messages that get labels and those that do not."""


class Gap(Record):
    """Accuracy less confidence, followed by a Kalman filter."""

    mean: float
    precision: float  # 1 / its variance, at the newest labelled message. 0 before the first label.
    serial: int  # Of that message.


class Reading(Record):
    """The sums of the recent messages at one moment. The rows are OF_CLASSES and OF_HITS."""

    totals: Annotated[Many[Totals], 2]
    sums: Annotated[Many[ClassSums], 2, MAX_CLASSES]
    classes: int  # That had been learned.
    label_age: int  # Messages since the newest labelled one, or -1 if there is none.
    label_age_microseconds: int  # The same in stream time.


class Recent(Record):
    messages: Annotated[Many[Seen], RECENT]  # Each at its serial modulo RECENT.
    answers: Unsaved[Annotated[Many[Seen], RECENT]]  # The last messages whose label came, for `streamadj.shares`.
    answered: Unsaved[int]  # How many have been written there.
    gap: Gap
    lean: Lean
    reference: Reference
    fit: Fit  # Of the last window, from which the next one's starts.
    sample: Unsaved[Sample]
    learning: Unsaved[Seen]  # The text whose label is being learned, as the learner scored it just before.
    outcome: Unsaved[Seen]  # A message with RIGHT or WRONG as its label.


@inlined
def _describe(seen: Seen, message: Message) -> None:
    seen.serial, seen.guess, seen.label, seen.weight = message.serial, message.guess, NONE, 0.0
    seen.confidence, seen.rest = message.confidence, (1 - message.confidence) / max(message.known - 1, 1)
    seen.asked = 1 / message.ask_probability if message.ask_probability > 0 else 0.0


@inlined
def _label(seen: Seen, message: Message, ask_rate: float) -> None:
    """Audits that were not asked for all weigh the same, and beside asked ones as much as those usually do."""
    seen.label = message.label
    seen.weight = seen.asked if seen.asked else message.audited / (ask_rate if ask_rate else 1.0)


@inlined
def note_text(seen: Seen, learner: Learner, lean: Lean) -> None:
    seen.bin, seen.familiarity = evidence.bin_of(learner, lean), evidence.familiarity(learner)


@inlined
def note_message(own: Recent, learner: Learner, message: Message) -> None:
    seen = own.messages[message.serial % RECENT]
    _describe(seen, message)
    note_text(seen, learner, own.lean)


@inlined
def note_answer(own: Recent, message: Message, ask_rate: float) -> None:
    """A label has come, though it may never be learned."""
    seen = own.answers[own.answered % RECENT]
    _describe(seen, message)
    _label(seen, message, ask_rate)
    own.answered += 1


@inlined
def _gap_variance(gap: Gap, serial: int) -> float:
    return 1 / gap.precision + GAP_DRIFT * max(serial - gap.serial, 0) if gap.precision > 0 else FIRST_GAP_VARIANCE


@kernel
def note_label(own: Recent, learner: Learner, message: Message, example: Example, ask_rate: float) -> None:
    """A label has been learned."""
    if own.messages[message.serial % RECENT].serial == message.serial:
        _label(own.messages[message.serial % RECENT], message, ask_rate)
    if message.confidence > 0:
        gap, precision = own.gap, example.weight / HIT_VARIANCE
        gap.precision, gap.serial = 1 / _gap_variance(gap, message.serial) + precision, max(gap.serial, message.serial)
        gap.mean += (example.hit - message.confidence - gap.mean) * precision / gap.precision
    if own.learning.bin != evidence.NO_BIN:
        group = evidence.group_of(learner, example)
        mixture.add_label(own.reference, learner.dimensions.classes, example, group, own.learning)


@kernel
def write_text_estimate(
    reference: Reference, fit: Fit, blind: bool, class_codes: Integers, table: Table, row: int
) -> None:
    """`blind` says that a shift would not show in the text, which then rules out no share."""
    table.totals[row].reference = reference.serial.weight
    for y in range(len(class_codes)):
        of_class = table.sums[row, class_codes[y]]
        of_class.text_share, of_class.text_variance = fit.share[y], 1.0 if blind else fit.variance[y]
        of_class.usual_share = fit.usual[y]


@kernel
def read_shares(own: Recent, class_codes: Integers, blind: bool, steps: int, fit: Fit, out: Reading) -> None:
    """Fill an empty reading with the sums of the recent messages, and their estimate from text."""
    columns = 0
    for code in class_codes:
        columns = max(columns, code + 1)
    table, row, out.classes = Table(out.totals, out.sums, columns), OF_CLASSES, len(class_codes)
    sample, classes, unlabelled = own.sample, len(class_codes), 0
    sample.size = sample.familiarity = sample.serial = 0.0
    for g in range(evidence.GROUPS):
        for b in range(classes * evidence.LEVELS):
            sample.bins[g, b] = 0.0
    for place in range(RECENT):
        seen = own.messages[place]
        if seen.serial:
            sums.add_message(table, row, seen)
            sums.add_label(table, row, seen)
            mixture.add_message(sample, seen)
            unlabelled += seen.label == NONE
    if unlabelled and mixture.estimate(own.reference, classes, sample, steps, fit):
        write_text_estimate(own.reference, fit, blind, class_codes, table, row)


@kernel
def read_accuracy(own: Recent, messages: int, blind: bool, out: Reading) -> None:
    """Fill an empty reading with the sums of right and wrong predictions, and the mean confidence plus the gap.

    Where the text is `blind` to a shift, that estimate needs labels among the recent messages.
    """
    table, row, outcome, confidence, labels = Table(out.totals, out.sums, 2), OF_HITS, own.outcome, 0.0, 0
    for place in range(RECENT):
        seen = own.messages[place]
        if seen.confidence > 0:
            outcome.guess, outcome.confidence, outcome.rest = RIGHT, seen.confidence, 1 - seen.confidence
            outcome.asked, outcome.weight = seen.asked, seen.weight
            outcome.label = NONE if seen.label == NONE else RIGHT if seen.label == seen.guess else WRONG
            sums.add_message(table, row, outcome)
            sums.add_label(table, row, outcome)
            confidence, labels = confidence + seen.confidence, labels + (seen.label != NONE)
    size = table.totals[row].messages
    if not size or not own.gap.precision or (blind and labels < mixture.FEW_LABELS):
        return
    accuracy = min(max(confidence / size + own.gap.mean, 0.0), 1.0)
    variance = _gap_variance(own.gap, messages) + HIT_VARIANCE / size + SELECTION_VARIANCE * (1 - labels / size)
    for column in (RIGHT, WRONG):
        of_outcome = table.sums[row, column]
        of_outcome.text_share = of_outcome.usual_share = accuracy if column == RIGHT else 1 - accuracy
        of_outcome.text_variance = variance
