"""Files to be written: checked before the run, and replaced whole or not at all."""

import os
import stat
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from streamadj.atomic import replacing
from streamadj.errors import StreamadjError
from streamadj.io.encoders import Rows, csv_pieces, flat, for_terminals, in_schema, json_lines, unified, write_columnar
from streamadj.io.files import STDIN, Paths, compression_of, format_of, is_data, suffix_of
from streamadj.io.spool import Spool
from streamadj.io.unpacking import COMPRESSORS

STDOUT = Path("-")


class Output(AbstractContextManager["Output"]):
    """Rows for a file, for standard output (``-``), or for nowhere (None).

    A name that announces CSV, TSV, Parquet or Arrow gets that, with objects spread over columns as `flat` does; any
    other gets JSON Lines. The file is replaced when the ``with`` block ends without an error, and not otherwise.

    Parameters
    ----------
    live
        For an input that has no end and cannot be read again: JSON Lines replace the file at the first write, and
        each later write is added to it at once.
    columns
        Those of a table that gets no rows.
    """

    def __init__(self, path: Path | None, live: bool = False, columns: Sequence[str] = ()) -> None:
        if path and (format_of(path) in ("xlsx", "zip") or (_is_columnar(path) and compression_of(path))):
            raise StreamadjError(f"{path} cannot be written in that format; name it .csv, .tsv, .parquet or .jsonl")
        self.path, self._columns = path, columns
        self.tabular = bool(path and (format_of(path) == "csv" or _is_columnar(path)))
        self._live = live and not self.tabular and bool(path and (path.is_file() or not path.exists()))
        self._stack = ExitStack()
        self._file: IO[bytes] | None = None
        # A class or a field may first appear in the last row, so a table's columns are known only at the end.
        self._spool = self._stack.enter_context(closing(Spool())) if self.tabular else None

    def __exit__(self, error: type[BaseException] | None, *details: Any) -> None:
        if error is None:
            with self._errors(), self._stack:
                self.finish()
        else:
            with suppress(OSError):
                self._stack.__exit__(error, *details)

    def write_rows(self, rows: Rows) -> None:
        if self._spool is not None and (batch := flat(rows)).num_columns:
            self._spool.add(batch)
        elif self.path and not self.tabular:
            self.write(json_lines(rows))

    def write(self, lines: Any) -> None:
        """Write bytes that are in the file's format already."""
        if self.path is None or (self._file and not len(lines)):
            return
        with self._errors():
            file, compress = self._opened(self.path), COMPRESSORS.get(compression_of(self.path))
            lines = for_terminals(lines) if self.path == STDOUT else lines
            rest = memoryview(compress(memoryview(lines)) if compress else lines).cast("B")
            while rest:  # A signal can cut a write to a pipe short.
                rest = rest[file.write(rest) :]
            file.flush()
            if self._live and self.path != STDOUT:
                self._stack.close()
                self._file, self._live = self._stack.enter_context(self.path.open("ab")), False

    def finish(self) -> None:
        """Write all that is left, so that nothing remains to be done but to put the file in its place."""
        spool, self._spool = self._spool, None
        if self.path and spool is not None:
            schema = unified(spool.schemas or [pa.schema(dict.fromkeys(self._columns, pa.null()))])
            batches = in_schema(spool, schema)
            if _is_columnar(self.path):
                with self._errors():
                    write_columnar(file := self._opened(self.path), batches, schema, self.path)
                    file.flush()
            else:
                for piece in csv_pieces(batches, schema, "," if suffix_of(self.path) == ".csv" else "\t"):
                    self.write(piece)
        self.write(b"")

    def _opened(self, path: Path) -> IO[bytes]:
        if self._file is None and path == STDOUT:
            self._file = sys.stdout.buffer
        elif self._file is None:
            # /dev/stdout may lead to a file that the shell holds open, which must not be swapped for another.
            draft = path if is_stdout(path) else self._stack.enter_context(replacing(path))
            self._file = self._stack.enter_context(draft.open("wb"))
        return self._file

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            name = "standard output" if self.path == STDOUT else self.path
            raise StreamadjError(f"{name} cannot be written: {error.strerror or error}") from None


def check_outputs(
    outputs: Mapping[str, Path | None], inputs: Iterable[Path], named: Paths = (), replaced: Collection[str] = ()
) -> None:
    """Refuse an output that cannot be written, or that is an input or another output under any name.

    Parameters
    ----------
    outputs
        Paths by flag.
    named
        The inputs as the user named them. A data file written into a folder among them would be read next time.
    replaced
        The flags that must name a real file, and not a pipe or a device.
    """
    taken = {_identity(path, sys.stdin): "standard input" if path == STDIN else f"the input {path}" for path in inputs}
    folders = [Path(name).resolve() for name in named if os.path.isdir(name)]
    streams = [flag for flag, path in outputs.items() if path and is_stdout(path)]
    if len(streams) > 1:
        raise StreamadjError(f"{streams[0]} and {streams[1]} cannot both go to standard output")
    for flag, path in outputs.items():
        if path is None:
            continue
        if (identity := _identity(path, sys.stdout)) and identity in taken:
            raise StreamadjError(f"{flag} {path} would overwrite {taken[identity]}; choose another file")
        taken[identity] = f"the output of {flag}"
        if is_data(path) and any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in folders):
            raise StreamadjError(f"{flag} {path} is inside an input folder; choose a file outside it")
        if flag in replaced and (path == STDOUT or (path.exists() and not path.is_file())):
            raise StreamadjError(f"{flag} needs the name of a file, which {path} is not")
        if not is_stdout(path):
            _check_writable(flag, path)


def is_stdout(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path == STDOUT or (
            os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno())) and path != Path(os.devnull)
        )
    return False


def _is_columnar(path: Path) -> bool:
    return format_of(path) in ("parquet", "arrow")


def _identity(path: Path, stream: IO[str]) -> tuple[int, int] | str | None:
    """The same for every name of one file. None for a pipe or a device, which writing does not destroy."""
    try:
        status = os.fstat(stream.fileno()) if path == STDOUT else path.stat()
    except (OSError, ValueError):
        return None if path == STDOUT else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _check_writable(flag: str, path: Path) -> None:
    try:
        if path.is_dir() or path.is_file():
            path.open("ab").close()
        if path.is_file() or not path.exists():
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise StreamadjError(f"{flag} {path} cannot be written: {cause}") from None
