"""Committing one turn on a thread while the next is fetched and computed."""

import time
from collections import Counter
from concurrent.futures import Future, wait
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamadj.kafka.brokers.commit import Committer, Transaction
from streamadj.kafka.brokers.threads import worker
from streamadj.kafka.roles.learner import Learner
from streamadj.kafka.roles.tally import Tally
from streamadj.kafka.state.replica import Replica
from streamadj.status import Event


class _Sent(NamedTuple):
    """A turn on its way, with what is to be reported once it has arrived."""

    ends: Future[dict[str, int]]
    predictions: int
    dead_letters: list[str]
    counts: Counter[str]
    events: list[Event]


class Outbox:
    """Turns are committed in order, and none is begun before the last has succeeded.

    The engine can be a turn ahead of a commit that fails. That is safe, as every failure drops the engine.
    """

    def __init__(self, committer: Committer, replica: Replica, tally: Tally) -> None:
        self._committer, self._replica, self._tally = committer, replica, tally
        self._sent: _Sent | None = None
        self._worker = worker()
        self.last_used = time.monotonic()

    def close(self) -> None:
        self._worker.shutdown()
        self._committer.close()

    def send(self, transaction: Transaction, arrivals: NDArray[np.int64], learner: Learner | None) -> None:
        """``arrivals`` are the timestamps of the messages whose predictions it holds."""
        self.finish()
        ends = self._worker.submit(self._commit, transaction, arrivals)
        if learner:
            kinds = [letter.kind for letter in learner.dead_letters]
            self._sent = _Sent(ends, len(arrivals), kinds, learner.counts, learner.events)
        else:
            self._sent = _Sent(ends, len(arrivals), [], Counter(), [])
        self.last_used = time.monotonic()

    def wait(self) -> None:
        """Until the commit under way has ended, well or not. Safe on any thread."""
        if sent := self._sent:
            wait([sent.ends])

    def finish(self) -> None:
        """Wait for the commit under way, and raise if it failed."""
        if not (sent := self._sent):
            return
        ends, tally = sent.ends.result(), self._tally
        self._sent = None
        self._replica.offset = ends.get("state", self._replica.offset)
        tally.commits += 1
        tally.predictions += sent.predictions
        tally.dead_letters.update(sent.dead_letters)
        tally.intake.update(sent.counts)
        for event in sent.events:
            tally.on_event(event)

    def _commit(self, transaction: Transaction, arrivals: NDArray[np.int64]) -> dict[str, int]:
        ends = self._committer.commit(transaction)
        self._tally.monitor.observe_latency(time.time() - arrivals / 1000)
        if transaction.trim_to:
            self._replica.log.trim(transaction.trim_to)
        return ends
