"""What single words add to the log-odds, in the plain model and in the strategy's prediction.

The plain model is linear, so a word's part is exact. The strategy's is not: what a word tells of z counts for more or
less with the rest of the text. There a word's part is its Shapley value, estimated by adding it to a sixth, a half and
five sixths of the other words. Either way, a text's parts sum to its log-odds less those of an empty text.
"""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamadj.compiled import Floats, Integers, Many, boxed, entry
from streamadj.engine.loop.state import Model
from streamadj.features.bag import PAIR_VALUE, feature_hash
from streamadj.features.characters import SYMBOL, UNSPACED
from streamadj.features.links import without_links
from streamadj.features.texts import spelling, tokens, utf8
from streamadj.features.tokens import identity
from streamadj.learn import scoring
from streamadj.limits import MAX_BAG

Features = Mapping[tuple[int, int], tuple[str, float]]
"""From the identities of a token's left neighbour, or 0, and of the token, to the feature's spelling and value."""

SHARES_OF_OTHERS = (1 / 6, 1 / 2, 5 / 6)
AT_ONCE = 256
"""Features whose scores are in memory together."""


class Contribution(NamedTuple):
    """What a word, or a pair of words, adds to each class's log-odds. The classes' numbers sum to 0."""

    word: str
    plain: Floats
    adjusted: Floats


def features_of(text: str, pairs: bool, legacy: bool = False) -> Features:
    """A text's bag, with its spellings."""
    data = utf8(text if legacy else without_links(text))
    found = [(token, spelling(data[token.start : token.end].tobytes())) for token in tokens(data, legacy)]
    features = {(0, identity(token)): (word, 1.0) for token, word in found}
    for (first, left), (second, right) in pairwise(found):
        repeated_sign = second.kind == SYMBOL and identity(first) == identity(second)
        if (pairs or first.kind == second.kind == UNSPACED) and not repeated_sign:
            features[identity(first), identity(second)] = (f"{left} {right}", PAIR_VALUE)
    length = max(sum(value**2 for _, value in features.values()), 1.0) ** 0.5
    return {key: (word, value / length) for key, (word, value) in features.items()}


@entry
def _score_bags(state: Many[Model], weights: Floats, keys: Integers, values: Floats, out: Floats) -> None:
    """Cut the features into one bag for each row of `out`, which gets its scores: [half, sums or logs, column]."""
    own, bag = state[0].learner, state[0].reading.bag
    bag.count = len(keys) // len(out)
    for row in range(len(out)):
        for i in range(bag.count):
            at = row * bag.count + i
            bag.hashes[i], bag.values[i] = feature_hash(keys[at, 0], keys[at, 1]), values[at]
        scoring.score(own, weights, bag)
        for h in range(2):
            for column in range(out.shape[3]):
                out[row, h, 0, column], out[row, h, 1, column] = (
                    own.table.halves[h].sums[column],
                    own.table.halves[h].logs[column],
                )


@entry
def _predict_scores(state: Many[Model], scores: Floats, out: Floats) -> None:
    """From the table's scores to probabilities: [row, plain or the strategy's, class]."""
    own = state[0].learner
    for row in range(len(out)):
        for h in range(2):
            for column in range(scores.shape[3]):
                own.table.halves[h].sums[column] = scores[row, h, 0, column]
                own.table.halves[h].logs[column] = scores[row, h, 1, column]
        scoring.evaluate(own.dimensions, own)
        scoring.predict(own)
        for y in range(out.shape[2]):
            out[row, 0, y], out[row, 1, y] = own.plain[y], own.proba[y]


def centred(log_odds: Floats) -> Floats:
    return np.asarray(log_odds - log_odds.sum(axis=-1, keepdims=True) / max(log_odds.shape[-1], 1))


def _scores(model: Model, weights: Floats, keys: Integers, values: Floats, bags: int) -> Floats:
    out = np.zeros((bags, 2, 2, model.learner.table.halves["columns"].max()))
    _score_bags(boxed(model), weights, keys, values, out)
    return out


def _log_odds(model: Model, scores: Floats) -> Floats:
    out = np.ones((len(scores), 2, model.learner.dimensions.classes))
    _predict_scores(boxed(model), scores, out)
    return centred(np.log(np.maximum(out, np.finfo(float).tiny)))


def _added(model: Model, weights: Floats, keys: Integers, values: Floats, whole: Floats | None) -> Floats:
    """What each feature adds to the others of a text whose scores are `whole`, or else to an empty text."""
    added = np.zeros((len(keys), 2, model.learner.dimensions.classes))
    for start in range(0, len(keys), AT_ONCE):
        some = slice(start, start + AT_ONCE)
        own = _scores(model, weights, keys[some], values[some], len(keys[some]))
        others = [0 * own] if whole is None else [share * (whole - own) for share in SHARES_OF_OTHERS]
        added[some] = np.mean([_log_odds(model, rest + own) - _log_odds(model, rest) for rest in others], axis=0)
    return added


def _keys(features: Iterable[tuple[int, int]]) -> Integers:
    return np.array(list(features), np.int64).reshape(-1, 2)[:MAX_BAG]


def explain(model: Model, weights: Floats, features: Features) -> list[Contribution]:
    """What the estimates leave of the whole is shared out in proportion to their sizes."""
    keys = _keys(features)
    whole = _scores(model, weights, keys, np.array([value for _, value in features.values()]), 1)
    parts = _added(model, weights, keys, model.learner.table.values[: len(keys)].astype(float), whole)
    sizes = np.abs(parts).sum(axis=2, keepdims=True) + 1e-12
    parts += (_log_odds(model, whole) - _log_odds(model, 0 * whole) - parts.sum(axis=0)) * sizes / sizes.sum(axis=0)
    return [Contribution(word, *part) for (word, _), part in zip(features.values(), parts, strict=False)]


def word_weights(model: Model, weights: Floats, words: Iterable[str]) -> list[Contribution]:
    """What each word would add as a text of its own."""
    spelled = {key: word for word in words for key in list(features_of(word, False, model.legacy))[:1]}
    parts = _added(model, weights, _keys(spelled), np.ones(len(spelled)), None)
    return [Contribution(word, *part) for word, part in zip(spelled.values(), parts, strict=False)]
