"""Writes a corpus as one Parquet file in time order. The texts wait on disk while the rest is sorted."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from hashlib import blake2b
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from streamadj.atomic import replacing
from streamadj.corpus.corpus import Corpus, Message, Skip, Tally
from streamadj.corpus.spans import fold
from streamadj.errors import StreamadjError
from streamadj.limits import MAX_NAME_BYTES, MAX_TEXT_BYTES
from streamadj.records.batch import TIME

BATCH = 5000
GROUP_BYTES = 1 << 25
"""The text in one row group."""
COLUMNS = [
    pa.field("id", pa.string()),
    pa.field("time", TIME),
    pa.field("author", pa.string()),
    pa.field("party", pa.string()),
    pa.field("governing", pa.bool_()),
]
PLACE = [pa.field("start", pa.int64()), pa.field("size", pa.int64()), pa.field("digest", pa.binary())]
"""What stands for a text while it is on disk."""


@dataclass(frozen=True)
class Filter:
    """Which messages are wanted."""

    parties: frozenset[str] = frozenset()
    """Folded; all if there are none."""
    since: date = date.min
    until: date = date.max
    min_words: int = 1

    def objection(self, message: Message) -> Skip | None:
        if not self.since <= message.day <= self.until:
            return Skip("messages outside the dates asked for")
        if self.parties and self.parties.isdisjoint(map(fold, message.parties)):
            return Skip("messages of other parties", message.party)
        if not message.text.strip():
            return Skip("messages without text")
        if len(message.text.split(maxsplit=self.min_words)) < self.min_words:
            return Skip(f"messages of fewer than {self.min_words} words")
        names = (message.id, message.party, message.author or "")
        if len(message.text.encode()) > MAX_TEXT_BYTES or any(len(name.encode()) > MAX_NAME_BYTES for name in names):
            return Skip("messages too long to be replayed", message.id[:80])
        return None


def write_corpus(corpus: Corpus, files: Iterable[Path], wanted: Filter, out: Path) -> Tally:
    """Convert the corpus's files. ``out`` is replaced only once all of them have been read."""
    tally = Tally()
    columns = pa.schema([*COLUMNS, *corpus.extra])
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft, TemporaryFile(dir=out.parent) as texts:
        rows = (_row(message, corpus, texts) for message in _messages(corpus, files, wanted, tally))
        schema = pa.schema([*columns, *PLACE])
        batches = (pa.RecordBatch.from_pylist(some, schema) for some in iter(lambda: list(islice(rows, BATCH)), []))
        table = pa.Table.from_batches(batches, schema).sort_by("time")  # Stable, so ties keep their order.
        table = _first_of(table, ["id"], "messages whose id came before", tally)
        if corpus.drop_repeats:
            table = _first_of(table, ["author", "digest"], "texts that their author had posted before", tally)
        if not len(table):
            raise StreamadjError("; ".join(["there are no messages to write", *tally.omissions()]))
        _write(table, columns, texts, draft)
    tally.parties.update({count["values"]: count["counts"] for count in table["party"].value_counts().to_pylist()})
    tally.ungoverned = table["governing"].null_count
    return tally


def _messages(corpus: Corpus, files: Iterable[Path], wanted: Filter, tally: Tally) -> Iterator[Message]:
    for path in files:
        for item in corpus.read(path):
            if isinstance(item, Skip):
                tally.skip(item)
            elif objection := wanted.objection(item):
                tally.skip(objection)
            else:
                yield item


def _row(message: Message, corpus: Corpus, texts: IO[bytes]) -> dict[str, Any]:
    text = message.text.encode()
    return {
        "id": message.id,
        "time": message.time,
        "author": message.author,
        "party": message.party,
        "governing": corpus.governments.governing(message.parties, message.day),
        **message.extra,
        "start": texts.tell(),
        "size": texts.write(text),
        "digest": blake2b(text, digest_size=16).digest() if corpus.drop_repeats else None,
    }


def _first_of(table: pa.Table, key: list[str], reason: str, tally: Tally) -> pa.Table:
    numbered = table.select(key).append_column("row", pa.array(np.arange(len(table))))
    firsts = numbered.group_by(key).aggregate([("row", "min")])["row_min"].sort()
    tally.skip(Skip(reason, times=len(table) - len(firsts)))
    return table.take(firsts)


def _write(table: pa.Table, columns: pa.Schema, texts: IO[bytes], path: Path) -> None:
    def read(start: int, size: int) -> bytes:
        texts.seek(start)
        return texts.read(size)

    groups = np.cumsum(table["size"].to_numpy()) // GROUP_BYTES
    edges = [0, *(np.flatnonzero(np.diff(groups)) + 1), len(table)]
    with pq.ParquetWriter(path, columns.append(pa.field("text", pa.string())), compression="zstd") as writer:
        for first, end in pairwise(edges):
            group = table[first:end]
            text = pa.array(map(read, group["start"].to_pylist(), group["size"].to_pylist()), pa.string())
            writer.write_table(group.select(columns.names).append_column("text", text))
