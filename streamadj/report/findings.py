"""What a replay found, in plain sentences."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo

from streamadj.report.outcomes import Outcomes
from streamadj.report.page import percent, signed
from streamadj.report.selection import selection_findings
from streamadj.report.shifts import Shift, move
from streamadj.status import Confounder, Event, Source, Status

_NEGLIGIBLE = 0.003
"""A difference in accuracy that is not worth a claim."""


def findings(
    status: Status, strategy: str, events: Sequence[Event], outcomes: Outcomes, shifts: Sequence[Shift]
) -> list[str]:
    """The first sentence is the main one: the largest shift if it made a difference, and otherwise the whole."""
    sentences = [_accuracy(status, remedies(status, strategy, events))]
    if strategy != "plain" and (shift := _largest_shift(outcomes, shifts)):
        sentences.insert(0, shift)
    sentences += source_findings(status.sources)
    for confounder in status.confounders:
        sentences.append(" ".join(_confounder(confounder, events, outcomes.zone)))
    if status.holdout and status.holdout.model.n:
        model, plain = status.holdout.model, status.holdout.plain
        sentences.append(
            f"On {model.n:,} messages by authors that it never learned from, it was right {percent(model.accuracy)} "
            f"of the time, and the plain model {percent(plain.accuracy)}."
        )
    if status.selection:
        sentences.append(" ".join(selection_findings(status.selection)))
    return sentences


def source_findings(sources: Sequence[Source]) -> list[str]:
    return [
        f"On the {source.n:,} labelled messages with a suggestion from {source.name}, that was right "
        f"{percent(source.accuracy)} of the time, and the model {percent(source.model_accuracy)}."
        for source in sources
        if source.n
    ]


def local_time(event: Event, zone: tzinfo) -> datetime:
    """The event's time as the zone's clock shows it, with no zone attached, so that nothing converts it back."""
    return datetime.fromisoformat(event["time"]).astimezone(zone).replace(tzinfo=None)


def when(event: Event, zone: tzinfo = UTC) -> str:
    """
    >>> when({"time": "2010-05-11T09:30:00Z"}), when({"time": None, "messages": 1500})
    ('on 11 May 2010', 'at message 1,500')
    """
    if event["time"] is None:
        return f"at message {event['messages']:,}"
    time = local_time(event, zone)
    return f"on {time.day} {time:%B %Y}"


def period(first: Event, last: Event, zone: tzinfo = UTC) -> str:
    """
    >>> period({"time": "2010-05-11T09:30:00Z"}, {"time": "2010-11-02T09:30:00Z"})
    '11 May 2010 to 2 Nov 2010'
    """
    if first["time"] is None or last["time"] is None:
        return f"messages {first['messages']:,} to {last['messages']:,}"
    start, end = local_time(first, zone), local_time(last, zone)
    if end - start < timedelta(days=3):
        return f"{start.day} {start:%b %Y %H:%M} to {end.day} {end:%b %Y %H:%M} {zone.tzname(end)}"
    return f"{start.day} {start:%b %Y} to {end.day} {end:%b %Y}"


def _largest_shift(outcomes: Outcomes, shifts: Sequence[Shift]) -> str | None:
    shift = max(shifts, key=lambda shift: shift.weight, default=None)
    after = shift and outcomes.accuracies(shift.just_after)
    if not (shift and after) or after.gain.low <= 0 <= after.gain.high or abs(after.gain.value) < _NEGLIGIBLE:
        return None
    gain, start = after.gain.value, when(outcomes.place(shift.just_after.start), outcomes.zone)
    low, high = sorted(abs(100 * bound) for bound in after.gain[1:])
    return (
        f"After the label's association with {shift.confounder} shifted {start}, the model was "
        f"right on {percent(after.model.value)} of the next {after.messages:,} labelled messages, and a plain model on "
        f"{percent(after.plain.value)}: a {'gain' if gain > 0 else 'loss'} of {100 * abs(gain):.1f} points "
        f"(95% interval {low:.1f} to {high:.1f})."
    )


def remedies(status: Status, strategy: str, events: Sequence[Event]) -> str:
    """What set the model apart from the plain one in this run, if anything did."""
    adjusted, restarted = bool(status.confounders), any(event["kind"] == "drift" for event in events)
    used = ["adjustment"] * adjusted + ["restarting after a drift"] * restarted
    return " and ".join(used * (strategy != "plain")).capitalize()


def _accuracy(status: Status, remedy: str) -> str:
    model, plain = status.scores.model, status.scores.plain
    if model.accuracy is None or plain.accuracy is None:
        return f"None of the {status.counts.messages:,} messages was scored and then labelled, so accuracy is unknown."
    right = f"right on {percent(model.accuracy)} of {model.n:,} labelled messages"
    if not remedy:
        return f"The model, which adjusts for nothing, was {right}."
    gain = model.accuracy - plain.accuracy
    if abs(gain) < _NEGLIGIBLE:
        return f"{remedy} made next to no difference overall: the model was {right}."
    effect = f"{remedy} {'gained' if gain > 0 else 'cost'} {100 * abs(gain):.1f} points overall"
    return f"{effect}: the model was {right}, and a plain model on {percent(plain.accuracy)}."


def _confounder(confounder: Confounder, events: Sequence[Event], zone: tzinfo) -> Iterator[str]:
    shifts = [event for event in events if event["kind"] == "shift" and event["confounder"] == confounder.name]
    if shifts:
        largest = max(shifts, key=lambda event: abs(move(event)))
        label, value = largest["r_of"]
        yield (
            f"The {'alarm' if len(shifts) == 1 else 'largest alarm'} came {when(largest, zone)}, when the "
            f"{largest['source']} showed the correlation between the label {label} and {confounder.name} = {value} "
            f"moving from {signed(largest['r_before'])} to {signed(largest['r_after'])}."
        )
    elif confounder.r_labels is None:
        yield f"The correlation between the label and {confounder.name} is not known: one of them has not varied yet."
    else:
        yield f"No shift was seen in the label's correlation with {confounder.name}, now {signed(confounder.r_labels)}."
    if confounder.worth_adjusting is False:
        yield f"So far {confounder.name} is not worth adjusting for: doing so has not clearly beaten the plain model."
