"""What is kept of one model's trace: its latest messages and labels, and totals. Categories are codes."""

from typing import Annotated, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import Floats, Integers, Many, State, Unsaved, resize, zeros
from streamadj.limits import MAX_SUGGESTIONS
from streamadj.monitors.detector import Detector
from streamadj.monitors.selection import Selection
from streamadj.runtime.message import NO_TIME
from streamadj.runtime.trace import Step
from streamadj.settings import Settings
from streamadj.status import Event

RECENT = 1000
"""The messages that live shares and the estimated accuracy are of."""
REFERENCE = 4000
"""The labels that show what the text says of each class and value."""
FIRST_STEPS, FIRST_CATEGORIES = 320, 4
"""What a new monitor has room for."""

MODEL, PLAIN = range(2)


class Tally(State):
    """Predictions against their first labels. The first axis of all but `labels` is MODEL and PLAIN."""

    labels: Annotated[Floats, "classes"]
    guesses: Annotated[Floats, 2, "classes"]
    hits: Annotated[Floats, 2, "classes"]
    loss: Annotated[Floats, 2]  # The sum of log losses.
    disagreements: int  # Labels that only one of the two predicted.


class Association(State):
    """Of one confounder with the label."""

    values: int  # Above every code that was met.
    cells: Annotated[Floats, 2, 3, "values", "classes"]  # By holdout: the hits of MODEL and PLAIN, and the labels.
    by_labels: Detector
    by_text: Detector  # It counts the classes and values that the text leans to.
    text_since: int  # `Monitor.labels` when that last began.


class Monitor(State):
    messages: int
    labels: int
    recent: Unsaved[
        Annotated[Many[Step], "steps"]
    ]  # A ring of the last RECENT messages, with their labels once learned.
    labelled: Unsaved[Annotated[Many[Step], "steps"]]  # A ring of the last REFERENCE labels.
    classes: int  # Above every code that was met.
    learned: Annotated[Integers, "classes"]
    newest: int  # The highest serial that was learned from.
    labelled_until: int  # The latest time of those messages.
    last_label_at: int  # `messages` when the last label was learned.
    followers: Annotated[Integers, "classes"]  # Labels of messages that came after the label before theirs.
    changes: int  # Those of them that differ from that label.
    tallies: Annotated[list[Tally], 2]  # Of the authors who are learned from, and of those held out.
    sources: Annotated[Integers, MAX_SUGGESTIONS, 3]  # Where a source answered: its hits, the model's, and the labels.
    associations: Annotated[list[Association], "confounders"]
    selection: Selection


class Subject(Protocol):
    """What is watched: a model's monitor, and what gives its codes their names."""

    name: str
    monitor: Monitor
    events: list[Event]
    """The last few shifts, re-tunes and drifts."""

    def class_codes(self) -> Integers:
        """By index."""

    def spellings(self, m: int | None = None) -> list[str]:
        """By code, of the classes or of a confounder's values."""

    def v(self, m: int) -> float | None: ...


def new_monitor(settings: Settings) -> Monitor:
    sizes = {"steps": FIRST_STEPS, "classes": FIRST_CATEGORIES, "values": FIRST_CATEGORIES}
    monitor = Monitor(confounders=len(settings.names), **sizes)
    monitor.labelled_until = NO_TIME
    return monitor


def fit(monitor: Monitor, classes: int, values: list[int]) -> None:
    """Make room for so many codes."""
    if classes > len(monitor.learned):
        resize(monitor, classes=2 * classes)
    for association, count in zip(monitor.associations, values, strict=True):
        if count > association.cells.shape[2]:
            resize(association, values=count + count // 2)


def grow_rings(monitor: Monitor) -> None:
    for name, length, count in (("recent", RECENT, monitor.messages), ("labelled", REFERENCE, monitor.labels)):
        if count >= len(old := getattr(monitor, name)[:]) < length:
            ring = zeros(Step, length)
            ring[:][: len(old)] = old
            setattr(monitor, name, ring)


def latest(ring: Many[Step], count: int, most: int = REFERENCE) -> NDArray[Any]:
    """The last of the `count` steps that a ring was given, oldest first."""
    return np.asarray(ring[:].take(np.arange(max(count - min(most, len(ring)), 0), count) % len(ring)))
