"""The report of a replay."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from pathlib import Path

import numpy as np
from msgspec import json, structs, to_builtins

from streamadj.records.times import format_duration
from streamadj.report.classes import class_sections
from streamadj.report.findings import findings, remedies, source_findings, when
from streamadj.report.page import Page, Section, Table, Tile, Value, percent, signed
from streamadj.report.recorder import Recorder
from streamadj.report.shift_tables import accuracy_section, words_section
from streamadj.report.shifts import find_shifts, is_news
from streamadj.report.timeline import Timeline
from streamadj.settings import DURATIONS, Settings
from streamadj.status import Confounder, Event, Source, Status

_ROWS = 24
"""Of cells, and of events."""
_MODELS = 3
"""Tenants' models that are shown in full."""


def write_replay_report(path: str | Path, recorder: Recorder, note: str | None = None) -> None:
    """Write one HTML file on a replay. The note is shown under the findings."""
    engine, status = recorder.engine, recorder.engine.status()
    sentences, sections = _tenants(recorder, status) if engine.settings.model_per else _model(recorder, status, None)
    Page(
        title=_title(status),
        subtitle=f"replay of {status.counts.messages:,} messages",
        findings=sentences,
        warnings=[warning.message for warning in status.warnings],
        note=note,
        tiles=_tiles(status, engine.settings),
        sections=sections,
        facts=_facts(status, engine.settings),
    ).write(path)


def _model(recorder: Recorder, status: Status, tenant: str | None) -> tuple[list[str], list[Section]]:
    """The findings and the sections on one model."""
    events = [event for event in recorder.events if tenant is None or event["model"] == tenant]
    outcomes, strategy = recorder.outcomes(tenant), recorder.engine.settings.strategy
    shifts = find_shifts(outcomes, events)
    sections = [
        *_along_the_stream(status, strategy, Timeline(events, recorder.zone)),
        *accuracy_section(outcomes, shifts, strategy),
        *_sources(status.sources),
        *class_sections(outcomes),
    ]
    if cells := [_cells(confounder, strategy) for confounder in status.confounders if confounder.cells]:
        text = "A confounded model does well where label and confounder agree as they used to, and badly elsewhere."
        sections.append(Section("Accuracy in each cell", text, cells))
    if words := recorder.words():
        sections += words_section(words, recorder.zone)
    return findings(status, strategy, events, outcomes, shifts), [*sections, *_log(events, recorder.zone)]


def _tenants(recorder: Recorder, status: Status) -> tuple[list[str], list[Section]]:
    """A table of all models, and the first few in full."""
    models, column = status.models, recorder.engine.settings.model_per
    rows = [
        [
            *(model.name, ", ".join(model.warnings)),
            *(f"{count:,}" for count in (model.messages, model.learned, model.classes, model.shifts)),
            *map(percent, (model.accuracy, model.recent_accuracy)),
        ]
        for model in models
    ]
    columns = [column, "Warnings", "Messages", "Labels", "Classes", "Shifts", "Accuracy", "Recent"]
    text = f"Those that need attention come first, and the first {min(len(models), _MODELS)} follow in full."
    sections = [Section("The models", text, [Table(columns, rows, 2, data=to_builtins(models))])]
    for model in models[:_MODELS]:
        model_status = recorder.engine.status(model.name)
        sentences, parts = _model(recorder, model_status, model.name)
        sections.append(
            Section(model.name, " ".join([*(warning.message for warning in model_status.warnings), *sentences]))
        )
        sections += (part._replace(heading=f"{model.name}: {part.heading}") for part in parts)
    warned = sum(bool(model.warnings) for model in models)
    told = f"There are {len(models):,} models, one for each {column}, and {warned:,} of them have a warning."
    return [told, *source_findings(status.sources)], sections


def _sources(sources: Sequence[Source]) -> list[Section]:
    rows = [
        [source.name, f"{source.n:,}", *map(percent, (source.accuracy, source.recent_accuracy, source.model_accuracy))]
        for source in sources
    ]
    table = Table(["Source", "Labels", "Its accuracy", "Recently", "The model's"], rows, data=to_builtins(sources))
    text = "Each beside the model, on the messages that it had an answer for."
    return [Section("The suggestions", text, [table])] if rows else []


def _title(status: Status) -> str:
    names = [confounder.name for confounder in status.confounders]
    return f"Is the classifier confounded by {' or '.join(names)}?" if names else "How did the classifier do?"


def _tiles(status: Status, settings: Settings) -> list[Tile]:
    model, plain = status.scores.model, status.scores.plain
    shares = {
        "Accuracy": (model.accuracy, plain.accuracy),
        "F1": (model.f1, plain.f1),
        "Accuracy in the worst cell": (model.worst_cell_accuracy, plain.worst_cell_accuracy),
    }
    has_rival = settings.strategy != "plain" and bool(settings.names)
    tiles = [
        Tile(name, percent(share), f"plain model: {percent(other)}" if has_rival else "")
        for name, (share, other) in shares.items()
        if share is not None
    ]
    if status.confounders:
        labels, text = np.sum([(each.label_shifts, each.text_shifts) for each in status.confounders], axis=0)
        tiles.append(Tile("Shift alarms", f"{labels + text:,}", f"{text:,} from text, {labels:,} from labels"))
    return tiles


def _along_the_stream(status: Status, strategy: str, timeline: Timeline) -> Iterator[Section]:
    if not timeline.of("window"):
        yield Section("Along the stream", "The stream ended within its first window. A smaller --window gives charts.")
        return
    for confounder in status.confounders:
        if confounder.r_of and len(status.classes) <= 2 and len(confounder.shares) <= 2:
            pair = f"the label {confounder.r_of[0]} and {confounder.name} = {confounder.r_of[1]}"
        else:
            pair = f"a class and a value of {confounder.name}, for the pair that each window names in the events"
        by_text = any(window["r_text"] is not None for window in timeline.of("window", confounder=confounder.name))
        text = f"Pearson's r between {pair}. " + (
            "The estimate from text does not wait for labels." if by_text else "The text gave no estimate to trust."
        )
        yield Section(f"The label's association with {confounder.name}", text, [timeline.correlation(confounder.name)])
    text = (
        "A message is scored before its label is seen, and counts here when the label comes, however late that is. "
        "The estimate is of the newest messages, and does not wait for their labels."
    )
    chart = timeline.accuracy(strategy if remedies(status, strategy, timeline.events) else "plain")
    yield Section("Accuracy along the stream", text, [chart])


def _cells(confounder: Confounder, strategy: str) -> Table:
    cells = sorted(confounder.cells, key=lambda cell: -cell.n)[:_ROWS]
    reach = max(0.05, *(abs(cell.accuracy - cell.plain_accuracy) for cell in cells))
    rows: list[list[str | Value]] = []
    for cell in sorted(cells, key=lambda cell: (cell.label, cell.value)):
        gain = cell.accuracy - cell.plain_accuracy
        accuracies = percent(cell.plain_accuracy), percent(cell.accuracy)
        rows.append(
            [cell.label, cell.value, f"{cell.n:,}", *accuracies, Value(signed(100 * gain, 1), bar=gain / reach)]
        )
    caption = f"The {_ROWS} largest of {len(confounder.cells):,} cells" if len(confounder.cells) > _ROWS else ""
    columns = ["Label", confounder.name, "Messages", "plain", strategy, "Points gained"]
    if strategy == "plain":
        columns, rows = [*columns[:3], "Accuracy"], [row[:4] for row in rows]
    return Table(columns, rows, names=2, caption=caption)


def _log(events: Sequence[Event], zone: tzinfo) -> list[Section]:
    rows = [[when(event, zone).split(" ", 1)[1], *_describe(event)] for event in events if is_news(event)]
    text = f"The last {_ROWS} of {len(rows):,}; --events writes them all." if len(rows) > _ROWS else "In stream order."
    return [Section("Events", text, [Table(["When", "What", "Change"], rows[-_ROWS:], names=2)])] if rows else []


def _describe(event: Event) -> tuple[str, str]:
    if event["kind"] == "shift":
        label, value = event["r_of"]
        what = f"Shift, seen in the {event['source']}: r({label}, {event['confounder']} = {value})"
        return what, f"{signed(event['r_before'])} → {signed(event['r_after'])}"
    if event["kind"] == "retune":
        whose = f" for {event['confounder']}" if event["confounder"] else ""
        return f"Re-tune of v, the adjustment's strength{whose}", f"{event['v_before']:g} → {event['v_after']:g}"
    change = f"{percent(event['error_before'])} → {percent(event['error_after'])}"
    return "Drift in the error rate, so a second learner started afresh", change


def changed_settings(settings: Settings, *idle: str) -> str:
    defaults, values = structs.asdict(Settings()), structs.asdict(settings)
    given = {name: value for name, value in values.items() if value != defaults[name] and name not in idle}
    listed = "; ".join(
        f"{name} = {format_duration(value) if name in DURATIONS else json.encode(value).decode()}"
        for name, value in given.items()
    )
    return f"{listed}; otherwise the defaults" if given else "The defaults"


def _facts(status: Status, settings: Settings) -> dict[str, str]:
    counts = status.counts
    facts = {
        "Messages": f"{counts.messages:,} scored, {counts.learned:,} learned from, {status.waiting.messages:,} waiting",
        "Classes": ", ".join(status.classes) or "none",
        "Strategy": settings.strategy,
        "Settings": changed_settings(settings),
    }
    if settings.strategy == "track" and settings.hold_shares:
        facts["Caution"] = "track holds the classes' shares at those of its labels: do not read prevalence from it."
    return facts
