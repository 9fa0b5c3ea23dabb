"""Takes each step of a trace into its model's monitor. This much must run for every message, so it is compiled."""

import math
from typing import Annotated

from streamadj.compiled import Integers, State, entry, inlined
from streamadj.monitors import detector, readings, selection
from streamadj.monitors.readings import Readings
from streamadj.monitors.state import MODEL, PLAIN, RECENT, REFERENCE, Monitor
from streamadj.runtime import trace as kinds
from streamadj.runtime.message import NO_VALUE, NONE
from streamadj.runtime.trace import Step, Trace

DONE, RINGS_FULL, ALARM, RESTART = range(4)
"""Why `follow` returns to Python."""
LEAST_PROBABILITY = 1e-6
"""Log loss is cut here, since a class that was not yet known had a probability of 0."""
LABELS_BEFORE_TEXT = 200
"""With fewer, what the text leans to changes too fast to watch."""


class Follower(State):
    """The settings that the monitors follow, and their place in a trace."""

    false_alarm_every: float  # For one detector.
    ask_rate: float
    max_weight: float  # 0 unless labels get selection weights.
    sources: int
    at: int
    monitors: Annotated[list[Monitor], 0]  # Of the trace's streams.
    readings: Readings
    new_classes: int
    first_labels: Annotated[Integers, "steps"]  # The steps that brought those.


@inlined
def _message(follower: Follower, monitor: Monitor, step: Step) -> bool:
    monitor.recent[monitor.messages % RECENT] = step
    kept, raised = monitor.recent[monitor.messages % RECENT], False
    kept.label, kept.author, kept.text = NONE, 0, 0
    monitor.messages += 1
    monitor.classes = max(monitor.classes, step.leaning + 1)
    for m in range(len(monitor.associations) if monitor.labels >= LABELS_BEFORE_TEXT else 0):
        own, every, room = monitor.associations[m], follower.false_alarm_every, follower.readings.tables
        if step.leaning != NONE and step.z_leaning[m] != NO_VALUE:
            own.by_text.half[0, step.z_leaning[m], step.leaning] += 1
            raised |= detector.advance(own.by_text, own.values, monitor.classes, every, room)
    return raised


@inlined
def _outcome(follower: Follower, monitor: Monitor, step: Step) -> None:
    y, group = step.label, 1 * step.holdout
    tally, hit, plain_hit = monitor.tallies[group], step.guess == y, step.plain_guess == y
    tally.labels[y] += 1
    tally.disagreements += hit != plain_hit
    for which, guess, chance in ((MODEL, step.guess, step.chance), (PLAIN, step.plain_guess, step.plain_chance)):
        tally.guesses[which, guess] += 1
        tally.hits[which, y] += guess == y
        tally.loss[which] -= math.log(max(chance, LEAST_PROBABILITY))
    for m in range(len(monitor.associations)):
        for i, count in enumerate((hit, plain_hit, step.z[m] != NO_VALUE)):
            if step.z[m] != NO_VALUE:
                monitor.associations[m].cells[group, i, step.z[m], y] += count
    for source in range(0 if step.holdout else follower.sources):
        for i, count in enumerate((step.suggested[source] == y, hit, y != NONE)):
            monitor.sources[source, i] += count and step.suggested[source] != NONE


@inlined
def _label(follower: Follower, monitor: Monitor, step: Step) -> bool:
    y, raised, message = step.label, False, monitor.recent[max(step.serial - 1, 0) % len(monitor.recent)]
    if step.serial and message.serial == step.serial:
        message.label, message.audited = y, step.audited
    if monitor.labels and step.serial > monitor.last_label_at:
        monitor.followers[y] += 1
        monitor.changes += monitor.labelled[(monitor.labels - 1) % REFERENCE].label != y
    monitor.labelled[monitor.labels % REFERENCE] = step
    monitor.labels, monitor.last_label_at = monitor.labels + 1, monitor.messages
    monitor.newest, monitor.classes = max(monitor.newest, step.serial), max(monitor.classes, y + 1, step.leaning + 1)
    monitor.labelled_until = max(monitor.labelled_until, step.time) if step.serial else monitor.labelled_until
    follower.first_labels[follower.new_classes] = follower.at
    follower.new_classes += not monitor.learned[y]
    monitor.learned[y] += 1
    if follower.max_weight and step.guess != NONE:
        selection.note_label(monitor.selection, step, follower.max_weight)
    for m in range(len(monitor.associations)):
        own, every, room = monitor.associations[m], follower.false_alarm_every, follower.readings.tables
        if step.z[m] != NO_VALUE:
            own.values = max(own.values, step.z[m] + 1)
            own.by_labels.half[0, step.z[m], y] += step.weight
            raised |= detector.advance(own.by_labels, own.values, monitor.classes, every, room)
    return raised


@entry
def follow(follower: Follower, trace: Trace) -> int:
    """Go on until the trace is DONE, or until Python must see to the monitor of the current step.

    A window is read. So is the monitor of a step that raises an ALARM.
    """
    while follower.at < trace.count:
        step, raised = trace.steps[follower.at], False
        monitor = follower.monitors[step.stream]
        is_full = (
            monitor.messages >= len(monitor.recent) < RECENT or monitor.labels >= len(monitor.labelled) < REFERENCE
        )
        if is_full and step.kind != kinds.WINDOW:
            return RINGS_FULL
        if step.kind == kinds.MESSAGE:
            raised = _message(follower, monitor, step)
        elif step.kind == kinds.OUTCOME:
            _outcome(follower, monitor, step)
        elif step.kind == kinds.LABEL:
            raised = _label(follower, monitor, step)
        elif step.kind == kinds.SELECTION:
            selection.note_message(monitor.selection, step, follower.max_weight)
        elif step.kind == kinds.RESTART:
            return RESTART
        if raised or step.kind == kinds.WINDOW:
            readings.read(monitor, step.clock, follower.ask_rate, follower.readings).step = follower.at
        if raised:
            return ALARM
        follower.at += 1
    return DONE
