"""Class shares from text alone.

A cell is a class together with a group of the confounder's values. Labelled messages, each binned before it is learned,
show how each cell falls into the bins of `evidence`. Any set of messages is a mixture of the cells, and EM finds the
mixture's weights from the set's count in each bin. Every cell's weight is free, so the classes' shares and their tie to
the confounder may move at once.
"""

import math
from typing import Annotated

from streamadj.compiled import Floats, Record, Unsaved, inlined, kernel, unrolled
from streamadj.engine.watch.evidence import CLASS_BINS, GROUPS, LEVELS
from streamadj.engine.watch.sums import Seen
from streamadj.learn import fading
from streamadj.learn.example import Example
from streamadj.learn.fading import Mean, PerClass
from streamadj.limits import MAX_CLASSES

FADE_EVERY, FADE_POWER, MEMORY = 256, 3, 30_000.0
"""The n-th label counts as n³, since a young learner's scores change fast. Labels also fade over MEMORY messages."""
ENOUGH_LABELS = 1000.0
"""Where few messages are labelled, age leaves this many."""
FEW_LABELS = 20.0
"""With fewer, nothing is estimated."""
SMOOTHING = 8.0
"""Labels' worth with which a cell is taken to write like its class and its group do."""
PULL = 0.01
"""Each step of EM goes this far toward the labels' own mixture, which settles what the text cannot."""
STEPS = 100
FAMILIARITY_MEMORY = 500.0

MISFIT, AGEING, NOVELTY = 0.25, 0.005, 4.0
"""Drift is allowed for as the noise of 1 / D messages, where D = MISFIT · (the bins' excess χ² per message and degree
of freedom) + AGEING · log(1 + the labels' age in messages / their number) + NOVELTY · (the loss of familiarity)²."""

Cells = Annotated[Floats, MAX_CLASSES, GROUPS]
Bins = Annotated[Floats, GROUPS, CLASS_BINS]
CellsByBin = Annotated[Floats, MAX_CLASSES, GROUPS, GROUPS, CLASS_BINS]


class Reference(Record):
    """What labelled messages show. Classes are indices."""

    counts: CellsByBin
    serial: Mean  # Of the labelled messages, weighted as they are in `counts`.
    familiarity: Mean  # Of the last few hundred.
    labels: int
    faded_at: int  # The serial of the label at which they last faded.


class Sample(Record):
    """A set of messages, as far as its estimate from text needs it."""

    bins: Bins
    size: float  # The sum of the bins.
    familiarity: float  # The sum over its messages.
    serial: float  # The same.
    burstiness: float  # Its messages count as size / (1 + burstiness) independent ones.


class Fit(Record):
    """The mixture of a sample, and the room in which it is found."""

    cells: Cells  # The estimate. Where it is not zero, the next fit starts from it.
    share: Unsaved[PerClass]
    variance: Unsaved[PerClass]
    usual: Unsaved[PerClass]  # The classes' shares in the reference.
    labels: Unsaved[Cells]  # The reference's count in each cell.
    prior: Unsaved[Cells]  # Those as shares; 0 in a group that no label was in.
    chances: Unsaved[CellsByBin]  # p(bin | cell).
    expected: Unsaved[Bins]  # p(bin) under the estimate.
    ratios: Unsaved[Bins]  # The sample's share of each bin over that.
    of_class: Unsaved[Annotated[Floats, CLASS_BINS]]  # p(class bin | one class).
    of_group: Unsaved[Annotated[Floats, GROUPS, GROUPS]]  # Counts by true and by likeliest group.
    groups: Unsaved[int]  # In use.


@kernel
def _fade(own: Reference, classes: int, serial: int) -> None:
    by_age = max(math.exp(-max(serial - own.faded_at, FADE_EVERY) / MEMORY), ENOUGH_LABELS / (own.serial.weight + 1))
    kept = min((1 - FADE_EVERY / (own.labels + FADE_EVERY)) ** FADE_POWER, by_age)
    own.faded_at = max(own.faded_at, serial)
    own.serial.total *= kept
    own.serial.weight *= kept
    for y in range(classes):
        for z in range(GROUPS):
            for g in range(GROUPS):
                for b in range(classes * LEVELS):
                    count = own.counts[y, z, g, b] * kept
                    own.counts[y, z, g, b] = count if count > 1e-9 else 0.0


@inlined
def add_label(own: Reference, classes: int, example: Example, group: int, text: Seen) -> None:
    own.counts[example.y, group, text.bin // CLASS_BINS, text.bin % CLASS_BINS] += example.weight
    own.serial.total += example.weight * example.serial
    own.serial.weight += example.weight
    fading.add(own.familiarity, text.familiarity, 1.0, FAMILIARITY_MEMORY)
    own.labels += 1
    if own.labels % FADE_EVERY == 0:
        _fade(own, classes, example.serial)


@inlined
def add_message(sample: Sample, seen: Seen) -> None:
    if 0 <= seen.bin < GROUPS * CLASS_BINS:
        sample.bins[seen.bin // CLASS_BINS, seen.bin % CLASS_BINS] += 1
        sample.size += 1
        sample.familiarity += seen.familiarity
        sample.serial += seen.serial


@kernel
def _count_cells(own: Reference, classes: int, fit: Fit) -> None:
    """Set `labels`, `of_group`, `groups`, `prior` and `usual`. A cell with no label starts at half of one."""
    fit.groups, total = 1, 0.0
    for z in range(GROUPS):
        for y in range(classes):
            fit.labels[y, z] = 0.0
        for g in range(GROUPS):
            fit.of_group[z, g] = 0.0
            for y in range(classes):
                for b in range(classes * LEVELS):
                    fit.labels[y, z] += own.counts[y, z, g, b]
                    fit.of_group[z, g] += own.counts[y, z, g, b]
            fit.groups = max(fit.groups, z + 1, g + 1) if fit.of_group[z, g] else fit.groups
        used = 0.0
        for y in range(classes):
            used += fit.labels[y, z]
        for y in range(classes):
            fit.prior[y, z] = fit.labels[y, z] + 0.5 if used else 0.0
            total += fit.prior[y, z]
    for y in range(classes):
        fit.usual[y] = 0.0
        for z in range(GROUPS):
            fit.prior[y, z] /= total
            fit.usual[y] += fit.prior[y, z]


@kernel
def _smooth(own: Reference, classes: int, y: int, fit: Fit) -> None:
    """p(bin | y, z) = (count + SMOOTHING · p(class bin | y) · p(likeliest group | z)) / (labels + SMOOTHING)."""
    bins, total = classes * LEVELS, 0.0
    for b in range(bins):
        fit.of_class[b] = 1 / bins + (b // LEVELS == y) / LEVELS  # Two labels' worth, one of them rightly placed.
        for z in range(fit.groups):
            for g in range(fit.groups):
                fit.of_class[b] += own.counts[y, z, g, b]
        total += fit.of_class[b]
    for z in range(fit.groups):
        in_group = 0.0
        for g in range(fit.groups):
            in_group += fit.of_group[z, g] + 0.5
        for g in range(fit.groups):
            smoothing = SMOOTHING * (fit.of_group[z, g] + 0.5) / in_group / total
            for b in range(bins):
                count = own.counts[y, z, g, b] + smoothing * fit.of_class[b]
                fit.chances[y, z, g, b] = count / (fit.labels[y, z] + SMOOTHING)


@unrolled
def _expect(fit: Fit, classes: int) -> None:
    """p(bin) = Σ p(cell) · p(bin | cell)."""
    for g in range(fit.groups):
        expected = fit.expected[g]
        for b in range(classes * LEVELS):
            expected[b] = 0.0
        for y in range(classes):
            for z in range(fit.groups):
                cell, chances = fit.cells[y, z], fit.chances[y, z, g]
                for b in range(classes * LEVELS):
                    expected[b] += cell * chances[b]


@kernel
def _step(fit: Fit, classes: int, sample: Sample) -> None:
    """p(cell) ← p(cell) · Σ p(bin | cell) · (the sample's share of the bin) / p(bin), and then the pull."""
    total = 0.0
    for g in range(fit.groups):
        for b in range(classes * LEVELS):
            fit.ratios[g, b] = sample.bins[g, b] / fit.expected[g, b]
            total += sample.bins[g, b]
    for y in range(classes):
        for z in range(fit.groups):
            gain = 0.0
            for g in range(fit.groups):
                for b in range(classes * LEVELS):
                    gain += fit.chances[y, z, g, b] * fit.ratios[g, b]
            fit.cells[y, z] = (1 - PULL) * fit.cells[y, z] * gain / max(total, 1.0) + PULL * fit.prior[y, z]


@kernel
def _noise(fit: Fit, classes: int, y: int) -> float:
    """The variance that one message leaves in a class's share: s(1 − s)(1 − R²) / R².

    s is the share, and R² is how much of "is of this class" the bin explains. Both are taken within each group, since
    the group tells nothing once its tie to the class is free.
    """
    noise = 0.0
    for g in range(fit.groups):
        size = first = second = 0.0
        for b in range(classes * LEVELS):
            joint = 0.0
            for z in range(fit.groups):
                joint += fit.cells[y, z] * fit.chances[y, z, g, b]
            size, first, second = size + fit.expected[g, b], first + joint, second + joint**2 / fit.expected[g, b]
        share = first / size
        spread, explained = share * (1 - share), second / size - share**2
        noise += size * spread * (spread - explained) / max(explained, 1e-12)
    return max(noise, 1e-9)


@kernel
def _reference_error(fit: Fit, classes: int) -> float:
    """Σ p(cell)² / labels(cell), as if for each message of the sample.

    Faded counts are worth about twice their sum. A cell counts with at least its share under independence, because EM
    cannot find a cell that has no labels.
    """
    error = 0.0
    for z in range(fit.groups):
        of_group = 0.0
        for y in range(classes):
            of_group += fit.cells[y, z]
        for y in range(classes):
            error += max(fit.cells[y, z], of_group * fit.share[y]) ** 2 / (2 * fit.labels[y, z] + 1)
    return error


@kernel
def _drift(own: Reference, fit: Fit, classes: int, sample: Sample) -> float:
    distance = 0.0
    for g in range(fit.groups):
        for b in range(classes * LEVELS):
            distance += (sample.bins[g, b] / sample.size - fit.expected[g, b]) ** 2 / fit.expected[g, b]
    freedom = classes * fit.groups * (LEVELS * fit.groups - 1)
    age = max(sample.serial / sample.size - fading.mean_or(own.serial, 0.0), 0.0)
    lost = max(1 - sample.familiarity / sample.size / max(fading.mean_or(own.familiarity, 0.0), 1e-9), 0.0)
    misfit = max(distance / freedom - 1 / sample.size, 0.0)
    return float(MISFIT * misfit + AGEING * math.log1p(age / max(own.labels, 1)) + NOVELTY * lost**2)


@kernel
def estimate(own: Reference, classes: int, sample: Sample, steps: int, fit: Fit) -> bool:
    """Set each class's `share` and `variance`, and say whether there was ground to."""
    if classes < 2 or own.serial.weight < FEW_LABELS or sample.size == 0:
        return False
    _count_cells(own, classes, fit)
    for y in range(classes):
        _smooth(own, classes, y, fit)
        for z in range(fit.groups):
            if fit.cells[y, z] <= 0 or fit.prior[y, z] == 0:
                fit.cells[y, z] = fit.usual[y] / fit.groups if fit.prior[y, z] else 0.0
    _expect(fit, classes)
    for _ in range(steps):
        _step(fit, classes, sample)
        _expect(fit, classes)
    for y in range(classes):
        fit.share[y] = 0.0
        for z in range(fit.groups):
            fit.share[y] += fit.cells[y, z]
    scale = (1 + sample.burstiness) / sample.size + _reference_error(fit, classes) + _drift(own, fit, classes, sample)
    for y in range(classes):
        fit.variance[y] = scale * _noise(fit, classes, y)
    return True
