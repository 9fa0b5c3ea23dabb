"""Reading ahead on another thread."""

import queue
import threading
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")

_PATIENCE = 0.1
"""Seconds between looks at whether to stop."""


class _End(NamedTuple):
    error: BaseException | None


def ahead(items: Iterable[Item], depth: int, abandon: bool = False) -> Generator[list[Item]]:
    """The items, in lists of those that are ready; an empty list now and then while none is.

    An error is raised after the items that came before it. Closing waits for the item that is being made,
    unless ``abandon`` says that this could take for ever.

    Examples
    --------
    >>> [item for ready in ahead(range(5), depth=2) for item in ready]
    [0, 1, 2, 3, 4]
    """
    made: queue.Queue[Item | _End] = queue.Queue(depth)
    closed = threading.Event()

    def offer(item: Item | _End) -> bool:
        while not closed.is_set():
            with suppress(queue.Full):
                made.put(item, timeout=_PATIENCE)
                return True
        return False

    def make() -> None:
        try:
            if all(map(offer, items)):
                offer(_End(None))
        except BaseException as error:
            offer(_End(error))

    thread = threading.Thread(target=make, daemon=True)
    thread.start()
    try:
        while True:
            ready: list[Item | _End] = []
            with suppress(queue.Empty):
                ready.append(made.get(timeout=_PATIENCE))
                ready += [made.get() for _ in range(made.qsize())]
            yield [item for item in ready if not isinstance(item, _End)]
            if ready and isinstance(ready[-1], _End):
                if ready[-1].error:
                    raise ready[-1].error
                return
    finally:
        closed.set()
        if not abandon:
            thread.join()
