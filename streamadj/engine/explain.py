"""What single words add to the log-odds, with and without adjustment."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamadj.compiled import Floats, Integers, Record, entry
from streamadj.engine.state import TRACK
from streamadj.features.bag import PAIR_VALUE, feature_hash
from streamadj.features.characters import SYMBOL, UNSPACED
from streamadj.features.texts import spelling, tokens, utf8
from streamadj.features.tokens import identity
from streamadj.learn import heads, likelihood, table
from streamadj.learn.sizes import sizes_of
from streamadj.learn.softmax import first_scored

Features = Mapping[tuple[int, int], tuple[str, float]]
"""From the identities of a token's left neighbour, or 0, and of the token, to the feature's spelling and value."""


class Contribution(NamedTuple):
    """What a word, or a pair of words, adds to each class's log-odds. The classes' numbers sum to 0."""

    word: str
    plain: Floats
    adjusted: Floats


def features_of(text: str, pairs: bool) -> Features:
    """A text's bag, with its spellings."""
    data = utf8(text)
    found = [(token, spelling(data[token.start : token.end].tobytes())) for token in tokens(data)]
    features = {(0, identity(token)): (word, 1.0) for token, word in found}
    for (first, left), (second, right) in pairwise(found):
        repeated_sign = second.kind == SYMBOL and identity(first) == identity(second)
        if (pairs or first.kind == second.kind == UNSPACED) and not repeated_sign:
            features[identity(first), identity(second)] = (f"{left} {right}", PAIR_VALUE)
    length = max(sum(value**2 for _, value in features.values()), 1.0) ** 0.5
    return {key: (word, value / length) for key, (word, value) in features.items()}


@entry
def _weigh_features(model: Record, weights: Floats, keys: Integers, out: Floats) -> None:
    """Score each feature alone: [feature, plain or adjusted, class]. The last row is that of an empty text."""
    work, classes = model.work, model.classes.count
    for row in range(len(out)):
        work.bag.count = 1 if row < len(keys) else 0
        if row < len(keys):
            work.bag.hashes[0], work.bag.values[0] = feature_hash(keys[row, 0], keys[row, 1]), 1.0
        table.score(model.grid, weights, work.bag, work.scores)
        if model.strategy == TRACK:
            likelihood.weigh(model, sizes_of(model))
        for y in range(first_scored(classes), classes):
            out[row, 0, y] = work.scores[model.heads[heads.PLAIN].column[y]]
            out[row, 1, y] = work.a[y] if model.strategy == TRACK else work.scores[model.heads[model.chosen].column[y]]


def centred(log_odds: Floats) -> Floats:
    return np.asarray(log_odds - log_odds.sum(axis=-1, keepdims=True) / max(log_odds.shape[-1], 1))


def contributions(model: Record, weights: Floats, features: Features) -> list[Contribution]:
    """For `track`, the adjusted numbers are those of a(x): what the word tells of y, whatever z is."""
    out = np.zeros((len(features) + 1, 2, model.classes.count))
    _weigh_features(model, weights, np.array(list(features), np.int64).reshape(-1, 2), out)
    rows = centred(out[:-1] - out[-1])
    return [Contribution(word, *(value * row)) for (word, value), row in zip(features.values(), rows, strict=True)]
