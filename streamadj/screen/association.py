"""How strongly a column is associated with the label, and how far that association moves. It needs no model."""

import math
from typing import NamedTuple

import numpy as np

from streamadj.estimates.intervals import Array
from streamadj.estimates.text import gives_away
from streamadj.report.outcomes import Outcomes
from streamadj.report.shifts import correlation

PERIODS, SHORTEST = 20, 150
"""The labelled messages are cut into this many equal periods, or fewer if those would be shorter than that."""
FEW = 5
"""A period has no r for a class or a value unless this many messages have it, and this many do not."""
BLOCK, FEWEST_BLOCKS, MOST_BLOCKS = 100, 4, 12
"""A period has blocks of about this many messages, which should be longer than a burst, within these bounds."""
PERMUTATIONS = 99
"""The association moves if it varies more than in every permutation, as one steady one in a hundred does."""


class Association(NamedTuple):
    """Of one column.

    Attributes
    ----------
    strength
        Cramér's V within a period, on average: 0 for none, and 1 if the one gives the other away.
    inseparable
        Whether each value has all but always gone with the same class.
    r_of, r
        The class and the value whose correlation varies most, and that in each period.
    movement, noise
        The standard deviation of r between periods, split into what is real and what chance accounts for.
    moves
        Whether chance is ruled out.
    """

    strength: float
    inseparable: bool
    r_of: tuple[str, str] | None = None
    r: tuple[float, ...] = ()
    movement: float | None = None
    noise: float = 0.0
    moves: bool = False


def periods(labelled: int) -> list[slice]:
    """
    >>> periods(301)
    [slice(0, 150, None), slice(150, 301, None)]
    """
    count = min(max(labelled // SHORTEST, 1), PERIODS)
    return [slice(labelled * at // count, labelled * (at + 1) // count) for at in range(count)]


def measure_association(labelled: Outcomes, name: str) -> Association:
    """Chance is measured by a permutation test, which assigns blocks of neighbouring messages to random periods.

    That keeps bursts together, and allows for having picked the pair that varies most.
    """
    classes, values = labelled.classes, labelled.values[name]
    blocks = _blocks(labelled, name)
    counts = blocks.sum(axis=1)
    found = Association(float(np.mean([_cramers_v(table) for table in counts])), bool(gives_away(counts.sum(axis=0))))
    r = _correlations(counts)
    observed = _variances(r)
    if np.isnan(observed).all():
        return found
    y, z = map(int, np.unravel_index(np.nanargmax(observed), observed.shape))
    # Two classes or values have the same r but for its sign. Rounding should not choose, and "true" reads best.
    y = 0 if len(classes) == 2 else y
    z = int(values[1].casefold() > values[0].casefold()) if len(values) == 2 else z

    random, pool = np.random.default_rng(0), blocks.reshape(-1, *observed.shape)
    permuted = (random.permutation(pool).reshape(blocks.shape).sum(axis=1) for _ in range(PERMUTATIONS))
    chance = np.nan_to_num([_variances(_correlations(table)) for table in permuted])
    # A permutation leaves 1 / blocks of a real movement's variance in each period.
    real = np.clip((observed[y, z] - chance[:, y, z].mean()) / (1 - 1 / blocks.shape[1]), 0, observed[y, z])
    return found._replace(
        r_of=(classes[y], values[z]),
        r=tuple(r[:, y, z].tolist()),
        movement=math.sqrt(real),
        noise=math.sqrt(observed[y, z] - real),
        moves=bool(observed[y, z] > chance.max()),
    )


def _blocks(labelled: Outcomes, name: str) -> Array:
    """Counts of messages by period, block within it, class and value."""
    spans, y, z = periods(len(labelled)), labelled.y, labelled.z[name]
    # Two or three periods need many blocks, or there would be too few permutations.
    each = MOST_BLOCKS if len(spans) < 4 else int(np.clip(spans[0].stop // BLOCK, FEWEST_BLOCKS, MOST_BLOCKS))
    block = np.concatenate(
        [at * each + np.arange(len(y[span])) * each // len(y[span]) for at, span in enumerate(spans)]
    )
    shape = len(spans) * each, len(labelled.classes), len(labelled.values[name])
    cells = np.ravel_multi_index((block[z >= 0], y[z >= 0], z[z >= 0]), shape)
    return np.bincount(cells, minlength=math.prod(shape)).reshape(len(spans), each, *shape[1:])


def _correlations(counts: Array) -> Array:
    """By period, class and value."""
    n, y, z = (counts.sum(axis=axes, keepdims=True) for axes in ((1, 2), 2, 1))
    enough = (np.minimum(y, n - y) >= FEW) & (np.minimum(z, n - z) >= FEW)
    return np.where(enough, correlation(n, y, z, counts), np.nan)


def _variances(r: Array) -> Array:
    """Between periods, by class and value. NaN where fewer than two periods have an r."""
    return np.asarray(np.ma.masked_invalid(r).var(axis=0, ddof=1).filled(np.nan))


def _cramers_v(table: Array) -> float:
    """With χ² less its degrees of freedom, so that many values do not look like an association.

    >>> _cramers_v(np.array([[5000, 0], [0, 5000]])) > 0.999, _cramers_v(np.array([[3, 2], [2, 3]]))
    (True, 0.0)
    """
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 0.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    excess = ((table - expected) ** 2 / expected).sum() - (table.shape[0] - 1) * (table.shape[1] - 1)
    return math.sqrt(max(excess, 0) / table.sum() / (min(table.shape) - 1))
