"""What the warnings are read from, where no other part counts it."""

from typing import Annotated

from streamadj.compiled import Floats, Integers, Record, inlined, kernel
from streamadj.learn import fading
from streamadj.learn.example import Example
from streamadj.learn.fading import Mean, PerClass

LEAD_MEMORY = 2000.0
LEAST_UNEXPECTED = 30
"""Labels outside the largest class, before anything is said about what gives the label away."""
FEW_EXCEPTIONS, FEW_EXCEPTIONS_SHARE = 50, 0.05
"""Labels that go against the confounder: too few to learn from, and too few of those outside the largest class."""
LABELS_PER_VALUE = 5
"""With fewer, a confounder of many values would give the label away by chance."""


class Signs(Record):
    last_label: Annotated[int, "i2"]  # The index + 1 of the last class that was learned, or 0.
    last_label_at: int  # The count of messages then.
    followers: PerClass  # Labels of messages that were predicted after the label before theirs was learned.
    changes: float  # Those of them that were of another class than that one.
    lead: Mean  # 1 where only the model was right, −1 where only the plain head was.
    disagreement: Mean  # 1 where only one of them was.


@inlined
def note_label(own: Signs, example: Example, messages: int) -> None:
    if own.last_label and example.serial > own.last_label_at:
        own.followers[example.y] += 1
        own.changes += own.last_label != example.y + 1
    own.last_label, own.last_label_at = example.y + 1, messages
    if example.guessed:
        fading.add(own.lead, 1.0 * example.hit - example.plain_hit, 1.0, LEAD_MEMORY)
        fading.add(own.disagreement, 1.0 * (example.hit != example.plain_hit), 1.0, LEAD_MEMORY)


@kernel
def is_inseparable(cells: Floats, value_codes: Integers, class_codes: Integers) -> bool:
    """Whether the confounder's value has (almost) always given the class away, in these counts of labels by code."""
    total = largest_class = explained = 0.0
    for y in class_codes:
        of_class = 0.0
        for z in value_codes:
            of_class += cells[z, y]
        total, largest_class = total + of_class, max(largest_class, of_class)
    for z in value_codes:
        most = 0.0
        for y in class_codes:
            most = max(most, cells[z, y])
        explained += most
    unexpected = total - largest_class
    enough = unexpected >= LEAST_UNEXPECTED and total >= LABELS_PER_VALUE * len(value_codes)
    exceptions = total - explained
    at_most = exceptions + 2 * exceptions**0.5  # A short stream may have few by luck.
    return enough and exceptions < FEW_EXCEPTIONS and at_most < FEW_EXCEPTIONS_SHARE * unexpected
