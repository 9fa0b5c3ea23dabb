"""The report of shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.report.page import Page, Section, Table, Value, signed
from streamadj.report.replay import changed_settings
from streamadj.shares import summary
from streamadj.shares.charts import Series, over_time, side_by_side
from streamadj.shares.estimation import Estimates, Level
from streamadj.shares.results import Results
from streamadj.shares.tables import ALL, group_name

MOST_PANELS, MOST_CHARTS, MOST_NAMES, MOST_PERIODS, MOST_ROWS = 12, 6, 30, 2000, 10_000
"""What a page draws or lists. Its CSV files have every row."""


def shares_page(results: Results, width: float | None = None) -> Page:
    largest = sorted(results.models, key=lambda found: -found.whole.messages[0])[:MOST_CHARTS]
    sections = [section for found in largest for section in _charts(results, found)]
    if len(results.differences):
        sections.append(_differences(results.differences))
    sections.append(_whole_table(results))
    if len(differing := results.disagreements):
        rows = [
            [row["id"] or "", (row["text"] or "")[:300], row["majority"] or "a tie", row["labels"]]
            for row in differing[:MOST_ROWS].to_pylist()
        ]
        table = Table(["Id", "Text", "Majority", "Labels"], rows, names=4, data=differing)
        sections.append(Section("Where the coders differ", "A tie is left out of the shares.", [table]))
    return Page(
        "How common each class is",
        [*summary.findings(results), *([summary.more_labels(results, width)] if width else [])],
        [*sections, Section("Methods", summary.methods(results))],
        subtitle=f"shares of {', '.join(results.files)}",
        note=" ".join(summary.cautions(results)) or None,
        facts={"Settings": changed_settings(results.settings, "horizon")},
    )


def _charts(results: Results, found: Estimates) -> Iterator[Section]:
    """Two classes need one chart, since the other is the rest."""
    ranked = np.argsort(-np.nan_to_num(found.whole.shares.share[0]), kind="stable").tolist()
    shown, periods = ranked[:1] if len(ranked) == 2 else ranked, results.corpus.periods
    groups = np.sort(np.argsort(-found.groups.messages, kind="stable")[:MOST_NAMES])
    prefix = f"{found.model or '(missing)'}: " * results.corpus.tenants
    about = "The bars and bands are 95% intervals."
    about += f" The rest is {found.classes[ranked[1]]}." if len(ranked) == 2 else ""
    about = " ".join([*(summary.findings_of(results, found) if prefix else []), about])

    def series(level: Level, sets: Any, y: Any, at: Any) -> Series:
        share, low, high, basis = level.shares
        bases = np.broadcast_to(basis[sets], len(at))
        return Series(np.asarray(at), share[sets, y], low[sets, y], high[sets, y], bases)

    def cut(count: int, most: int, noun: str) -> str:
        return f" These are the {most} largest of {count:,} {noun}." * (count > most)

    dated = [key.period for key in found.periods.keys if key.period][-MOST_PERIODS:]
    if periods and len(dated) > 1:
        numbers = {start: periods.number(start) for start in dated}
        names = {number: periods.name(start) for start, number in numbers.items()}

        def line(level: Level, group: tuple[str | None, ...], y: int) -> Series:
            sets = [at for at, key in enumerate(level.keys) if key.group == group and key.period in numbers]
            return series(level, np.array(sets, int), y, [numbers[level.keys[at].period or dated[0]] for at in sets])

        panels = {found.classes[y]: line(found.periods, (), y) for y in shown[:MOST_PANELS]}
        chart = over_time(panels, names, "Each class's share by period")
        yield Section(f"{prefix}By {periods.described}", about + cut(len(shown), MOST_PANELS, "classes"), [chart])
        keys = [found.groups.keys[at] for at in sorted(np.argsort(-found.groups.messages, kind="stable")[:MOST_PANELS])]
        for y in shown[:MOST_CHARTS] if len(keys) > 1 else ():
            heading = f"{prefix}The share of {found.classes[y]} in each group"
            chart = over_time({group_name(key): line(found.cells, key.group, y) for key in keys}, names, heading)
            yield Section(heading, cut(len(found.groups.keys), MOST_PANELS, "groups"), [chart])
    if len(groups) > 1:
        panels = {found.classes[y]: series(found.groups, groups, y, range(len(groups))) for y in shown[:MOST_CHARTS]}
        chart = side_by_side(panels, [group_name(found.groups.keys[at]) for at in groups], "Each group's shares")
        limits = cut(len(found.groups.keys), MOST_NAMES, "groups") + cut(len(shown), MOST_CHARTS, "classes")
        by = " and ".join(results.corpus.by[results.corpus.tenants :])
        yield Section(f"{prefix}By {by}", about + limits, [chart])
    elif len(dated) < 2:
        classes = ranked[:MOST_NAMES]
        panel = series(found.whole, 0, classes, range(len(classes)))
        chart = side_by_side({"": panel}, [found.classes[y] for y in classes], "Each class's share")
        yield Section(f"{prefix}Overall", about + cut(len(ranked), MOST_NAMES, "classes"), [chart])


def _differences(table: pa.Table) -> Section:
    overall, names = table.filter(pc.field("within") == ALL), [*table.column_names[:-8], "first", "second", "class"]
    rows: list[list[str | Value]] = []
    for row in overall[:MOST_ROWS].to_pylist():
        value, low, high = (None if row[end] is None else 100 * row[end] for end in ("difference", "low", "high"))
        clear = low is not None and high is not None and low * high > 0
        ends = "" if low is None else f"{signed(low, 1)} to {signed(high, 1)}"
        rows.append([*(row[name] or "(missing)" for name in names), Value(signed(value, 1), strong=clear), ends])
    text = "The second's share less the first's, in points. Each interval is for its own comparison alone."
    text += " The CSV file also has the differences within each period and each group." * (len(overall) < len(table))
    columns = [*map(str.capitalize, names), "Difference", "95% interval"]
    return Section("Differences", text, [Table(columns, rows, len(names), data=table)])


def _whole_table(results: Results) -> Section:
    periods, by, table = results.corpus.periods, results.corpus.by, results.shares
    rows = [summary.cells(results, row) for row in table[:MOST_ROWS].to_pylist()]
    columns = [*["Period"] * bool(periods), *by, "Class", "Messages", "Labels", "Share", "95% interval", "Basis"]
    text = f"The first {len(rows):,} of {len(table):,} rows; the CSV file has all." * (len(rows) < len(table))
    return Section("The table", text, [Table(columns, rows, len(columns) - 5, data=results.shares_for(None))])
