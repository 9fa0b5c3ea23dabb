"""Replays of records that were set aside, each by a model with some of the confounders."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamadj.engine import Engine
from streamadj.io.spool import Spool
from streamadj.limits import MAX_SLICE
from streamadj.records.batch import CONFOUNDER
from streamadj.report.ledger import Array, Ledger
from streamadj.settings import Settings
from streamadj.status import Event, Status

AT_ONCE = 4
"""The most replays that run side by side, each with its own model in memory."""
_NO_WINDOWS = 10**12

Progress = Callable[[int, int | None], None]


class Replay(NamedTuple):
    guesses: Array
    events: list[Event]
    status: Status


def settings_for(names: Sequence[str], given: Mapping[str, Any]) -> Settings:
    """The given settings, for a model with just these confounders."""
    keywords = {name: phrases for name, phrases in given.get("keywords", {}).items() if name in names}
    own = {"confounders": [name for name in names if name not in keywords], "keywords": keywords}
    if isinstance(v := given.get("v"), dict):
        return Settings.parse({**given, **own, "v": {name: v[name] for name in names if name in v} or "auto"})
    return Settings.parse({**given, **own})


def replays(
    models: Sequence[Sequence[str]], given: Mapping[str, Any], spool: Spool, ledger: Ledger, show: Progress
) -> Iterator[Replay]:
    """One for each list of confounders. The engine releases the GIL, so threads run them side by side."""
    workers, done = min(os.cpu_count() or 1, AT_ONCE), 0
    with ThreadPoolExecutor(workers) as threads:
        for start in range(0, len(models), workers):
            some = models[start : start + workers]
            engines = [Engine(settings_for(names, {**given, "window": _NO_WINDOWS})) for names in some]
            results, rows = [], MAX_SLICE // max(map(ledger.cells, some))
            for batch in (whole[at : at + rows] for whole in spool for at in range(0, len(whole), rows)):
                results.append(list(threads.map(_process, engines, [batch] * len(some), [ledger] * len(some))))
                show(done := done + len(some) * len(batch), len(models) * ledger.records)
            for engine, own in zip(engines, zip(*results, strict=True), strict=True):
                guesses, events = zip(*own, strict=True)
                yield Replay(np.concatenate(guesses), [event for some in events for event in some], engine.status())


def _process(engine: Engine, batch: pa.RecordBatch, ledger: Ledger) -> tuple[Array, list[Event]]:
    own = [CONFOUNDER + name for name in engine.settings.confounders]
    output = engine.process(batch.select([n for n in batch.schema.names if n in own or not n.startswith(CONFOUNDER)]))
    return ledger.guesses(batch, output.predictions), output.events
