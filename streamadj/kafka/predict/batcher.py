"""Scoring the requests that wait, together, at moments when the journal does not need the engine."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from streamadj.kafka.predict.answers import MAX_BYTES, MAX_RECORDS, Answer, Question, answer, error
from streamadj.kafka.state.replica import Replica
from streamadj.records.columns import Columns

NOT_READY = 503, error("not ready: the process is starting or recovering")
_RETRY_AFTER = 0.001

logger = logging.getLogger(__name__)


class Batcher:
    """Lives on the event loop. ``live`` gives the replica while the process is ready."""

    def __init__(self, live: Callable[[], Replica | None], columns: Columns) -> None:
        self._live = live
        self._columns = replace(columns, label=None, confounders=(), author=None, audited=None)  # None is used.
        self._waiting: deque[tuple[Question, asyncio.Future[Answer]]] = deque()

    def ask(self, question: Question) -> asyncio.Future[Answer]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._serve)
        self._waiting.append((question, answered := loop.create_future()))
        return answered

    def _serve(self) -> None:
        replica = self._live()
        if not replica:
            self._answer(None)
        elif replica.lock.acquire(blocking=False):  # Waiting for it would hold up refusals too.
            try:
                self._answer(replica)
            finally:
                replica.lock.release()
        if self._waiting:
            asyncio.get_running_loop().call_later(_RETRY_AFTER, self._serve)

    def _answer(self, replica: Replica | None) -> None:
        """Take little more than one full request, which bounds how long the journal waits for the engine."""
        questions, futures, records, size = [], [], 0, 0
        while self._waiting and records < MAX_RECORDS and size < MAX_BYTES:
            question, future = self._waiting.popleft()
            questions.append(question)
            futures.append(future)
            records, size = records + len(question.records), size + sum(map(len, question.records))
        answers = [NOT_READY] * len(questions)
        if replica and replica.engine:
            try:
                answers = answer(questions, replica.engine, self._columns, replica.position)
            except Exception:  # No request may be left waiting, whatever went wrong.
                logger.exception("cannot answer %d requests", len(questions))
                answers = [(500, error("the request could not be scored: see the log"))] * len(questions)
        for future, each in zip(futures, answers, strict=True):
            if not future.done():
                future.set_result(each)
