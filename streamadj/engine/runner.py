"""Drives the loop, sees to what it returns for, and hands its trace to the monitors."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamadj.compiled import specialised, zeros
from streamadj.engine.tenant import Tenant
from streamadj.model import retuning, setup
from streamadj.monitors import state as monitors
from streamadj.monitors.state import FIRST_CATEGORIES
from streamadj.monitors.watcher import Placed, Watcher
from streamadj.runtime import ids, loop, steps, waiting
from streamadj.runtime.message import MICROSECONDS, NONE
from streamadj.runtime.state import Batch, Work
from streamadj.runtime.trace import OUTCOME, Step
from streamadj.settings import Settings
from streamadj.status import Event

FEWEST_STEPS, MOST_STEPS = 1 << 9, 1 << 15
"""In the trace."""
NEVER = 1 << 62
"""The length of a window while no events are wanted."""


@cache
def _loop() -> Callable[[Work, Batch, int], int]:
    return specialised(loop.run, Work(), Batch(), 0)


class Runner:
    """Serves all the models of an engine."""

    def __init__(self, settings: Settings) -> None:
        self.work, self.watcher = Work(steps=FEWEST_STEPS), Watcher(settings)
        self.work.scratch, self.work.row = setup.new_scratch(settings), NONE
        self._traced, self._is_shielded = list[Tenant](), False
        self._events: list[Placed] | None = None
        self._outcomes: list[NDArray[Any]] = []
        self.keeps_outcomes = False
        self._vector_length = self.longest = 0
        """The features of the longest text that there is room for."""
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        work, self._settings = self.work, settings
        work.delay, work.horizon = round(settings.label_delay * MICROSECONDS), round(settings.horizon * MICROSECONDS)
        work.cap, work.window, work.skip_repeats = int(settings.waiting_mb * 2**20), NEVER, settings.skip_repeats
        work.selects = settings.selection != "off"
        work.confounders, work.sources = len(settings.names), len(settings.suggestions)
        self.watcher.configure(settings)

    def fit(self, tenant: Tenant) -> None:
        """Make room to run this model, with the categories that it has codes for. That is quick where there is."""
        if (sizes := [*map(len, tenant.all_spellings)]) != tenant.monitored:
            tenant.monitored = sizes
            if max(sizes) > FIRST_CATEGORIES:
                monitors.fit(tenant.monitor, sizes[-1], sizes[:-1])
                self.watcher.fit(tenant.monitor)
        if tenant.vector_length > self._vector_length:
            self.adopt(tenant)

    def adopt(self, tenant: Tenant) -> None:
        """Make room for a model that is not as empty as one that was adopted before, or has other settings."""
        self._vector_length = max(self._vector_length, tenant.vector_length)
        setup.fit(self.work.scratch, tenant.model, self.longest)
        self.watcher.fit(tenant.monitor)
        self.fit_text(tenant, int(tenant.stream.log.messages["features"].max(initial=1)))

    def fit_text(self, tenant: Tenant, features: int) -> None:
        """Make room for a text with so many features."""
        if features > self.longest:
            self.longest = 1 << features.bit_length()
            self.work.hashes, self.work.values = np.zeros(self.longest, np.uint32), np.zeros(self.longest, np.float32)
            setup.fit(self.work.scratch, tenant.model, self.longest)

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Put off Ctrl-C, which would leave a model half changed."""
        is_exposed = not self._is_shielded and threading.current_thread() is threading.main_thread()
        if not is_exposed or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        caught: list[int] = []
        signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
        self._is_shielded = True
        try:
            yield
        finally:
            self._is_shielded = False
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if caught:
            raise KeyboardInterrupt

    def run(self, batch: Batch, mode: int, tenants: list[Tenant]) -> tuple[list[Event], list[NDArray[Any]]]:
        """Take a batch, whose streams are these tenants'. Returns its events in order, and its OUTCOME steps."""
        self.settle()
        if (length := min(loop.STEPS_IN_A_TURN * len(batch.order), MOST_STEPS)) > len(self.work.trace.steps):
            self.work.trace.steps = zeros(Step, min(2 * length, MOST_STEPS))
        self._events, self._outcomes = events, outcomes = list[Placed](), list[NDArray[Any]]()
        self.work.window = self._settings.window
        self.step(batch, mode, tenants)
        self.settle()
        self.watcher.finish()
        self.work.window = NEVER
        self._events, self._outcomes = None, []
        if len(tenants) > 1:
            events.sort(key=lambda placed: placed[0])
        return [event for _, event in events], outcomes

    def step(self, batch: Batch, mode: int, tenants: list[Tenant]) -> None:
        """Take a batch whose events are not wanted. The monitors lag until `settle`: call that before other tenants."""
        self._traced = tenants
        try:
            while need := _loop()(self.work, batch, mode):
                with self.uninterrupted():
                    self._see_to(need, tenants[self.work.stream])
        except BaseException:  # The rest of the batch is given up.
            self.work.stream = self.work.at = self.work.lesson = self.work.ends_window = False
            raise

    def settle(self) -> None:
        """Bring the monitors up to date."""
        if count := self.work.trace.count:
            if self._events is not None and self.keeps_outcomes:
                taken = self.work.trace.steps[:count]
                self._outcomes.append(taken.take(np.flatnonzero(taken["kind"] == OUTCOME)))
            with self.uninterrupted():
                self._note(self.watcher.follow(self.work.trace, self._traced))

    def _note(self, events: list[Placed]) -> None:
        if self._events is not None:
            self._events += events

    def _see_to(self, need: int, tenant: Tenant) -> None:
        work, model, stream = self.work, tenant.model, tenant.stream
        if need == steps.IDS_FULL:
            ids.make_room(stream.ids)
        elif need == steps.LOG_FULL:
            waiting.make_room(stream.log, stream.ids, work.wanted)
        elif need == steps.TABLE_FULL:
            setup.make_room(model, work.wanted)
        elif need in (steps.CLASSES_FULL, steps.VALUES_FULL):
            values = {work.wanted: model.confounders[work.wanted].values + 1} if need == steps.VALUES_FULL else {}
            setup.make_room(model, classes=model.classes + (not values), values=values)
            setup.fit(work.scratch, model, self.longest)
        else:
            self.settle()
            for fields in retuning.retune(model, self._settings) if need == steps.RETUNE else ():
                stream.counts.retunes += 1
                event = self.watcher.event("retune", tenant, stream.clock, stream.counts.messages, fields)
                self._note([(work.row, event)])
