"""From files to the engine's batches."""

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.io.blocks import Block, Dialect, Notes, Request, listed
from streamadj.io.containers import read_tables
from streamadj.io.files import STDIN, Paths, compression_of, find_files, format_of
from streamadj.io.headers import Header, require
from streamadj.io.order import FILE, KEY, LAST, PLACE, SERIAL, Order, alike, in_time_order, shuffled, ties_shuffled
from streamadj.io.skipped import Skipped
from streamadj.io.spool import Spool
from streamadj.io.survey import Survey, holds_dates, holds_prose
from streamadj.io.times import Period, TimeFormats
from streamadj.records.cells import as_cells
from streamadj.records.check import check, kind_of
from streamadj.records.clock import times_of
from streamadj.records.columns import NO_TEXT, Columns, is_content, is_input, several, spellings
from streamadj.records.parse import parse_dicts
from streamadj.records.timestamps import NO_TIME, parse_times
from streamadj.records.vectors import refuse_odd_lengths

_NULLABLE = ("id", "time", "label", "audited", "z", "vector", "suggestion")
"""Where a bare NA is no value. As a text, an author or a tenant, it may well be meant."""
_SHUFFLED = (
    "The rows are sorted by label, so those with equal times or none were shuffled (--time '' keeps file order)."
)
_PAST_A_LIMIT = ("too many classes", "too many values")


@dataclass
class Source:
    """The records of some files, in time order with ties in file order; or those of standard input as they come."""

    paths: Paths
    """Files, globs and folders, or ``-`` alone."""
    columns: Columns = field(default_factory=Columns)
    _: KW_ONLY
    dialect: Dialect = field(default_factory=Dialect)
    strict: bool = False
    """Whether a bad row is an error. Otherwise it is counted in ``skipped``."""
    optional: frozenset[str] | None = None
    """The batch's columns that the files may lack: by default id, time and author, unless they are renamed."""
    by_time: bool = True
    """False for file order."""
    since: str | None = None
    until: str | None = None
    """The first and the last time to keep, as the user typed them."""
    shuffle: int | None = None
    """A seed, for a random order in place of time order. The batches then have no times."""
    assumed: frozenset[str] = frozenset()
    """The parts whose columns no flag names, which a look at the files may settle. With ``time`` among them, a lone
    column of dates is the time."""
    resumed: bool = False
    """Whether a loaded model may have the messages of a file of late labels."""
    tentative: frozenset[str] = frozenset()
    """The batch's columns that are read only in case they are of use. A value that cannot be used is missing."""
    flags: Mapping[str, str] = field(default_factory=dict)
    """For errors: the flag that named a column of the batch, where that is not the usual one."""
    notes: Notes = field(default_factory=Notes)
    skipped: Skipped = field(default_factory=Skipped, init=False)
    dropped: Skipped = field(default_factory=Skipped, init=False)
    """The messages that were kept, but without their label or a confounder's value."""
    missing: dict[str, int] = field(default_factory=dict, init=False)
    """By column, the cells such as a bare NA that were taken to be missing."""
    total: int | None = field(default=None, init=False)
    """About how many records there are, known from the first batch on but for standard input."""
    _headers: list[Header] = field(default_factory=list, init=False)

    @cached_property
    def files(self) -> list[Path]:
        return find_files(self.paths, self.notes)

    @property
    def piped(self) -> bool:
        return self.files == [STDIN]

    @property
    def absent(self) -> list[str]:
        """The batch's columns that no file read so far has."""
        parts = (part for part, name in self.columns.sources.items() if name != NO_TEXT)
        return [part for part in parts if not any(part in header.parts for header in self._headers)]

    def changed(self, *, optional: Iterable[str] = (), required: Collection[str] = (), **fields: Any) -> Self:
        """A copy with other fields, its own or those of `Columns`, and with more parts that may or must be there."""
        columns = {name: fields.pop(name) for name in Columns.__struct_fields__ if name in fields}
        fields = {"columns": msgspec.structs.replace(self.columns, **columns), **fields}
        return replace(self, optional=self._optional.union(optional).difference(required), **fields)

    @property
    def _optional(self) -> frozenset[str]:
        return self.columns.unnamed if self.optional is None else self.optional

    def names(self) -> list[str]:
        """The columns at the top of every file, nested ones by their paths. It uses up the start of a pipe."""
        self._settle()
        return list(dict.fromkeys(name for survey in Survey.each(self.files, self._request()) for name in survey.names))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The engine's batches."""
        return (batch for batch, _ in self.placed() if len(batch))

    def table(self) -> pa.Table:
        """All the batches as one table."""
        batches = list(self.batches()) or [parse_dicts([], self.columns).batch]
        return pa.Table.from_batches(alike(batches, (batch.schema for batch in batches)))

    def placed(self) -> Generator[tuple[pa.RecordBatch, pa.RecordBatch]]:
        """Each batch with its rows' places, for `place`. A silent pipe gives empty batches."""
        self._settle()
        self.skipped, self.dropped = Skipped(), Skipped()
        for batch in self._in_order():
            unused = ["time"] if self.shuffle is not None and self.columns.time else []
            yield batch.drop_columns([KEY, SERIAL, FILE, PLACE, *unused]), batch.select([FILE, PLACE])

    def place(self, places: pa.RecordBatch, row: int) -> str:
        """Where a row comes from, such as ``a.csv, line 7``."""
        header: Header = self._headers[places[FILE][row].as_py()]
        return header.place(places[PLACE][row].as_py())

    def lose(
        self, places: pa.RecordBatch, rejected: Iterable[tuple[int, str]], dropped: Iterable[tuple[int, str]] = ()
    ) -> None:
        """Count the rows that the engine refused, and those that lost a label or a value there."""
        for count, rows in ((self.skipped, rejected), (self.dropped, dropped)):
            for row, reason in rows:
                # Most likely a flag names a column of ids. Unlike a pipe, a file can be read again with the right one.
                mistaken = kind_of(reason) in _PAST_A_LIMIT and not (self.piped or self.columns.model_per)
                if self.strict or mistaken:
                    raise StreamadjError(f"{self.place(places, row)}: {reason}")
                count.add(self.place(places, row), reason)

    def _request(self) -> Request:
        optional, sources = self._optional, self.columns.sources
        if self.since is not None or self.until is not None:
            if not self.columns.time:
                raise StreamadjError("--since and --until need the column of --time")
            optional -= {"time"}
        if sources["text"] == NO_TEXT:
            optional |= {"text"}
        nullable = [part for part in sources if part.partition(":")[0] in _NULLABLE and self.columns.missing == ()]
        return Request(sources, optional | self.tentative, self.dialect, self.notes, nullable)

    def _settle(self) -> None:
        """Settle what the flags leave open, by a look at the top of the files."""
        request = self._request()
        optional = set(request.optional)
        if "text" in self.assumed and self.columns.text == "text" and any(map(is_input, request.wanted)):
            optional.add("text")
            self.flags = {**self.flags, "text": "--text, or give --text '' to score without it"}
        if self.assumed and (survey := Survey.of(self.files, request := replace(request, optional=optional))):
            absent = request.wanted.keys() - survey.parts
            optional -= {part for part in absent & self.assumed & {"id", "label"} if spellings(part, survey.names)}
            undated = "time" in absent & self.assumed and self.by_time and self.shuffle is None
            others = survey.others(request) if undated or "text" in absent else {}
            dates = self._find_time(survey.file, others) if undated else []
            unused = [name for name in survey.unused(request) if name not in dates]
            has_prose = any(holds_prose(name, others[name]) for name in unused if name in others)
            if has_prose and "text" in absent & self.assumed and self.columns.text != NO_TEXT:
                optional.discard("text")  # It is there under another name.
            only_labels = {"id", "label"} <= survey.parts and not any(map(is_content, survey.parts))
            if only_labels and not (has_prose if self.resumed else others.keys() & unused):
                optional.update(filter(is_content, absent))
            if "label" in self.assumed and "id" in survey.parts and not unused:
                optional.add("label")  # No column could be the label, so labels are to come later.
        self.optional = frozenset(optional)

    def _find_time(self, file: str, columns: Mapping[str, pa.Array]) -> list[str]:
        """Take a lone column of dates as the time."""
        dates = [name for name, column in columns.items() if holds_dates(name, column, self.columns.time_format)]
        if len(dates := spellings("time", dates) or dates) > 1:
            raise StreamadjError(
                f"{file} has several columns of dates: {listed(dates)}. "
                "Name the one that orders the records with --time, or give --time '' for the order of the file"
            )
        if dates:
            self.columns = msgspec.structs.replace(self.columns, time=dates[0])
            self.notes.add(f"The column {dates[0]!r} was taken as the time (--time names another, or '' for none).")
        return dates

    def _tables(self, request: Request) -> Iterator[tuple[Header, Iterator[Block]]]:
        named = {str(Path(path).expanduser()) for path in self.paths}
        tables = (table for path in self.files for table in read_tables(path, request))
        return ((Header(name, named=self.piped or name in named), blocks) for name, blocks in tables)

    def _in_order(self) -> Iterator[pa.RecordBatch]:
        order = Order()
        if self.shuffle is None and (self.piped or self._parquet_in_order()):
            yield from self._checked(order)
            return
        # Reading everything first also brings any refusal before the first prediction.
        with closing(Spool()) as spool:
            self.total = 0
            for batch in filter(len, self._checked(order)):
                spool.add(batch)
                self.total += len(batch)
                if self.by_time and self.columns.time and self.columns.label:
                    order.see_labels(batch["label"])
            batches = alike(spool, spool.schemas)
            if self.shuffle is not None:
                yield from shuffled(batches, self.shuffle)
            elif order.by_label:
                self.notes.add(_SHUFFLED)
                yield from ties_shuffled(batches)
            else:
                yield from in_time_order(batches) if self.by_time and order.timed and not order.sorted else batches

    def _parquet_in_order(self) -> bool:
        """Parquet lets the times and labels be read alone, which is far quicker than setting all the records aside."""
        plain = (format_of(path) == "parquet" and not compression_of(path) and path.is_file() for path in self.files)
        if self.strict or not all(plain):
            return False
        request, order, headers, total = self._request(), Order(), [], 0
        for header, blocks in self._tables(request):
            header.see(block := next(blocks), self._cells(block, request, {}))
            headers.append(header)
        if not all(header.tabular for header in headers):
            return False
        if self.by_time and self.columns.time and not all("time" in header.parts for header in headers):
            return False
        self._require(headers, request)
        period = Period(self.since, self.until, self.columns)
        parts = ("time", "label") if self.by_time and self.columns.time else ("time",)
        wanted = {part: name for part, name in request.wanted.items() if part in parts}
        for file, (_, blocks) in enumerate(self._tables(replace(request, wanted=wanted))):
            for block in blocks:
                total += len(block.places)
                if (times := (cells := self._cells(block, request, {})).get("time")) is not None and len(times):
                    period.holds(order.keys(parse_times(times, zones=self.columns.zones).micros, file))
                    # How written times are read is settled only as the records are checked.
                    if self.by_time and (times.type == pa.string() or not order.sorted):
                        return False
                if "label" in cells:
                    order.see_labels(cells["label"])
        self.total = total - period.left_out
        return not order.by_label

    def _checked(self, order: Order) -> Iterator[pa.RecordBatch]:
        """The valid records in file order, with what is needed to sort them and to say where they are from."""
        request, formats, serial = self._request(), TimeFormats(self.columns), 0
        period = Period(self.since, self.until, self.columns)
        self._headers, lengths = [], dict[str, int]()
        for file, (header, blocks) in enumerate(self._tables(request)):
            self._headers.append(header)
            passed: list[int] = []
            for block in blocks:
                dropped: dict[int, str] = {}
                header.see(block, cells := self._cells(block, request, None if self.strict else dropped))
                if block.tabular and self.files == [Path(header.file)] and not len(block.places):
                    self._require([header], request)
                if header.is_other:  # In JSON, a text may yet come.
                    passed += block.places.tolist()
                    continue
                self._skip(header, zip(passed, repeat("no text")))
                passed.clear()
                formats.see(cells.get("time"), header.file, self.piped)
                if not (self.piped or self.columns.model_per):
                    refuse_odd_lengths(cells, lengths, block.bad)
                batch, valid = check(cells, len(block.places), formats.columns, block.bad, dropped)
                batch = batch[: min(block.bad) if self.strict and block.bad else len(batch)]
                is_last = not header.has_text and "time" not in header.parts
                keys = order.keys(np.full(len(batch), LAST) if is_last else times_of(batch, "time", NO_TIME), file)
                places, serials = block.places[valid][: len(batch)], serial + np.arange(len(batch))
                for name, values in {KEY: keys, SERIAL: serials, FILE: np.full_like(keys, file), PLACE: places}.items():
                    batch = batch.append_column(name, pa.array(values, pa.int64()))
                serial += len(batch)
                yield batch.filter(period.holds(keys)) if period.flags else batch
                self._skip(header, ((block.places[row], reason) for row, reason in sorted(block.bad.items())))
                for row, reason in sorted(dropped.items()):
                    self.dropped.add(header.place(block.places[row]), reason)
        self.missing = {request.wanted[part]: count for part, count in request.missing.items() if count}
        self._conclude(request, period, serial)

    def _cells(self, block: Block, request: Request, dropped: dict[int, str] | None) -> dict[str, pa.Array]:
        unnamed = self.columns.unnamed.intersection(request.optional) | self.tentative
        return as_cells(block.values, request.wanted, block.bad, unnamed, several(self.columns.missing), dropped)

    def _require(self, headers: list[Header], request: Request) -> None:
        needed = {part: name for part, name in request.wanted.items() if part not in self.tentative}
        require(headers, needed, request.optional, self.flags)

    def _skip(self, header: Header, rows: Iterable[tuple[int, str]]) -> None:
        for place, reason in rows:
            if self.strict and kind_of(reason) == "no text" and header.names and not header.has_text:
                raise header.lacks(self.columns.texts[0], "name the right one with --text")
            if self.strict:
                raise StreamadjError(f"{header.place(place)}: {reason}")
            self.skipped.add(header.place(place), reason)

    def _conclude(self, request: Request, period: Period, valid: int) -> None:
        """Raise what can be known only at the end of the input."""
        if any(header.names for header in self._headers) or not (self.skipped or self.piped):
            self._require(self._headers, request)
        if others := listed((header.file for header in self._headers if header.is_other and header.rows), 300):
            self.notes.add(f"Not read, as they have no column {self.columns.texts[0]!r}: {others}.")
        request.note_missing()
        if self.skipped and not valid:
            raise self.skipped.none_usable()
        if len(self.dropped) == valid > 0:  # Then a flag names the wrong column.
            raise self.dropped.none_usable()
        if period.left_out == valid > 0:
            raise period.empty()
        if period.left_out:
            self.notes.add(f"{period.flags} left out {period.left_out:,} of {valid:,} records.")
