"""Finds the message of each label by its id, whatever the order of the rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import category_key
from streamadj.errors import StreamadjError
from streamadj.io.blocks import Notes
from streamadj.io.skipped import Skipped
from streamadj.labels.coders import krippendorff_alpha, majority, misspellings
from streamadj.labels.keys import Draw, strings
from streamadj.labels.reading import Entry, Sheet, read_entries
from streamadj.records.columns import Columns

_RETYPED = r"^'?0*(.+?)(?:\.0+)?$"
"""What is left of an id after a spreadsheet has taken it for a number, or has marked it as text."""
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d{15}0+")
_NO_LABEL = "{} has nothing in a column 'label' (--label names another)."


class Message(NamedTuple):
    """A message that some label may belong to. Its place is unique in the corpus."""

    place: int
    id: str | None
    key: int
    text: str | None
    model: str | None


@dataclass
class Joined:
    """The labels' messages by their places, and what became of the labels that found none."""

    files: Sequence[str]
    skipped: Skipped
    notes: Sequence[str]
    messages: dict[int, Message] = field(default_factory=dict)
    votes: dict[int, list[Entry]] = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)
    """The majority, where there is one."""
    draws: dict[int, Draw] = field(default_factory=dict)
    """Of the messages that `sample` drew, with a label or not. The earliest round counts."""
    drawn: set[Draw] = field(default_factory=set)
    """All draws in the files, also those of messages that are not in the corpus."""
    unmatched: list[Entry] = field(default_factory=list)
    ambiguous: list[Entry] = field(default_factory=list)

    @property
    def alpha(self) -> float | None:
        return krippendorff_alpha(self.answers())

    def disagreements(self) -> list[dict[str, Any]]:
        """A row for each message whose coders differ."""
        return [
            {
                "id": self.messages[place].id or votes[0].id,
                "text": self.messages[place].text,
                "majority": self.labels.get(place),
                "labels": "; ".join(f"{entry.label} ({entry.coder})" for entry in votes),
            }
            for place, votes in self.votes.items()
            if len(votes) > 1 and len({category_key(entry.label or "") for entry in votes}) > 1
        ]

    def account(self) -> list[str]:
        """What a user must know before any figure, in sentences."""
        drawn = len(self.draws.keys() & self.labels.keys())
        random = "" if not drawn else ", all drawn at random" if drawn == len(self.labels) else f", {drawn:,} at random"
        told = [f"{', '.join(self.files)} labelled {len(self.labels):,} messages{random}."]
        if several := sum(len(votes) > 1 for votes in self.votes.values()):
            alpha = "undefined, with one class" if self.alpha is None else f"{self.alpha:.2f}"
            ties = sum(map(bool, self.votes.values())) - len(self.labels)
            told.append(
                f"{several:,} were labelled more than once, and Krippendorff's alpha is {alpha}. The coders differ on "
                f"{len(self.disagreements()):,}. The majority counts, and ties are left out: {ties:,}."
                + " That lowers the shares of the classes that coders dispute, until a further coder decides."
                * (ties > 0)
            )
        return [*told, *self.problems()]

    def problems(self) -> Iterator[str]:
        if blank := sum(not votes for votes in self.votes.values()):
            yield f"Rows left blank: {blank:,}."
        yield from self.notes
        if self.unmatched:
            yield f"Labels that match no message: {len(self.unmatched):,}, {self._about_unmatched()}."
        if self.ambiguous:
            yield (
                f"Labels left out since several messages have their id: {len(self.ambiguous):,}, "
                f"such as {self.ambiguous[0].id!r}."
            )
        if self.skipped:
            place, reason = self.skipped.examples[0]
            yield f"Rows of labels that cannot be read: {len(self.skipped):,}, such as {place}: {reason}."
        yield from misspellings(Counter(label for answers in self.answers() for label in answers))

    def answers(self) -> Iterator[list[str]]:
        return ([entry.label or "" for entry in votes] for votes in self.votes.values())

    def _about_unmatched(self) -> str:
        first = self.unmatched[0]
        if first.address:
            return f"such as {first.id!r}. A sheet needs the files, --id and --text that it was drawn with"
        if rounded := next((entry.id for entry in self.unmatched if _ROUNDED.fullmatch(entry.id or "")), None):
            return f"such as {rounded!r}, which a spreadsheet has rounded. Save the ids as text"
        return f"such as {first.id!r}" if first.id else "such as one with no id"


class Labels:
    """The entries of some files. Give `candidates` every batch of the corpus, and `join` all that it returned."""

    def __init__(self, files: Mapping[str, Sequence[Entry]], skipped: Skipped, notes: Sequence[str] = ()) -> None:
        self.files, self.entries = [*files], [entry for entries in files.values() for entry in entries]
        blank = (name for name, entries in files.items() if not any(entry.label for entry in entries))
        self._skipped, self._notes = skipped, [*notes, *(_NO_LABEL.format(name) for name in blank)]
        self.keys = pa.array({entry.address.key for entry in self.entries if entry.address}, pa.uint64())
        self._ids = pa.array({_retyped(own.id) for own in self.entries if own.id and not own.address}, pa.string())

    @classmethod
    def read(cls, sheets: Sequence[Sheet], columns: Columns) -> Self:
        """A file that is given twice, under any name, counts once."""
        skipped, notes = Skipped(), Notes()
        unique = {sheet.resolve() if isinstance(sheet, Path) else at: (at, sheet) for at, sheet in enumerate(sheets, 1)}
        named = {str(sheet) if isinstance(sheet, Path) else f"frame {at}": sheet for at, sheet in unique.values()}
        return cls({name: read_entries(name, named[name], columns, skipped, notes) for name in named}, skipped, notes)

    def candidates(self, batch: pa.RecordBatch) -> list[Message]:
        """The messages that the labels may mean, from a batch that has the columns `key` and `place`."""
        wanted = pc.is_in(batch["key"], self.keys)
        if len(self._ids):
            ids = pc.replace_substring_regex(strings(batch, "id"), _RETYPED, r"\1")
            wanted = pc.or_(wanted, pc.is_in(ids, self._ids))
        found = batch.filter(wanted)
        return list(map(Message, *(strings(found, name).to_pylist() for name in Message._fields)))

    def join(self, candidates: Sequence[Message]) -> Joined:
        index: defaultdict[object, list[Message]] = defaultdict(list)
        for message in candidates:
            if message.id is None:
                index[message.key, message.place].append(message)
            elif any(other.model == message.model for other in index.get(message.key, ())):  # A repeat.
                continue
            else:
                index[message.id].append(message)
                index["retyped", _retyped(message.id)].append(message)
            index[message.key].append(message)
        joined = Joined(self.files, self._skipped, self._notes)
        joined.drawn = {entry.draw for entry in self.entries if entry.draw}
        texts = {_spaced(message.text) for message in candidates} - {""}
        for entry in self.entries:
            ways = (entry.address, entry.address.key) if entry.address else (entry.id, ("retyped", _retyped(entry.id)))
            found = next((index[way] for way in ways if way in index), [])
            if entry.model:
                found = [message for message in found if category_key(message.model or "") == category_key(entry.model)]
            if len(found) == 1 and (read := _spaced(entry.text)) in texts and read != _spaced(found[0].text):
                raise StreamadjError(
                    f"{entry.coder}: the row with the id {entry.id!r} has the text of one message and the 'draw' of "
                    "another, as when only some columns are sorted; put the rows together again"
                )
            if len(found) == 1:
                _enter(joined, found[0], entry)
            elif entry.label:
                (joined.ambiguous if found else joined.unmatched).append(entry)
        majorities = zip(joined.votes, map(majority, joined.answers()), strict=True)
        joined.labels = {place: label for place, label in majorities if label}
        return joined


def about_own_labels(count: int) -> list[str]:
    """A sentence on the corpus's labels beside those of the files, which may well be another model's answers."""
    told = f"The corpus has its own labels for {count:,} more messages, which count too (--label '' ignores them)."
    return [told] if count > 0 else []


def require_labels(joined: Joined) -> None:
    if not joined.labels:
        raise StreamadjError(" ".join([f"no message gets a label from {', '.join(joined.files)}.", *joined.problems()]))


def _enter(joined: Joined, message: Message, entry: Entry) -> None:
    joined.messages[message.place] = message
    joined.votes.setdefault(message.place, []).extend([entry] * bool(entry.label))
    if entry.draw and entry.draw[:2] <= joined.draws.get(message.place, entry.draw)[:2]:
        joined.draws[message.place] = entry.draw


def _spaced(text: str | None) -> str:
    return " ".join((text or "").split())


def _retyped(name: str | None) -> str:
    return re.sub(_RETYPED, r"\1", name or "")
