"""What a process has done over all its sessions, and how it goes on after errors."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable

from streamadj.errors import StreamadjError
from streamadj.kafka.brokers.errors import BrokerError, Unreachable
from streamadj.monitoring import Monitor
from streamadj.monitoring.stats import ProcessStats, TaskStats
from streamadj.status import Event

MAX_BACKOFF = 5.0
MAX_ATTEMPTS, ATTEMPTS_WITHIN = 5, 600.0
"""So many errors that are not retriable, within so many seconds, end the daemon."""

logger = logging.getLogger(__name__)


class Tally:
    """Any thread may add to it."""

    def __init__(self, monitor: Monitor, on_event: Callable[[Event], object]) -> None:
        self.monitor, self._on_event = monitor, on_event
        self._lock, self._reporting = threading.Lock(), threading.Lock()
        self._counts, self._dead_letters = Counter[str](), Counter[str]()

    def add(self, dead_letters: Iterable[str] = (), **counts: int) -> None:
        """As in `ProcessStats`."""
        with self._lock:
            self._counts.update(counts)
            self._dead_letters.update(dead_letters)

    def report(self, events: Iterable[Event]) -> None:
        with self._reporting:  # The user's function need not be safe for threads.
            for event in events:
                self._on_event(event)

    def publish(self, tasks: Iterable[TaskStats], total_tasks: int, *, connected: bool) -> None:
        with self._lock:
            counts, dead_letters = dict(self._counts), dict(self._dead_letters)
            self.monitor.process = ProcessStats(tuple(tasks), total_tasks, connected, counts, dead_letters)


class Recoveries:
    """Paces the attempts of a session or of a task."""

    def __init__(self, tally: Tally, subject: str = "") -> None:
        self._tally, self._subject = tally, subject
        self._lasting: deque[float] = deque(maxlen=MAX_ATTEMPTS)
        self._backoff = 0.0

    def succeeded(self) -> None:
        self._backoff = 0.0

    def failed(self, error: BrokerError | Unreachable) -> float:
        """The seconds to wait. New clients cure some errors that the old could not retry, so each gets a few tries."""
        if isinstance(error, BrokerError) and not error.retriable:
            self._lasting.append(now := time.monotonic())
            if len(self._lasting) == MAX_ATTEMPTS and now - self._lasting[0] < ATTEMPTS_WITHIN:
                raise StreamadjError(f"giving up after {MAX_ATTEMPTS} attempts: {error}") from None
        logger.warning("%srecovering: %s", self._subject, error)
        self._tally.add(recoveries=1)
        wait, self._backoff = self._backoff, min(MAX_BACKOFF, 2 * self._backoff + 0.1)
        return wait
