"""The kinds of chart that the experiments draw. A method has one colour in all of them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike, NDArray

from streamadj.report.canvas import BLUE, GOLD, GREEN, INK, ORANGE, PINK, PURPLE, SOFT, canvas, shorten
from streamadj.report.page import Chart, signed

COLOURS = {
    "track": BLUE,
    "backdoor": GREEN,
    "plain": ORANGE,
    "LR": INK,
    "BA": "#55aecb",
    "BAZ10": PURPLE,
    "LRS": GOLD,
    "M": "#98a2ae",
    "SO": PINK,
}


class Series(NamedTuple):
    """A line, with a band from `low` to `high`. NaN leaves a gap."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None


def _colours(names: Iterable[str]) -> dict[str, str]:
    spare = cycle([BLUE, ORANGE, GREEN, PURPLE, GOLD, PINK, SOFT])
    return {name: COLOURS.get(name) or next(spare) for name in dict.fromkeys(names)}


def lines(panels: Mapping[str, Sequence[Series]], xlabel: str, ylabel: str, *, log: bool = False) -> Chart:
    """Lines in panels, by title. With `log`, x is on a logarithmic scale that may include 0."""
    colours = _colours(series.name for panel in panels.values() for series in panel)
    with canvas(list(panels), height=3.9) as drawing:
        handles = {}
        for axes, panel in zip(drawing.panels, panels.values(), strict=True):
            for name, x, y, _, _ in panel:
                style: dict[str, Any] = {"linestyle": "--" if name == "LR" else "-", "color": colours[name]}
                width = 2.4 if name == "track" else 1.5
                (handles[name],) = axes.plot(x, y, linewidth=width, marker="o", markersize=3 * (len(x) < 20), **style)
            ticks = sorted({x for series in panel for x in series.x})
            if log and any(ticks):
                axes.set_xscale("symlog", linthresh=min(filter(None, ticks)), linscale=0.5)
                axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
                axes.xaxis.set_minor_locator(NullLocator())
                axes.autoscale_view()
            axes.set_xlabel(xlabel)
        # The lines set the scale: one wide interval would otherwise flatten them all.
        drawing.panels[0].margins(y=0.12)
        drawing.panels[0].set(ylabel=ylabel, ylim=drawing.panels[0].get_ylim())
        for axes, panel in zip(drawing.panels, panels.values(), strict=True):
            for name, x, _, low, high in panel:
                if low is not None and high is not None:
                    axes.fill_between(x, low, high, color=colours[name], alpha=0.1, linewidth=0)
        drawing.figure.legend(handles.values(), handles, loc="outside lower center", ncols=max(len(handles), 1))
        data = [
            {"panel": title, "line": name, xlabel: x[i], ylabel: y[i]}
            | ({} if low is None or high is None else {"low": low[i], "high": high[i]})
            for title, panel in panels.items()
            for name, x, y, low, high in panel
            for i in range(len(x))
        ]
        return drawing.chart(f"{ylabel} against {xlabel}, for {', '.join(handles)}", data)


def boxes(panels: Mapping[str, Mapping[str, Sequence[float]]], label: str) -> Chart:
    """Box plots in panels, by title, with a row for each name. A panel may lack some names."""
    colours = _colours(name for panel in panels.values() for name in panel)
    with canvas(list(panels), height=1.1 + 0.3 * len(colours)) as drawing:
        for axes, panel in zip(drawing.panels, panels.values(), strict=True):
            for row, (name, colour) in enumerate(colours.items()):
                line = {"color": colour, "linewidth": 1.2}
                axes.boxplot(
                    [panel.get(name, [])],
                    positions=[row],
                    orientation="horizontal",
                    widths=0.56,
                    patch_artist=True,
                    showcaps=False,
                    manage_ticks=False,
                    boxprops={"facecolor": (colour, 0.2), "edgecolor": colour},
                    whiskerprops=line,
                    medianprops=line | {"linewidth": 2.2, "solid_capstyle": "butt"},
                    flierprops={"markersize": 2.5, "markerfacecolor": colour, "markeredgewidth": 0},
                )
            axes.set(yticks=range(len(colours)), yticklabels=list(colours), xlabel=label)
            axes.set_ylim(len(colours) - 0.4, -0.6)
            axes.grid(visible=False, axis="y")
            axes.grid(visible=True, axis="x")
        data = [
            {"panel": title, "box": name, label: value}
            for title, panel in panels.items()
            for name, values in panel.items()
            for value in values
        ]
        return drawing.chart(f"Box plots of {label}, for {', '.join(colours)}", data)


def histogram(values: ArrayLike, xlabel: str, ylabel: str) -> Chart:
    with canvas(height=2.2) as drawing:
        (axes,) = drawing.panels
        counts, edges, _ = axes.hist(np.asarray(values), bins=30, color=BLUE, alpha=0.8, rwidth=0.9)
        axes.set(xlabel=xlabel, ylabel=ylabel)
        data = [{"from": edges[i], "to": edges[i + 1], ylabel: count} for i, count in enumerate(counts)]
        return drawing.chart(f"A histogram of {xlabel}", data)


def scatter(points: Mapping[str, Mapping[str, tuple[float, float]]], xlabel: str, ylabel: str) -> Chart:
    """For each name, a path through labelled points."""
    reach = np.ptp([point for path in points.values() for point in path.values()], axis=0)
    with canvas() as drawing:
        (axes,) = drawing.panels
        for name, colour in _colours(points).items():
            axes.plot(*zip(*points[name].values(), strict=True), "o-", color=colour, linewidth=0.8, label=name)
            for text, point in _spaced(points[name], reach).items():
                axes.annotate(text, point, xytext=(5, 4), textcoords="offset points", color=colour, fontsize=8)
        axes.set(xlabel=xlabel, ylabel=ylabel, xmargin=0.1, ymargin=0.1)
        drawing.figure.legend(loc="outside lower center", ncols=len(points))
        data = [
            {"path": name, "point": text, xlabel: x, ylabel: y}
            for name, path in points.items()
            for text, (x, y) in path.items()
        ]
        return drawing.chart(f"{ylabel} against {xlabel}, for {', '.join(points)}", data)


def _spaced(path: Mapping[str, tuple[float, float]], reach: NDArray[Any]) -> dict[str, tuple[float, float]]:
    """One label for each run of points that are too close for a label each.

    >>> _spaced({"1": (0, 0), "10": (1, 1), "100": (1, 0.99)}, np.ones(2))
    {'1': (0, 0), '10 to 100': (1, 1)}
    """
    runs: list[list[str]] = []
    for text, point in path.items():
        if not runs or np.any(np.abs(np.subtract(point, path[runs[-1][0]])) > 0.04 * reach):
            runs.append([])
        runs[-1].append(text)
    return {" to ".join(dict.fromkeys([run[0], run[-1]])): path[run[0]] for run in runs}


def ratio_maps(maps: Mapping[str, Mapping[tuple[float, float], float]], xlabel: str, ylabel: str) -> list[Chart]:
    """Maps of a ratio on a grid, two to a chart and all on one scale: blue above 1, orange below, blank if unknown."""
    xs, ys = (sorted({point[axis] for ratios in maps.values() for point in ratios}) for axis in (0, 1))
    reach = max([0.05, *(abs(ratio - 1) for ratios in maps.values() for ratio in ratios.values())])
    shades = LinearSegmentedColormap.from_list("ratio", [ORANGE, "#f1f2f4", BLUE])
    charts = []
    for titles in (list(maps)[start : start + 2] for start in range(0, len(maps), 2)):
        with canvas(titles, height=4.0) as drawing:
            for axes, title in zip(drawing.panels, titles, strict=True):
                grid = np.array([[maps[title].get((x, y), np.nan) for x in xs] for y in ys])
                axes.pcolormesh(grid, cmap=shades, norm=CenteredNorm(1, reach), edgecolors="white", linewidth=1)
                for (x, y), ratio in maps[title].items():
                    colour = "white" if abs(ratio - 1) > 0.65 * reach else INK
                    place = xs.index(x) + 0.5, ys.index(y) + 0.5
                    axes.text(*place, f"{ratio:.2f}", ha="center", va="center", fontsize=8, color=colour)
                axes.set_xticks(np.arange(len(xs)) + 0.5, [signed(x, 1) for x in xs])
                axes.set_yticks(np.arange(len(ys)) + 0.5, [signed(y, 1) for y in ys])
                axes.set(xlabel=shorten(xlabel), box_aspect=0.75)
                axes.grid(visible=False)
            drawing.panels[0].set_ylabel(shorten(ylabel))
            data = [
                {"map": title, xlabel: x, ylabel: y, "ratio": ratio}
                for title in titles
                for (x, y), ratio in maps[title].items()
            ]
            charts.append(drawing.chart(f"Maps of {', '.join(titles)} by {xlabel} and {ylabel}", data))
    return charts
