"""Opening a file down to the tables in it, and handing each to the reader of its format."""

import codecs
import csv
import io
import sys
import zipfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path, PurePath
from typing import IO

import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.io.ahead import ahead
from streamadj.io.blocks import OTHER_ENCODING, Block, Request
from streamadj.io.columnar import read_arrow, read_parquet
from streamadj.io.delimited import read_delimited
from streamadj.io.files import FORMATS_READ, STDIN, data_among, format_of, is_hidden, name_of, partitions, suffix_of
from streamadj.io.jsons import ASSIGNMENT, read_json, read_json_lines
from streamadj.io.unpacking import DAMAGED, Allowance, counted, decompressed, seekable
from streamadj.io.workbooks import is_workbook, read_workbook
from streamadj.limits import MAX_LAYERS
from streamadj.records.fields import Fields

Tables = Generator[tuple[str, Iterator[Block]]]

_SIGNATURES = {
    (b"PK\x03\x04", b"PK\x05\x06"): "zip",
    (b"PAR1",): "parquet",
    (b"ARROW1\0\0", b"FEA1", b"\xff\xff\xff\xff"): "arrow",
}
_FOREIGN = {
    (0, b"\xd0\xcf\x11\xe0"): "an .xls workbook, or one with a password",
    (0, b"7z\xbc\xaf"): "a 7z archive",
    (0, b"Rar!\x1a"): "a RAR archive",
    (0, b"\x04\x22\x4d\x18"): "compressed with LZ4",
    (0, b"SQLite format 3\0"): "an SQLite database",
    (0, b"Obj\x01"): "an Avro file",
    (257, b"ustar\0"): "a tar archive",
    (257, b"ustar  \0"): "a tar archive",
}
_STATISTICAL = {
    "a Stata": ((".dta",), (b"<stata_dta>",)),
    "an SPSS": ((".sav", ".zsav", ".por"), (b"$FL2", b"$FL3")),
    "an R": ((".rds", ".rda", ".rdata"), (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0")),
    "a SAS": ((".sas7bdat", ".xpt"), (b"HEADER RECORD*******",)),
    "a pickle": ((".pkl", ".pickle"), ()),
}
"""Suffixes and first bytes."""
_UNREADABLE = (*DAMAGED, pa.ArrowException, OSError, OverflowError, csv.Error, zipfile.BadZipFile, NotImplementedError)
_PIPE_BYTES = 1 << 16


def read_tables(path: Path, request: Request) -> Tables:
    """The name and the blocks of each table in a file: one, but for an archive.

    A table's blocks can be read only until the next table is taken. The file is opened once, so it may be a pipe.
    """
    if path == STDIN:
        _note_idle_flags("lines", request)
        yield name_of(path), _completed(read_json_lines(_pipe(), request), path, request, Allowance())
        return
    with _named_errors(path, request):
        stream = path.open("rb")
    with stream:
        yield from _tables(stream, path, request, Allowance(), 0)


def _tables(stream: io.BufferedReader, path: PurePath, request: Request, allowance: Allowance, layers: int) -> Tables:
    with ExitStack() as stack:
        with _named_errors(path, request):
            while layers <= MAX_LAYERS and (inner := decompressed(stream, allowance, on_disk=not layers)):
                stream, layers = stack.enter_context(inner), layers + 1
            if layers > MAX_LAYERS:
                raise StreamadjError(f"it is packed more than {MAX_LAYERS} times over; unpack it first")
            form = _format(stream.peek(), path)
            file: IO[bytes] = stream
            if form in ("parquet", "arrow", "zip", "xlsx"):
                file = stack.enter_context(seekable(stream, allowance))
            archive = stack.enter_context(zipfile.ZipFile(file)) if form in ("zip", "xlsx") else None
        if archive and not is_workbook(archive):
            allowance.earn(0 if layers else file.seek(0, io.SEEK_END))
            yield from _members(archive, path, request, allowance, layers + 1)
            return
        if archive:
            blocks = read_workbook(file, archive, str(path), request)
        elif form in ("parquet", "arrow"):
            blocks = (read_parquet if form == "parquet" else read_arrow)(file, request)
        elif form == "csv":
            blocks = read_delimited(stream, str(path), request)
        else:
            blocks = read_json(stream, request, lines=form == "lines")
        _note_idle_flags("xlsx" if archive else form, request)
        yield str(path), stack.enter_context(closing(_completed(blocks, path, request, allowance)))


def _members(archive: zipfile.ZipFile, path: PurePath, request: Request, allowance: Allowance, layers: int) -> Tables:
    """An archive is read as a folder is, except that a lone file may have any name."""
    files = [member for member in archive.infolist() if member.filename and not member.is_dir()]
    members = {PurePath(member.filename.lstrip("/")): member for member in files}
    if len(members) < len(files):
        raise StreamadjError(f"{path} has several files of one name; unpack it first")
    visible = [name for name in members if not is_hidden(name)]
    names = visible if len(visible) == 1 == len(members) else data_among(members, str(path), request.notes)
    with _named_errors(path, request):
        allowance.expect(sum(members[name].file_size for name in names))
    for name in names:
        with _named_errors(path / name, request):
            if members[name].flag_bits & 1:
                raise StreamadjError("it has a password; unpack it first")
            stream = counted(archive.open(members[name]), allowance)
        with stream:
            yield from _tables(stream, path / name, request, allowance, layers)


def _format(start: bytes, path: PurePath) -> str:
    for what, (suffixes, signatures) in _STATISTICAL.items():
        if suffix_of(path) in suffixes or start.startswith(signatures):
            raise StreamadjError(f"this is {what} file: export it as CSV or Parquet")
    for (offset, signature), what in _FOREIGN.items():
        if start.startswith(signature, offset):
            raise StreamadjError(f"this is {what}; give {FORMATS_READ}, as it is or in .gz, .zst, .bz2, .xz or .zip")
    signed = next((form for signatures, form in _SIGNATURES.items() if start.startswith(signatures)), None)
    is_json = start.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"[")) or ASSIGNMENT.match(start)
    # A header may well begin with PAR1, but no text begins as a zip archive does.
    return signed if signed == "zip" else format_of(path) or signed or ("json" if is_json else "csv")


def _note_idle_flags(form: str, request: Request) -> None:
    dialect = request.dialect
    for flag, given, forms, files in (
        ("--sheet", dialect.sheet, ("xlsx",), "workbooks"),
        ("--column-names", dialect.column_names, ("csv", "xlsx"), "CSV files and workbooks"),
        ("--records", dialect.records, ("json", "lines"), "JSON"),
    ):
        if given and form not in forms:
            request.notes.add(f"{flag} applies only to {files}, and some of the input is in another format.")


def _completed(blocks: Iterator[Block], path: PurePath, request: Request, allowance: Allowance) -> Generator[Block]:
    """The blocks with the columns that the file's folders give. The file's own columns win."""
    columns = partitions(path)
    with _named_errors(path, request):
        constants = Fields([columns]).find_all(request.wanted)
        for block in blocks:
            if len(block.places) > len(block.bad):
                allowance.found_record()
            if columns and any(block.names):
                size = len(block.places)
                values = {key: pa.repeat(pa.scalar(one[0], pa.string()), size) for key, one in constants.items()}
                block = block._replace(names=[*block.names, *columns], values=values | block.values)
            yield block


@contextmanager
def _named_errors(path: PurePath, request: Request) -> Iterator[None]:
    name = name_of(path)
    try:
        yield
    except StreamadjError as error:
        raise StreamadjError(f"{name}: {error}") from None
    except UnicodeError:
        raise StreamadjError(f"{name} is not {request.dialect.encoding.upper()}; {OTHER_ENCODING}") from None
    except MemoryError:
        raise StreamadjError(f"{name} is damaged, or has a part that does not fit in memory") from None
    except _UNREADABLE as error:
        raise StreamadjError(f"{name} cannot be read: {' '.join(str(error).split())}") from None


def _pipe() -> Iterator[bytes]:
    """All that standard input has ready each time, which is nothing while it is silent."""
    # Unbuffered, as a thread that waits inside the buffer holds a lock that Python needs in order to exit.
    raw = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    return map(b"".join, ahead(iter(lambda: raw.read(_PIPE_BYTES), b""), depth=32, abandon=True))
