"""The metrics of the engine. Its counters are part of the model, so they carry on across restarts and takeovers."""

from collections.abc import Iterator
from typing import get_args, get_type_hints

from prometheus_client import Metric

from streamadj.monitoring.confounders import confounder_metrics
from streamadj.monitoring.families import Samples, by, counter, gauge
from streamadj.monitoring.shares import share_metrics, warning_metric
from streamadj.status import Selection, Status

DIAGNOSES = get_args(get_type_hints(Selection)["diagnosis"])


def model_metrics(status: Status) -> Iterator[Metric]:
    yield from _stream(status)
    yield from _quality(status)
    yield from confounder_metrics(status.confounders)
    yield from share_metrics(status.shares)
    yield warning_metric(status.warnings)
    if status.selection is not None:
        yield from _selection(status.selection)


def _stream(status: Status) -> Iterator[Metric]:
    counts, waiting, now, labelled = status.counts, status.waiting, status.time, status.labelled_until
    expired = {"horizon": counts.expired, "memory": counts.evicted}
    ignored = {
        "repeated": counts.repeated_labels,
        "overdue": counts.overdue_labels,
        "unmatched": counts.unmatched_labels,
        "paused": counts.paused_labels,
    }
    repeats = {"scored": counts.repeats - counts.skipped_repeats, "skipped": counts.skipped_repeats}
    unlearned = counts.unlearned_corrections
    corrections = {"learned": counts.corrections - unlearned, "text_gone": unlearned}
    age = (now - labelled).total_seconds() if now and labelled else None
    behind = status.label_age.messages if status.label_age else None
    yield counter("messages", "Messages scored.", counts.messages)
    yield counter("learned", "Labels learned.", counts.learned)
    yield counter("duplicates", "Messages whose id was still waiting.", counts.duplicates)
    yield counter("repeats", "Messages that came again.", by("outcome", repeats))
    yield counter("corrections", "Labels that differ from their message's earlier one.", by("outcome", corrections))
    yield counter("expired_messages", "Messages that stopped waiting without a label.", by("reason", expired))
    yield counter("early_labels", "Labels that came before their message.", counts.early_labels)
    yield counter("ignored_labels", "Labels that were not learned.", by("reason", ignored))
    yield gauge("waiting_messages", "Messages that wait for their label.", waiting.messages)
    yield gauge("waiting_labels", "Labels that wait for their message.", waiting.labels)
    yield gauge("held_labels", "Labels that a pause or the label delay holds back.", waiting.held_labels)
    yield gauge("waiting_bytes", "The memory taken by what waits.", waiting.bytes)
    yield gauge("stream_time_seconds", "The stream's clock, since the epoch.", now.timestamp() if now else None)
    yield gauge("label_age_seconds", "The stream time since the newest message that was learned from.", age)
    yield gauge("label_age_messages", "The messages since that one.", behind)


def _quality(status: Status) -> Iterator[Metric]:
    def score(name: str) -> Samples:
        return [
            ({"authors": authors, "model": model}, getattr(scores, name))
            for authors, both in (("learned", status.scores), ("held_out", status.holdout))
            if both is not None
            for model, scores in (("adjusted", both.model), ("plain", both.plain))
        ]

    recent = _models(status.recent_accuracy, status.recent_plain_accuracy)
    low, high = status.estimated_accuracy_interval or (None, None)
    yield gauge("recent_accuracy", "Accuracy on recent labelled messages.", recent)
    yield gauge("estimated_accuracy", "Accuracy on recent messages, labelled or not.", status.estimated_accuracy)
    yield gauge("estimated_accuracy_low", "The lower end of its 95% interval.", low)
    yield gauge("estimated_accuracy_high", "The upper end of its 95% interval.", high)
    yield gauge("accuracy", "Accuracy on all labelled messages.", score("accuracy"))
    yield gauge("f1", "F1 on all labelled messages, the mean over classes.", score("f1"))
    yield gauge("log_loss", "The mean log loss on all labelled messages.", score("log_loss"))
    yield gauge("worst_cell_accuracy", "Accuracy in the worst cell.", score("worst_cell_accuracy"))
    yield counter("retunes", "Times that v was re-tuned.", status.counts.retunes)
    yield counter("error_drifts", "Drifts of the error rate.", status.counts.error_drifts)


def _selection(selection: Selection) -> Iterator[Metric]:
    diagnosis = by("diagnosis", {name.replace(" ", "_"): name == selection.diagnosis for name in DIAGNOSES})
    weighted = _models(selection.weighted_accuracy, selection.weighted_plain_accuracy)
    for name, meaning, samples in (
        ("diagnosis", "1 for what decides who gets labelled, as far as can be seen.", diagnosis),
        ("labelled_ratio", "The share of messages that get a label.", selection.labelled_share),
        ("predictability", "How well the text tells who gets labelled, from 0 to 1.", selection.predictability),
        ("effective_sample_size", "What the weighted labels are worth in labels.", selection.effective_sample_size),
        ("clipped_ratio", "The share of labels whose weight was clipped.", selection.clipped_share),
        ("uncovered_ratio", "The share of messages of a kind next to never labelled.", selection.uncovered_share),
        ("weighted_accuracy", "Accuracy, weighted for who gets labelled.", weighted),
        ("audited_accuracy", "Accuracy on audited labels.", selection.audited_accuracy),
        ("depends_on_label", "1 if audits show that selection depends on the label.", selection.depends_on_label),
    ):
        yield gauge(f"selection_{name}", meaning, samples)
    yield counter("selection_audited", "Labels marked as randomly audited.", selection.audited)


def _models(adjusted: float | None, plain: float | None) -> Samples:
    return by("model", {"adjusted": adjusted, "plain": plain})
