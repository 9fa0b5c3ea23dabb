"""Scoring the requests that wait, together."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace

from streamadj.kafka.predict.answers import MAX_BYTES, MAX_RECORDS, Answer, Question, answer, error
from streamadj.kafka.predict.locate import Locate
from streamadj.records.columns import Columns

logger = logging.getLogger(__name__)


class Batcher:
    """Lives on the event loop."""

    def __init__(self, locate: Locate, columns: Callable[[], Columns]) -> None:
        self._locate, self._columns = locate, columns
        self._waiting: deque[tuple[Question, asyncio.Future[Answer]]] = deque()
        self._serving: asyncio.Task[None] | None = None

    def ask(self, question: Question) -> asyncio.Future[Answer]:
        self._waiting.append((question, answered := asyncio.get_running_loop().create_future()))
        if not self._serving or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return answered

    async def _serve(self) -> None:
        while self._waiting:
            await self._answer_some()
            if self._waiting:
                await asyncio.sleep(0.001)  # The journal's turn at the engine.

    async def _answer_some(self) -> None:
        """Take little more than one full request, which bounds how long the journal waits for the engine."""
        questions, futures, records, size = [], [], 0, 0
        while self._waiting and records < MAX_RECORDS and size < MAX_BYTES:
            question, future = self._waiting.popleft()
            questions.append(question)
            futures.append(future)
            records, size = records + len(question.records), size + sum(map(len, question.records))
        try:
            answers = await answer(questions, self._locate, _for_scoring(self._columns()))
        except Exception:  # No request may be left waiting, whatever went wrong.
            logger.exception("cannot answer %d requests", len(questions))
            answers = [error(500, "the request could not be scored: see the log")] * len(questions)
        for future, each in zip(futures, answers, strict=True):
            if not future.done():
                future.set_result(each)


@lru_cache(2)
def _for_scoring(columns: Columns) -> Columns:
    return replace(columns, label=None, confounders=(), author=None, audited=None, erase=None)
