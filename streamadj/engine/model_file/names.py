"""What a model file may hold: its facts, and each array's stored name with the path of the field that it fills.

Stored names belong to the format. Renaming a field changes only the path here; changing a stored name, or what
an array means, needs a step in `migrations`. An array whose name begins with ``confounders.`` has a row for each.
"""

from typing import Any

import msgspec

from streamadj.engine.model_file.container import Contents
from streamadj.engine.model_file.learner_names import LEARNER
from streamadj.errors import StreamadjError
from streamadj.settings import Settings
from streamadj.status import Event


class Facts(msgspec.Struct):
    """The state that is not arrays."""

    settings: Settings
    classes: list[str] = []
    """Their spellings by code, as are each confounder's `values`."""
    values: dict[str, list[str]] = {}
    errors: list[float] = []
    """The error rate's history."""
    events: list[Event] = []
    notes: dict[str, Any] = {}


MODEL = {
    "clock": "clock",
    "labelled_until": "labelled_until",
    "retune_at": "retune_at",
    "counts.messages": "counts.messages",
    "counts.learned": "counts.learned",
    "counts.duplicates": "counts.duplicates",
    "counts.expired": "counts.expired",
    "counts.evicted": "counts.evicted",
    "counts.early_labels": "counts.early_labels",
    "counts.repeated_labels": "counts.repeated_labels",
    "counts.overdue_labels": "counts.overdue_labels",
    "counts.unmatched_labels": "counts.unmatched_labels",
    "counts.paused_labels": "counts.paused_labels",
    "counts.retunes": "counts.retunes",
    "counts.error_drifts": "counts.error_drifts",
    "counts.repeats": "counts.repeats",
    "counts.skipped_repeats": "counts.skipped_repeats",
    "counts.corrections": "counts.corrections",
    "counts.unlearned_corrections": "counts.unlearned_corrections",
    "classes.index_after": "classes.index_after",
    "classes.code": "classes.code",
    "confounders.values.index_after": "values.index_after",
    "confounders.values.code": "values.code",
    "accuracy.total": "windows.accuracy.total",
    "accuracy.weight": "windows.accuracy.weight",
    "plain_accuracy.total": "windows.plain_accuracy.total",
    "plain_accuracy.weight": "windows.plain_accuracy.weight",
    "group_errors": "windows.group_errors",
    "group_labels": "windows.group_labels",
    "tallies.labels": "tallies.overall.labels",
    "tallies.guesses": "tallies.overall.guesses",
    "tallies.hits": "tallies.overall.hits",
    "tallies.loss": "tallies.overall.loss",
    "confounders.tallies.labels": "tallies.confounders.labels",
    "confounders.tallies.hits": "tallies.confounders.hits",
    "labels_per_message.total": "ties.labels_per_message.total",
    "labels_per_message.weight": "ties.labels_per_message.weight",
    "confounders.by_labels": "ties.confounders.by_labels",
    "confounders.text_since_shift": "ties.confounders.text_since_shift",
    "confounders.label_detector.alarms": "ties.confounders.label_detector.alarms",
    "confounders.label_detector.sizes.filled": "ties.confounders.label_detector.sizes.filled",
    "confounders.label_detector.sizes.halves": "ties.confounders.label_detector.sizes.halves",
    "confounders.label_detector.sizes.behind": "ties.confounders.label_detector.sizes.behind",
    "confounders.label_detector.sizes.half": "ties.confounders.label_detector.sizes.half",
    "confounders.label_detector.sizes.previous": "ties.confounders.label_detector.sizes.previous",
    "confounders.label_detector.sizes.reference": "ties.confounders.label_detector.sizes.reference",
    "confounders.label_detector.sizes.noise": "ties.confounders.label_detector.sizes.noise",
    "confounders.label_detector.sizes.samples": "ties.confounders.label_detector.sizes.samples",
    "confounders.text_detector.alarms": "ties.confounders.text_detector.alarms",
    "confounders.text_detector.sizes.filled": "ties.confounders.text_detector.sizes.filled",
    "confounders.text_detector.sizes.halves": "ties.confounders.text_detector.sizes.halves",
    "confounders.text_detector.sizes.behind": "ties.confounders.text_detector.sizes.behind",
    "confounders.text_detector.sizes.half": "ties.confounders.text_detector.sizes.half",
    "confounders.text_detector.sizes.previous": "ties.confounders.text_detector.sizes.previous",
    "confounders.text_detector.sizes.reference": "ties.confounders.text_detector.sizes.reference",
    "confounders.text_detector.sizes.noise": "ties.confounders.text_detector.sizes.noise",
    "confounders.text_detector.sizes.samples": "ties.confounders.text_detector.sizes.samples",
    "vocabulary.identity": "vocabulary.identity",
    "vocabulary.votes": "vocabulary.votes",
    "vocabulary.spelled": "vocabulary.spelled",
    "asking.hurried": "asking.hurried",
    "asking.borrowed": "asking.borrowed",
    "signs.last_label": "signs.last_label",
    "signs.last_label_at": "signs.last_label_at",
    "signs.followers": "signs.followers",
    "signs.changes": "signs.changes",
    "signs.lead.total": "signs.lead.total",
    "signs.lead.weight": "signs.lead.weight",
    "signs.disagreement.total": "signs.disagreement.total",
    "signs.disagreement.weight": "signs.disagreement.weight",
    "recent.messages.serial": "recent.messages.serial",
    "recent.messages.confidence": "recent.messages.confidence",
    "recent.messages.rest": "recent.messages.rest",
    "recent.messages.familiarity": "recent.messages.familiarity",
    "recent.messages.asked": "recent.messages.asked",
    "recent.messages.weight": "recent.messages.weight",
    "recent.messages.bin": "recent.messages.bin",
    "recent.messages.guess": "recent.messages.guess",
    "recent.messages.label": "recent.messages.label",
    "recent.gap.mean": "recent.gap.mean",
    "recent.gap.precision": "recent.gap.precision",
    "recent.gap.serial": "recent.gap.serial",
    "recent.lean.words": "recent.lean.words",
    "recent.lean.usual": "recent.lean.usual",
    "recent.lean.labels": "recent.lean.labels",
    "recent.lean.features": "recent.lean.features",
    "recent.reference.counts": "recent.reference.counts",
    "recent.reference.serial.total": "recent.reference.serial.total",
    "recent.reference.serial.weight": "recent.reference.serial.weight",
    "recent.reference.familiarity.total": "recent.reference.familiarity.total",
    "recent.reference.familiarity.weight": "recent.reference.familiarity.weight",
    "recent.reference.labels": "recent.reference.labels",
    "recent.reference.faded_at": "recent.reference.faded_at",
    "recent.fit.cells": "recent.fit.cells",
    "waiting.due": "waiting.due",
    "waiting.behind": "waiting.behind",
    "legacy_tokens": "legacy",
    **{name: f"learner.{path}" for name, path in LEARNER.items()},
}
LOG = {
    "log.key": "key",
    "log.time": "time",
    "log.serial": "serial",
    "log.length": "length",
    "log.copies": "copies",
    "log.z": "z",
    "log.label": "label",
    "log.known": "known",
    "log.guess": "guess",
    "log.plain_guess": "plain_guess",
    "log.state": "state",
    "log.has_text": "has_text",
    "log.holdout": "holdout",
    "log.audited": "audited",
    "log.confidence": "confidence",
    "log.ask_probability": "ask_probability",
}
"""Of the waiting records."""
OTHERS = ("log.data", "table.places", "table.rows", "settled.places", "settled.rows")


def checked(contents: Contents, name: str) -> Facts:
    """The facts of an up-to-date file. One that has anything unknown is refused, since loading it would lose that."""
    unknown = {
        "array": set(contents.arrays) - {*MODEL, *LOG, *OTHERS},
        "entry": set(contents.facts) - set(Facts.__struct_fields__),
        "setting": set(contents.facts["settings"]) - set(Settings.__struct_fields__),
    }
    for kind, names in unknown.items():
        if names:
            raise StreamadjError(f"{name} has the {kind} {min(names)!r}, which this version of streamadj does not know")
    return msgspec.convert(contents.facts, Facts)
