"""What `window` and `drift` events are made from, written down in the hot loop so that it need not stop for them."""

import math
from typing import Annotated

from streamadj.compiled import Many, Record, Unsaved, inlined, kernel
from streamadj.drift.error_rate import GROUP
from streamadj.engine.watch import ties as watching
from streamadj.engine.watch.recent import Reading
from streamadj.engine.watch.ties import TieReading, Ties
from streamadj.learn import fading
from streamadj.learn.example import Example
from streamadj.learn.fading import Mean, mean_or
from streamadj.learn.state import Learner

ACCURACY_MEMORY = 500.0
WINDOWS, ERROR_GROUPS = 256, 1024
"""How many of each are written down before Python must collect them."""


class Window(Record):
    """The fields of a `window` event. NaN stands for "not known"."""

    clock: int
    messages: int
    confounder: int
    accuracy: float
    plain_accuracy: float
    tie: TieReading


class ErrorGroup(Record):
    """GROUP labels, which the error rate's detector takes as one value."""

    clock: int  # When the last of them came.
    messages: int
    errors: float  # The weight of those that were predicted wrongly.


class Windows(Record):
    every: Unsaved[int]  # Messages between two windows.
    accuracy: Mean  # Over recent labels.
    plain_accuracy: Mean
    group_errors: float  # Of the group that is being filled.
    group_labels: int
    window_count: Unsaved[int]  # Written down and not yet collected.
    reading_count: Unsaved[int]
    group_count: Unsaved[int]
    windows: Unsaved[Annotated[Many[Window], WINDOWS]]
    readings: Unsaved[Annotated[Many[Reading], WINDOWS]]  # One for the windows of each moment.
    groups: Unsaved[Annotated[Many[ErrorGroup], ERROR_GROUPS]]


@kernel
def note_window(own: Windows, ties: Ties, learner: Learner, clock: int, messages: int) -> bool:
    """Add a window for each confounder, or one if there is none. Says whether they must be collected now."""
    added = max(learner.dimensions.confounders, 1)
    for m in range(added):
        window = own.windows[own.window_count]
        window.clock, window.messages, window.confounder = clock, messages, m
        window.accuracy, window.plain_accuracy = mean_or(own.accuracy, math.nan), mean_or(own.plain_accuracy, math.nan)
        watching.read(ties, learner, m, window.tie)
        own.window_count += 1
    return own.window_count + added > WINDOWS


@inlined
def note_label(own: Windows, example: Example, clock: int, messages: int) -> bool:
    """Count whether the label was predicted. Says whether the groups must be collected now."""
    if not example.guessed:
        return False
    fading.add(own.accuracy, 1.0 * example.hit, example.weight, ACCURACY_MEMORY)
    fading.add(own.plain_accuracy, 1.0 * example.plain_hit, example.weight, ACCURACY_MEMORY)
    own.group_errors += 0.0 if example.hit else example.weight
    own.group_labels += 1
    if own.group_labels == GROUP:
        group = own.groups[own.group_count]
        group.clock, group.messages, group.errors = clock, messages, own.group_errors
        own.group_errors, own.group_labels = 0.0, 0
        own.group_count += 1
    return own.group_count == ERROR_GROUPS
