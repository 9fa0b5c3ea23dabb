"""The learning curve after an abrupt shift, such as a change of government (the paper's section 5.3, Figure 5a)."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from streamadj.errors import StreamadjError
from streamadj.experiments import views
from streamadj.experiments.baselines import Gap, Integers
from streamadj.experiments.dataset import Dataset
from streamadj.experiments.output import Outcome
from streamadj.experiments.scores import Score, Scores
from streamadj.experiments.study import Study
from streamadj.report.page import Chart, Page, Section, Table, signed

SIZE = 4000
_STEPS = (0, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000)
_PER_AUTHOR = 20
"""The messages in an author's document. A few authors would otherwise have a book each, and most a page."""
_FEATURED_STEP = {"message": 100, "author": 50}


def run(study: Study, size: int | None, change: datetime | None) -> Outcome:
    """Cross-validate over authors. Each fold learns from before the change and from the first labels after it."""
    data, size = study.data, size or SIZE
    if study.samples < 2:
        raise StreamadjError("the experiment flip takes its samples as folds, and needs --samples 2 or more")
    after = _after(data, change)
    units = {"message": (data, after)}
    if data.has_authors:
        units["author"] = _by_author(data, after, study.rng("documents"))

    def split(unit: str, fold: int) -> tuple[Integers, Integers, Integers]:
        """Rows from before the change, rows from after it, and the test rows: all in stream order."""
        rows, later = units[unit]
        held_out = rows.folds(study.samples, study.rng("folds")) == fold
        rng = study.rng(unit, fold)
        pools = ~held_out & ~later, ~held_out & later, held_out & later
        old, new, test = (np.sort(rng.permutation(np.flatnonzero(pool))[:size]) for pool in pools)
        return old, new, test

    splits = {(unit, fold): split(unit, fold) for unit in units for fold in range(study.samples)}

    def measure(unit: str, fold: int, labels: int) -> Iterator[Score]:
        old, new, test = splits[unit, fold]
        rows, _ = units[unit]
        tested = rows.take(test) if len(test) else Gap(f"fold {fold} has nothing from after the change")
        keys = {"unit": unit, "sample": fold, "labels": labels}
        return study.compare(rows.take(np.concatenate([old, new[:labels]])), [(keys, tested)])

    # Every fold gets the same steps, so that all points of a curve rest on the same authors.
    most = {unit: min(len(splits[unit, fold][1]) for fold in range(study.samples)) for unit in units}
    scores = study.run(measure, [(*run, step) for run in splits for step in _STEPS if step <= most[run[0]]])
    return Outcome(scores, ["unit", "labels"], _page(data, after, scores.where(metric="accuracy")))


def _after(data: Dataset, change: datetime | None) -> np.ndarray:
    """Which rows come after the change. Unless it is given, it is where the cumulative sum of y·z bends most."""
    if change is None:
        product = (data.y - data.y.mean()) * (data.z[:, 0] - data.z[:, 0].mean())
        after = np.arange(len(data)) > np.abs(np.cumsum(product - product.mean()))[:-1].argmax()
    elif data.time is None:
        raise StreamadjError("--change needs the messages' times: give --time")
    else:
        after = data.time >= np.datetime64(change)
    if after.all() or not after.any():
        raise StreamadjError(f"--change: all messages are {'after' if after.any() else 'before'} {change}")
    return np.asarray(after)


def _by_author(data: Dataset, after: np.ndarray, rng: np.random.Generator) -> tuple[Dataset, np.ndarray]:
    """A document for each author on each side of the change, and which are from after it.

    They have no time, and come in random order within their side: by time, the most active authors would be last.
    """
    group = 2 * data.author + after
    order = np.lexsort([rng.random(len(data)), group])
    rank = np.arange(len(data)) - np.searchsorted(group[order], group[order])
    rows = order[rank < _PER_AUTHOR]
    rows = rows[np.lexsort([rng.random(group.max() + 1)[group[rows]], after[rows]])]
    return data.take(rows, timed=False).merge(after[rows])


def _page(data: Dataset, after: np.ndarray, accuracy: Scores) -> Page:
    findings, sections, featured = [], [], {}
    for unit, curve in accuracy.by("unit").items():
        step = max(labels for labels in curve.by("labels") if labels <= _FEATURED_STEP[unit])
        featured[f"{step} {unit}s"] = runs = curve.where(labels=step)
        findings += views.verdict(f"With {step} labelled {unit}s from after the change", runs, "accuracy")
        text = {
            "message": "Each method learns from messages before the change and the first ones after it, in order.",
            "author": f"Each author has one document on each side of the change, of up to {_PER_AUTHOR} messages.",
        }[unit]
        blocks: list[Chart | Table] = [
            views.curves(curve, "labels", f"Labelled {unit}s from after the change", "Accuracy", log=True),
            views.table("Labels", views.grouped(curve, "labels")),
        ]
        tested = "authors that it never saw" if data.has_authors else "other messages"
        text += f" The test is after the change, on {tested}. Bands and ± are 95% intervals."
        sections.append(Section(f"Accuracy per {unit}", text, blocks))
    first = int(after.argmax())
    when = f"at message {first + 1:,}" if data.time is None else f"on {data.time[first].astype('datetime64[D]')}"
    shift = f"r(y,z) goes from {signed(data.take(~after).r)} to {signed(data.take(after).r)}"
    findings.append(f"The first message after the change comes {when}, and {shift}.")
    return Page("How many labels does it take to recover?", findings, sections, tiles=views.gain_tiles(featured))
