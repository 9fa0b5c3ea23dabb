"""The report of a screening."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from streamadj.labels import account
from streamadj.report.canvas import AXIS, BLUE, SOFT, canvas
from streamadj.report.outcomes import Outcomes
from streamadj.report.page import MISSING, Chart, Page, Section, Table, Value, signed
from streamadj.report.replay import changed_settings
from streamadj.report.shift_tables import dates, points, shift_table
from streamadj.report.timeline import Timeline
from streamadj.screen import summary
from streamadj.screen.association import periods
from streamadj.screen.run import Screening
from streamadj.screen.verdict import Trial

_CHARTS = 8
"""Columns that get a section of their own, from the best."""


def write_screen_report(path: Path, found: Screening) -> None:
    advised = [trial for trial in found.trials if trial.advised]
    Page(
        title=f"Which column confounds {found.source.columns.label}?",
        subtitle=f"screening of {found.messages:,} messages",
        findings=[summary.advice(found), *map(_gain, advised)],
        warnings=[warning.message for warning in found.warnings],
        note=" ".join([*account(found.source), *summary.notes(found)]) or None,
        sections=[*_overview(found), *(_column(found, trial) for trial in found.trials[:_CHARTS]), _reversals(found)],
        facts={
            "Messages": f"{found.messages:,}, of which {len(found.labelled):,} have a label",
            "Skipped rows": f"{len(found.source.skipped):,}",
            "Classes": ", ".join(found.labelled.classes),
            "Settings": changed_settings(found.settings, "horizon"),
        },
    ).write(path)


def _gain(trial: Trial) -> str:
    gains = {"overall": trial.gains.overall, "just after its shifts": trial.gains.after_shifts}
    told = (f"{100 * part.gain.value:.1f} points {when}" for when, part in gains.items() if part)
    return f"Adjusting for {trial.name} gained {', and '.join(told)}."


def _overview(found: Screening) -> Iterator[Section]:
    rows: list[list[str | Value]] = [
        [
            trial.name,
            Value(trial.verdict, strong=trial.advised),
            *(points(part.gain) if part else MISSING for part in trial.gains),
            *summary.figures(trial),
        ]
        for trial in found.trials
    ]
    data = summary.as_json(found)["columns"]
    columns = ["Column", "Verdict", "Gain overall", "Gain after shifts", *list(summary.COLUMNS)[:3]]
    text = f"{summary.key(found)} " * bool(rows) + summary.not_tried(found)
    yield Section("The columns, best first", text, [Table(columns, rows, names=2, data=data)] if rows else [])


def _column(found: Screening, trial: Trial) -> Section:
    blocks: list[Chart | Table] = [_chart(found.labelled, trial)] if trial.association.r_of else []
    if trial.gains.pay and (shift := max(trial.shifts, key=lambda shift: shift.weight, default=None)):
        blocks.append(shift_table(trial.outcomes, shift, found.settings.strategy))
    return Section(f"{trial.name}: {trial.verdict}", trial.reason, blocks)


def _chart(labelled: Outcomes, trial: Trial) -> Chart:
    """r in each period, drawn at the period's middle, and a band that chance would mostly keep it in."""
    spans, (label, value) = periods(len(labelled)), trial.association.r_of or ("", "")
    middles = Timeline([labelled.place((span.start + span.stop) // 2) for span in spans], labelled.zone)
    r = np.array(trial.association.r)
    low, high = np.nanmean(r) + np.array([-2, 2]) * trial.association.noise
    title = f"r({label}, {trial.name} = {value}) in each period"
    with canvas([title], height=2.4) as drawing:
        (axes,) = drawing.panels
        axes.axhline(0, color=AXIS, linewidth=0.8)
        axes.axhspan(low, high, color=SOFT, alpha=0.18, linewidth=0, label="Range of chance")
        axes.plot([*map(middles.place, middles.events)], r, "o-", color=BLUE, linewidth=1.6, markersize=3)
        drawing.figure.legend(loc="outside lower center")
        axes.set_ylim(-1.05, 1.05)  # One scale for all columns, so that noise does not look like a shift.
        middles.name_axis(axes)
        data = [
            labelled.span(span) | {"r": r[at], "chance_low": low, "chance_high": high} for at, span in enumerate(spans)
        ]
        return drawing.chart(title, data)


def _reversals(found: Screening) -> Section:
    heading, labelled = "Words whose association with the label reversed", found.labelled
    if not found.reversals:
        return Section(heading, "None did so clearly.")
    text = (
        "Each went with a class at one time and against it at another. If several share a subject that no column "
        "holds, list them in a file and screen it with --confounder-keywords NAME=FILE."
    )
    rows: list[list[str | Value]] = [
        [word, label, *(Value(signed(part.r), dates(labelled, part.rows)) for part in (earlier, later))]
        for word, label, earlier, later in found.reversals
    ]
    data = [
        {"word": reversal.word, "label": reversal.label, "r": part.r, **labelled.span(part.rows)}
        for reversal in found.reversals
        for part in reversal[2:]
    ]
    return Section(heading, text, [Table(["Word", "r with", "Earlier", "Later"], rows, names=2, data=data)])
