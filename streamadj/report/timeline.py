"""The charts of a replay: r(y,z) and accuracy along the stream, with shifts and re-tunes marked."""

import math
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from streamadj.report.canvas import AXIS, BLUE, GREEN, INK, ORANGE, PURPLE, SOFT, canvas
from streamadj.report.findings import local_time
from streamadj.report.page import Chart
from streamadj.status import Event

_POINTS = 400
"""More windows than this are averaged in runs, which keeps the file small and the lines legible."""
_MEASURED = ("accuracy", "plain_accuracy", "r_labels")
_STOPPED_AFTER = 1000
"""Messages without a newer label, after which the figures that are measured on labels are no longer drawn."""
_SOURCES = {"labels": INK, "text": PURPLE}

Point = dict[str, Any]


def _point(series: str, event: Event, value: float | None = None) -> Point:
    """A row of a chart's data."""
    return {"series": series, "time": event["time"], "messages": event["messages"], "value": value}


def _stretches(windows: Sequence[Event], field: str) -> Iterator[list[Event]]:
    """The windows that have the figure, cut where it has no ground: an estimate is null, or labels have stopped."""
    stretch: list[Event] = []
    newest, since = None, 0
    for event in windows:
        if (labelled := event["messages"] - (event.get("label_age_messages") or 0)) != newest:
            newest, since = labelled, event["messages"]
        stopped = field in _MEASURED and event["messages"] - since >= _STOPPED_AFTER
        if stopped or (field == "estimated_accuracy" and event.get(field) is None):
            yield from [stretch] * bool(stretch)
            stretch = []
        elif event.get(field) is not None:
            stretch.append(event)
    yield from [stretch] * bool(stretch)


class Timeline:
    """Places events by their time, or by their count of messages where the stream's clock does not move."""

    def __init__(self, events: Sequence[Event], zone: tzinfo) -> None:
        self.events, self._zone = events, zone
        times = {event["time"] for event in events}
        self.timed = None not in times and len(times) > 1

    def of(self, kind: str, **fields: Any) -> list[Event]:
        return [event for event in self.events if event["kind"] == kind and fields.items() <= event.items()]

    def correlation(self, confounder: str) -> Chart:
        windows = self.of("window", confounder=confounder)
        with canvas(height=2.7) as drawing:
            (axes,) = drawing.panels
            axes.axhline(0, color=AXIS, linewidth=0.8)
            data: list[Point] = []
            for source, colour in _SOURCES.items():
                data += self._line(axes, windows, f"r_{source}", f"From {source}", colour)
            for source, colour in _SOURCES.items():
                shifts = self.of("shift", confounder=confounder, source=source)
                data += self._marks(axes, shifts, f"Shift seen in {source}", colour)
            retunes = [event for event in self.of("retune") if event["confounder"] in (confounder, None)]
            data += self._retunes(axes, retunes)
            self._finish(drawing.figure, "r(y,z)")
            return drawing.chart(f"The correlation between the label and {confounder} along the stream", data)

    def accuracy(self, strategy: str) -> Chart:
        windows = list({event["messages"]: event for event in self.of("window")}.values())
        with canvas(height=2.7) as drawing:
            (axes,) = drawing.panels
            name = "Measured" if strategy == "plain" else strategy
            data = self._line(axes, windows, "accuracy", name, BLUE, linewidth=2.2, zorder=3)
            if strategy != "plain":
                data += self._line(axes, windows, "plain_accuracy", "plain", ORANGE)
            data += self._line(axes, windows, "estimated_accuracy", "Estimated", BLUE, linestyle=":", linewidth=1)
            data += self._marks(axes, self.of("drift"), "Error rate drifted", SOFT)
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
            self._finish(drawing.figure, "Recent accuracy")
            return drawing.chart("Recent accuracy along the stream, beside the plain model's", data)

    def place(self, event: Event) -> Any:
        return local_time(event, self._zone) if self.timed else event["messages"]

    def name_axis(self, axes: Axes) -> None:
        """Dates speak for themselves, and counts of messages do not."""
        if not self.timed:
            axes.set_xlabel("Messages")
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))

    def _line(
        self, axes: Axes, windows: Sequence[Event], field: str, name: str, colour: str, **style: Any
    ) -> list[Point]:
        data: list[Point] = []
        for known in _stretches(windows, field):
            count = min(len(known), math.ceil(_POINTS * len(known) / len(windows)))
            values, runs = np.array([event[field] for event in known]), np.array_split(np.arange(len(known)), count)
            points = [_point(name, known[run[-1]], values[run].mean()) for run in runs]
            look = {"linewidth": 1.6, "marker": "." * (len(points) < 3), "label": None if data else name, **style}
            look["markersize"] = 3 * look["linewidth"]
            axes.plot([*map(self.place, points)], [point["value"] for point in points], color=colour, **look)
            data += points
        return data

    def _marks(self, axes: Axes, events: Sequence[Event], name: str, colour: str) -> list[Point]:
        if events:
            places = [self.place(event) for event in events]
            style: dict[str, Any] = {"colors": colour, "linestyles": "--", "linewidth": 0.9, "alpha": 0.7}
            axes.vlines(places, 0, 1, transform=axes.get_xaxis_transform(), label=name, **style)
        return [_point(name, event) for event in events]

    def _retunes(self, axes: Axes, retunes: Sequence[Event]) -> list[Point]:
        top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "color": GREEN}
        for changed, name, fill in ((True, "v changed", GREEN), (False, "v re-tuned, and kept", "white")):
            events = [event for event in retunes if (event["v_before"] != event["v_after"]) == changed]
            if events:
                places = [self.place(event) for event in events]
                axes.plot(
                    places, [1.04] * len(places), "v", markerfacecolor=fill, label=name, zorder=3 + changed, **top
                )
        return [_point("v re-tuned", event, event["v_after"]) for event in retunes]

    def _finish(self, figure: Figure, label: str) -> None:
        (axes,) = figure.axes
        # Fixed margins put one moment at the same place in every chart of the page.
        figure.set_layout_engine(None)
        figure.subplots_adjust(left=0.07, right=0.99, top=0.9, bottom=0.22 if self.timed else 0.28)
        axes.set_ylabel(label)
        start, end = (self.place(event) for event in (self.events[0], self.events[-1]))
        if start < end:
            axes.set_xlim(start, end)
        self.name_axis(axes)
        if handles := axes.get_legend_handles_labels()[0]:
            figure.legend(loc="lower center", ncols=len(handles), borderaxespad=0)
