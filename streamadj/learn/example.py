"""What the learner is told about a label, and about how far the stream has come."""

from typing import Annotated

from streamadj.compiled import Integers, Record
from streamadj.limits import MAX_CONFOUNDERS

MISSING = -1
"""The value of a confounder that was not given."""


class Example(Record):
    """The label of the bag that was scored last. Classes and values count from 0, in the order they were learned."""

    y: int
    z: Annotated[Integers, MAX_CONFOUNDERS]
    weight: float  # `learner.learn` multiplies it by the selection weight.
    serial: int  # The message's place in the stream, from 1.
    guessed: bool  # Whether a class was predicted when the message came.
    hit: bool  # Whether that was y.
    plain_hit: bool  # The same for the plain head.
    audited: bool  # Whether the message was chosen for labelling at random.


class Progress(Record):
    messages: int  # Observed.
    labels: int  # Learned.
    newest_labelled: int  # The highest serial among those labels.
