"""A whole replay: from the user's files and flags to the outputs and an account of the run."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from streamadj import __version__
from streamadj.atomic import replacing
from streamadj.io import Source
from streamadj.io.outputs import Output, is_stdout
from streamadj.labels import account
from streamadj.labels.coders import misspellings
from streamadj.limits import MAX_SLICE
from streamadj.records.categories import category_key
from streamadj.replay.reading import ROWS, reading
from streamadj.replay.start import Start
from streamadj.replay.terminal import Interruption, progress
from streamadj.replay.writing import PREDICTION_COLUMNS, write_predictions, writing
from streamadj.settings import Settings
from streamadj.status import Event, Status

_EVENT_COLUMNS = ("kind", "time", "messages")
_NO_WINDOWS = 10**12
_SPELLINGS = 64
"""With more spellings of labels than this, many classes are rightly alike, so none is taken for a misspelling."""
_PUBLISH_EVERY = 1.0
"""Seconds. A status takes longer to make than a pipe's small batch takes to learn."""


@dataclass
class Outputs:
    predictions: Path | None = None
    events: Path | None = None
    save: Path | None = None
    report: Path | None = None
    load: Path | None = None

    @property
    def use_stdout(self) -> bool:
        return any(path and is_stdout(path) for path in (self.predictions, self.events))

    def model_path(self, interrupted: bool) -> Path | None:
        """Where the model goes. Part of a run must not replace a model that it did not go on from."""
        if not (interrupted and self.save and self.save.exists()) or (self.load and self.load.samefile(self.save)):
            return self.save
        names = (f"{self.save.stem}.interrupted-{number}{self.save.suffix}" for number in count(1))
        return next(path for path in map(self.save.with_name, names) if not path.exists())


@dataclass
class Run:
    """What happened. The status is the model's, over all its runs; the rest is of this run alone."""

    source: Source
    resumed: bool
    settings: Settings = field(init=False)
    status: Status = field(init=False)
    records: int = 0
    events: list[Event] = field(default_factory=list)
    saved: Path | None = None
    interrupted: bool = False
    unmatched: int = 0
    """The rows with a label and no text whose message has not come."""
    labels: Counter[str] = field(default_factory=Counter)
    """By spelling, until there are too many."""

    @property
    def absent(self) -> dict[str, str]:
        """The names of the columns that the input turned out not to have, by their part."""
        return {part: self.source.columns.sources[part] for part in self.source.absent if self.records}

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event["kind"] == kind]

    def as_json(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "settings": self.settings,
            "records": self.records,
            "interrupted": self.interrupted,
            "status": self.status,
            "shifts": self.of_kind("shift"),
            "retunes": self.of_kind("retune"),
            "drifts": self.of_kind("drift"),
            "skipped": self.source.skipped.as_json(),
            "dropped": self.source.dropped.as_json(),
            "missing_cells": self.source.missing,
            "absent_columns": list(self.absent.values()),
            "unmatched_rows": self.unmatched,
            "notes": [*account(self.source), *self.source.notes],
        }


@contextmanager
def run(start: Start, outputs: Outputs, interruption: Interruption, metrics: tuple[str, int] | None) -> Iterator[Run]:
    """Replay the source through a loaded engine or a new one, and give the account of it.

    Reading, the engine and writing each have a thread, and overlap as all release the GIL. The output files take
    their places when the ``with`` block ends, the model last. So after any error the run can be repeated.
    """
    source = start.source
    with ExitStack() as drafts, ExitStack() as stack:
        monitor = None
        if metrics:
            from streamadj.monitoring import EngineStats, Monitor

            monitor = stack.enter_context(Monitor(*metrics))
        model = drafts.enter_context(ExitStack())
        predictions = drafts.enter_context(Output(outputs.predictions, source.piped, PREDICTION_COLUMNS))
        events = drafts.enter_context(Output(outputs.events, source.piped, _EVENT_COLUMNS))
        show = stack.enter_context(progress(not outputs.use_stdout))
        slices = stack.enter_context(reading(source, interruption, start))
        show(0, None)
        engine = start.engine()
        recorder, window = None, engine.settings.window
        if not (outputs.events or outputs.report):  # Window events change no state, and take a fifth of the time.
            engine.reconfigure(engine.settings.changed({"window": _NO_WINDOWS}))
        if outputs.report:
            from streamadj.report.recorder import Recorder

            recorder = Recorder(engine, *source.columns.zones[:1])
        result, published = Run(source, resumed=bool(start.loaded)), -_PUBLISH_EVERY
        used, unmatched, first, earlier = False, 0, "", _without_message(engine.status())
        behind = stack.enter_context(writing())
        rows = ROWS
        made = slices(None if recorder else engine.prepare, lambda: rows)
        for batch, places, prepared in recorder.cut(made) if recorder else made:
            if len(batch):
                out = (recorder or engine).process(prepared)
                source.lose(places, out.rejected, out.dropped)
                if engine.settings.model_per:  # A slice visits each model once. Its predictions grow with the classes.
                    rows = max(ROWS, MAX_SLICE // (len(out.predictions.classes) or MAX_SLICE))
                behind(_write, out, predictions, events)
                result.records, unmatched = result.records + len(batch), unmatched + len(out.unmatched)
                result.events += (event for event in out.events if event["kind"] != "window")
                if "label" in batch.schema.names and len(result.labels) <= _SPELLINGS:
                    counts = batch["label"].drop_null().value_counts().to_pylist()
                    result.labels.update({each["values"]: each["counts"] for each in counts})
                first = first or (source.place(places, out.unmatched[0]) if len(out.unmatched) else "")
                used = used or len(out.rejected) < len(batch)
                show(result.records, source.total)
            else:
                behind(lambda: None)  # To learn of a write that failed.
            if monitor and time.monotonic() - published >= _PUBLISH_EVERY:
                monitor.engine = EngineStats.of(engine)
                monitor.ready, published = True, time.monotonic()
        if source.skipped and not used:
            raise source.skipped.none_usable()
        stack.close()
        predictions.finish()
        events.finish()
        start.finish(engine, window=window)
        result.settings, result.status, result.interrupted = engine.settings, engine.status(), bool(interruption.signal)
        # Some of the rows that found no message at first were only early, or were not the first label of theirs.
        result.unmatched = max(0, _without_message(result.status) - earlier)
        _note_unmatched(result, first if result.unmatched == unmatched else "")
        _note_misspellings(result)
        result.saved = saved = outputs.model_path(result.interrupted)
        if saved:
            engine.save(model.enter_context(replacing(saved, private=True)))
        if saved != outputs.save:
            source.notes.add(f"The run was interrupted, so {outputs.save} is as it was, and the model is in {saved}.")
        if outputs.report and recorder:
            from streamadj.report.replay import write_replay_report

            note = " ".join(account(source)) or None
            write_replay_report(drafts.enter_context(replacing(outputs.report)), recorder, note=note)
        yield result


def _write(out: Any, predictions: Output, events: Output) -> None:
    write_predictions(predictions, out.predictions)
    events.write_rows(out.events)


def _note_unmatched(run: Run, first: str) -> None:
    if run.unmatched:
        counted = f"{run.unmatched:,} of {run.records:,} rows have no text and matched no message"
        run.source.notes.add(f"{counted}; the first is {first}." if first else f"{counted}.")
    if run.unmatched and "text" not in run.absent:
        run.source.notes.add("If those are messages and not late labels, add the column of their text with --text.")


def _note_misspellings(run: Run) -> None:
    """Of the labels that became classes. Those of --labels have an account of their own."""
    classes = set(map(category_key, run.status.classes))
    if len(run.labels) <= _SPELLINGS and not account(run.source):
        known = Counter({label: count for label, count in run.labels.items() if category_key(label) in classes})
        run.source.notes.extend(misspellings(known))


def _without_message(status: Status) -> int:
    return status.waiting.labels + status.counts.unmatched_labels
