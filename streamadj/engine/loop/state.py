"""The engine's parts, put together. Only the word weights and the log of waiting messages are arrays of their own."""

from typing import Annotated

from streamadj.compiled import Floats, Many, Record, Unsaved
from streamadj.engine.loop import waiting
from streamadj.engine.loop.message import NO_TIME, Indices, Message
from streamadj.engine.loop.settled import Settled
from streamadj.engine.watch import ties
from streamadj.engine.watch.asking import Asking
from streamadj.engine.watch.recent import Recent
from streamadj.engine.watch.signs import Signs
from streamadj.engine.watch.tallies import Tallies
from streamadj.engine.watch.ties import Ties
from streamadj.engine.watch.windows import Windows
from streamadj.features.bag import Bag, Reader
from streamadj.features.vocabulary import Vocabulary
from streamadj.learn import setup
from streamadj.learn.example import Example
from streamadj.learn.state import Learner
from streamadj.limits import MAX_CONFOUNDERS
from streamadj.settings import Settings


class Counters(Record):
    """The fields of `status.Counts`, which says what each means."""

    messages: int
    learned: int
    duplicates: int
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


class Reading(Record):
    """Room in which texts become bags."""

    pairs: bool  # The setting.
    bag: Bag  # Of the text that was scored last.
    reader: Reader


class Cursor(Record):
    """How far the hot loop is in a batch. It returns to Python in the middle of one when that has something to do."""

    row: int  # The next record.
    scored: int  # The next row of the predictions.
    caught_up: int  # The next position in the log to look at for labels that were held.
    attention: bool  # Whether an alarm, a re-tune or a full list of windows waits for Python.


class Model(Record):
    clock: int  # The stream's time: the latest that any record had.
    labelled_until: int  # The time of the newest message that was learned from.
    retune_at: int  # The count of labels at which v is re-tuned once more; 0 for never.
    legacy: bool  # Whether it reads text as models of format 1 did; see `Rules`.
    skip_repeats: Unsaved[bool]
    counts: Counters
    cursor: Unsaved[Cursor]
    example: Unsaved[Example]  # The label that is being learned.
    given: Unsaved[Message]  # The message that `single` is given.
    joined: Unsaved[Annotated[Many[Message], 1]]  # Its copy of a waiting message, with that label.
    classes: Indices
    values: Annotated[Many[Indices], MAX_CONFOUNDERS]
    windows: Windows
    learner: Learner
    tallies: Tallies
    ties: Ties
    recent: Recent
    signs: Signs
    asking: Asking
    vocabulary: Vocabulary
    waiting: waiting.Queue
    settled: Settled
    reading: Unsaved[Reading]


def configure(model: Model, settings: Settings) -> None:
    """Write the fields that follow from the settings."""
    model.reading.pairs, model.windows.every = settings.pairs, settings.window
    model.skip_repeats, model.asking.rate = settings.skip_repeats, settings.ask
    setup.configure(model.learner, settings)
    waiting.configure(model.waiting, settings)
    ties.configure(model.ties, settings)


def new_model(settings: Settings, weights: Floats) -> Model:
    """The state before the first record."""
    model = Model()
    configure(model, settings)
    model.clock = model.labelled_until = NO_TIME
    setup.start(model.learner, settings, weights)
    return model
