"""From a batch of records to the arrays that the hot loop takes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from streamadj.compiled import Integers, Many, entry, zeros
from streamadj.engine.categories import TOO_MANY, Categories
from streamadj.engine.loop.message import NO_TIME, NONE, Message
from streamadj.errors import StreamadjError
from streamadj.features.hashing import hash_bytes
from streamadj.features.keywords import Keywords
from streamadj.features.texts import Texts, text_at
from streamadj.limits import MAX_CLASSES, MAX_VALUES
from streamadj.records.batch import CONFOUNDER, TIME
from streamadj.records.columns import Columns
from streamadj.records.parse import parse_dicts
from streamadj.settings import Settings

HASHES = 2.0**63
_FIELDS = ("id", "time", "text", "label", "author", "audited")


class Encoded(NamedTuple):
    records: Many[Message]
    texts: Texts
    ids: pa.Array
    rows: Integers
    """Of the batch, those that were not rejected."""
    rejected: list[tuple[int, str]]


def as_batch(records: pa.RecordBatch | pa.Table | Sequence[Mapping[str, Any]], settings: Settings) -> pa.RecordBatch:
    if isinstance(records, pa.Table):
        columns = [values.combine_chunks() for values in records.columns]
        records = pa.RecordBatch.from_arrays(columns, records.schema.names)
    if isinstance(records, pa.RecordBatch):
        if unprefixed := set(settings.confounders) & set(records.schema.names) - set(_FIELDS):
            raise StreamadjError(f"name the confounder's column {CONFOUNDER + min(unprefixed)!r}")
        return records
    parsed = parse_dicts(records, Columns(confounders=settings.confounders, audited="audited"))
    if parsed.bad:
        raise StreamadjError("record {}: {}".format(*parsed.bad[0]))
    return parsed.batch


def column(batch: pa.RecordBatch, name: str, kind: pa.DataType) -> pa.Array:
    return batch[name].cast(kind) if name in batch.schema.names else pa.nulls(len(batch), kind)


def valid(values: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(values.is_valid())


def numbered(ids: pa.Array, is_message: NDArray[np.bool_], before: int) -> pa.Array:
    """The ids, with its running number for a message that has none."""
    return pc.coalesce(ids, pa.array(before + np.cumsum(is_message)).cast(pa.string())) if ids.null_count else ids


@entry
def _hash_each(texts: Texts, out: Integers) -> None:
    for row in range(len(out)):
        out[row] = hash_bytes(text_at(texts, row))


def _hashes(strings: pa.Array) -> Integers:
    out = np.empty(len(strings), np.int64)
    _hash_each(Texts.of(strings), out)
    return out


class Encoder:
    """Its state is the spellings of the categories."""

    def __init__(
        self, settings: Settings, classes: Sequence[str] = (), values: Mapping[str, Sequence[str]] = {}
    ) -> None:
        self.classes = Categories(MAX_CLASSES, classes)
        self.values = {name: Categories(MAX_VALUES, values.get(name, ())) for name in settings.names}
        self.keywords = {name: Keywords(phrases) for name, phrases in settings.keywords.items()}
        self._holdout = settings.holdout_authors

    def encode(self, batch: pa.RecordBatch, messages_before: int, paused: bool) -> Encoded:
        text = column(batch, "text", pa.large_string())
        texts, records = Texts.of(text), zeros(Message, len(batch))
        records["has_text"][:] = valid(text)
        rejected = self._categorise(batch, records, texts, paused)
        if text.null_count:
            idle = ~records["has_text"] & ~valid(column(batch, "id", pa.string()))
            rejected |= dict.fromkeys(np.flatnonzero(idle).tolist(), "the record has neither a text nor an id")
        rows = np.delete(np.arange(len(batch)), list(rejected))
        if rejected:
            batch, records, texts = (
                batch.take(pa.array(rows)),
                cast(Any, records)[rows],
                Texts.of(text.take(pa.array(rows))),
            )
        ids = numbered(column(batch, "id", pa.string()), records["has_text"], messages_before)
        records["key"][:], records["length"][:] = _hashes(ids), np.diff(texts.offsets)
        records["time"][:] = (
            column(batch, "clock" if "clock" in batch.schema.names else "time", TIME)
            .cast(pa.int64())
            .fill_null(NO_TIME)
        )
        if "audited" in batch.schema.names:
            records["audited"][:] = batch["audited"].fill_null(False)
        if self._holdout:
            authors = column(batch, "author", pa.string())
            records["holdout"][:] = valid(authors) & (_hashes(authors) < self._holdout * HASHES)
        return Encoded(records, texts, ids, rows, sorted(rejected.items()))

    def _categorise(self, batch: pa.RecordBatch, records: Many[Message], texts: Texts, paused: bool) -> dict[int, str]:
        """Write the codes, and return the reason for each row that goes past a limit.

        A pause is for a bad feed of labels, which must not use up the categories.
        """
        labels, is_message = column(batch, "label", pa.string()), records["has_text"]
        records["label"][:] = np.where(valid(labels), 0, NONE) if paused else self.classes.codes(labels)
        rejected = _past_limit(records["label"], labels, f"the label has more than {MAX_CLASSES} classes")
        for m, (name, values) in enumerate(self.values.items()):
            if name in self.keywords:
                found = pa.array(self.keywords[name].find(texts)).cast(pa.string())
            else:
                found = column(batch, CONFOUNDER + name, pa.string())
            if paused or name in self.keywords:
                found = pc.if_else(pa.array(is_message), found, pa.nulls(len(found), pa.string()))
            records["z"][:, m] = values.codes(found)
            rejected |= _past_limit(
                records["z"][:, m], found, f"the confounder {name!r} has more than {MAX_VALUES} values"
            )
        return rejected


def _past_limit(codes: Integers, spellings: pa.Array, problem: str) -> dict[int, str]:
    rows = np.flatnonzero(codes == TOO_MANY).tolist()
    return {row: f"{problem}, the limit, with {spellings[row].as_py()[:40]!r}; is it a column of ids?" for row in rows}
