"""A screening: the files are read once, set aside, and replayed with no confounder and once for each column."""

import dataclasses
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamadj import encoder
from streamadj.engine import Engine, category_key
from streamadj.errors import StreamadjError
from streamadj.estimates.intervals import Array
from streamadj.io import Source
from streamadj.io.spool import Spool
from streamadj.limits import MAX_CLASSES, MAX_CONFOUNDERS, MAX_SLICE, MAX_VALUES
from streamadj.records.batch import CONFOUNDER
from streamadj.report.outcomes import Outcomes
from streamadj.report.recorder import Recorder
from streamadj.report.shifts import find_shifts
from streamadj.screen.association import measure_association
from streamadj.screen.bags import SAMPLE, count_words
from streamadj.screen.reversals import Reversal, find_reversals
from streamadj.screen.verdict import Gains, Trial
from streamadj.settings import Settings
from streamadj.status import Caution, Event, Status

AT_ONCE = 4
"""The most replays that run side by side, each with its own model in memory."""
_NO_WINDOWS = 10**12

Progress = Callable[[int, int | None], None]


class Screening(NamedTuple):
    """`trials` has the best first. `not_tried` has the reason for each of the other columns."""

    source: Source
    settings: Settings
    labelled: Outcomes
    messages: int
    has_late_labels: bool
    trials: list[Trial]
    not_tried: dict[str, str]
    reversals: list[Reversal]
    warnings: list[Caution]


class Replay(NamedTuple):
    outcomes: Outcomes
    events: list[Event]
    status: Status
    counted: Array
    """For each record, whether it is a message and no repeat."""


def screen(source: Source, given: Mapping[str, Any], named: bool, show: Progress) -> Screening:
    """Try the source's confounders, and those of the keywords among the `given` settings.

    If the user `named` the columns, one that cannot be a category is an error.
    """
    values, totals = defaultdict[str, set[str]](set), Counter[str]()
    with closing(Spool()) as spool:
        for batch in source.batches():
            batch = batch.drop_columns(_count_values(batch, values, source, named))
            spool.add(encoder.load(given["encoder"]).add_vectors(batch) if given.get("encoder") else batch)
            totals.update(records=len(batch), late=batch["text"].null_count, bytes=batch["text"].nbytes)
        counts = {name: len(values[CONFOUNDER + name]) for name in source.columns.confounders}
        unfit = {name: f"more than {MAX_VALUES} values" for name, count in counts.items() if count > MAX_VALUES}
        unfit |= {name: _FEW_VALUES[count] for name, count in counts.items() if count < 2}
        names = [name for name in (*source.columns.confounders, *given.get("keywords", {})) if name not in unfit]
        rows = MAX_SLICE // (max(len(values["label"]), 1) * MAX_VALUES) + 1
        zone = next(iter(source.columns.zones), UTC)

        def run(models: Sequence[Sequence[str]]) -> Iterator[Replay]:
            settings = [_settings(names, {**given, "window": _NO_WINDOWS}) for names in models]
            return _replays(settings, zone, spool, rows, lambda done: show(done, len(models) * totals["records"]))

        first, *replays = run([[], *([name] for name in names)])
        alone = dict(zip(names, replays, strict=True))
        if len(np.unique(first.outcomes.y)) < 2:
            raise StreamadjError(f"fewer than two classes have messages in {source.columns.label!r}; check --label")
        unfit |= {name: reason for name, replay in alone.items() if (reason := _unfit(replay.outcomes.z[name]))}
        trials = [_trial(name, replay, first.outcomes) for name, replay in alone.items() if name not in unfit]
        _mark_covered(trials, run)
        messages = first.status.counts.messages
        sample = np.arange(0, len(first.outcomes), totals["bytes"] * len(first.outcomes) // messages // SAMPLE + 1)
        bags = count_words(sample, _texts(spool, np.flatnonzero(first.counted)[first.outcomes.serial[sample] - 1]))
    trials.sort(key=lambda trial: trial.rank)
    # The other warnings are about one model, and the verdicts cover them.
    warnings = [warning for warning in first.status.warnings if warning.kind == "sorted_by_label"]
    reversals, settings = find_reversals(first.outcomes, bags), _settings([], given)
    return Screening(
        source, settings, first.outcomes, messages, bool(totals["late"]), trials, unfit, reversals, warnings
    )


_FEW_VALUES = ("no value that could be a category", "one value throughout")


def _count_values(batch: pa.RecordBatch, values: Mapping[str, set[str]], source: Source, named: bool) -> list[str]:
    """Add the batch's classes and values to those seen. Returns the batch's columns that have too many."""
    for part in batch.schema.names:
        if part.startswith(("label", CONFOUNDER)) and len(values[part]) <= max(MAX_VALUES, MAX_CLASSES):
            values[part].update(map(category_key, batch[part].unique().drop_null().to_pylist()))
    if len(values["label"]) > MAX_CLASSES:
        raise StreamadjError(f"the label {source.columns.label!r} has more than {MAX_CLASSES:,} classes, the limit")
    wide = [part for part in batch.schema.names if part.startswith(CONFOUNDER) and len(values[part]) > MAX_VALUES]
    if named and wide:
        name = wide[0].removeprefix(CONFOUNDER)
        raise StreamadjError(f"--column {name!r} has more than {MAX_VALUES} values, the limit; bin it, or leave it out")
    return wide


def _unfit(z: Array) -> str | None:
    if (values := len(np.unique(z[z >= 0]))) < 2:
        return _FEW_VALUES[values]
    return "hardly a value comes twice" if values > 0.9 * np.count_nonzero(z >= 0) else None


def _settings(names: Sequence[str], given: Mapping[str, Any]) -> Settings:
    """The given settings, for a model with just these confounders."""
    keywords = {name: phrases for name, phrases in given.get("keywords", {}).items() if name in names}
    chosen: dict[str, Any] = {"confounders": [name for name in names if name not in keywords], "keywords": keywords}
    if isinstance(v := given.get("v"), dict):
        chosen["v"] = {name: v[name] for name in names if name in v} or "auto"
    return Settings.parse({**given, **chosen})


def _replays(
    models: Sequence[Settings], zone: tzinfo, spool: Spool, rows: int, show: Callable[[int], None]
) -> Iterator[Replay]:
    """One for each model. The engine releases the GIL, so threads run them side by side."""
    workers, done = min(os.cpu_count() or 1, AT_ONCE), 0
    with ThreadPoolExecutor(workers) as threads:
        for start in range(0, len(models), workers):
            recorders = [Recorder(Engine(settings), zone, words=False) for settings in models[start : start + workers]]
            counted = [np.zeros((len(recorders), 0), bool)]
            for batch in (whole[at : at + rows] for whole in spool for at in range(0, len(whole), rows)):
                counted.append(np.array(list(threads.map(_process, recorders, [batch] * len(recorders)))))
                show(done := done + len(recorders) * len(batch))
            for recorder, records in zip(recorders, np.hstack(counted), strict=True):
                yield Replay(recorder.outcomes(), recorder.events, recorder.engine.status(), records)


def _process(recorder: Recorder, batch: pa.RecordBatch) -> Array:
    """Returns the batch's part of `Replay.counted`."""
    used = [CONFOUNDER + name for name in recorder.engine.settings.confounders]
    others = [name for name in batch.schema.names if name.startswith(CONFOUNDER) and name not in used]
    predictions, counted = recorder.process(batch.drop_columns(others)).predictions, np.zeros(len(batch), bool)
    counted[predictions.rows] = ~predictions.repeats
    return counted


def _texts(spool: Spool, records: Array) -> Iterator[str]:
    """Those of some records, whose numbers are in order."""
    start = 0
    for batch in spool:
        yield from batch["text"].take(records[(start <= records) & (records < start + len(batch))] - start).to_pylist()
        start += len(batch)


def _trial(name: str, replay: Replay, unadjusted: Outcomes) -> Trial:
    """A replay's own plain model is no fair rival, since it does not restart after a drift either."""
    outcomes = dataclasses.replace(replay.outcomes, plain_guess=unadjusted.guess)
    shifts = find_shifts(outcomes, replay.events)
    predictability = replay.status.confounders[0].predictability
    return Trial(
        name, measure_association(outcomes, name), predictability, outcomes, shifts, Gains.of(outcomes, shifts)
    )


def _mark_covered(trials: list[Trial], run: Callable[..., Iterator[Replay]]) -> None:
    """Forward selection: after the best column, each must pay beside those chosen so far, as a near copy does not."""
    chosen: list[str] = []
    for trial in sorted((trial for trial in trials if trial.advised), key=lambda trial: trial.rank):
        if not chosen:
            chosen, best = [trial.name], trial.outcomes
            continue
        if len(chosen) < MAX_CONFOUNDERS:
            (joint,) = run([[*chosen, trial.name]])
            known = [shift for other in trials if other.name in chosen for shift in other.shifts]
            shifts = [shift for shift in trial.shifts if not any(map(shift.overlaps, known))]
            if Gains.of(dataclasses.replace(joint.outcomes, plain_guess=best.guess), shifts).pay:
                chosen, best = [*chosen, trial.name], joint.outcomes
                continue
        trial.covered_by = tuple(chosen)
