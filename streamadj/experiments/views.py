"""Scores as sentences, tables and charts."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from streamadj.estimates.intervals import Estimate
from streamadj.experiments.names import BASELINE, BATCH, STREAMING
from streamadj.experiments.scores import Scores
from streamadj.report import charts
from streamadj.report.page import MISSING, Chart, Section, Table, Tile, Value, signed

FEATURED = ("track", "BAZ10")
"""The methods that findings set beside the baseline."""
_REASONS_SHOWN = 12


def _figure(number: float, digits: int = 3) -> str:
    return MISSING if math.isnan(number) else f"{number:z.{digits}f}".replace("-", "−")


def _interval(estimate: Estimate, digits: int = 3) -> str:
    return "" if math.isnan(estimate.low) else f"{_figure(estimate.low, digits)} to {_figure(estimate.high, digits)}"


def cell(estimate: Estimate, digits: int = 3, *, strong: bool = False) -> Value:
    margin = estimate.high - estimate.value
    return Value(_figure(estimate.value, digits), "" if math.isnan(margin) else f"± {_figure(margin, digits)}", strong)


def featured(scores: Scores) -> list[str]:
    """Those of the featured methods that were measured; failing them, the first other one."""
    methods = [method for method in scores.measured().by("method") if method != BASELINE]
    return [method for method in FEATURED if method in methods] or methods[:1]


def _points_gained(scores: Scores, method: str) -> Estimate:
    return Estimate(*(100 * bound for bound in scores.gain(method, BASELINE).mean()))


def verdict(setting: str, scores: Scores, metric: str) -> list[str]:
    """A sentence on how the methods fare in a setting, such as "With no shift"; none if nothing was measured."""
    if not (baseline := scores.where(method=BASELINE).measured()):
        return []
    clauses = []
    for method in featured(scores):
        gain = _points_gained(scores, method)
        doubt = ", within the margin of error" if gain.low <= 0 <= gain.high else ""
        mean = scores.where(method=method).mean().value
        clauses.append(f"{method} has {_figure(mean)} ({signed(gain.value, 1)} points{doubt})")
    opening = f"{setting}, the unadjusted {BASELINE} has an {metric} of {_figure(baseline.mean().value)}"
    return [f"{opening}, while {' and '.join(clauses)}." if clauses else f"{opening}."]


def gain_tiles(settings: Mapping[str, Scores]) -> list[Tile]:
    """The featured methods' points over the baseline, in each setting."""
    tiles = []
    for setting, scores in settings.items():
        for method in featured(scores):
            gain = _points_gained(scores, method)
            detail = f"points; 95% interval {_interval(gain, 1)}" if _interval(gain) else "points"
            tiles.append(Tile(f"{method} over {BASELINE}, {setting}", signed(gain.value, 1), detail))
    return tiles


def table(heading: str, rows: Mapping[str, Scores]) -> Table:
    """Each method's mean in each group of runs, the best in bold."""
    methods = list(Scores.join(rows.values()).by("method"))
    body: list[list[str | Value]] = []
    for name, scores in rows.items():
        means = [scores.where(method=method).mean() for method in methods]
        best = max((_figure(mean.value) for mean in means if not math.isnan(mean.value)), default=None)
        body.append([name, *(cell(mean, strong=_figure(mean.value) == best) for mean in means)])
    return Table([heading, *methods], body)


def grouped(scores: Scores, key: str, name: Callable[[Any], str] = "{:,g}".format) -> dict[str, Scores]:
    return {name(value): group for value, group in sorted(scores.by(key).items())}


def series(name: str, scores: Scores, key: str) -> charts.Series:
    groups = dict(sorted(scores.by(key).items()))
    means = [group.mean() for group in groups.values()]
    return charts.Series(name, list(groups), *([mean[part] for mean in means] for part in range(3)))


def curves(scores: Scores, key: str, xlabel: str, ylabel: str, *, log: bool = False) -> Chart:
    """The streaming methods beside the batch ones, with the baseline in both panels. Few have bands, for legibility."""
    methods = scores.by("method")

    def panel(names: Sequence[str]) -> list[charts.Series]:
        lines = [series(name, methods[name], key) for name in names if name in methods]
        return [line if line.name in (*FEATURED, BASELINE) else line._replace(low=None) for line in lines]

    panels = {"Streaming": panel([*STREAMING, BASELINE]), "Batch": panel(list(BATCH))}
    if not methods.keys() & STREAMING:
        del panels["Streaming"]
    return charts.lines(panels, xlabel, ylabel, log=log)


def gaps(scores: Scores) -> list[Section]:
    """The section that explains what was not measured, if anything."""
    runs = {(score.note, score.method, *score.keys.items()): score.note for score in scores if score.note}
    reasons = Counter(runs.values()).most_common()
    if not reasons:
        return []
    rows = [[reason[0].upper() + reason[1:], f"{count:,}"] for reason, count in reasons[:_REASONS_SHOWN]]
    text = (
        "These runs could not be made as asked, and nothing was run in their place. They are left out of every "
        "mean, and results.csv gives the reason for each."
    )
    return [Section("Gaps", text, [Table(["Why", "Runs"], rows)])]
