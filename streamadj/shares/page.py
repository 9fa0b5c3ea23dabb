"""The report of shares: each class's series, with its band."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from streamadj.report.canvas import BLUE, GOLD, GREEN, ORANGE, PINK, PURPLE, SOFT, canvas, shorten
from streamadj.report.page import Chart, Page, Section, Table, Value, percent
from streamadj.report.replay import changed_settings
from streamadj.settings import Settings
from streamadj.shares.account import Account, Row, interval

COLOURS = (BLUE, ORANGE, GREEN, PURPLE, GOLD, PINK)
"""One for each group that is drawn."""
MOST_CLASSES, MOST_PERIODS, MOST_MARKED, MOST_LATEST = 12, 2000, 120, 60
_MARKS = {"labels": ("o", "All labels"), "audit": ("D", "Labels drawn at random"), "text": ("o", "Text alone")}


def shares_page(account: Account, settings: Settings) -> Page:
    groups = _largest_groups(account)
    periods = sorted(account.sets["period"].unique().drop_null().to_pylist())
    shown = account.table.filter(pc.field("period") >= periods[-MOST_PERIODS:][0]) if periods else account.table[:0]
    series: dict[str, dict[str, list[Row]]] = defaultdict(lambda: {group: [] for group in groups[: len(COLOURS)]})
    sizes: Counter[str] = Counter()
    for batch in shown.to_batches(10_000):
        for row in batch.to_pylist():
            sizes[row["class"]] += row["messages"] * (row["share"] or 0)
            series[row["class"]].get(account.group(row), []).append(row)
    classes = [name for name, _ in sizes.most_common(MOST_CLASSES)]
    limits = {
        f"the {MOST_CLASSES} largest of {len(sizes)} classes": len(sizes) > MOST_CLASSES,
        f"the {len(COLOURS)} largest of {len(groups):,} groups": len(groups) > len(COLOURS),
        f"the last {MOST_PERIODS:,} periods": len(periods) > MOST_PERIODS,
    }
    cut = " and ".join(words for words, applies in limits.items() if applies)
    about = "Its share of each period's messages, with the 95% interval as a band."
    sections = [Section(name, about, [_chart(name, series[name])]) for name in classes]
    return Page(
        "How common each class is",
        account.findings(),
        [*sections, _latest(account, periods[-1] if periods else None)],
        subtitle="shares",
        warnings=[warning.message for warning in account.warnings],
        note=f"The charts show {cut}. --out writes every row." if cut else None,
        facts={
            "Period": account.every,
            "Groups": ", ".join(account.by) or "none",
            "Settings": changed_settings(settings),
        },
    )


def _largest_groups(account: Account) -> list[str]:
    sizes: Counter[str] = Counter()
    for row in account.sets.select([*account.by, "messages"]).to_pylist():
        sizes[account.group(row)] += row["messages"]
    return [group for group, _ in sizes.most_common()]


def _chart(name: str, groups: Mapping[str, Sequence[Row]]) -> Chart:
    rows = [row for own in groups.values() for row in own]
    with canvas(height=3.0) as drawing:
        (axes,) = drawing.panels
        handles: dict[str, Line2D] = {}
        for (group, own), colour in zip(groups.items(), COLOURS, strict=False):
            _draw(axes, own, colour)
            handles |= {shorten(group): Line2D([], [], color=colour)} if group else {}
        if max(map(len, groups.values())) <= MOST_MARKED:
            used = [basis for basis in _MARKS if any(row["basis"] == basis for row in rows)]
            handles |= {_MARKS[basis][1]: Line2D([], [], **_mark(basis, SOFT)) for basis in used}
        axes.set_ylim(max(axes.get_ylim()[0], -0.01), min(axes.get_ylim()[1], 1.01))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        if handles:
            drawing.figure.legend(handles.values(), list(handles), loc="outside lower left", ncols=min(len(handles), 4))
        return drawing.chart(f"The share of {name} by period, with its 95% interval", rows)


def _draw(axes: Axes, rows: Sequence[Row], colour: str) -> None:
    periods = np.array([row["period"].replace(tzinfo=None) for row in rows], "datetime64[us]")
    share, low, high = (np.array([row[name] for row in rows], float) for name in ("share", "low", "high"))
    if len(rows) == 1:
        axes.vlines(periods, low, high, color=colour, alpha=0.2, linewidth=12)
    axes.fill_between(periods, low, high, color=colour, alpha=0.17, linewidth=0)
    axes.plot(periods, share, color=colour, linewidth=1.5)
    for basis in _MARKS if len(rows) <= MOST_MARKED else ():
        own = np.array([row["basis"] == basis for row in rows], bool)
        axes.plot(periods[own], share[own], **_mark(basis, colour))


def _mark(basis: str, colour: str) -> dict[str, Any]:
    filling = "white" if basis == "text" else colour
    return {"linestyle": "", "marker": _MARKS[basis][0], "markersize": 4.2, "color": colour, "markerfacecolor": filling}


def _latest(account: Account, period: Any) -> Section:
    table = account.table.filter(pc.field("period") == period) if period else account.table
    rows = table[: max(MOST_LATEST // len(account.classes), 1) * len(account.classes)].to_pylist()
    names = ["Group"] * bool(account.by) + ["Class"]
    cells: list[list[str | Value]] = [
        [
            *[account.group(row)] * bool(account.by),
            row["class"],
            Value(percent(row["share"]), interval(row), strong=True),
            f"{row['messages']:,}",
            f"{row['labels']:,}",
            row["basis"],
        ]
        for row in rows
    ]
    cut = f" These are the first {len(rows):,} of its {len(table):,} rows." if len(rows) < len(table) else ""
    return Section(
        "The last period",
        f"It starts at {account.period(period)}, and may not be over.{cut}",
        [Table([*names, "Share", "Messages", "Labels", "Basis"], cells, len(names), data=rows)],
    )
