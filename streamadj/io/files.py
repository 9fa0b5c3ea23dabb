"""Finding the input files, and what their names say."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import TypeVar
from urllib.parse import unquote

from streamadj.errors import StreamadjError
from streamadj.io.blocks import Notes, listed

Paths = Sequence[str | os.PathLike[str]]
AnyPath = TypeVar("AnyPath", bound=PurePath)

STDIN = Path("-")
FORMATS_READ = "CSV, TSV, JSON Lines, JSON, Parquet, Arrow or .xlsx"

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "lines"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    ".json": "json",
    ".zip": "zip",
}
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bzip2", ".xz": "xz"}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_PATH = 300


def find_files(paths: Paths, notes: Notes | None = None) -> list[Path]:
    """The files that names, globs and folders stand for: each once, in an order that is not the order of naming.

    A folder's other files are named in the notes.
    """
    notes = Notes() if notes is None else notes
    files = [file for path in paths for file in _expand(os.path.expanduser(path), notes)]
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


def compression_of(path: PurePath) -> str | None:
    """The compression that a file's name announces."""
    return _COMPRESSIONS.get(path.suffix.lower())


def suffix_of(path: PurePath) -> str:
    """The suffix under that of the compression, in lower case."""
    return (PurePath(path.stem) if compression_of(path) else path).suffix.lower()


def format_of(path: PurePath) -> str | None:
    """The format that a file's name announces."""
    return _FORMATS.get(suffix_of(path))


def is_data(path: PurePath) -> bool:
    """Whether a folder's file of this name is read. Dumps are often named like RC_2020-01.zst, with no format."""
    return bool(format_of(path) or (compression_of(path) and not suffix_of(path)[1:].isalpha()))


def is_hidden(path: PurePath) -> bool:
    """Also true of the _metadata that Spark leaves and of Excel's lock files, but not of a partition such as _day=1."""
    return any(part.startswith((".", "~$")) or (part.startswith("_") and "=" not in part) for part in path.parts)


def data_among(files: Iterable[AnyPath], where: str, notes: Notes) -> list[AnyPath]:
    """Those of the files of a folder or an archive that are read, in order. The others are named in the notes."""
    data: list[AnyPath] = []
    others: list[AnyPath] = []
    for file in sorted(files, key=lambda file: (is_hidden(file), _natural(file))):
        (data if is_data(file) and not is_hidden(file) else others).append(file)
    names = listed(map(str, others), _LONGEST_PATH)
    if not data:
        raise StreamadjError(f"{where} has no {FORMATS_READ} files" + (f", only {names}" if others else ""))
    if others:
        notes.add(f"Not read in {where}, being hidden or not named as data files: {names}.")
    return data


def partitions(path: PurePath) -> dict[str, str | None]:
    """The columns that Hive's folder names give a file. A year and a month also make up a ``date``.

    Examples
    --------
    >>> partitions(PurePath("sales/shop=north%20end/year=2024/month=3/part-0.parquet"))
    {'shop': 'north end', 'year': '2024', 'month': '3', 'date': '2024-3-1'}
    """
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder[1:])
    columns = {unquote(name): None if value == _NO_PARTITION else unquote(value) for name, value in pairs}
    year, month, day, hour = map(columns.get, ("year", "month", "day", "hour"))
    if year and month:
        columns.setdefault("date", f"{year}-{month}-{day or 1}" + (f" {hour}:00" if hour else ""))
    return columns


def name_of(path: PurePath) -> str:
    return "standard input" if path == STDIN else str(path)


def _expand(name: str, notes: Notes) -> Iterator[Path]:
    if name == "-":
        yield STDIN
        return
    matches = [name] if os.path.exists(name) else glob.glob(name, recursive=True)
    if not matches:
        raise StreamadjError(f"no such file: {name}")
    yield from (Path(match) for match in matches if not os.path.isdir(match))
    inside = [(Path(match), file) for match in matches if os.path.isdir(match) for file in _inside(Path(match))]
    if inside or all(map(os.path.isdir, matches)):
        # Whether a file is hidden depends only on its path below the folder that was named.
        data = set(data_among({file for _, file in inside}, name, notes))
        yield from (folder / file for folder, file in inside if file in data)


def _inside(folder: Path) -> Iterator[Path]:
    """Paths from the folder to its files at any depth. A hidden folder or a link to a folder stands for itself."""
    for entry in folder.iterdir():
        name = Path(entry.name)
        if entry.is_dir() and not entry.is_symlink() and not is_hidden(name):
            yield from (name / file for file in _inside(entry))
        else:
            yield name


def _natural(path: PurePath) -> tuple[list[str | int], str]:
    """Sorts part-2 before part-10."""
    name = os.path.abspath(path)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"([0-9]+)", name))], name
