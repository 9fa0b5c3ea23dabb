"""Watches each confounder's tie to the label, r(y,z), in the labels and in the text."""

import math
from typing import Annotated

from streamadj.compiled import Many, Record, Unsaved, kernel
from streamadj.drift import detector
from streamadj.drift.correlation import correlate
from streamadj.drift.detector import Correlations, Detector
from streamadj.learn import fading
from streamadj.learn import learner as learning
from streamadj.learn.example import MISSING, Example
from streamadj.learn.fading import Cells, Mean
from streamadj.learn.sizes import Sizes, sized
from streamadj.learn.state import Learner
from streamadj.limits import MAX_CONFOUNDERS
from streamadj.settings import Settings

LABELS_IN_R = 300.0
"""Labels that make up `r_labels`."""
RECENT_MESSAGES = 200.0
"""Those of which the share with a label is measured."""
LABELS_BEFORE_TEXT_ALARMS = 200
TRUST_FOR_TEXT_ALARMS = 0.25
"""Below it, r_text is not reported either."""
PREDICTABILITY_FOR_R_TEXT = 1 / 3
"""Where the text says less of z, what is left of the heads' bias moves r_text by 0.1 and more."""
FORGET_EVERY, FORGET_POWER = 50, 6
"""What the text detector compares with fades as (labels then / labels now)⁶, since learning changes the posteriors."""


class ConfounderTie(Record):
    by_labels: Cells  # Fading counts of the labels.
    text_since_shift: Cells  # The sum of the learner's estimates from text, which gives r before a shift.
    label_detector: Detector
    text_detector: Detector


class Ties(Record):
    labels_per_message: Mean
    correlations: Unsaved[Correlations]
    confounders: Annotated[Many[ConfounderTie], MAX_CONFOUNDERS]


class TieReading(Record):
    """r of the class and the value whose r has moved most since the last shift. NaN stands for "not known"."""

    values: int  # How many were known.
    classes: int
    z: int
    y: int
    r_labels: float
    r_text: float
    predictability: float
    trust: float


def configure(ties: Ties, settings: Settings) -> None:
    """The false alarms are shared out over both detectors of every confounder."""
    for m in range(len(settings.names)):
        for watcher in (ties.confounders[m].label_detector, ties.confounders[m].text_detector):
            watcher.false_alarm_every = settings.false_alarm_every * 2 * len(settings.names)


@sized
def note_message(sizes: Sizes, ties: Ties, learner: Learner) -> bool:
    """Give the observed message to the text detectors, where the text is trusted. Says whether an alarm is raised."""
    fading.add(ties.labels_per_message, 0.0, 1.0, RECENT_MESSAGES)
    raised, classes = False, sizes.classes
    if not learner.adjusts or classes < 2 or learner.progress.labels < LABELS_BEFORE_TEXT_ALARMS:
        return raised
    for m in range(sizes.confounders):
        tie, values = ties.confounders[m], sizes.values[m]
        if values >= 2 and learning.trust(learner, m) >= TRUST_FOR_TEXT_ALARMS:
            learning.add_text_evidence(learner, sizes, m, detector.open_cells(tie.text_detector))
            fading.pour(learning.cells_by_text(learner, m), tie.text_since_shift, values, classes)
            raised |= detector.advance(tie.text_detector, ties.correlations, values, classes)
    return raised


@sized
def note_label(sizes: Sizes, ties: Ties, example: Example, labels_before: int) -> bool:
    """Give a label to the labels' detectors. Says whether an alarm is raised."""
    ties.labels_per_message.total += 1
    raised, classes = False, sizes.classes
    for m in range(sizes.confounders):
        tie, values, z = ties.confounders[m], sizes.values[m], example.z[m]
        if labels_before % FORGET_EVERY == 0:
            kept = (labels_before / (labels_before + FORGET_EVERY)) ** FORGET_POWER
            detector.forget(tie.text_detector, values, classes, kept)
            fading.fade(tie.text_since_shift, values, classes, kept)
        if z != MISSING:
            fading.fade(tie.by_labels, values, classes, 1 - 1 / LABELS_IN_R)
            tie.by_labels[z, example.y] += example.weight
            detector.open_cells(tie.label_detector)[z, example.y] += example.weight
            raised |= detector.advance(tie.label_detector, ties.correlations, values, classes)
    return raised


@kernel
def read(ties: Ties, learner: Learner, m: int, out: TieReading) -> None:
    tie, r, values, classes = (
        ties.confounders[m],
        ties.correlations,
        learner.dimensions.values[m],
        learner.dimensions.classes,
    )
    out.values, out.classes, out.z, out.y, out.r_labels, out.r_text = values, classes, 0, 0, math.nan, math.nan
    out.predictability = learning.predictability(learner, m)
    judged = not math.isnan(out.predictability)
    out.trust = learning.trust(learner, m) if judged else math.nan
    if not values:
        return
    correlate(tie.by_labels, values, classes, r.first)
    correlate(learning.cells_by_text(learner, m), values, classes, r.second)
    correlate(tie.label_detector.sizes[0].reference, values, classes, r.usual)
    most, is_told = -1.0, out.trust >= TRUST_FOR_TEXT_ALARMS and out.predictability >= PREDICTABILITY_FOR_R_TEXT
    for z in range(values):
        for y in range(classes):
            usual = 0.0 if math.isnan(r.usual[z, y]) else r.usual[z, y]
            by_labels, by_text = r.first[z, y], r.second[z, y] if is_told else math.nan
            for moved in (abs(by_labels - usual), abs(by_text - usual)):
                if moved > most:
                    out.z, out.y, out.r_labels, out.r_text, most = z, y, by_labels, by_text, moved
