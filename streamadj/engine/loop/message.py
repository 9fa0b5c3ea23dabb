"""A record as the hot loop sees it.

A category has two numbers. Its *code* counts the categories in the order of their first spelling in the records. Its
*index* counts them in the order in which they were first learned, so a label that is held back reveals nothing.
"""

from datetime import datetime
from typing import Annotated

import numpy as np

from streamadj.compiled import Integers, Record, Unsaved, inlined
from streamadj.limits import MAX_CONFOUNDERS, MAX_VALUES

NONE = -1
"""The code or index of no category."""
NO_TIME = int(np.iinfo(np.int64).min)
END_OF_TIME = int(np.iinfo(np.int64).max)
FIRST_TIME, LAST_TIME = (int(np.datetime64(time, "us").astype(np.int64)) for time in (datetime.min, datetime.max))
MICROSECONDS = 10**6

GONE, UNLABELLED, HELD, EARLY, LEARNED, PAUSED = range(6)
"""The states of a record in the log. HELD has a label that the delay holds back, and PAUSED one that a pause does.
EARLY is a label whose message has not come. LEARNED stays until its horizon only to teach the selection head."""

Code = Annotated[int, "i1"]


class Message(Record):
    """A record, in a batch or waiting. Its categories are codes."""

    key: int  # The hash of the id.
    time: int  # Microseconds since 1970: its own in a batch, and the clock's when it began to wait.
    serial: int  # Its place among the messages, from 1.
    start: Unsaved[int]  # Of its probabilities and text in the log's data.
    length: Annotated[int, "i4"]  # Bytes of text.
    copies: Annotated[int, "i4"]  # Further messages with this content that wait as one with it; see `single`.
    confidence: Annotated[float, "f4"]  # The probability of its guess; 0 if fewer than two classes were known.
    ask_probability: Annotated[float, "f4"]  # With which its label was asked for; 0 if it was not.
    z: Annotated[Integers, "i2", MAX_CONFOUNDERS]
    label: Code
    known: Annotated[int, "i1"]  # Classes, when it was scored.
    guess: Code  # The class that was predicted.
    plain_guess: Code  # That of the plain head.
    state: Annotated[int, "i1"]  # While it is in the log.
    has_text: bool  # False for a label that comes alone.
    holdout: bool  # Whether its author is held out.
    audited: bool  # Whether it was chosen for labelling at random.


class Indices(Record):
    """Between the codes and the indices of the classes, or of one confounder's values."""

    index_after: Annotated[Integers, "i2", MAX_VALUES]  # By code: the index + 1, so that 0 means not learned yet.
    code: Annotated[Integers, "i2", MAX_VALUES]  # By index.


@inlined
def index_of(indices: Indices, code: int) -> int:
    """NONE for no category, and for one that has not been learned."""
    return NONE if code == NONE else int(indices.index_after[code]) - 1


@inlined
def admit(indices: Indices, code: int, learned: int) -> bool:
    """Give a category the index after the `learned` ones if it has none, and say whether it did."""
    if code == NONE or indices.index_after[code]:
        return False
    indices.code[learned], indices.index_after[code] = code, learned + 1
    return True
