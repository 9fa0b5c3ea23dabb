"""From files to the engine's batches."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.io.blocks import OTHER_MEANING, Block, Dialect
from streamadj.io.files import STDIN, Paths, find_files, format_of, name_of, read_blocks
from streamadj.io.headers import Header, require
from streamadj.io.order import FILE, KEY, PLACE, SERIAL, Order, Spool, alike, in_time_order
from streamadj.io.skipped import Skipped
from streamadj.records.check import check, kind_of, trimmed
from streamadj.records.columns import Columns
from streamadj.records.parse import parse_dicts
from streamadj.records.timestamps import NO_TIME, parse_times, plausible_formats


@dataclass
class Source:
    """The records of some files, in time order with ties in file order; or those of standard input as they come.

    Parameters
    ----------
    paths
        Files, globs and folders, or ``-`` alone.
    encoding, separator, quotes
        How text files are written. The separator is found from the header unless it is given.
    strict
        Whether a bad row is an error. Otherwise it is counted in ``skipped``.
    optional
        The batch's columns that the files may lack: by default id, time and author, unless they are renamed.
    by_time
        False for file order.
    """

    paths: Paths
    columns: Columns = field(default_factory=Columns)
    encoding: str = "utf-8"
    separator: str | None = None
    quotes: bool = True
    strict: bool = False
    optional: frozenset[str] | None = None
    by_time: bool = True
    skipped: Skipped = field(default_factory=Skipped, init=False)
    total: int | None = field(default=None, init=False)
    """About how many records there are, known from the first batch on but for standard input."""
    _headers: list[Header] = field(default_factory=list, init=False)

    @cached_property
    def files(self) -> list[Path]:
        return find_files(self.paths)

    @property
    def absent(self) -> list[str]:
        """The batch's columns that no file read so far has."""
        return [part for part in self.columns.sources if not any(part in header.parts for header in self._headers)]

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The engine's batches."""
        return (batch for batch, _ in self.placed() if len(batch))

    def table(self) -> pa.Table:
        """All the batches as one table."""
        batches = list(self.batches()) or [parse_dicts([], self.columns).batch]
        return pa.Table.from_batches(alike(batches, (batch.schema for batch in batches)))

    def placed(self) -> Generator[tuple[pa.RecordBatch, pa.RecordBatch]]:
        """Each batch with its rows' places, for `place`. A silent pipe gives empty batches."""
        self.skipped = Skipped()
        for batch in self._in_order():
            yield batch.drop_columns([KEY, SERIAL, FILE, PLACE]), batch.select([FILE, PLACE])

    def place(self, places: pa.RecordBatch, row: int) -> str:
        """Where a row comes from, such as ``a.csv, line 7``."""
        header = self._headers[places[FILE][row].as_py()]
        return f"{header.file}, {header.unit} {places[PLACE][row].as_py()}"

    def _in_order(self) -> Iterator[pa.RecordBatch]:
        order = Order()
        if self.files == [STDIN] or self._parquet_in_order():
            yield from self._checked(order)
            return
        # Reading everything first also brings any refusal before the first prediction.
        with closing(Spool()) as spool:
            self.total = 0
            for batch in filter(len, self._checked(order)):
                spool.add(batch)
                self.total += len(batch)
            yield from in_time_order(spool) if self.by_time and not order.sorted else spool

    def _parquet_in_order(self) -> bool:
        """Parquet lets the times be read alone, which is far quicker than setting all the records aside."""
        if self.strict or not all(format_of(path) == "parquet" and path.is_file() for path in self.files):
            return False
        order, sources = Order(), self.columns.sources
        headers = [Header(name_of(path)) for path in self.files]
        for file, (path, header) in enumerate(zip(self.files, headers, strict=True)):
            header.see(next(read_blocks(path, sources, Dialect())))
            for block in read_blocks(path, {part: sources[part] for part in header.parts & {"time"}}, Dialect()):
                header.rows += len(block.places)
                if (times := block.cells.get("time")) is not None and len(times):
                    order.keys(parse_times(times).micros, file)
                    # How written times are read is settled only as the records are checked.
                    if self.by_time and (times.type == pa.string() or not order.sorted):
                        return False
        self._require(headers)
        self.total = sum(header.rows for header in headers)
        return True

    def _checked(self, order: Order) -> Iterator[pa.RecordBatch]:
        """The valid records in file order, with what is needed to sort them and to say where they are from."""
        dialect, columns, serial = Dialect(self.encoding, self.separator, self.quotes), self.columns, 0
        self._headers = []
        for file, path in enumerate(self.files):
            header = Header(name_of(path))
            self._headers.append(header)
            for block in read_blocks(path, columns.sources, dialect):
                header.see(block)
                if block.tabular and len(self.files) == 1 and not len(block.places):
                    self._require([header])
                if self.columns.time_format == "auto" and path != STDIN:
                    columns = _settle_times(columns, block, header)
                batch, valid = check(block.cells, len(block.places), columns, block.bad)
                stop = min(block.bad) if self.strict and block.bad else len(valid)
                batch = batch[:stop]
                times = batch["time"].cast(pa.int64()).fill_null(NO_TIME) if columns.time else np.zeros(len(batch), int)
                for name, values in (
                    (KEY, order.keys(np.asarray(times), file)),
                    (SERIAL, serial + np.arange(len(batch))),
                    (FILE, np.full(len(batch), file)),
                    (PLACE, block.places[valid][:stop]),
                ):
                    batch = batch.append_column(name, pa.array(values))
                serial += len(batch)
                yield batch
                self._skip(block, header)
        if any(header.names for header in self._headers) or not (self.skipped or self.files == [STDIN]):
            self._require(self._headers)
        if self.skipped and not serial:
            place, reason = self.skipped.examples[0]
            remedy = f". {OTHER_MEANING}" if kind_of(reason) in ("bad time", "wrong type") else ""
            raise StreamadjError(f"no row can be used. The first is {place}: {reason}{remedy}")

    def _skip(self, block: Block, header: Header) -> None:
        for row, reason in sorted(block.bad.items()):
            place = f"{header.file}, {header.unit} {block.places[row]}"
            if self.strict:
                if kind_of(reason) == "no text" and header.names and "text" not in header.parts:
                    raise header.lacks(self.columns.text, "name the right one with --text")
                raise StreamadjError(f"{place}: {reason}")
            self.skipped.add(place, reason)

    def _require(self, headers: list[Header]) -> None:
        sources = self.columns.sources
        unnamed = {part for part in ("id", "time", "author") if sources.get(part) == part}
        require(headers, sources, unnamed if self.optional is None else self.optional)


def _settle_times(columns: Columns, block: Block, header: Header) -> Columns:
    """The columns with the format of times that the first telling block shows."""
    times = block.cells.get("time")
    if times is None or times.type != pa.string() or times.null_count == len(times):
        return columns
    formats = plausible_formats(times := trimmed(times))
    if columns.time_format in formats or not formats:
        return columns
    if columns.time_format == "auto" and len(formats) == 1:
        return msgspec.structs.replace(columns, time_format=formats[0])
    choices = " or ".join(sorted({*formats, columns.time_format} - {"auto"}))
    example = times.drop_null()[0].as_py()[:60]
    raise StreamadjError(f"{header.file}: times such as {example!r} are ambiguous; give --time-format {choices}")
