"""A finished corpus, set aside on disk so that it can be gone through again in little memory."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from datetime import datetime
from typing import IO, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from streamadj.engine import category_key
from streamadj.engine.categories import Categories
from streamadj.errors import StreamadjError
from streamadj.estimates.intervals import Array, index_in
from streamadj.io.spool import Spool
from streamadj.labels.joining import Joined, Labels
from streamadj.labels.keys import strings, with_keys
from streamadj.records.batch import CONFOUNDER
from streamadj.records.columns import Columns, fold
from streamadj.shares.periods import Periods

COLUMNS = ("period", "class", "messages", "labels", "share", "low", "high", "basis")
"""Of the table of shares. Those of the groups come after the first."""
_KEYS_AT_ONCE = 1 << 20
_NO_PERIOD = np.iinfo(np.int64).min


class Cell(NamedTuple):
    """The messages of one period and one group. The period is None without periods, and for messages with no time."""

    period: datetime | None
    group: tuple[str | None, ...]

    def order(self) -> tuple[object, ...]:
        """For sorting: whatever is missing comes last."""
        return (self.period is None, self.period), [(value is None, category_key(value or "")) for value in self.group]


def with_groups(columns: Columns, by: Sequence[str], periods: Periods | None) -> Columns:
    """The columns, with those of the groups read as confounders are."""
    for name in filter(None, (columns.model_per, *by)):
        if name in COLUMNS:
            raise StreamadjError(f"cannot group by {name!r}: the table of shares has a column of that name; rename it")
    for name in by:
        if fold(name) in map(fold, ("", columns.label or "", *columns.texts)):
            raise StreamadjError(f"cannot group by {name!r}: name a column other than the label and the text")
    if periods and not columns.time:
        raise StreamadjError("periods need the column of times")
    return msgspec.structs.replace(columns, confounders=tuple(dict.fromkeys([*columns.confounders, *by])))


def codes_of(categories: Categories, spellings: pa.Array) -> Array:
    """New categories are added. A missing one is -1."""
    encoded = spellings.dictionary_encode(null_encoding="encode")
    codes = np.array([categories.code(spelling or "") for spelling in encoded.dictionary.to_pylist()], np.int64)
    return np.asarray(codes[encoded.indices.to_numpy()])


class Corpus(AbstractContextManager["Corpus"]):
    """The messages, each with a `key`, a `place` and its `cell`. One that is repeated, by id and text, counts once.

    The batches have the columns of `with_groups`. With `model_per`, a message's tenant is the first part of its group.
    """

    def __init__(self, periods: Periods | None, by: Sequence[str] = (), model_per: str | None = None) -> None:
        parts = {model_per: "model"} if model_per else {}
        parts |= {name: CONFOUNDER + name for name in by if name != model_per}
        self.periods, self.by, self.tenants, self._parts = periods, tuple(parts), bool(model_per), [*parts.values()]
        self.cells: list[Cell] = []
        self.cells_of: defaultdict[str | None, list[int]] = defaultdict(list)
        """By tenant, or under None alone."""
        self.late_labels: list[pa.RecordBatch] = []
        self.repeats = 0
        self.labelled_repeats: list[pa.RecordBatch] = []
        """Each has the `place` of its first copy, to which it gives its label."""
        self._spool, self._size = Spool(), 0
        self._pieces: defaultdict[str | None, list[int]] = defaultdict(list)  # Of the spool, by tenant.
        self._groups = [Categories(sys.maxsize) for _ in parts]
        self._codes: dict[tuple[int, ...], int] = {}

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def read(self, batches: Iterable[tuple[pa.RecordBatch, pa.Array]]) -> None:
        """Take all the records, each batch with its rows' places."""
        with tempfile.TemporaryFile() as keys:
            for batch, places in batches:
                if batch["text"].null_count:
                    self.late_labels.append(batch.filter(batch["text"].is_null()))
                if len(batch := with_keys(batch, places)):
                    keys.write(self._keys(batch)[np.asarray(strings(batch, "id").is_valid())].tobytes())
                    self._set_aside(batch)
            repeated, self.repeats = _repeated(keys)
        if not self.cells:
            raise StreamadjError("there are no messages to count: no row has a text (--text names its column)")
        if self.repeats:
            self._drop_repeats(repeated)

    def batches(self, *models: str | None) -> Iterator[pa.RecordBatch]:
        """Those of some models, or else of all."""
        pieces = sorted(piece for model in models or self._pieces for piece in self._pieces[model])
        return filter(len, (self._spool[piece] for piece in pieces))

    def join(self, labels: Labels) -> Joined:
        return labels.join([message for batch in self.batches() for message in labels.candidates(batch)])

    def _keys(self, batch: pa.RecordBatch) -> Array:
        """Two tenants' messages are never repeats of each other."""
        tenants = codes_of(self._groups[0], strings(batch, "model")).astype(np.uint64) if self.tenants else 0
        return np.asarray(np.asarray(batch["key"]) + tenants)

    def _drop_repeats(self, repeated: Array) -> None:
        """Set the messages aside anew, with only the first of those that have each of the `repeated` keys."""
        firsts, whole, self._spool = np.full(len(repeated), -1), self._spool, Spool()
        with closing(whole):
            for batch in whole:
                which, places = index_in(self._keys(batch), repeated), np.array(batch["place"])
                copies = np.flatnonzero(which >= 0)
                unseen = copies[firsts[which[copies]] < 0]
                keys, first = np.unique(which[unseen], return_index=True)
                firsts[keys] = places[unseen[first]]
                places[copies] = firsts[which[copies]]
                is_first = places == np.asarray(batch["place"])
                self._spool.add(batch.filter(is_first))
                again = batch.drop_columns(["text", "place"]).append_column("place", pa.array(places)).filter(~is_first)
                self.labelled_repeats.append(again.filter(strings(again, "label").is_valid()))

    def _set_aside(self, batch: pa.RecordBatch) -> None:
        starts = np.full(len(batch), _NO_PERIOD)
        if self.periods and "time" in batch.schema.names:
            timed = np.asarray(batch["time"].is_valid())
            starts[timed] = self.periods.starts(np.asarray(batch["time"].drop_null().cast(pa.int64())))
        groups = [codes_of(names, strings(batch, part)) for names, part in zip(self._groups, self._parts, strict=True)]
        distinct, which = np.unique(np.column_stack([starts, *groups]), axis=0, return_inverse=True)
        cells = np.array([self._cell(*codes) for codes in distinct.tolist()])
        batch = batch.append_column("cell", pa.array(cells[which]))
        for code in np.unique(groups[0]).tolist() if self.tenants else [-1]:
            self._pieces[_spelling(self._groups[0], code) if self.tenants else None].append(self._size)
            self._spool.add(batch.filter(groups[0] == code) if self.tenants else batch)
            self._size += 1

    def _cell(self, start: int, *codes: int) -> int:
        if (start, *codes) not in self._codes:
            self._codes[start, *codes] = len(self.cells)
            period = self.periods.moment(start) if self.periods and start != _NO_PERIOD else None
            self.cells.append(cell := Cell(period, tuple(map(_spelling, self._groups, codes))))
            self.cells_of[cell.group[0] if self.tenants else None].append(len(self.cells) - 1)
        return self._codes[start, *codes]


def _spelling(categories: Categories, code: int) -> str | None:
    return categories.spellings[code] if code >= 0 else None


def _repeated(file: IO[bytes]) -> tuple[Array, int]:
    """The keys that a file has more than once, and their further copies. A part of the keys is sorted at a time."""
    parts, found, copies = file.tell() // (8 * _KEYS_AT_ONCE) + 1, [], 0
    for part in range(parts):
        file.seek(0)
        chunks = (np.frombuffer(chunk, np.uint64) for chunk in iter(lambda: file.read(8 * _KEYS_AT_ONCE), b""))
        keys = np.sort(np.concatenate([np.zeros(0, np.uint64), *(chunk[chunk % parts == part] for chunk in chunks)]))
        again = keys[1:][keys[1:] == keys[:-1]]
        found.append(np.unique(again))
        copies += len(again)
    return np.sort(np.concatenate(found)), copies
