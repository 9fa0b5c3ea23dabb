"""Writes a corpus as one Parquet file in time order. It passes through the disk, so it may be larger than memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from streamadj.corpus.corpus import Corpus, Message, Skip, Tally
from streamadj.corpus.spans import fold
from streamadj.errors import StreamadjError
from streamadj.limits import MAX_NAME_BYTES, MAX_TEXT_BYTES

BATCH = 5000
COLUMNS = [
    pa.field("id", pa.string()),
    pa.field("time", pa.timestamp("us", "UTC")),
    pa.field("author", pa.string()),
    pa.field("party", pa.string()),
    pa.field("governing", pa.bool_()),
]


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
        if self.parties and fold(message.party) not in self.parties:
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
    schema = pa.schema([*COLUMNS, *corpus.extra, pa.field("text", pa.string())])
    rows = _rows(corpus, files, wanted, tally)
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            TemporaryDirectory(prefix=".corpus-", dir=out.parent) as scratch,
            duckdb.connect(Path(scratch, "messages.db").absolute()) as db,
        ):
            db.execute("SET enable_progress_bar = false")
            db.from_arrow(schema.empty_table()).create("messages")
            while batch := list(islice(rows, BATCH)):
                db.from_arrow(pa.Table.from_pylist(batch, schema)).insert_into("messages")
            tally.skip(Skip("messages whose id came before", times=_keep_first(db, "id")))
            if corpus.drop_repeats:
                tally.skip(
                    Skip("texts that their author had posted before", times=_keep_first(db, "author, md5(text)"))
                )
            tally.parties = Counter(
                dict(db.sql("SELECT party, count(*) FROM messages GROUP BY 1 ORDER BY 1").fetchall())
            )
            if not tally.parties:
                raise StreamadjError("; ".join(["there are no messages to write", *tally.omissions()]))
            [(tally.ungoverned,)] = db.sql("SELECT count(*) FROM messages WHERE governing IS NULL").fetchall()
            whole = Path(scratch, "corpus.parquet").absolute()
            db.sql("SELECT * FROM messages ORDER BY time, rowid").write_parquet(str(whole), compression="zstd")
            whole.replace(out)
    except duckdb.OperationalError as error:
        raise StreamadjError(f"cannot write {out}: {str(error).splitlines()[0]}") from None
    return tally


def _rows(corpus: Corpus, files: Iterable[Path], wanted: Filter, tally: Tally) -> Iterator[dict[str, Any]]:
    for path in files:
        for item in corpus.read(path):
            if isinstance(item, Skip):
                tally.skip(item)
            elif objection := wanted.objection(item):
                tally.skip(objection)
            else:
                yield {**item._asdict(), **item.extra, "governing": corpus.governments.governing(item.party, item.day)}


def _keep_first(db: duckdb.DuckDBPyConnection, key: str) -> int:
    """Delete all but the earliest message of each key, and count them."""
    later = f"SELECT rowid FROM messages QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY time, rowid) > 1"
    [(count,)] = db.execute(f"DELETE FROM messages WHERE rowid IN ({later})").fetchall()
    return int(count)
