"""What the loop works on: a `Stream` for each model, a `Batch` of records, and the `Work` that all share."""

from typing import Annotated

from streamadj.compiled import Floats, Integers, Many, State, Unsaved
from streamadj.limits import MAX_CLASSES, MAX_CONFOUNDERS, MAX_VALUES
from streamadj.model import Model, Scratch
from streamadj.runtime.ids import Ids
from streamadj.runtime.message import Message
from streamadj.runtime.trace import Trace
from streamadj.runtime.waiting import Log

LEARNING, HOLDING, DROPPING, SCORING, LIKELIHOODS = range(5)
"""What is done with a batch. HOLDING and DROPPING are pauses. The last two change nothing, and LIKELIHOODS gives those
of the classes and of the first confounder's values in place of the two predictions."""
SCORED, REPEATED, SKIPPED, JOINED, UNMATCHED = range(5)
"""What became of a record. The first two have a prediction. The last two have no text."""
FEATURES, NUMBERS, SUGGESTIONS = range(3)


class Counters(State):
    """The fields of `status.Counts`, which says what each means."""

    messages: int
    learned: int
    expired: int
    evicted: int
    early_labels: int
    repeated_labels: int
    overdue_labels: int
    unmatched_labels: int
    paused_labels: int
    retunes: int
    error_drifts: int
    repeats: int
    skipped_repeats: int
    corrections: int
    unlearned_corrections: int
    ambiguous_labels: int
    dropped_labels: int
    erased: int


class Stream(State):
    """One model, and all that the loop keeps of its records."""

    clock: int  # The latest time that any record had.
    arrived: int  # Messages, with the repeats.
    counts: Counters
    class_codes: Annotated[Integers, "i2", MAX_CLASSES]  # By index.
    class_places: Unsaved[Annotated[Integers, "i2", MAX_CLASSES]]  # By code: the index + 1, or 0 if there is none.
    mentions: Annotated[Integers, "i4", MAX_CLASSES]  # By code: how often it was suggested before it was a class.
    value_codes: Annotated[Integers, "u1", MAX_CONFOUNDERS, MAX_VALUES]
    value_places: Unsaved[Annotated[Integers, "u1", MAX_CONFOUNDERS, MAX_VALUES + 1]]
    ids: Ids
    log: Log
    model: Unsaved[Model]


class Batch(State):
    mode: int
    watermark: int  # Waiting messages expire by this time, where it is behind the clock.
    records: Annotated[Many[Message], "rows"]
    hashes: Annotated[Integers, "u4", 0]  # This and the next three hold the records' `Content`, end to end.
    values: Annotated[Floats, "f4", 0]
    vectors: Annotated[Floats, "f4", 0]
    suggestions: Annotated[Floats, "f4", 0]
    starts: Annotated[Integers, 3, 0]  # Where each record's FEATURES, NUMBERS and SUGGESTIONS start.
    streams: Annotated[list[Stream], 0]
    order: Annotated[Integers, "rows"]  # The rows of one stream after another.
    ends: Annotated[Integers, 0]  # Of each stream's rows in `order`.
    fates: Annotated[Integers, "i1", "rows"]
    classes: Annotated[Integers, "i2", "rows"]  # That the model knew when it predicted each.
    proba: Annotated[Floats, 0, 0]  # By row, and by the index of a class.
    plain: Annotated[Floats, 0, 0]


class Work(State):
    """The settings that the loop follows, its place in a batch, and room to compute in."""

    delay: int  # Microseconds for which a label that comes with its message is held back.
    horizon: int  # Microseconds for which a record waits.
    cap: int  # The most bytes that wait for one model.
    window: int
    skip_repeats: bool
    selects: bool  # Whether labels get selection weights.
    confounders: int
    sources: int

    stream: int  # Among the batch's.
    at: int  # In its order.
    row: int  # That is being taken, or comes next.
    caught_up: int  # The next position in the log to look at for labels that were held.
    wanted: int  # The size or the confounder for which the loop has asked Python to make room.

    ends_window: bool  # Whether the last message did.
    lesson: int  # What is to be learned before anything else happens; see `steps`.
    pupil: Annotated[Many[Message], 1]  # The message that it is learned from.
    pupil_row: int  # The row that has its content, or NONE if the log has.
    is_scored: bool  # Whether the scratch still holds its prediction.

    hashes: Annotated[Integers, "u4", "features"]  # Of a message that waited.
    values: Annotated[Floats, "f4", "features"]
    scratch: Scratch
    trace: Trace
