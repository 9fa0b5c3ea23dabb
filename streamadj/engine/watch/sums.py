"""The sums from which the shares of a set of messages are estimated. They take the same room however many there are.

A table has a row for each set and a column for each class's code. In the names, y is 1 for a message of the column's
class, f is the predicted probability of that, and w is an audited label's weight.
"""

from typing import Annotated, NamedTuple

from streamadj.compiled import Many, Record, inlined
from streamadj.engine.loop.message import Code

Single = Annotated[float, "f4"]


class Seen(Record):
    """What the estimates need of one message."""

    serial: int  # Its place among the messages, from 1.
    confidence: Single  # f of the predicted class.
    rest: Single  # f of each other class: an equal part of what is left.
    familiarity: Single
    asked: Single  # 1 / the probability with which a label was asked for, or 0 if none was.
    weight: Single  # w, or 0 unless it has an audited label.
    bin: Annotated[int, "i2"]
    guess: Code
    label: Code  # NONE until it comes.


class Totals(Record):
    messages: float
    rest: float  # Σ rest.
    audits: float  # Audited labels.
    unanswered: float  # Σ w of the asks that have no label.
    reference: float  # Labels behind the estimate from text.


class ClassSums(Record):
    labels: float
    lead: float  # Σ (confidence − rest) where the class was predicted. With `Totals.rest` it makes Σ f.
    wy: float  # This and the next five are over the audited labels.
    wf: float
    wwy: float
    wwf: float
    wwff: float
    wwyf: float
    text_share: float  # The estimate from text alone.
    text_variance: float  # 0 where there is no such estimate.
    usual_share: float  # Among the labels behind that estimate.


class Table(NamedTuple):
    totals: Many[Totals]
    sums: Many[ClassSums]
    columns: int
    """Those in use."""


@inlined
def add_message(table: Table, row: int, seen: Seen) -> None:
    totals = table.totals[row]
    totals.messages += 1
    totals.rest += seen.rest
    totals.unanswered += seen.asked
    if 0 <= seen.guess < table.columns:
        table.sums[row, seen.guess].lead += seen.confidence - seen.rest


@inlined
def add_label(table: Table, row: int, seen: Seen) -> None:
    if not 0 <= seen.label < table.columns:
        return
    table.sums[row, seen.label].labels += 1
    table.totals[row].unanswered -= seen.asked
    if seen.weight == 0:
        return
    table.totals[row].audits += 1
    w = 1.0 * seen.weight
    for column in range(table.columns):
        sums, y = table.sums[row, column], 1.0 * (column == seen.label)
        f = 1.0 * (seen.confidence if column == seen.guess else seen.rest)
        sums.wy += w * y
        sums.wf += w * f
        sums.wwy += w * w * y
        sums.wwf += w * w * f
        sums.wwff += w * w * f * f
        sums.wwyf += w * w * y * f
