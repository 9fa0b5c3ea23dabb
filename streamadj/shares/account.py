"""The table of shares in words, for the terminal and the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from streamadj.replay.summary import paragraph, table, warning_lines
from streamadj.status import Caution

Row = dict[str, Any]

SHOWN = 12
"""Lines of the table on the terminal."""
_BASES = {
    "labels": "on their labels",
    "audit": "on labels drawn at random, joined with the predictions",
    "text": "on the text alone",
}


@dataclass
class Account:
    table: pa.Table
    by: Sequence[str]
    every: str
    warnings: Sequence[Caution]

    @cached_property
    def classes(self) -> list[str]:
        names: list[str] = self.table["class"].unique().to_pylist()
        return names

    @cached_property
    def sets(self) -> pa.Table:
        """One row for each period and group."""
        return self.table.take(np.arange(0, len(self.table), len(self.classes)))

    @cached_property
    def _whole_days(self) -> bool:
        periods = self.sets["period"].unique().drop_null().to_pylist()
        return all(period.time() == datetime.min.time() for period in periods)

    def period(self, start: datetime | None) -> str:
        if start is None:
            return "no time"
        return start.date().isoformat() if self._whole_days else start.replace(tzinfo=None).isoformat(" ", "seconds")

    def group(self, row: Row) -> str:
        return ", ".join(f"{name}={row[name] or '(missing)'}" for name in self.by)

    def findings(self) -> list[str]:
        sets, periods = self.sets, self.sets["period"].unique().to_pylist()
        messages, labels = (sum(sets[name].to_pylist()) for name in ("messages", "labels"))
        dated = [self.period(period) for period in periods if period] or ["no time"]
        span = f"from {dated[0]} to {dated[-1]}" if len(dated) > 1 else f"at {dated[0]}"
        found = [f"{messages:,} messages, {labels:,} of them labelled, in {_count(len(periods), 'period')} {span}."]
        unit = "period and group" if self.by else "period"
        bases = Counter(sets["basis"].to_pylist())
        parts = [f"{bases[basis]:,} {words}" for basis, words in _BASES.items() if bases[basis]]
        found.append(f"The shares of each {unit} rest on what there is: {'; '.join(parts)}.")
        if bases["text"]:
            found.append(
                "An interval from text assumes that each class still writes much as it did in the labels, and misses "
                "when that has changed. A few labels drawn at random (--audited or --ask) give one that holds anyway."
            )
        if unknown := sets["share"].null_count:
            found.append(f"{unknown:,} came before the model could tell the classes apart, and have only bounds.")
        if None in periods:
            found.append("Messages before the first one with a time are counted apart, under no period.")
        return found

    def summary(self) -> list[str]:
        rows = self.table[-max(SHOWN // len(self.classes), 1) * len(self.classes) :].to_pylist()
        lines = [["period", "class", "messages", "labels", "share", "95% interval", "basis"]]
        for row in rows:
            place = " ".join([self.period(row["period"]), self.group(row)]).strip()
            share = "n/a" if row["share"] is None else f"{row['share']:.1%}"
            counts = [f"{row[name]:,}" for name in ("messages", "labels")]
            lines.append([place, row["class"], *counts, share, interval(row), row["basis"]])
        findings = [line for finding in self.findings() for line in paragraph(finding)]
        title = "Shares" if len(rows) == len(self.table) else f"The last {len(rows)} of {len(self.table):,} rows"
        warnings = warning_lines(self.warnings)
        return [*warnings, *[""] * bool(warnings), *findings, "", title, *table(lines)]


def interval(row: Row) -> str:
    return "exact" if row["low"] == row["high"] else f"{row['low']:.1%} to {row['high']:.1%}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
