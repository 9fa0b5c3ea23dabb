"""Which labels are a random sample, of which cells, and how many messages each stands for."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamadj.estimates.audits import joint_weights
from streamadj.estimates.intervals import Array, totals
from streamadj.labels.joining import Joined
from streamadj.shares.labelled import Labelled


class Design(NamedTuple):
    """`round` and `weight` have a row for each label. Round 0 is a cell with all its labels, and -1 is no sample."""

    round: Array
    weight: Array
    covers: Array
    """By cell and round: whether the round leaves no part of the cell out."""

    def take(self, labels: Array, cells: Array) -> "Design":
        return Design(self.round[labels], self.weight[labels], self.covers[cells])

    def sample(self, cell: Array, sets: Array, messages: Array) -> tuple[Array, Array]:
        """The rows and the weights of the labels that stand for some sets of cells. `sets` has each cell's set."""
        valid = totals(sets, ~self.covers, len(messages)) == 0
        rows = np.flatnonzero((self.round > 0) & valid[sets[cell], self.round])
        sampled = np.bincount(sets[cell[rows]], minlength=len(messages)) > 0
        rows = np.append(rows, np.flatnonzero((self.round == 0) & sampled[sets[cell]]))
        return rows, joint_weights(self.round[rows], sets[cell[rows]], self.weight[rows], messages)


def find_design(labelled: Labelled, sheets: Joined | None) -> Design:
    """Each sheet is a round. Labels that are marked as audited are a last one, drawn evenly within each cell."""
    cell, places, messages = np.asarray(labelled.table["cell"]), np.asarray(labelled.table["place"]), labelled.messages
    complete = np.bincount(cell, minlength=len(messages)) == messages
    rounds, weight, covers = np.full(len(cell), -1), np.ones(len(cell)), [complete]
    for weights, whole in _sheets(sheets, int(messages.sum())) if sheets else ():
        rows = np.flatnonzero(np.isin(places, list(weights)))
        rounds[rows], weight[rows] = len(covers), [weights[place] for place in places[rows].tolist()]
        covers.append(complete | whole | (np.bincount(cell[rows], weight[rows], len(messages)) >= 0.95 * messages))
    rows = np.flatnonzero(labelled.audited & (rounds < 0))
    audits = np.bincount(cell[rows], minlength=len(messages))
    rounds[rows], weight[rows] = len(covers), messages[cell[rows]] / audits[cell[rows]]
    rounds[complete[cell]] = 0
    return Design(rounds, weight, np.column_stack([*covers, complete | (audits > 0)]))


def _sheets(sheets: Joined, messages: int) -> Iterator[tuple[dict[int, float], bool]]:
    """For each sheet, earliest first: its labels' weights by place, and whether it was drawn from the whole corpus.

    A weight is the stratum's size over its labels. So a sheet that was filled in only in part is still a random sample,
    since its order is random. A sheet is of the whole corpus unless its strata have too few of the `messages`.
    """
    for name in sorted({draw[:2] for draw in sheets.drawn}):
        draws = {place: draw for place, draw in sheets.draws.items() if draw[:2] == name}
        drawn = Counter(draw.stratum for draw in sheets.drawn if draw[:2] == name)
        found = Counter(draw.stratum for draw in draws.values())
        labels = Counter(draw.stratum for place, draw in draws.items() if place in sheets.labels)
        sizes = {
            draw.stratum: draw.size * found[draw.stratum] / drawn[draw.stratum]
            for draw in draws.values()
            if labels[draw.stratum]
        }
        # Where only some of a stratum's messages are in this corpus, their number is itself an estimate.
        error = np.sqrt(sum(size**2 * (1 / found[key] - 1 / drawn[key]) for key, size in sizes.items()))
        earlier = sum(draw[:2] < name for draw in sheets.draws.values())
        weights = {place: sizes[d.stratum] / labels[d.stratum] for place, d in draws.items() if place in sheets.labels}
        yield weights, bool(sum(sizes.values()) + earlier + 4 * error >= 0.99 * messages)
