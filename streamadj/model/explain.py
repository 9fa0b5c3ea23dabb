"""What each feature and each other input adds to the log-odds, in the plain model and in the strategy's prediction.

The plain model is linear, so a part is exact. The strategy's is not: what a word tells of z counts for more or less
with the rest of the text. There a word's part is its Shapley value, estimated by adding it to a sixth, a half and five
sixths of the other words, and another input's is what the prediction loses without it. Either way, a message's parts
sum to its log-odds less those of an empty message.
"""

import numpy as np

from streamadj.compiled import Floats, Integers, entry
from streamadj.model import inputs, scoring, table
from streamadj.model.state import Model, Scratch
from streamadj.model.table import Scores, Table

SHARES_OF_OTHERS = np.array([1 / 6, 1 / 2, 5 / 6], np.float32)
AT_ONCE = 128
"""Features whose scores are in memory together."""


@entry
def _score_bags(source: Table, room: Scores, hashes: Integers, values: Floats, out: Floats) -> None:
    """Cut the features into one bag for each row of `out`, which gets the table's sums and ratios."""
    size = len(hashes) // len(out)
    for row in range(len(out)):
        table.score(source, room, hashes[row * size : (row + 1) * size], values[row * size : (row + 1) * size])
        for column in range(source.rows.shape[1]):
            out[row, 0, column], out[row, 1, column] = room.sums[column], room.ratios[column]


@entry
def _predict_sums(model: Model, scratch: Scratch, sums: Floats, out: Floats) -> None:
    """From [row, old or young table, sum or ratio, column] to probabilities, [row, plain or the strategy's, class]."""
    inputs.read(model.inputs, scratch.given)
    old, young = scratch.words, scratch.young.words
    for row in range(len(out)):
        for column in range(model.table.rows.shape[1]):
            old.sums[column], old.ratios[column] = sums[row, 0, 0, column], sums[row, 0, 1, column]
            young.sums[column], young.ratios[column] = sums[row, 1, 0, column], sums[row, 1, 1, column]
        scoring.evaluate(model, scratch)
        scoring.predict(model, scratch, False)
        for y in range(out.shape[2]):
            out[row, 0, y], out[row, 1, y] = scratch.plain[y], scratch.proba[y]


def centred(log_odds: Floats) -> Floats:
    return np.asarray(log_odds - log_odds.sum(axis=-1, keepdims=True) / max(log_odds.shape[-1], 1))


def _sums(model: Model, scratch: Scratch, hashes: Integers, values: Floats, bags: int) -> Floats:
    """`values` has a row for the old table and one for the young."""
    out = np.zeros((2, bags, 2, model.table.rows.shape[1]), np.float32)
    _score_bags(model.table, scratch.words, hashes, values[0].copy(), out[0])
    _score_bags(model.young.table, scratch.young.words, hashes, values[1].copy(), out[1])
    return np.ascontiguousarray(out.swapaxes(0, 1))


def _log_odds(model: Model, scratch: Scratch, sums: Floats) -> Floats:
    rows = sums.reshape(-1, *sums.shape[-3:])
    _predict_sums(model, scratch, rows, out := np.ones((len(rows), 2, model.classes)))
    return centred(np.log(np.maximum(out, np.finfo(float).tiny))).reshape(*sums.shape[:-3], 2, model.classes)


def _added(model: Model, scratch: Scratch, hashes: Integers, values: Floats, whole: Floats | None) -> Floats:
    """What each feature adds to the others of a text whose sums are `whole`, or else to an empty text."""
    added = np.zeros((len(hashes), 2, model.classes))
    for start in range(0, len(hashes), AT_ONCE):
        some = slice(start, start + AT_ONCE)
        own = _sums(model, scratch, hashes[some], values[:, some], len(hashes[some]))
        others = 0 * own[None] if whole is None else np.multiply.outer(SHARES_OF_OTHERS, whole - own)
        with_own, without = _log_odds(model, scratch, np.stack([others + own, others]))
        added[some] = (with_own - without).mean(axis=0)
    return added


def _give(scratch: Scratch, flags: Integers) -> None:
    scratch.given.vector.is_given, scratch.given.suggested[: len(flags) - 1] = flags[0], flags[1:]


def parts(model: Model, scratch: Scratch, hashes: Integers, values: Floats) -> tuple[Floats, Floats]:
    """The parts of the features, and those of the vector and of each suggestion in `scratch.given`.

    Both are [part, plain or the strategy's, class]. What the estimates leave of the whole is shared out in proportion
    to their sizes.
    """
    flags = np.array([scratch.given.vector.is_given, *scratch.given.suggested[: len(model.inputs.sources)]])
    whole = _sums(model, scratch, hashes, np.stack([values, values]), 1)
    weighed = np.stack([scratch.words.values[: len(hashes)], scratch.young.words.values[: len(hashes)]])
    found, log_odds = [_added(model, scratch, hashes, weighed, whole)], _log_odds(model, scratch, whole)
    for left_out in np.eye(len(flags), dtype=bool):
        _give(scratch, flags & ~left_out)
        found.append(log_odds - (_log_odds(model, scratch, whole) if (flags & left_out).any() else log_odds))
    _give(scratch, flags & False)
    every = np.concatenate(found)
    sizes, unexplained = np.abs(every).sum(axis=2, keepdims=True), log_odds - _log_odds(model, scratch, 0 * whole)
    every += (unexplained - every.sum(axis=0)) * sizes / (sizes.sum(axis=0) + 1e-12)
    return every[: len(hashes)], every[len(hashes) :]


def word_parts(model: Model, scratch: Scratch, hashes: Integers) -> Floats:
    """What each feature would add as a message of its own: [feature, plain or the strategy's, class]."""
    _give(scratch, np.zeros(1 + len(model.inputs.sources), bool))
    return _added(model, scratch, hashes, np.ones((2, len(hashes)), np.float32), None)
