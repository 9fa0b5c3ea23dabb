"""Writes a corpus as one Parquet file in time order. It is sorted on disk, as the input of a replay is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from hashlib import blake2b
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from streamadj.atomic import replacing
from streamadj.corpus.corpus import Corpus, Message, Skip, Tally
from streamadj.corpus.spans import fold
from streamadj.errors import StreamadjError
from streamadj.io.blocks import BLOCK_BYTES, gathered
from streamadj.io.order import KEY, SERIAL, in_time_order
from streamadj.limits import MAX_NAME_BYTES, MAX_TEXT_BYTES
from streamadj.records.batch import TIME

GROUP_BYTES = 1 << 25
"""Of one row group."""
COLUMNS = {"id": pa.string(), "time": TIME, "author": pa.string(), "party": pa.string(), "governing": pa.bool_()}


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
    tally, schema = Tally(), pa.schema({**COLUMNS, **corpus.extra, "text": pa.string()})
    keyed = pa.schema([*schema, (KEY, pa.int64()), (SERIAL, pa.int64())])
    rows = (_row(message, serial, corpus) for serial, message in enumerate(_messages(corpus, files, wanted, tally)))
    blocks = gathered(rows, BLOCK_BYTES, lambda row: len(row["text"]))
    batches = in_time_order(pa.RecordBatch.from_pylist(block, keyed) for block in blocks)
    batches = _first_of(batches, ["id"], "messages whose id came before", tally)
    if corpus.drop_repeats:
        batches = _first_of(batches, ["author", "text"], "texts that their author had posted before", tally)
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft, pq.ParquetWriter(draft, schema, compression="zstd") as writer:
        for group in map(pa.Table.from_batches, gathered(filter(len, batches), GROUP_BYTES)):
            writer.write_table(group.select(schema.names))
            tally.parties.update(group["party"].to_pylist())
            tally.ungoverned += group["governing"].null_count
        if not tally.parties:
            raise StreamadjError("; ".join(["there are no messages to write", *tally.omissions()]))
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


def _row(message: Message, serial: int, corpus: Corpus) -> dict[str, Any]:
    governing = corpus.governments.governing(message.parties, message.day)
    order = {KEY: round(message.time.timestamp() * 1e6), SERIAL: serial}
    return {**message._asdict(), **message.extra, "governing": governing, **order}


def _first_of(batches: Iterable[pa.RecordBatch], key: list[str], reason: str, tally: Tally) -> Iterator[pa.RecordBatch]:
    """Without the rows that have an earlier one's values in these columns. Digests take less room than texts."""
    seen: set[bytes] = set()
    for batch in batches:
        rows = []
        for row, values in enumerate(zip(*(batch[name].to_pylist() for name in key), strict=True)):
            if (digest := blake2b(repr(values).encode(), digest_size=15).digest()) not in seen:
                seen.add(digest)
                rows.append(row)
        tally.skip(Skip(reason, times=len(batch) - len(rows)))
        yield batch.take(pa.array(rows, pa.int64()))
