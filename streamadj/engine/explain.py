"""What single words add to the log-odds, with and without adjustment."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamadj.compiled import Floats, Integers, Many, boxed, entry
from streamadj.engine.loop.state import Model
from streamadj.features.bag import PAIR_VALUE, feature_hash
from streamadj.features.characters import SYMBOL, UNSPACED
from streamadj.features.texts import spelling, tokens, utf8
from streamadj.features.tokens import identity
from streamadj.learn import heads, learner, strategies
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
def _weigh_features(state: Many[Model], weights: Floats, keys: Integers, out: Floats) -> None:
    """Score each feature alone: [feature, plain or adjusted, class]. The last row is that of an empty text."""
    own, bag = state[0].learner, state[0].reading.bag
    classes = own.dimensions.classes
    for row in range(len(out)):
        bag.count = 1 if row < len(keys) else 0
        if row < len(keys):
            bag.hashes[0], bag.values[0] = feature_hash(keys[row, 0], keys[row, 1]), 1.0
        learner.score(own, weights, bag)
        for y in range(first_scored(classes), classes):
            out[row, 0, y] = own.grid.scores[own.heads.label[heads.PLAIN_HEAD].column[y]]
            out[row, 1, y] = strategies.word_score(own.strategy, own, y)


def centred(log_odds: Floats) -> Floats:
    return np.asarray(log_odds - log_odds.sum(axis=-1, keepdims=True) / max(log_odds.shape[-1], 1))


def contributions(model: Model, weights: Floats, features: Features) -> list[Contribution]:
    """For `track`, the adjusted numbers are those of a(x): what the word tells of y, whatever z is."""
    out = np.zeros((len(features) + 1, 2, model.learner.dimensions.classes))
    _weigh_features(boxed(model), weights, np.array(list(features), np.int64).reshape(-1, 2), out)
    rows = centred(out[:-1] - out[-1])
    return [Contribution(word, *(value * row)) for (word, value), row in zip(features.values(), rows, strict=True)]
