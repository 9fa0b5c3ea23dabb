"""Readings in users' terms: what a window event and the status say of the present."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamadj.estimates.shares import BASES
from streamadj.estimates.text import FEW_LABELS
from streamadj.monitors import estimates
from streamadj.monitors.readings import Readings
from streamadj.monitors.state import Subject
from streamadj.records.categories import category_key
from streamadj.runtime.message import MICROSECONDS, NO_TIME
from streamadj.status import Age, Share, Shares

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(microseconds: int) -> datetime | None:
    return None if microseconds == NO_TIME else EPOCH + timedelta(microseconds=int(microseconds))


def iso_time(microseconds: int) -> str | None:
    time = moment(microseconds)
    return time.isoformat().replace("+00:00", "Z") if time else None


def known(value: float) -> float | None:
    return None if value != value else float(value)


class Correlation(NamedTuple):
    r_of: tuple[str, str] | None = None
    r_labels: float | None = None
    r_text: float | None = None
    is_inseparable: bool = False


class Outlook(NamedTuple):
    accuracy: float | None
    plain_accuracy: float | None
    estimated_accuracy: float | None
    interval: tuple[float, float] | None
    label_age: Age | None
    is_stale: bool
    shares: Shares | None
    correlations: list[Correlation]

    def as_fields(self) -> dict[str, Any]:
        """As they stand in a window event."""
        shares, (low, high), age = self.shares, self.interval or (None, None), self.label_age
        return {
            "accuracy": self.accuracy,
            "plain_accuracy": self.plain_accuracy,
            "estimated_accuracy": self.estimated_accuracy,
            "estimated_accuracy_low": low,
            "estimated_accuracy_high": high,
            "label_age_messages": age and age.messages,
            "label_age_seconds": age and age.seconds,
            "shares": msgspec.to_builtins(shares.classes) if shares else {},
            "shares_basis": shares and shares.basis,
        }


def _shown(spellings: list[str], code: int, count: int) -> tuple[str, int]:
    """The name to show when so many are known, and the sign that r then takes. Of two, the last in sort order."""
    shown = int(category_key(spellings[1]) > category_key(spellings[0])) if count == 2 else code
    return spellings[shown], 1 if shown == code else -1


def named_pair(subject: Subject, m: int, y: int, z: int, classes: int, values: int) -> tuple[tuple[str, str], int]:
    """The class and the value to name for a pair of codes, and the sign that its r then takes."""
    label, label_sign = _shown(subject.spellings(), y, classes)
    value, value_sign = _shown(subject.spellings(m), z, values)
    return (label, value), label_sign * value_sign


def _correlations(subject: Subject, pairs: list[Any], by_text: list[float], blind: list[bool]) -> Iterator[Correlation]:
    for m in range(len(subject.monitor.associations)):
        y, z, r_labels, classes, values = pairs[m]
        r_of, sign = named_pair(subject, m, y, z, classes, values) if values and classes else (None, np.nan)
        yield Correlation(r_of, known(sign * r_labels), known(sign * by_text[m]), blind[m])


def _shares(readings: Readings, subjects: Sequence[Subject], classes: Sequence[int], told: Any) -> dict[int, Shares]:
    """By reading. Those with equally many classes are worked out together."""
    groups, found = defaultdict(list), {}
    for at, messages in enumerate(readings.totals["recent"][: readings.count].tolist()):
        if classes[at] and messages:
            groups[classes[at]].append(at)
    for count, rows in groups.items():
        codes = np.array([subjects[at].class_codes()[:count] for at in rows])
        shares = estimates.class_shares(readings, np.array(rows), codes, told)
        sizes = readings.totals["recent"][rows], readings.labels[rows, 0].sum(axis=1)
        for at, own, messages, labels, *each, basis in zip(
            rows, *(a.tolist() for a in (codes, *sizes, *shares)), strict=True
        ):
            names, figures = map(subjects[at].spellings().__getitem__, own), map(Share, map(known, each[0]), *each[1:])
            found[at] = Shares(int(messages), int(labels), BASES[basis], dict(zip(names, figures, strict=True)))
    return found


def outlooks(readings: Readings, subjects: Sequence[Subject], classes: Sequence[int]) -> Iterator[Outlook]:
    """One for each reading, whose subject knew so many classes."""
    totals = readings.totals[: readings.count]
    stale, blind = estimates.are_stale(totals), estimates.are_inseparable(readings)
    is_labelled = readings.labels[: readings.count, 0].sum(axis=1) >= FEW_LABELS
    by_text = (estimates.r_from_text(readings, ~blind) if subjects[0].monitor.associations else blind).tolist()
    shares = _shares(readings, subjects, classes, ~stale & ~blind.any(axis=1) & (totals["timely"] >= FEW_LABELS))
    accuracy, low, high = (a.tolist() for a in estimates.accuracy(totals, ~stale & (is_labelled | ~blind.any(axis=1))))
    with np.errstate(all="ignore"):
        hits, plain_hits = ((totals[name] / totals["latest"]).tolist() for name in ("hits", "plain_hits"))
    pairs, ages = readings.pairs[: readings.count].tolist(), totals[["label_age", "label_age_microseconds"]].tolist()
    for at, (messages, time) in enumerate(ages):
        yield Outlook(
            known(hits[at]),
            known(plain_hits[at]),
            known(accuracy[at]),
            None if known(accuracy[at]) is None else (low[at], high[at]),
            Age(messages, time / MICROSECONDS if time >= 0 else None) if messages >= 0 else None,
            bool(stale[at]),
            shares.get(at),
            list(_correlations(subjects[at], pairs[at], by_text[at], blind[at].tolist())),
        )
