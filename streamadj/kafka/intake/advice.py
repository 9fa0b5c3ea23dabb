"""Warnings in the log for input that is valid, and yet probably not what its producer meant."""

import logging
import math
import time

from streamadj.kafka.brokers.interface import Received
from streamadj.kafka.config import KEY, Config
from streamadj.kafka.intake.dead_letters import DeadLetter
from streamadj.kafka.intake.step import Step

REPEAT_AFTER = 600.0
"""The seconds before the same warning is given again."""
SAMPLE = 200
"""The fewest records of which "most" is said."""

logger = logging.getLogger(__name__)


class Advice:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._given: dict[str, float] = {}
        self._records = self._unmatched = 0

    def consider(self, step: Step, letters: list[DeadLetter]) -> None:
        for letter in {letter.kind: letter for letter in letters}.values():
            fields = "" if letter.fields is None else f". Its fields are {letter.fields!r}"
            topic = self._config.topic("dead-letters")
            self._warn(letter.kind, f"a record goes to {topic}: {letter.reason[:300]!r}{fields}")
        for record in map(step.taken.record, step.noted["ahead"][:1]):
            self._warn("ahead", f"the time at {_place(record)} is ahead of the others, and does not move the clock")
        for record in map(step.taken.record, step.noted["no_id"][:1]):
            hint = f". It has a key: if that is its id, start with --id {KEY}" if record.key else ""
            self._warn("no id", f"the message at {_place(record)} has no id, so it gets TOPIC:PARTITION:OFFSET{hint}")
        self._records += len(step)
        self._unmatched += len(step.noted["unmatched"])
        if self._records >= SAMPLE:
            if self._unmatched > self._records / 2:
                columns = self._config.columns
                self._warn(
                    "most unmatched",
                    f"{self._unmatched:,} of the last {self._records:,} records have no text and match no waiting "
                    f"message. Is the text in {columns.text!r}, and the id in {columns.id!r}?",
                )
            self._records = self._unmatched = 0

    def _warn(self, subject: str, text: str) -> None:
        if time.monotonic() - self._given.get(subject, -math.inf) >= REPEAT_AFTER:
            self._given[subject] = time.monotonic()
            logger.warning("%s", text)


def _place(record: Received) -> str:
    return f"offset {record.offset} of partition {record.partition} of {record.topic!r}"
