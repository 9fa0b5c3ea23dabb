"""Learn from one window, stop the labels, and score later ones (the paper's section 5.3, Figure 5b to 5d)."""

import dataclasses
import math
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from streamadj.errors import StreamadjError
from streamadj.experiments import views
from streamadj.experiments.baselines import Gap, balance
from streamadj.experiments.dataset import Dataset
from streamadj.experiments.names import BASELINE
from streamadj.experiments.output import Outcome
from streamadj.experiments.scores import Score, Scores
from streamadj.experiments.study import Study, Test
from streamadj.report import charts
from streamadj.report.page import Page, Section, signed

MAX_WINDOWS = 2000
_STEPS = 4
"""Training windows start this many times in a window's length: weekly, for four weeks."""
_DEFAULT_TRAINING_WINDOWS = 3
_FEWEST = 10
"""Messages of each class in a window."""
_LARGE = 0.3
_DELTA = "δ = r(y,z) in training − r(y,z) in the test"


def run(
    study: Study, window: timedelta, train_from: datetime | None, train_to: datetime | None, test_to: datetime | None
) -> Outcome:
    """The bounds are times in UTC without a zone; a window includes its start, but not its end."""
    study = dataclasses.replace(study, settings=study.settings.changed({"hold_shares": True}))  # Windows are balanced.
    data = study.data
    if data.time is None:
        raise StreamadjError("the experiment gap needs the messages' times: give --time")
    time = data.time
    first, last = time.min().item(), time.max().item()
    span = f"the messages run from {_spell(first)} to {_spell(last)}"
    if not timedelta(seconds=1) <= window <= last - first:
        raise StreamadjError(f"--window must be from a second to the length of the data; {span}")
    train_from = train_from or first.replace(hour=0, minute=0, second=0, microsecond=0)
    train_to = train_to or min(train_from + _DEFAULT_TRAINING_WINDOWS * window, last)
    if train_to - train_from < window:
        raise StreamadjError(f"no whole window fits between --train-from and --train-to; {span}")
    count = math.ceil((min(test_to or last, last) - train_to) / window)
    if not 0 < count <= MAX_WINDOWS:
        raise StreamadjError(
            f"there must be 1 to {MAX_WINDOWS} test windows after --train-to, not {max(count, 0)}; {span}"
        )
    starts = (train_to - train_from - window) * _STEPS // window + 1

    def draw(sample: int, side: np.ndarray, start: datetime, end: datetime) -> Dataset | Gap:
        rows = np.flatnonzero(side & (time >= np.datetime64(start)) & (time < np.datetime64(end)))
        rows = rows[balance(data.y[rows], 2, study.rng(sample, start))]
        if len(rows) < 2 * _FEWEST:
            return Gap(f"half of the window from {_spell(start)} has fewer than {_FEWEST} messages of one class")
        return data.take(rows)

    def measure(sample: int) -> Iterator[Score]:
        learned = data.folds(2, study.rng("halves", sample)) == 0
        start = train_from + sample * starts // study.samples * window / _STEPS
        train = draw(sample, learned, start, start + window)
        tests: list[Test] = []
        for later in (train_to + index * window for index in range(count)):
            test = draw(sample, ~learned, later, min(later + window, test_to or datetime.max))
            keys = {"sample": sample, "train_from": _spell(start), "test_from": _spell(later)}
            tests.append((keys | {"gap_days": (later - start - window) / timedelta(1)} | _shift(train, test), test))
        return study.compare(train, tests, by_author=True)

    scores = study.run(measure, [(sample,) for sample in range(study.samples)])
    return Outcome(scores, ["delta_bin"], _page(study, scores.where(metric="f1").measured(), window))


def _spell(time: datetime) -> str:
    return time.isoformat(timespec="seconds").removesuffix("T00:00:00")


def _shift(train: Dataset | Gap, test: Dataset | Gap) -> dict[str, float]:
    if isinstance(train, Gap) or isinstance(test, Gap):
        return {}
    delta = train.r - test.r
    return {"r_train": train.r, "r_test": test.r, "delta": delta, "delta_bin": (math.floor(10 * delta) + 0.5) / 10}


def _page(study: Study, f1: Scores, window: timedelta) -> Page:
    title = "What happens after the labels stop?"
    if not f1:
        return Page(title, [])
    days = window / timedelta(1)
    deltas = [score.keys["delta"] for score in f1.where(method=BASELINE)]
    large = min(_LARGE, math.floor(10 * max(map(abs, deltas))) / 10)
    shifted = f1.where(delta=lambda delta: abs(delta) > large)
    judged = "authors it never saw, averaging over each one's messages" if study.data.has_authors else "other messages"
    findings = [
        *views.verdict(f"Where r(y,z) has moved by more than {large:g} since training", shifted, "F1"),
        *views.verdict("Over all windows", f1, "F1"),
        f"Each method learned from one window of {days:g} days, and was judged in later ones on "
        f"{judged}. In {len(deltas):,} such pairs, δ ran from {signed(min(deltas))} to {signed(max(deltas))}.",
        "Every window is class-balanced, so track is told that class shares stay (--hold-shares).",
    ]
    bins = views.grouped(f1, "delta_bin", lambda middle: f"{signed(middle - 0.05, 1)} to {signed(middle + 0.05, 1)}")
    by_gap = Scores(score._replace(keys=score.keys | {"gap": score.keys["gap_days"] // days * days}) for score in f1)
    sections = [
        Section(
            "F1 by the size of the shift",
            "δ is how far the correlation between label and confounder has fallen since training. A flat line is a "
            "robust method. Bands and ± are 95% intervals; those of differences are narrower, as runs are paired.",
            [views.curves(f1, "delta_bin", _DELTA, "F1"), views.table("δ", bins | {"All": f1})],
        ),
        Section(
            "F1 by the time since training",
            "Every test window starts from the trained model, and streams through it without labels or confounders.",
            [views.curves(by_gap, "gap", "Days between training and test", "F1")],
        ),
        Section(
            "The spread over all windows",
            "A box holds the middle half of the windows. The shorter it is, the less a method depends on the moment.",
            [charts.boxes({"": {method: runs.values() for method, runs in f1.by("method").items()}}, "F1")],
        ),
        Section(
            "The shifts that occurred",
            "No bias is injected. Windows are only thinned until both classes have equally many messages.",
            [charts.histogram(deltas, _DELTA, "Pairs of windows")],
        ),
    ]
    return Page(title, findings, sections, tiles=views.gain_tiles({f"|δ| > {large:g}": shifted, "overall": f1}))
