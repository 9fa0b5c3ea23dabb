"""The loop of a replay. Reading, the engine and writing each have a thread, and overlap as all release the GIL."""

import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.io import Source
from streamadj.io.ahead import ahead
from streamadj.io.outputs import Output
from streamadj.replay.terminal import Interruption, printable
from streamadj.status import Event

if TYPE_CHECKING:
    from streamadj.engine import Engine
    from streamadj.engine.predictions import Predictions
    from streamadj.report.recorder import Recorder

Placed = tuple[pa.RecordBatch, pa.RecordBatch]

PREDICTION_COLUMNS = ("id", "time", "label")

_FEWEST_ROWS, _MOST_ROWS = 128, 8192
_SLICE_SECONDS = 0.1


@contextmanager
def reading(source: Source, interruption: Interruption) -> Iterator[Iterator[Placed]]:
    """The source's batches with their places, until it ends or the user interrupts.

    Entering reads as far as the first batch, which is where files are checked and sorted. A silent pipe gives
    empty batches, so that an interruption is noticed.
    """
    with _NoPandas():
        pa.array([0])
    with ExitStack() as stack:
        placed = stack.enter_context(closing(source.placed()))
        first = next(placed, None)
        ready = stack.enter_context(closing(ahead(placed, depth=1)))

        def batches() -> Iterator[Placed]:
            for item in _paced(chain([first] if first else [], chain.from_iterable(ready))):
                if interruption.signal:
                    return
                interruption.defer()
                yield item

        yield batches()


def _paced(batches: Iterable[Placed]) -> Iterator[Placed]:
    """The batches in slices that take the caller a moment each, so that a signal never waits long.

    A record costs a hundred times more with many classes and values than with few. Results do not depend on the cuts.
    """
    rows = _FEWEST_ROWS
    for batch, places in batches:
        start = 0
        while start == 0 or start < len(batch):
            began, end = time.monotonic(), start + rows
            yield batch[start:end], places[start:end]
            if taken := min(end, len(batch)) - start:
                fitting = int(taken * _SLICE_SECONDS / max(time.monotonic() - began, 1e-6))
                rows = max(_FEWEST_ROWS, min(fitting, 4 * rows, _MOST_ROWS))
            start = end


@contextmanager
def writing() -> Iterator[Callable[..., None]]:
    """A function that has a call made on another thread, once the call before it is done."""
    last: Future[Any] | None = None

    def behind(function: Callable[..., Any], *arguments: Any) -> None:
        nonlocal last
        if last:
            last.result()
        last = thread.submit(function, *arguments)

    with ThreadPoolExecutor(1) as thread:
        yield behind
        if last:
            last.result()


def replay(
    engine: "Engine | Recorder", source: Source, batches: Iterator[Placed], predictions: Output, events: Output
) -> Generator[tuple[int, list[Event]]]:
    """Put the batches through the engine and write what comes out. Gives the size and the events of each."""

    def write(result: Any) -> None:
        write_predictions(predictions, result.predictions)
        events.write_rows(result.events)

    with writing() as behind:
        for batch, places in batches:
            if not len(batch):
                behind(lambda: None)  # To learn of a write that failed.
                yield 0, []
                continue
            result = engine.process(batch)
            for row, reason in result.rejected:
                raise StreamadjError(printable(f"{source.place(places, row)}: {reason}"))
            behind(write, result)
            yield len(batch), result.events


def write_predictions(output: Output, predictions: "Predictions") -> None:
    if output.tabular:
        output.write_rows(list(predictions))
    elif output.path:
        output.write(predictions.json_lines())


class _NoPandas:
    """Makes pandas look absent for a moment.

    Arrow looks for it once, at its first array, and importing it takes longer than reading a large file.
    """

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)

    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(fullname)
