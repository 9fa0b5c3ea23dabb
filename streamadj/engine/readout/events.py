"""What the hot loop stops for: windows, shifts, re-tunes and drifts of the error rate."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from streamadj.drift import detector
from streamadj.drift.correlation import correlations
from streamadj.drift.error_rate import ErrorRate
from streamadj.engine.loop.state import Model
from streamadj.engine.readout.estimates import collect_estimates
from streamadj.engine.readout.view import ConfounderView, Names, Tie, iso_time, known
from streamadj.engine.watch.ties import TRUST_FOR_TEXT_ALARMS
from streamadj.learn import learner, retuning, setup
from streamadj.learn.fading import mean_of
from streamadj.settings import Settings
from streamadj.status import Event

REMEMBERED = 20


def _event(kind: str, clock: int, messages: int, **fields: Any) -> Event:
    return {"kind": kind, "time": iso_time(clock), "messages": messages, **fields}


def _is_large(shift: Event) -> bool:
    return bool(abs((shift["r_after"] or 0) - (shift["r_before"] or 0)) >= detector.LEAST_EFFECT)


class Reporter:
    """Turns what the hot loop found into events. Its own state is the error rate's history and the recent events."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        classes: Names,
        confounders: Sequence[ConfounderView],
        errors: Iterable[float] = (),
        recent: Iterable[Event] = (),
    ) -> None:
        self._model, self._settings, self._classes, self._confounders = model, settings, classes, confounders
        self.error_rate = ErrorRate(errors)
        self.recent = deque(recent, REMEMBERED)

    def attend(self) -> list[Event]:
        model = self._model
        model.cursor.attention = False
        written, events = self.collect(), [*self._shifts()]
        model.asking.hurried |= bool(events) and self._settings.ask > 0
        if is_due := bool(events) or 0 < model.retune_at <= model.counts.learned:
            model.retune_at = model.counts.learned + retuning.FOLLOW_UP if events else 0
        if is_due or model.learner.must_retune:
            events += self._retune(is_due)
        self.recent.extend(map(dict, events))
        return written + events

    def _event(self, kind: str, **fields: Any) -> Event:
        return _event(kind, self._model.clock, self._model.counts.messages, **fields)

    def collect(self) -> list[Event]:
        """The windows and drifts from what the hot loop has written down since the last call, in order."""
        noted = self._model.windows
        events = [*(self._windows() if noted.window_count else ()), *(self._drifts() if noted.group_count else ())]
        return sorted(events, key=itemgetter("messages"))

    def _drifts(self) -> Iterator[Event]:
        noted = self._model.windows
        written, noted.group_count = noted.groups[: noted.group_count], 0
        for index, before, after in self.error_rate.update(written["errors"].tolist()):
            clock, messages, _ = written[index].item()
            self._model.counts.error_drifts += 1
            drift = _event("drift", clock, messages, error_before=before, error_after=after)
            self.recent.append(dict(drift))
            yield drift

    def _windows(self) -> Iterator[Event]:
        noted = self._model.windows
        written, noted.window_count = noted.windows[: noted.window_count].tolist(), 0
        estimates, each = collect_estimates(self._model, self._classes()), max(len(self._confounders), 1)
        strengths = [confounder.v for confounder in self._confounders]
        for place, (clock, messages, m, accuracy, plain_accuracy, fields) in enumerate(written):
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
                v=confounder and strengths[m],
                trust=tie.trust,
                accuracy=known(accuracy),
                plain_accuracy=known(plain_accuracy),
                **estimates[place // each].as_fields(),
            )

    def _shifts(self) -> Iterator[Event]:
        for confounder in self._confounders:
            state = confounder.watched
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
            state = confounder.watched
            return source == "text" or bool(state.text_detector.alarms > state.label_detector.alarms)
        labelled = (mean_of(self._model.ties.labels_per_message) or 0) * (1 - learner.staleness(self._model.learner))
        return source == "labels" or labelled <= 0.5

    def _shift(self, confounder: ConfounderView, source: str, alarm: detector.Alarm) -> Event:
        z, y, before, after, state = alarm.z, alarm.y, alarm.before, alarm.after, confounder.watched
        if source == "text":  # The detector's own r is that of blurred posteriors, so the estimates speak for it.
            tables = state.text_since_shift, setup.latest_cells_by_text(self._model.learner, confounder.m)
            before, after = (correlations(confounder.used(cells))[z, y] for cells in tables)
            confounder.used(state.text_since_shift)[:] = 0
        r_of, sign = confounder.pair(z, y, len(confounder.values()), len(confounder.classes()))
        change = {"r_of": list(r_of), "r_before": known(sign * before), "r_after": known(sign * after)}
        return self._event("shift", confounder=confounder.name, source=source, **change)

    def _retune(self, is_due: bool) -> list[Event]:
        recent = [confounder.used(confounder.watched.by_labels) for confounder in self._confounders]
        choices = retuning.retune(self._model.learner, self._settings, recent, is_due)
        self._model.counts.retunes += len(choices)
        return [self._event("retune", **fields) for fields in choices]
