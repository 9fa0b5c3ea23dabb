"""Turns traces into events."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamadj.compiled import resize
from streamadj.monitors import alarms, following, state
from streamadj.monitors.following import Follower
from streamadj.monitors.outlook import Correlation, Outlook, iso_time, known, outlooks
from streamadj.monitors.state import FIRST_CATEGORIES, Monitor, Subject
from streamadj.runtime.trace import WINDOW, WINDOWS, Trace
from streamadj.settings import Settings
from streamadj.status import Event

REMEMBERED = 20
"""Of a model's shifts, re-tunes and drifts."""

Placed = tuple[int, Event]
"""An event, with the place of its step in the trace or of its row in the batch."""


class Watcher:
    """Serves all the monitors of an engine."""

    def __init__(self, settings: Settings) -> None:
        sizes = {"classes": FIRST_CATEGORIES + 1, "values": FIRST_CATEGORIES}
        self._follower = Follower(readings=WINDOWS + 1, confounders=max(len(settings.names), 1), **sizes)
        self._now, self._unfinished = Trace(steps=WINDOWS), list[tuple[Subject, int, list[Event]]]()
        self._subjects: Sequence[Subject] = ()
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        """The false alarms are shared out over both detectors of every confounder."""
        self._settings, follower = settings, self._follower
        follower.false_alarm_every = settings.false_alarm_every * 2 * len(settings.names)
        follower.max_weight = settings.max_weight * (settings.selection != "off")
        follower.ask_rate, follower.sources = settings.ask, len(settings.suggestions)

    def fit(self, monitor: Monitor) -> None:
        """Make room to read this monitor."""
        readings = self._follower.readings
        values = max([readings.tables.shape[1], *(own.cells.shape[2] for own in monitor.associations)])
        resize(readings, values=values, classes=max(readings.tables.shape[2], len(monitor.learned) + 1))

    def event(self, kind: str, subject: Subject, clock: int, messages: int, fields: dict[str, Any]) -> Event:
        model = {"model": subject.name} if self._settings.model_per else {}
        event = {"kind": kind, "time": iso_time(clock), "messages": messages, **model, **fields}
        if kind in ("shift", "retune", "drift"):
            subject.events[:] = [*subject.events[1 - REMEMBERED :], dict(event)]
        return event

    def follow(self, trace: Trace, subjects: Sequence[Subject]) -> list[Placed]:
        """Take in and empty a trace, whose streams are these subjects. Returns its events with their rows.

        Those of windows lack their estimates until `finish`, which must come before any call but this one.
        """
        if len(self._unfinished) + trace.windows > WINDOWS:
            self.finish()
        follower, steps, events = self._follower, trace.steps[: trace.count], []
        self._begin(trace, subjects)
        while need := following.follow(follower, trace):
            subject, clock = subjects[steps["stream"][follower.at]], steps["clock"][follower.at]
            if need == following.RINGS_FULL:
                state.grow_rings(subject.monitor)
                continue
            kind, found = "drift", [alarms.drift(subject.monitor)] if need == following.RESTART else []
            if need == following.ALARM:
                kind, found = "shift", list(alarms.shifts(subject, follower.readings, self._settings))
                self._clear(follower.readings.count - 1)
            events += [(follower.at, self.event(kind, subject, clock, subject.monitor.messages, f)) for f in found]
            follower.at += 1
        for at in follower.first_labels[: follower.new_classes].tolist():
            stream, clock, messages, label = (int(steps[name][at]) for name in ("stream", "clock", "messages", "label"))
            fields = {"label": subjects[stream].spellings()[label]}
            events.append((at, self.event("new_class", subjects[stream], clock, messages, fields)))
        events += self._windows(trace, subjects) if trace.windows else ()
        trace.count = trace.windows = 0
        return [(int(steps["row"][at]), event) for at, event in sorted(events, key=lambda placed: placed[0])]

    def _begin(self, trace: Trace, subjects: Sequence[Subject]) -> None:
        follower = self._follower
        follower.at = follower.new_classes = 0
        if subjects is not self._subjects:
            self._subjects, follower.monitors = subjects, [subject.monitor for subject in subjects]
        if len(follower.first_labels) < len(trace.steps):
            follower.first_labels = np.zeros(len(trace.steps), np.int64)

    def _clear(self, first: int) -> None:
        readings = self._follower.readings
        for array in (readings.totals[:], readings.pairs[:], readings.labels, readings.cells, readings.confusion):
            array[first : readings.count] = np.zeros((), array.dtype)
        readings.count = first

    def _windows(self, trace: Trace, subjects: Sequence[Subject]) -> Iterator[Placed]:
        """Begin the events of the trace's windows, with what may change before `finish`."""
        readings = self._follower.readings
        places = readings.totals["step"][len(self._unfinished) : readings.count]
        fields_of = (trace.steps[name][places].tolist() for name in ("stream", "clock", "serial", "classes"))
        for at, stream, clock, messages, classes, trust in zip(places.tolist(), *fields_of, trace.trust, strict=False):
            subject, events = subjects[stream], []
            for m, name in enumerate(self._settings.names or [None]):
                fields: dict[str, Any] = {"confounder": name} | dict.fromkeys(
                    ("r_of", "r_labels", "r_text", "v", "trust")
                )
                fields |= {} if name is None else {"v": subject.v(m), "trust": known(trust[m])}
                events.append(self.event("window", subject, clock, messages, fields))
                yield at, events[-1]
            self._unfinished.append((subject, classes, events))

    def finish(self) -> None:
        """Fill in the estimates of the window events so far. For many windows that takes little longer than for one."""
        if self._unfinished:
            subjects, classes, events = zip(*self._unfinished, strict=True)
            for own, outlook in zip(events, outlooks(self._follower.readings, subjects, classes), strict=True):
                for event, found in zip(own, outlook.correlations or [Correlation()], strict=True):
                    event.update(r_of=found.r_of and list(found.r_of), r_labels=found.r_labels, r_text=found.r_text)
                    event.update(outlook.as_fields())
            self._unfinished = []
            self._clear(0)

    def look(self, subjects: Sequence[Subject], clocks: Sequence[int]) -> list[Outlook]:
        """What a window of each would say now."""
        found, trace = list[Outlook](), self._now
        for first in range(0, len(subjects), WINDOWS):
            some, steps = subjects[first : first + WINDOWS], trace.steps[: len(subjects) - first]
            steps["kind"], steps["stream"], steps["clock"] = WINDOW, range(len(some)), clocks[first : first + WINDOWS]
            trace.count = len(some)
            self._begin(trace, some)
            following.follow(self._follower, trace)
            found += outlooks(self._follower.readings, some, [len(subject.class_codes()) for subject in some])
            self._clear(0)
        return found
