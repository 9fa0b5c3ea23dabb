"""Tells when r(y,z) has moved.

At each of several sizes, the latest window is set against all since the last shift. Real streams are bursty, so the
noise of each size is learned from the stream, and both halves of a window must have moved, the same way: a burst moves
one. r is compared as arcsin r, whose noise hardly depends on r.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, Many, Record, Unsaved, inlined, kernel, viewing
from streamadj.drift.correlation import correlate
from streamadj.learn.fading import Cells, fade, pour

SHORTEST_HALF = 50
SIZES = 7
"""Windows of 100, 200, ... 6,400."""
LEAST_EFFECT = 0.1
EXCEPTIONS = 1.5
"""Messages with no tie that each half-window is taken to have besides its own."""

NOISE_MEMORY = 300
"""Half-windows that make up a size's noise."""
BORROWED = 10.0
"""How many half-windows' worth of noise a size borrows from the one below, or the shortest from the textbook."""
NOISE_RATIO = 0.6
"""Of a size's variance to that of the one below. It would be a half if messages were independent."""
LARGEST_NOISE = 9.0
"""Variances. A larger step is probably a shift, and is counted as noise only this far."""
LASTING_SHARE = 0.4
"""Of the noise, the share that is measured by how far both halves stray from the reference. The difference between the
halves, which gives the rest, is blind to bursts that last."""
BOTH_MOVED = 0.5 - 1 / math.pi
"""The mean square of `_both_moved` for independent halves of variance 1."""
MOST_FREEDOM = 25.0
"""However well the noise is known, its tails are taken to be heavier than normal."""


class Size(Record):
    """The windows of one size."""

    filled: int  # Messages in `half`.
    halves: int  # Half-windows completed since the last shift.
    behind: float  # Messages in `reference`.
    half: Cells  # The half-window that is being filled.
    previous: Cells  # The one before it.
    reference: Cells  # All earlier ones since the last shift.
    noise: Cells  # The variance of arcsin r in a half-window.
    samples: Cells  # The half-windows from which that was learned.


class Alarm(Record):
    raised: bool
    z: int  # The value and the class whose r moved most.
    y: int
    before: float  # r in the reference.
    after: float  # r in the window.


class Detector(Record):
    false_alarm_every: Unsaved[float]  # Messages, for this detector alone.
    alarms: int  # Those that became events.
    alarm: Unsaved[Alarm]  # It is dealt with before the engine returns.
    sizes: Annotated[Many[Size], SIZES]


class Correlations(Record):
    """Room for r in every cell of two tables, and of the reference that they are compared with."""

    first: Cells
    second: Cells
    usual: Cells


@kernel
def _variance(detector: Detector, level: int, z: int, y: int) -> float:
    """Of arcsin r in one half-window."""
    variance = 1 / SHORTEST_HALF / NOISE_RATIO
    for below in range(level + 1):
        noise, samples = detector.sizes[below].noise[z, y], detector.sizes[below].samples[z, y]
        variance = (BORROWED * NOISE_RATIO * variance + samples * noise) / (BORROWED + samples)
    return variance


@inlined
def _angle(r: float, length: int) -> float:
    """arcsin r, drawn in a little, or a half-window that happens to have no exception would seem far out."""
    return math.asin(r * length / (length + EXCEPTIONS))


@inlined
def _both_moved(first: float, second: float) -> float:
    """How far the nearer half is from the reference, or 0 if they lie on different sides."""
    return min(abs(first), abs(second)) if first * second > 0 else 0.0


@inlined
def _chance(t_squared: float, freedom: float) -> float:
    """That both halves lie this far out on the same side: 2·Q(t)², with Q the tail of Student's t."""
    normal = math.sqrt((freedom - 0.5) * math.log1p(t_squared / freedom))
    return 0.5 * math.erfc(normal / math.sqrt(2)) ** 2


@kernel
def _test(detector: Detector, r: Correlations, level: int, values: int, classes: int) -> None:
    """Raise the alarm for the pair that moved most, if any moved enough, and learn each pair's noise."""
    size, length, alarm = detector.sizes[level], SHORTEST_HALF << level, detector.alarm
    correlate(size.half, values, classes, r.first)
    correlate(size.previous, values, classes, r.second)
    correlate(size.reference, values, classes, r.usual)
    pairs = (values if values > 2 else 1) * (classes if classes > 2 else 1)
    allowed, most = length / (detector.false_alarm_every * SIZES * pairs), LEAST_EFFECT
    for z in range(values):
        for y in range(classes):
            now, then, usual = r.first[z, y], r.second[z, y], r.usual[z, y]
            if math.isnan(now + then):
                continue
            first, second, centre = _angle(now, length), _angle(then, length), _angle(usual, length)
            variance, noise = _variance(detector, level, z, y), (first - second) ** 2 / 2
            if size.behind >= 2 * length and not math.isnan(usual):
                # The reference's own error is in both halves.
                square = _both_moved(first - centre, second - centre) ** 2 / (1 + 2 * length / size.behind)
                noise += LASTING_SHARE * (square / BOTH_MOVED - noise)
                moved, freedom = abs((now + then) / 2 - usual), min(BORROWED + size.samples[z, y], MOST_FREEDOM)
                if moved > most and _chance(square / variance, freedom) < allowed:
                    alarm.raised, alarm.z, alarm.y, alarm.before, alarm.after = True, z, y, usual, (now + then) / 2
                    most = moved
            size.samples[z, y] = min(size.samples[z, y] + 1, NOISE_MEMORY)
            size.noise[z, y] += (min(noise, LARGEST_NOISE * variance) - size.noise[z, y]) / size.samples[z, y]


@kernel
def _close_halves(detector: Detector, r: Correlations, values: int, classes: int) -> None:
    for level in range(SIZES):
        size = detector.sizes[level]
        if size.filled < SHORTEST_HALF << level or detector.alarm.raised:
            break
        if size.halves:
            _test(detector, r, level, values, classes)
            pour(size.previous, size.reference, values, classes)
            size.behind += size.filled
        if level + 1 < SIZES:
            pour(size.half, detector.sizes[level + 1].half, values, classes)
            detector.sizes[level + 1].filled += size.filled
        fade(size.previous, values, classes, 0.0)
        pour(size.half, size.previous, values, classes)
        fade(size.half, values, classes, 0.0)
        size.filled, size.halves = 0, size.halves + 1


@viewing
def open_cells(detector: Detector) -> Floats:
    """The table to add a message to, before `advance`."""
    return detector.sizes[0].half


@inlined
def advance(detector: Detector, r: Correlations, values: int, classes: int) -> bool:
    """Count one message, and say whether the alarm is raised."""
    detector.sizes[0].filled += 1
    if detector.sizes[0].filled >= SHORTEST_HALF:
        _close_halves(detector, r, values, classes)
    return detector.alarm.raised


@kernel
def forget(detector: Detector, values: int, classes: int, kept: float) -> None:
    """Fade what the windows are compared with."""
    for level in range(SIZES):
        fade(detector.sizes[level].reference, values, classes, kept)
        detector.sizes[level].behind *= kept


def restart(detector: Detector, values: int, classes: int) -> None:
    """After an alarm, start afresh, with only the noise kept."""
    detector.alarm.raised = False
    for table in ("half", "previous", "reference"):
        detector.sizes[table][:, :values, :classes] = 0
    for number in ("filled", "halves", "behind"):
        detector.sizes[number][:] = 0
