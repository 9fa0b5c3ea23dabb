"""Files to be written: checked before the run, and left as they are until it has something for them."""

import os
import stat
import sys
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

from streamadj.errors import StreamadjError
from streamadj.io.files import STDIN, Paths, format_of

STDOUT = Path("-")


class Output:
    """Lines for a file, for standard output (``-``), or for nowhere (None). Each write reaches the file at once."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            self.write(b"")
        if self._file and self.path != STDOUT:
            with suppress(*(OSError,) if error else ()):
                self._file.close()

    def write(self, lines: Any) -> None:
        if self.path is None:
            return
        try:
            self._file = self._file or _open(self.path)
            rest = memoryview(lines).cast("B")
            while rest:  # A signal can cut a write to a pipe short.
                rest = rest[self._file.write(rest) :]
            self._file.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise StreamadjError(f"{self.path} cannot be written: {error.strerror}") from None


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
        The flags whose files are written whole, beside the old one, and so must be real files.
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
        if format_of(path) and any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in folders):
            raise StreamadjError(f"{flag} {path} is inside an input folder; choose a file outside it")
        if flag in replaced and (path == STDOUT or (path.exists() and not path.is_file())):
            raise StreamadjError(f"{flag} needs the name of a file, which {path} is not")
        if path != STDOUT:
            _check_writable(flag, path, flag in replaced)


def is_stdout(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path == STDOUT or (
            os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno())) and path != Path(os.devnull)
        )
    return False


def _open(path: Path) -> IO[bytes]:
    if path == STDOUT:
        return sys.stdout.buffer
    if path.suffix == ".gz":
        import gzip

        return gzip.open(path, "wb", compresslevel=1)  # type: ignore[return-value]
    return path.open("wb")


def _identity(path: Path, stream: IO[str]) -> tuple[int, int] | str | None:
    """The same for every name of one file. None for a pipe or a device, which writing does not destroy."""
    try:
        status = os.fstat(stream.fileno()) if path == STDOUT else path.stat()
    except (OSError, ValueError):
        return None if path == STDOUT else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _check_writable(flag: str, path: Path, replaced: bool) -> None:
    try:
        if path.is_dir() or path.is_file():
            path.open("ab").close()
        if replaced or not path.exists():
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise StreamadjError(f"{flag} {path} cannot be written: {cause}") from None
