"""What `window` and `drift` events are made from, written down in the hot loop so that it need not stop for them."""

import math

from streamadj.compiled import Record, Whole, entry, inlined, kernel
from streamadj.drift.correlation import correlate
from streamadj.drift.error_rate import GROUP
from streamadj.engine.state import ERROR_GROUPS, PLAIN, WINDOWS
from streamadj.learn import likelihood, track
from streamadj.learn.fading import mean_or

ENOUGH_LABELS = 100
"""Before that many, nothing is said of what the text tells about a confounder."""


@kernel
def _read_tie(model: Record, m: int, tie: Record) -> None:
    """r from labels and from text, of the pair that has moved most since the last shift. NaN is "not known"."""
    confounder, r = model.confounders[m], model.work.correlations
    values, classes = confounder.values.count, model.classes.count
    judged = model.strategy != PLAIN and confounder.loss.weight >= ENOUGH_LABELS
    tie.values, tie.classes, tie.z, tie.y, tie.r_labels, tie.r_text = values, classes, 0, 0, math.nan, math.nan
    tie.predictability = likelihood.predictability(confounder) if judged else math.nan
    tie.trust = track.trust_in_text(model, confounder) if judged else math.nan
    if not values:
        return
    correlate(confounder.by_labels, values, classes, r.now)
    correlate(confounder.by_text, values, classes, r.then)
    correlate(confounder.label_detector.sizes[0].reference, values, classes, r.usual)
    most = -1.0
    for z in range(values):
        for y in range(classes):
            usual = 0.0 if math.isnan(r.usual[z, y]) else r.usual[z, y]
            by_labels, by_text = r.now[z, y], r.then[z, y] if judged else math.nan
            for moved in (abs(by_labels - usual), abs(by_text - usual)):
                if moved > most:
                    tie.z, tie.y, tie.r_labels, tie.r_text, most = z, y, by_labels, by_text, moved


@kernel
def note_window(model: Record) -> None:
    """Add a window for each confounder, or one if there is none."""
    work = model.work
    for m in range(max(model.confounder_count, 1)):
        window = work.windows[work.window_count]
        window.clock, window.messages, window.confounder = model.clock, model.counts.messages, m
        window.accuracy = mean_or(model.accuracy, math.nan)
        window.plain_accuracy = mean_or(model.plain_accuracy, math.nan)
        window.estimated_accuracy = mean_or(model.confidence, math.nan)
        _read_tie(model, m, window.tie)
        work.window_count += 1
    work.attention |= work.window_count + max(model.confounder_count, 1) > WINDOWS


@inlined
def note_error(model: Record, error: float) -> None:
    model.group_errors += error
    model.group_labels += 1
    if model.group_labels == GROUP:
        work = model.work
        group = work.groups[work.group_count]
        group.clock, group.messages, group.errors = model.clock, model.counts.messages, model.group_errors
        model.group_errors, model.group_labels = 0.0, 0
        work.group_count += 1
        work.attention |= work.group_count == ERROR_GROUPS


@entry
def read_tie(whole: Whole, m: int) -> None:
    """Set `work.tie`."""
    _read_tie(whole[0], m, whole[0].work.tie)
