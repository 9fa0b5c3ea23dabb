"""What a run has to do with the person at the terminal: progress, interruption and printing."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from streamadj.errors import StreamadjError

_HANG_UP = getattr(signal, "SIGHUP", None)


class Interruption:
    """Ctrl-C, SIGTERM and SIGHUP end the command at once until `defer` is called, and after that are only noted."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._deferred = False
        self._before: dict[int, Any] = {}
        self._terminals = [descriptor for descriptor in (1, 2) if os.isatty(descriptor)]

    def __enter__(self) -> "Interruption":
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if _HANG_UP and signal.getsignal(_HANG_UP) != signal.SIG_IGN:  # nohup has it ignored.
                numbers.append(_HANG_UP)
            self._before = {number: signal.signal(number, self._note) for number in numbers}
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        # A library may turn the KeyboardInterrupt into an error of its own.
        if self.signal and (error is None or not self._deferred):
            raise click.exceptions.Exit(128 + self.signal)

    def defer(self) -> None:
        self._deferred = True

    def _note(self, number: int, _: object) -> None:
        self.signal = number
        for descriptor in self._terminals:
            if not os.isatty(descriptor):  # Its window was closed. Printing would fail, and then nothing be saved.
                _silence(descriptor)
        if not self._deferred:
            raise KeyboardInterrupt


@contextmanager
def progress(wanted: bool = True) -> Iterator[Callable[[int, int | None], None]]:
    """A function that shows the records done out of a total, on standard error if that is a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich import progress as bars
    from rich.console import Console

    parts = bars.SpinnerColumn(), bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeRemainingColumn()
    with bars.Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None)

        def update(done: int, total: int | None) -> None:
            counted = f"{done:,} of {total:,} records" if total else f"{done:,} records"
            doing = counted if done else "Starting (the first run after installing compiles the engine)"
            bar.update(task, description=doing, completed=done, total=total)

        yield update


def printable(text: str) -> str:
    r"""Users' text with nothing in it that a terminal would act on.

    Examples
    --------
    >>> print(printable("\x1b[2Jé\n"))
    \x1b[2Jé\n
    """
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def echo(lines: Iterable[str], err: bool = False) -> None:
    """Print in one write, so that a reader such as ``head`` cannot leave in the middle."""
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    text = "".join(f"{printable(line)}\n" for line in lines)
    show(text.encode(encoding, "backslashreplace").decode(encoding), err)


def show(text: str | bytes, err: bool = False) -> None:
    """Print what is safe for a terminal already."""
    try:
        click.echo(text, nl=False, err=err)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StreamadjError(f"standard {'error' if err else 'output'} cannot be written: {error.strerror}") from None


def drop_unwritten() -> None:
    """Python tries again at its exit to write what could not be, and would turn the exit status into 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            _silence(stream.fileno())


def _silence(descriptor: int) -> None:
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
