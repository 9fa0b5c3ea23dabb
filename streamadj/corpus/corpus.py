"""What every reader gives."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from streamadj.corpus.governments import Governments
from streamadj.io.skipped import Skipped


class Message(NamedTuple):
    id: str
    time: datetime
    day: date
    """The day that decides who governs: a sitting that runs past midnight keeps its date."""
    author: str | None
    party: str
    text: str
    extra: Mapping[str, str | bool | None] = {}
    member_party: str | None = None
    """Where ``party`` is a parliamentary group: the author's own party, by which governments may be listed."""

    @property
    def parties(self) -> list[str]:
        return [self.party, *filter(None, [self.member_party])]


class Skip(NamedTuple):
    """Something that was left out. The reason completes "left out 12 ..."."""

    reason: str
    example: str | None = None
    times: int = 1


def bad_rows(skipped: Skipped) -> Skip:
    return Skip(
        "rows that cannot be read", next((": ".join(example) for example in skipped.examples), None), len(skipped)
    )


@dataclass
class Corpus:
    files: list[Path]
    read: Callable[[Path], Iterable[Message | Skip]]
    governments: Governments
    extra: Mapping[str, pa.DataType] = field(default_factory=dict)
    """The columns of the messages' ``extra``."""
    drop_repeats: bool = False
    """Whether only the first is kept of an author's equal texts."""


@dataclass
class Tally:
    """What became of the messages."""

    parties: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    ungoverned: int = 0
    """Messages from a day for which no government is known."""

    def skip(self, skip: Skip) -> None:
        if skip.times:
            self.skipped[skip.reason] += skip.times
        if skip.example:
            self.examples.setdefault(skip.reason, skip.example)

    def omissions(self) -> list[str]:
        return [
            f"left out {count:,} {reason}" + (f", such as {self.examples[reason]}" if reason in self.examples else "")
            for reason, count in self.skipped.most_common()
        ]


def midnight(day: date) -> datetime:
    """The time given to a message that has only a date."""
    return datetime(day.year, day.month, day.day, tzinfo=UTC)
