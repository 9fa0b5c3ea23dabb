"""A few numbers for each message of a stream, from which accuracy over any stretch of it can be told afterwards."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamadj.engine.categories import Categories
from streamadj.engine.predictions import Predictions
from streamadj.features.keywords import Keywords
from streamadj.features.texts import Texts
from streamadj.limits import MAX_CLASSES, MAX_VALUES
from streamadj.records.batch import CONFOUNDER, TIME
from streamadj.records.timestamps import NO_TIME

Array = NDArray[Any]
ANONYMOUS = 0
"""In place of an unknown author's hash."""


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
    """

    position: Array
    time: Array
    author: Array
    y: Array
    z: dict[str, Array]
    classes: Categories
    values: dict[str, Categories]

    def __len__(self) -> int:
        return len(self.position)

    def place(self, row: int) -> dict[str, Any]:
        """Where a message is, in the fields that an event has for that."""
        micros, timed = int(self.time[row]), self.time[0] != self.time[-1]
        time = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros) if timed and micros != NO_TIME else None
        return {"time": time and time.isoformat().replace("+00:00", "Z"), "messages": int(self.position[row]) + 1}


class Ledger:
    """Takes the engine's batches. It keeps no text, and an id only where a message and its label come apart."""

    def __init__(self, confounders: Iterable[str], keywords: Mapping[str, Sequence[str]]) -> None:
        self.classes = Categories(MAX_CLASSES)
        self.values = {name: Categories(MAX_VALUES) for name in (*confounders, *keywords)}
        self._keywords = {name: Keywords(phrases) for name, phrases in keywords.items()}
        self._row = np.dtype(
            [("is_message", "?"), ("time", "i8"), ("author", "u4"), ("y", "i1"), ("z", "i2", (len(self.values),))]
        )
        self._rows = [np.zeros(0, self._row)]
        self._ids = [pa.nulls(0, pa.string())]

    def add(self, batch: pa.RecordBatch) -> None:
        def column(name: str, kind: pa.DataType | None = None) -> pa.Array:
            kind = kind or pa.string()
            return batch[name].cast(kind) if name in batch.schema.names else pa.nulls(len(batch), kind)

        rows, text = np.zeros(len(batch), self._row), batch["text"]
        rows["is_message"] = text.is_valid()
        rows["time"] = column("time", TIME).cast(pa.int64()).fill_null(NO_TIME)
        rows["author"] = _hashes(column("author"))
        rows["y"] = self.classes.codes(column("label"))
        for m, (name, values) in enumerate(self.values.items()):
            if name in self._keywords:
                found = pa.array(self._keywords[name].find(Texts.of(text)), mask=~rows["is_message"]).cast(pa.string())
            else:
                found = column(CONFOUNDER + name)
            rows["z"][:, m] = values.codes(found)
        self._rows.append(rows)
        self._ids.append(column("id").filter(pa.array(_apart(rows))))

    def guesses(self, predictions: Predictions) -> Array:
        """For each message, the code of the model's and of the plain model's class; negative before they knew any."""
        codes = np.array([-1, *map(self.classes.code, predictions.classes)], np.int8)
        both = np.stack([predictions.proba, predictions.plain_proba], axis=1)
        return np.asarray(codes[np.pad(both, ((0, 0), (0, 0), (1, 0))).argmax(axis=2)])

    def labelled(self) -> Labelled:
        rows = np.concatenate(self._rows)
        rows["time"] = np.maximum.accumulate(rows["time"])
        _join(rows, pa.chunked_array(self._ids).combine_chunks())
        messages = rows[rows["is_message"]]
        position = np.flatnonzero(messages["y"] >= 0)
        time, author, y, z = (messages[field][position] for field in ("time", "author", "y", "z"))
        return Labelled(position, time, author, y, dict(zip(self.values, z.T, strict=True)), self.classes, self.values)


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
