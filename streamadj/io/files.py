"""Finding the input files, and handing each to the reader of its format."""

import codecs
import csv
import glob
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.io.ahead import ahead
from streamadj.io.blocks import OTHER_ENCODING, Block, Dialect
from streamadj.io.delimited import read_delimited
from streamadj.io.jsons import read_json, read_json_lines
from streamadj.io.parquet import read_parquet

Paths = Sequence[str | os.PathLike[str]]

STDIN = Path("-")

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "lines"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".json": "json",
}
_FOREIGN = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}
_PIPE_BYTES = 1 << 16


def find_files(paths: Paths) -> list[Path]:
    """The files that names, globs and folders stand for: each once, in an order that is not the order of naming."""
    files = [file for path in paths for file in _expand(os.path.expanduser(path))]
    if STDIN in files:
        if len(files) > 1:
            raise StreamadjError("standard input (-) cannot be read together with files")
        if sys.stdin is None:
            raise StreamadjError("standard input is closed")
        return files
    unique: dict[tuple[int, int], Path] = {}
    for file in sorted(files, key=_natural):
        unique.setdefault((file.stat().st_dev, file.stat().st_ino), file)
    return list(unique.values())


def format_of(path: Path) -> str | None:
    """The format that a file's name announces."""
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def read_blocks(path: Path, wanted: Mapping[str, str], dialect: Dialect) -> Iterator[Block]:
    """A file's rows in its own order. It is opened just once, so it may be a pipe."""
    try:
        yield from read_json_lines(_pipe(), wanted, dialect) if path == STDIN else _read(path, wanted, dialect)
    except StreamadjError as error:
        raise StreamadjError(f"{name_of(path)}: {error}") from None
    except UnicodeError:
        raise StreamadjError(f"{name_of(path)} is not {dialect.encoding.upper()}; {OTHER_ENCODING}") from None
    except (pa.ArrowException, OSError, EOFError, OverflowError, zlib.error, csv.Error) as error:
        raise StreamadjError(f"{name_of(path)} cannot be read: {' '.join(str(error).split())}") from None


def _expand(name: str) -> list[Path]:
    if name == "-":
        return [STDIN]
    matches = [name] if os.path.exists(name) else glob.glob(name, recursive=True)
    if not matches:
        raise StreamadjError(f"no such file: {name}")
    files = [file for match in map(Path, matches) for file in (_inside(match) if match.is_dir() else [match])]
    if not files:
        raise StreamadjError(f"{name} has no CSV, TSV, JSON Lines, JSON or Parquet files")
    return files


def _inside(folder: Path) -> Iterator[Path]:
    """Data files at any depth, but for what is hidden and the _metadata that Spark and its kin leave."""
    for file in folder.rglob("*"):
        hidden = any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
        if format_of(file) and not hidden and file.is_file():
            yield file


def _natural(path: Path) -> tuple[list[str | int], str]:
    """Sorts part-2 before part-10."""
    name = os.path.abspath(path)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"([0-9]+)", name))], name


def _read(path: Path, wanted: Mapping[str, str], dialect: Dialect) -> Iterator[Block]:
    with ExitStack() as stack:
        stream = stack.enter_context(path.open("rb"))
        if packed := stream.peek().startswith(b"\x1f\x8b"):
            stream = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=stream)))
        start = stream.peek()
        for magic, what in _FOREIGN.items():
            if start.startswith(magic):
                raise StreamadjError(f"this is {what}; give CSV, JSON or Parquet, gzipped or not")
        form = format_of(path) or _guess(start)
        if form == "parquet" and (packed or not path.is_file()):
            seekable = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, seekable)
            yield from read_parquet(seekable, wanted)
        elif form == "parquet":
            yield from read_parquet(path, wanted)
        elif form == "csv":
            yield from read_delimited(stream, wanted, dialect)
        else:
            yield from read_json(stream, wanted, dialect, lines=form == "lines")


def _guess(start: bytes) -> str:
    if start.startswith(b"PAR1"):
        return "parquet"
    return "json" if start.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"[")) else "csv"


def _pipe() -> Iterator[bytes]:
    """All that standard input has ready each time, which is nothing while it is silent."""
    # Unbuffered, as a thread that waits inside the buffer holds a lock that Python needs in order to exit.
    raw = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    return map(b"".join, ahead(iter(lambda: raw.read(_PIPE_BYTES), b""), depth=32, abandon=True))
