"""What the hot loop stops for: windows, shifts, re-tunes and drifts of the error rate."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from streamadj.compiled import Record
from streamadj.drift import detector, tuner
from streamadj.drift.correlation import correlations
from streamadj.drift.error_rate import ErrorRate
from streamadj.engine.scoring import TRUST_FOR_TEXT_ALARMS
from streamadj.engine.state import candidates, fixed_v
from streamadj.engine.view import ConfounderView, Tie, known, moment
from streamadj.learn.fading import mean_of
from streamadj.learn.track import staleness
from streamadj.settings import Settings
from streamadj.status import Event

REMEMBERED = 20


def _event(kind: str, clock: int, messages: int, **fields: Any) -> Event:
    time = moment(clock)
    return {"kind": kind, "time": time and time.isoformat().replace("+00:00", "Z"), "messages": messages, **fields}


def _is_large(shift: Event) -> bool:
    return bool(abs((shift["r_after"] or 0) - (shift["r_before"] or 0)) >= detector.LEAST_EFFECT)


class Watch:
    """Its state is the error rate's history and the recent events."""

    def __init__(
        self,
        model: Record,
        settings: Settings,
        confounders: Sequence[ConfounderView],
        errors: Iterable[float] = (),
        recent: Iterable[Event] = (),
    ) -> None:
        self._model, self._settings, self._confounders = model, settings, confounders
        self.error_rate = ErrorRate(errors)
        self.recent = deque(recent, REMEMBERED)

    def attend(self) -> list[Event]:
        model = self._model
        model.work.attention = False
        written, events = self.collect(), [*self._shifts()]
        if events or 0 < model.retune_at <= model.counts.learned:
            model.retune_at = model.counts.learned + tuner.FOLLOW_UP if events else 0
            events += self.retune()
        self.recent.extend(map(dict, events))
        return written + events

    def _event(self, kind: str, **fields: Any) -> Event:
        return _event(kind, self._model.clock, self._model.counts.messages, **fields)

    def collect(self) -> list[Event]:
        """The windows and drifts from what the hot loop has written down since the last call, in order."""
        work = self._model.work
        events = [*(self._windows() if work.window_count else ()), *(self._drifts() if work.group_count else ())]
        return sorted(events, key=itemgetter("messages"))

    def _drifts(self) -> Iterator[Event]:
        work = self._model.work
        written, work.group_count = work.groups[: work.group_count], 0
        for index, before, after in self.error_rate.update(written["errors"].tolist()):
            clock, messages, _ = written[index].item()
            self._model.counts.error_drifts += 1
            drift = _event("drift", clock, messages, error_before=before, error_after=after)
            self.recent.append(dict(drift))
            yield drift

    def _windows(self) -> Iterator[Event]:
        work = self._model.work
        written, work.window_count = work.windows[: work.window_count].tolist(), 0
        for clock, messages, m, accuracy, plain_accuracy, estimated_accuracy, fields in written:
            confounder = self._confounders[m] if self._confounders else None
            tie = confounder.named(fields) if confounder else Tie()
            yield _event(
                "window",
                clock,
                messages,
                confounder=confounder and confounder.name,
                r_of=tie.r_of and list(tie.r_of),
                r_labels=tie.r_labels,
                r_text=tie.r_text,
                v=confounder and confounder.v,
                trust=tie.trust,
                accuracy=known(accuracy),
                plain_accuracy=known(plain_accuracy),
                estimated_accuracy=known(estimated_accuracy),
            )

    def _shifts(self) -> Iterator[Event]:
        for confounder in self._confounders:
            state = confounder.state
            for source, watcher in (("labels", state.label_detector), ("text", state.text_detector)):
                if watcher.alarm.raised:
                    shift = self._shift(confounder, source, watcher.alarm)
                    if _is_large(shift) and self._is_told(confounder, source):
                        watcher.alarms += 1
                        yield shift
                    detector.restart(watcher, len(confounder.values()), len(confounder.classes()))

    def _is_told(self, confounder: ConfounderView, source: str) -> bool:
        """Whether an alarm becomes an event.

        Where labels are selective, the weights take a while to follow a change in who gets them, so they only
        confirm what a trusted text has told. Otherwise, where most recent messages have their labels, the
        text would only repeat them.
        """
        if self._settings.selection != "off" and (confounder.tie().trust or 0) >= TRUST_FOR_TEXT_ALARMS:
            state = confounder.state
            return source == "text" or bool(state.text_detector.alarms > state.label_detector.alarms)
        labelled = (mean_of(self._model.labels_per_message) or 0) * (1 - staleness(self._model))
        return source == "labels" or labelled <= 0.5

    def _shift(self, confounder: ConfounderView, source: str, alarm: Record) -> Event:
        z, y, before, after, state = alarm.z, alarm.y, alarm.before, alarm.after, confounder.state
        if source == "text":  # The detector's own r is that of blurred posteriors, so the estimates speak for it.
            before, after = (
                correlations(confounder.used(cells))[z, y] for cells in (state.text_since_shift, state.quick)
            )
            confounder.used(state.text_since_shift)[:] = 0
        r_of, sign = confounder.pair(z, y, len(confounder.values()), len(confounder.classes()))
        change = {"r_of": list(r_of), "r_before": known(sign * before), "r_after": known(sign * after)}
        return self._event("shift", confounder=confounder.name, source=source, **change)

    def retune(self) -> list[Event]:
        """Choose v for the confounders on `auto`, by their mean score. v stays while none can be scored."""
        model, choices = self._model, candidates(self._settings)
        heads, classes = slice(1, 1 + len(choices)), model.classes.count
        scores = []
        for confounder in self._confounders:
            if len(choices) > 1 and confounder.name not in fixed_v(self._settings):
                rates, observed = confounder.state.hit_rates, confounder.used(confounder.state.by_labels)
                hits = rates.hits[: len(observed), :classes, heads]
                mistakes = model.mistakes[:classes, heads, :classes]
                if (f1 := tuner.f1_by_bias(confounder.used(rates.labels), hits, mistakes, observed)) is not None:
                    scores.append(tuner.robust_scores(f1, self._settings.tradeoff))
        if not scores:
            return []
        mean, before = np.mean(scores, axis=0), model.chosen - 1
        after = int(mean.argmax()) if mean.max() > mean[before] else before
        model.chosen = after + 1
        model.counts.retunes += 1
        by_v = {f"{v:g}": score for v, score in zip(choices, mean.tolist(), strict=True)}
        return [self._event("retune", v_before=choices[before], v_after=choices[after], scores=by_v)]
