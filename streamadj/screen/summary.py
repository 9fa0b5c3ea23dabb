"""The results of a screening: for a person at a terminal, and as JSON."""

import math
import shlex
from collections.abc import Iterator
from typing import Any

from streamadj import __version__
from streamadj.labels import account
from streamadj.replay.summary import lost_rows, paragraph, sections, table, warning_lines
from streamadj.report.outcomes import Accuracies, Outcomes
from streamadj.report.shift_tables import about_intervals, dates
from streamadj.screen.reversals import Reversal
from streamadj.screen.run import Screening
from streamadj.screen.verdict import Trial

REVERSALS = 12
"""The most that a person is shown."""
COLUMNS = {
    "Association": "Cramér's V between the column and the label within a period, from 0 for none to 1",
    "Moves": "the standard deviation of their correlation between periods, beyond chance",
    "In text": "the share of the uncertainty about the column that the text removes",
    "Gain": "points of accuracy over a replay with no confounder, overall and just after the column's shifts",
}


def advice(found: Screening) -> str:
    advised = [trial.name for trial in found.trials if trial.advised]
    if not found.trials:
        return "No column could be tried as a confounder."
    if not advised:
        return "Adjusting pays for none of the columns that were tried. Give no confounder."
    return f"Adjust for {' and '.join(advised)}."


def notes(found: Screening) -> Iterator[str]:
    if "time" not in found.source.columns.sources or "time" in found.source.absent:
        yield "The records have no time, so their order in the files stands for it (--time names a column)."
    elif not found.settings.label_delay and not found.has_late_labels:
        yield "Each label was learned at once. If yours come late, give --label-delay: adjusting gains most then."


def figures(trial: Trial) -> list[str]:
    """The first three of `COLUMNS`."""
    association = trial.association
    moves = "n/a" if association.movement is None else f"{association.movement:.2f}" if association.moves else "no"
    shown = "n/a" if trial.predictability is None else f"{trial.predictability:.0%}"
    return [f"{association.strength:.2f}", moves, shown]


def key(found: Screening) -> str:
    """What the table's columns and intervals mean."""
    return " ".join([*(f"{name}: {meaning}." for name, meaning in COLUMNS.items()), about_intervals(found.labelled)])


def summarise(found: Screening) -> list[str]:
    return sections(
        warning_lines(found.warnings),
        paragraph(" ".join(account(found.source))),
        [f"Screened {found.messages:,} messages, {len(found.labelled):,} of them labelled."],
        _table(found),
        paragraph(*(f"{trial.name}: {trial.reason}" for trial in found.trials)),
        paragraph(not_tried(found)),
        _reversals(found),
        lost_rows(found.source),
        paragraph(*notes(found)),
        [*paragraph(advice(found)), *_next_step(found)],
    )


def not_tried(found: Screening) -> str:
    listed = "; ".join(f"{name} ({reason})" for name, reason in found.not_tried.items())
    return listed and f"Not tried: {listed}."


def _table(found: Screening) -> Iterator[str]:
    def gain(found: Accuracies | None) -> str:
        return "{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*(100 * bound for bound in found.gain)) if found else "n/a"

    if found.trials:
        rows = [[trial.name, trial.verdict, *figures(trial), *map(gain, trial.gains)] for trial in found.trials]
        yield from table([["Column", "Verdict", *list(COLUMNS)[:3], "Gain overall", "Gain after shifts"], *rows])
        yield ""
        yield from paragraph(key(found), indent="  ")


def _reversals(found: Screening) -> Iterator[str]:
    if not found.reversals:
        yield "No word's association with the label reversed."
        return
    yield "Words whose association with the label reversed, as leads for --confounder-keywords"
    rows = [
        [word, label, *(f"{r:+.2f}  {dates(found.labelled, rows):>26}" for rows, r in (earlier, later))]
        for word, label, earlier, later in found.reversals[:REVERSALS]
    ]
    yield from table([["Word", "r with", "Earlier", "Later"], *rows])


def _next_step(found: Screening) -> Iterator[str]:
    if advised := [trial.name for trial in found.trials if trial.advised]:
        flags = [f"--confounder {shlex.quote(name)}" for name in advised if name in found.source.columns.confounders]
        yield f"Next, run replay on the same files and flags, with {' '.join([*flags, '--report FILE'])}"


def as_json(found: Screening) -> dict[str, Any]:
    skipped = found.source.skipped
    return {
        "version": __version__,
        "messages": found.messages,
        "labelled": len(found.labelled),
        "columns": [_column(trial, found.labelled) for trial in found.trials],
        "not_tried": [{"name": name, "reason": reason} for name, reason in found.not_tried.items()],
        "reversed_words": [_word(reversal, found.labelled) for reversal in found.reversals],
        "warnings": found.warnings,
        "labels": account(found.source),
        "cautions": list(notes(found)),
        "skipped": {"rows": len(skipped), "reasons": dict(skipped.counts)},
    }


def _column(trial: Trial, labelled: Outcomes) -> dict[str, Any]:
    return {
        "name": trial.name,
        "verdict": trial.verdict,
        "reason": trial.reason,
        "values": len(trial.outcomes.values[trial.name]),
        "tie": trial.association.strength,
        "r_of": trial.association.r_of,
        "r_by_period": [None if math.isnan(r) else r for r in trial.association.r],
        "movement": trial.association.movement,
        "moves": trial.association.moves,
        "predictability": trial.predictability,
        "overall": trial.gains.overall and trial.gains.overall.flat(),
        "after_shifts": trial.gains.after_shifts and trial.gains.after_shifts.flat(),
        "shifts": [
            labelled.ends(shift.just_after)[0]
            | {"r_of": shift.r_of, "r_before": shift.r_before, "r_after": shift.r_after}
            for shift in trial.shifts
        ],
    }


def _word(reversal: Reversal, labelled: Outcomes) -> dict[str, Any]:
    stretches = {"earlier": reversal.earlier, "later": reversal.later}
    return {"word": reversal.word, "label": reversal.label} | {
        name: {"r": stretch.r, **labelled.span(stretch.rows)} for name, stretch in stretches.items()
    }
