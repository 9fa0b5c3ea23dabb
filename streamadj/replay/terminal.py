"""What a run has to do with the person at the terminal: progress, interruption and printing."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interruption:
    """Ctrl-C and SIGTERM end the command at once until `defer` is called, and from then on are only noted."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._deferred = False
        self._before: dict[int, Any] = {}

    def __enter__(self) -> "Interruption":
        if threading.current_thread() is threading.main_thread():
            self._before = {number: signal.signal(number, self._note) for number in _SIGNALS}
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        # DuckDB turns the interruption of a sort into an error of its own.
        if self.signal and (error is None or not self._deferred):
            raise click.exceptions.Exit(128 + self.signal)

    def defer(self) -> None:
        self._deferred = True

    def _note(self, number: int, _: object) -> None:
        self.signal = number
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

        def show(done: int, total: int | None) -> None:
            counted = f"{done:,} of {total:,} records" if total else f"{done:,} records"
            doing = counted if done else "Starting (the first run after installing compiles the engine)"
            bar.update(task, description=doing, completed=done, total=total)

        yield show


def printable(text: str) -> str:
    r"""Users' text with nothing in it that a terminal would act on.

    Examples
    --------
    >>> print(printable("\x1b[2Jé\n"))
    \x1b[2Jé\n
    """
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def echo(lines: list[str], err: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    for line in lines:
        click.echo(printable(line).encode(encoding, "backslashreplace").decode(encoding), err=err)
