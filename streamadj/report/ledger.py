"""A few numbers for each message of a stream, from which accuracy over any stretch of it can be told afterwards."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamadj.engine.categories import TOO_MANY, Categories
from streamadj.engine.encoding import column
from streamadj.engine.predictions import Predictions
from streamadj.engine.readout.view import iso_time
from streamadj.features.keywords import Keywords
from streamadj.features.texts import Texts
from streamadj.limits import MAX_CLASSES, MAX_VALUES
from streamadj.records.batch import CONFOUNDER, TIME
from streamadj.records.timestamps import NO_TIME

Array = NDArray[Any]
ANONYMOUS = 0
"""In place of an unknown author's hash."""
UNSCORED = -2
"""In place of the guess for a message that the engine skipped, such as a repeat."""


@dataclass(frozen=True)
class Labelled:
    """The messages that got a label, however late, in the order in which the messages came.

    Attributes
    ----------
    position
        Each one's place among all messages, from 0.
    time, author
        Microseconds since 1970, and a hash.
    y, z
        Codes into `classes`, and by confounder into `values`. A negative one is missing.
    late
        How many of the labels came in a record of their own.
    """

    position: Array
    time: Array
    author: Array
    y: Array
    z: dict[str, Array]
    classes: Categories
    values: dict[str, Categories]
    late: int

    def __len__(self) -> int:
        return len(self.position)

    def place(self, row: int) -> dict[str, Any]:
        """Where a message is, in the fields that an event has for that."""
        timed = self.time[0] != self.time[-1]
        return {"time": iso_time(self.time[row]) if timed else None, "messages": int(self.position[row]) + 1}

    def ends(self, rows: slice) -> tuple[dict[str, Any], dict[str, Any]]:
        """The places of the first and the last of some rows."""
        return self.place(rows.start), self.place(rows.stop - 1)

    def span(self, rows: slice) -> dict[str, Any]:
        """The same for a data file: as times, or else as the messages' numbers."""
        first, last = (place["time"] or place["messages"] for place in self.ends(rows))
        return {"from": first, "to": last}


class Ledger:
    """Takes the engine's batches. It keeps no text, and an id only where a message and its label come apart."""

    def __init__(self, confounders: Iterable[str], keywords: Mapping[str, Sequence[str]]) -> None:
        self.classes = Categories(MAX_CLASSES)
        self.values = {name: Categories(MAX_VALUES) for name in (*confounders, *keywords)}
        self.records = 0
        self.too_many_classes = False
        self.too_many: set[str] = set()
        """The confounders that went past the limit on values. They are missing from then on."""
        self._keywords = {name: Keywords(phrases) for name, phrases in keywords.items()}
        self._row = np.dtype(
            [("is_message", "?"), ("time", "i8"), ("author", "u4"), ("y", "i1"), ("z", "i2", (len(self.values),))]
        )
        self._rows = [np.zeros(0, self._row)]
        self._ids = [pa.nulls(0, pa.string())]

    def add(self, batch: pa.RecordBatch) -> None:
        rows, text = np.zeros(len(batch), self._row), batch["text"]
        rows["is_message"] = text.is_valid()
        rows["time"] = column(batch, "time", TIME).cast(pa.int64()).fill_null(NO_TIME)
        rows["author"] = _hashes(column(batch, "author", pa.string()))
        rows["y"] = self.classes.codes(column(batch, "label", pa.string()))
        self.too_many_classes |= TOO_MANY in rows["y"]
        for m, (name, values) in enumerate(self.values.items()):
            if name in self._keywords:
                found = pa.array(self._keywords[name].find(Texts.of(text)), mask=~rows["is_message"]).cast(pa.string())
            elif name in self.too_many:
                found = pa.nulls(len(batch), pa.string())
            else:
                found = column(batch, CONFOUNDER + name, pa.string())
            rows["z"][:, m] = values.codes(found)
            if TOO_MANY in rows["z"][:, m]:
                self.too_many.add(name)
        self.records += len(rows)
        self._rows.append(rows)
        self._ids.append(column(batch, "id", pa.string()).filter(pa.array(_apart(rows))))

    def cells(self, confounders: Iterable[str]) -> int:
        """The pairs of a class and a value of one of these confounders, with which the engine's work grows."""
        return max(len(self.classes.spellings) * sum(len(self.values[name].spellings) for name in confounders), 1)

    def guesses(self, batch: pa.RecordBatch, predictions: Predictions) -> Array:
        """For each message, the code of the model's and of the plain model's class: -1 for none yet, or `UNSCORED`."""
        codes = np.array([-1, *map(self.classes.code, predictions.classes)], np.int8)
        both = np.stack([predictions.proba, predictions.plain_proba], axis=1)
        guesses = np.full((len(batch), 2), UNSCORED, np.int8)
        guesses[predictions.rows] = codes[np.pad(both, ((0, 0), (0, 0), (1, 0))).argmax(axis=2)]
        return np.asarray(guesses[np.asarray(batch["text"].is_valid())])

    def labelled(self) -> Labelled:
        rows = np.concatenate(self._rows)
        rows["time"] = np.maximum.accumulate(rows["time"])
        _join(rows, pa.chunked_array(self._ids).combine_chunks())
        messages = rows[rows["is_message"]]
        position = np.flatnonzero(messages["y"] >= 0)
        time, author, y, z = (messages[field][position] for field in ("time", "author", "y", "z"))
        by_name = dict(zip(self.values, z.T, strict=True))
        return Labelled(position, time, author, y, by_name, self.classes, self.values, len(rows) - len(messages))


def _hashes(authors: pa.Array) -> Array:
    encoded = authors.dictionary_encode(null_encoding="encode")
    hashes = [zlib.crc32(name.encode()) if name else ANONYMOUS for name in encoded.dictionary.to_pylist()]
    return np.asarray(np.array(hashes, np.uint32)[encoded.indices.to_numpy()])


def _apart(rows: Array) -> Array:
    """Messages without a label, and labels without a message."""
    return np.asarray(rows["is_message"] != (rows["y"] >= 0))


def _join(rows: Array, ids: pa.Array) -> None:
    """Give each late label to the last message before it with its id, or else to the first one after it."""
    apart = np.flatnonzero(_apart(rows))[np.asarray(ids.is_valid())]
    keys = ids.drop_null().dictionary_encode().indices.to_numpy().astype(np.int64) * len(rows) + apart
    messages, labels = np.sort(keys[rows["is_message"][apart]]), keys[~rows["is_message"][apart]]
    if not len(messages):
        return
    after = np.searchsorted(messages, labels)
    earlier, later = messages[np.maximum(after - 1, 0)], messages[np.minimum(after, len(messages) - 1)]
    chosen = np.where(earlier // len(rows) == labels // len(rows), earlier, later)
    found = chosen // len(rows) == labels // len(rows)
    targets, first = np.unique(chosen[found] % len(rows), return_index=True)  # A message's first label counts.
    late = rows[labels[found][first] % len(rows)]
    rows["y"][targets] = late["y"]
    rows["z"][targets] = np.where(late["z"] >= 0, late["z"], rows["z"][targets])
