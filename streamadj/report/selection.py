"""What is known of which messages get labels, in sentences for the terminal and the report."""

from collections.abc import Iterator

from streamadj.status import Selection

_UNCOVERED = 0.01
"""The share of messages without a chance of a label that is worth a warning."""
_DIAGNOSES = {
    "too few": "It is too early to tell which messages get labels: every weight is 1 until messages pass the horizon. "
    "If labels come with their message or never, give --horizon 0.",
    "all labelled": "Next to every message gets a label, so there is no selection to correct.",
    "at random": "Labels look missing completely at random: the text does not tell which messages get one.",
    "depends on text": "Which messages get a label depends on their text, and the weights correct for that.",
}
_VERDICTS = {None: "are too few to tell whether", True: "show that", False: "give no sign that"}


def selection_findings(selection: Selection) -> Iterator[str]:
    yield _DIAGNOSES[selection.diagnosis]
    yield (
        f"Share labelled: {_percent(selection.labelled_share)}. "
        f"Effective sample size: {selection.effective_sample_size:,.0f}. "
        f"Weights clipped: {_percent(selection.clipped_share)}. "
        f"Weighted accuracy: {_percent(selection.weighted_accuracy)} "
        f"(plain {_percent(selection.weighted_plain_accuracy)})."
    )
    if (selection.uncovered_share or 0) >= _UNCOVERED:
        yield (
            f"Warning: {selection.uncovered_share:.0%} of recent messages are of a kind that is almost never labelled. "
            "No weight can make up for that, and the scores say nothing of them."
        )
    if selection.audited:
        yield (
            f"The {selection.audited:,} audited labels {_VERDICTS[selection.depends_on_label]} getting a label depends "
            f"on the label itself. Accuracy on them: {_percent(selection.audited_accuracy)}."
        )
    else:
        yield (
            "Whether getting a label depends on the label itself cannot be seen without labels audited at random; "
            "mark those with --audited."
        )


def _percent(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1%}"
