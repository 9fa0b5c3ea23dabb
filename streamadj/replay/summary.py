"""The account of a replay, for a person."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from streamadj import io
from streamadj.labels import account
from streamadj.records.batch import CONFOUNDER
from streamadj.records.check import kind_of
from streamadj.records.columns import is_content, is_input
from streamadj.replay.run import Run
from streamadj.report.selection import selection_findings
from streamadj.settings import DAY, Settings
from streamadj.status import Caution, Comparison, Confounder, Event, ModelSummary, Selection, Shares, Source, Status

_WIDTH, _NAME = 100, 60
_CLASSES, _MODELS, _EVENTS = 64, 15, 30
"""The most that are listed."""
_SHARES = 5
"""Classes whose share is shown."""
_FEW_LABELS = 20
"""With fewer, a suggestion may match none by chance."""
_LOW_TRUST = 0.5
"""The trust below which the text is said to be a weak guide to a confounder's association with the label."""
_COUNTS = {
    "expired": "messages got no label within the horizon (--horizon)",
    "evicted": "messages left before the horizon for lack of room (--waiting-mb)",
    "early_labels": "labels came before their message, and were learned when it came",
    "repeated_labels": "labels were for a message that already had one, and were ignored",
    "overdue_labels": "labels came after their message had left, and were ignored",
    "unmatched_labels": "labels were for a message that never came",
    "paused_labels": "labels came while learning was paused, and were ignored",
    "corrections": "labels differed from the one that their message had",
    "unlearned_corrections": "of those came without the text after it had left, and were ignored",
    "ambiguous_labels": "labels had an id that several messages share, and were ignored",
    "repeats": "messages came again with the same id and text, and count only once",
    "erased": "waiting messages were erased",
    "skipped_repeats": "messages came again, and got no prediction (--skip-repeats)",
}
_WAITING = {
    "messages": "messages still wait for their label",
    "held_labels": "of those have a label that --label-delay still holds back",
    "labels": "labels still wait for their message",
}


def summarise(run: Run) -> list[str]:
    status = run.status
    return sections(
        paragraph(*account(run.source)),
        warning_lines(status.warnings),
        _opening(run),
        # The lists can be long, so they come first, and leave the scores on the screen.
        _events("Shifts", run.of_kind("shift"), always=bool(status.confounders)),
        _events("Re-tunes of v", [event for event in run.of_kind("retune") if event["v_before"] != event["v_after"]]),
        _events("Drifts of the error rate", run.of_kind("drift")),
        *_state(status, run.settings, _MODELS),
        [*lost_rows(run.source)] or ["Skipped rows: 0"],
        _notes(run),
    )


def model_summary(status: Status, settings: Settings) -> list[str]:
    """What a saved model has learned, and how well."""
    opening = [f"The {_totals(status)}{_until(status)}.", *_classes(status, len(status.classes))]
    return sections(warning_lines(status.warnings), opening, *_state(status, settings, len(status.models)))


def sections(*parts: Iterable[str]) -> list[str]:
    """The lines of the parts that have any, with a blank line between two parts."""
    return [line for section in map(list, parts) if section for line in ("", *section)][1:]


def _state(status: Status, settings: Settings, most_models: int) -> list[Iterable[str]]:
    scored: list[Iterable[str]] = [
        [
            *_scores("Each message scored before its label was seen", status.scores, settings.strategy),
            *_worst_cells(status, settings.strategy),
        ],
        _scores("Held-out authors, never learned from", status.holdout, settings.strategy),
        _sources(status.sources),
        _lately(status),
    ]
    if len(status.classes) == 1 and not status.models:
        scored = [["There is no accuracy to give, since there is only one class (--label names another column)."]]
    return [
        _models(status.models, most_models),
        *scored,
        _shares(status.shares),
        *(_confounder(confounder, settings.strategy) for confounder in status.confounders),
        _labels(status),
        _selection(status.selection),
    ]


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned lines: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def paragraph(*texts: str, indent: str = "") -> list[str]:
    """Each text wrapped, from a line of its own."""
    wrapper = textwrap.TextWrapper(_WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    return [line for text in texts for line in wrapper.wrap(text)]


def warning_lines(warnings: Sequence[Caution]) -> list[str]:
    return paragraph(*(f"Warning: {warning.message}" for warning in warnings))


def describe(event: Event) -> str:
    """One line on a shift, a re-tune or a drift."""
    when = event["time"][:16].replace("T", " ") if event["time"] else f"message {event['messages']:,}"
    when += f"  {event['model']}" if event.get("model") else ""
    if event["kind"] == "shift":
        change = f"{_number(event['r_before'], '+.2f')} -> {_number(event['r_after'], '+.2f')}"
        return f"{when}  {_r(event['confounder'], event['r_of'])} {change}, seen in the {event['source']}"
    if event["kind"] == "retune":
        whose = f" for {event['confounder']}" if event.get("confounder") else ""
        return f"{when}  v {event['v_before']:g} -> {event['v_after']:g}{whose}"
    action = f", {event['action']}" if event.get("action") else ""
    return f"{when}  {_number(event['error_before'])} -> {_number(event['error_after'])}{action}"


def lost_rows(source: io.Source) -> Iterator[str]:
    """The rows that were skipped, and the messages that lost a label or a value; nothing if there are none."""
    counts = {"Skipped rows": source.skipped, "Messages that lost their label, a value or their model": source.dropped}
    for title, lost in counts.items():
        if lost:
            yield f"{title}: {len(lost):,}"
        for kind, count in lost.counts.most_common():
            examples = [(place, reason) for place, reason in lost.examples if kind_of(reason) == kind]
            yield f"  {kind}: {count:,}"
            yield from (f"    {place}{reason.removeprefix(kind)}" for place, reason in examples)
            if count > len(examples):
                yield f"    and {count - len(examples):,} more"


def _opening(run: Run) -> Iterator[str]:
    yield f"{'Interrupted after' if run.interrupted else 'Replayed'} {run.records:,} records{_until(run.status)}."
    yield f"{'Over all runs, the' if run.resumed else 'The'} {_totals(run.status)}."
    yield from _classes(run.status, _CLASSES)


def _until(status: Status) -> str:
    return f", up to {status.time:%Y-%m-%d %H:%M} UTC" if status.time else ""


def _totals(status: Status) -> str:
    subject = "models have" if len(status.models) > 1 else "model has"
    return f"{subject} scored {status.counts.messages:,} messages and learned from {status.counts.learned:,}"


def _classes(status: Status, most: int) -> list[str]:
    more = f" and {len(status.classes) - most:,} more" if len(status.classes) > most else ""
    return [] if status.models else paragraph(f"Classes: {', '.join(status.classes[:most]) or 'none yet'}{more}")


def _models(models: Sequence[ModelSummary], most: int) -> list[str]:
    rows = [["", "messages", "learned", "classes", "accuracy", "recent", "shifts"]]
    for each in models[:most]:
        counts = (f"{count:,}" for count in (each.messages, each.learned, each.classes))
        name = each.name if len(each.name) <= _NAME else f"{each.name[: _NAME - 1]}…"
        rows.append([name, *counts, _number(each.accuracy), _number(each.recent_accuracy), f"{each.shifts:,}"])
    warnings = ["", *(", ".join(each.warnings).replace("_", " ") for each in models[:most])]
    lines = [f"{line}   {kinds}".rstrip() for line, kinds in zip(table(rows), warnings, strict=True)]
    more = [f"  and {len(models) - most:,} more (--json, or `streamadj model list`, gives all)"] * (len(models) > most)
    return [f"Models: {len(models):,}, those that need attention first", *lines, *more] if models else []


def _sources(sources: Sequence[Source]) -> list[str]:
    rows = [
        [each.name, f"{each.n:,}", *map(_number, (each.accuracy, each.recent_accuracy, each.model_accuracy))]
        for each in sources
    ]
    header = ["", "labelled", "its accuracy", "lately", "ours on the same"]
    notes = [
        f"  {each.name} has never matched a label. Does it spell the classes otherwise, or hold something else?"
        for each in sources
        if each.accuracy == 0 and each.n >= _FEW_LABELS
    ]
    return ["Suggestions", *table([header, *rows]), *notes] if rows else []


def _scores(title: str, scores: Comparison | None, strategy: str) -> list[str]:
    if scores is None or not scores.model.n:
        return []
    models = {strategy: scores.model, "plain": scores.plain}
    names = {"accuracy": "accuracy", "f1": "F1 (mean)", "log_loss": "log loss", "worst_cell_accuracy": "worst cell"}
    rows = [[name, *(_number(getattr(model, field)) for model in models.values())] for field, name in names.items()]
    known = [row for row in rows if row[1] != _number(None)]
    return [f"{title} ({scores.model.n:,} labelled)", *table([["", *models], *known])]


def _worst_cells(status: Status, strategy: str) -> Iterator[str]:
    """Which cells the scores' last row is of."""
    scores, cells = status.scores, [(own.name, cell) for own in status.confounders for cell in own.cells]
    models = {strategy: (scores.model, "accuracy"), "plain": (scores.plain, "plain_accuracy")}
    for model, (own, field) in models.items():
        if worst := [(name, cell) for name, cell in cells if getattr(cell, field) == own.worst_cell_accuracy]:
            name, cell = max(worst, key=lambda named: named[1].n)
            accuracy = f"{_number(own.worst_cell_accuracy)} on {cell.n:,} messages"
            yield f"  The worst cell of {model} is {cell.label} with {name}={cell.value}: {accuracy}"


def _lately(status: Status) -> Iterator[str]:
    if status.recent_accuracy is not None:
        plain = _number(status.recent_plain_accuracy)
        yield f"Recent accuracy, measured on the newest labels:    {_number(status.recent_accuracy)} (plain {plain})"
        if (age := status.label_age) and age.messages:
            days = f" and {age.seconds / DAY:,.0f} days" if age.seconds and age.seconds >= 2 * DAY else ""
            yield f"  Those labels are {age.messages:,} messages{days} old."
    if status.estimated_accuracy_interval:
        estimate, (low, high) = _number(status.estimated_accuracy), status.estimated_accuracy_interval
        yield f"Recent accuracy, estimated on the newest messages: {estimate} ({low:.3f} to {high:.3f})"
    elif status.recent_accuracy is not None:
        yield "There is no ground to estimate the accuracy on the newest messages; --ask would give one."


def _shares(shares: Shares | None) -> list[str]:
    if shares is None or any(own.share is None for own in shares.classes.values()):
        return []
    largest = sorted(shares.classes.items(), key=lambda named: -(named[1].share or 0))[:_SHARES]
    rows = [[name, _number(own.share), f"{own.low:.3f} to {own.high:.3f}"] for name, own in largest]
    title = (
        f"{'Shares' if len(rows) == len(shares.classes) else 'Largest shares'} of the last {shares.messages:,} messages"
    )
    return [
        f"{title}, by the {shares.basis}",
        *table([row[: 2 if shares.labels == shares.messages else 3] for row in rows]),
    ]


def _confounder(confounder: Confounder, strategy: str) -> Iterator[str]:
    yield f"Confounder {confounder.name}"
    if not confounder.shares:
        yield "  No value of it has come with a label yet."
        return
    if confounder.r_of:
        labels, text = _number(confounder.r_labels, "+.2f"), _number(confounder.r_text, "+.2f")
        yield f"  {_r(confounder.name, confounder.r_of)} is now {labels} by the labels, {text} by the text"
    if confounder.v is not None:
        yield f"  v is {confounder.v:g}"
    if confounder.predictability is not None:
        yield f"  The text removes {max(confounder.predictability, 0):.0%} of the uncertainty about it."
    if confounder.worth_adjusting is False and strategy != "plain":
        yield "  Not worth adjusting for so far: it has not clearly beaten the plain model."
    elif strategy == "track" and confounder.trust is not None and confounder.trust < _LOW_TRUST:
        yield f"  The text is a weak guide to its association with the label: trust is {confounder.trust:.2f}."


def _events(title: str, events: list[Event], always: bool = False) -> list[str]:
    heading = f"{title}: {len(events):,}" + f", of which the last {_EVENTS} are" * (len(events) > _EVENTS)
    return [heading, *(f"  {describe(event)}" for event in events[-_EVENTS:])] if events or always else []


def _labels(status: Status) -> list[str]:
    counts = [(getattr(status.waiting, field), text) for field, text in _WAITING.items()]
    counts += [(getattr(status.counts, field), text) for field, text in _COUNTS.items()]
    width = len(f"{max(counts)[0]:,}")
    lines = [f"  {count:>{width},} {text}" for count, text in counts if count]
    return ["Late labels and repeats", *lines] if lines else []


def _selection(selection: Selection | None) -> list[str]:
    return ["Selection", *paragraph(*selection_findings(selection), indent="  ")] if selection else []


def _notes(run: Run) -> Iterator[str]:
    yield from run.source.notes
    has_messages = any(map(is_content, run.source.columns.sources.keys() - run.absent))
    for part, name in run.absent.items():
        if part == "label" and not account(run.source):
            yield f"There is no column {name!r}, so no new label came (--label names another)."
        elif has_messages and (part == "text" or part.startswith(CONFOUNDER) or is_input(part)):
            yield f"There is no column {name!r}, so it was missing throughout."
    if run.settings.hold_shares and run.settings.strategy == "track":
        yield "track holds p(y) at its labelled value: its predictions are no estimate of how common each class is."


def _r(confounder: str, pair: Sequence[str]) -> str:
    return f"r({pair[0]}, {confounder}={pair[1]})"


def _number(value: float | None, form: str = ".3f") -> str:
    return "n/a" if value is None else format(value, form)
