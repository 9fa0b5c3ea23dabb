"""Gives the model's explanations their words."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamadj.compiled import Floats, Integers, entry
from streamadj.engine.runner import Runner
from streamadj.engine.tenant import Tenant
from streamadj.features.bag import PAIR_VALUE, Rules, feature_hash
from streamadj.features.characters import SYMBOL, UNSPACED
from streamadj.features.links import without_links
from streamadj.features.texts import spelling, tokens, utf8
from streamadj.features.tokens import identity
from streamadj.limits import MAX_BAG
from streamadj.model import explain

Features = Mapping[tuple[int, int], tuple[str, float]]
"""From the identities of a token's left neighbour, or 0, and of the token, to the feature's spelling and value."""


class Contribution(NamedTuple):
    """What a word, a pair of words or another input adds to each class's log-odds. The classes' numbers sum to 0."""

    word: str
    plain: Floats
    adjusted: Floats


def features_of(text: str, rules: Rules) -> Features:
    """A text's bag, with its spellings. A prefix is spelled as the first word that has it."""
    pairs, legacy, prefixes = rules
    data = utf8(text if legacy else without_links(text))
    found = [(token, spelling(data[token.start : token.end].tobytes())) for token in tokens(data, legacy)]
    features = {(0, identity(token)): (word, 1.0) for token, word in found}
    for token, word in found if prefixes else ():
        if token.prefix:
            features.setdefault((0, token.prefix), (word, 1.0))
    for (first, left), (second, right) in pairwise(found):
        repeated_sign = second.kind == SYMBOL and identity(first) == identity(second)
        if (pairs or first.kind == second.kind == UNSPACED) and not repeated_sign:
            features[identity(first), identity(second)] = (f"{left} {right}", PAIR_VALUE)
    length = max(sum(value**2 for _, value in features.values()), 1.0) ** 0.5
    return {key: (word, value / length) for key, (word, value) in features.items()}


@entry
def _hash_features(keys: Integers, out: Integers) -> None:
    for i in range(len(out)):
        out[i] = feature_hash(keys[i, 0], keys[i, 1])


def _hashes(features: Iterable[tuple[int, int]]) -> Integers:
    keys = np.array(list(features), np.int64).reshape(-1, 2)[:MAX_BAG]
    _hash_features(keys, hashes := np.zeros(len(keys), np.uint32))
    return hashes


def _by_word(words: Iterable[str], parts: Floats) -> list[Contribution]:
    sums: dict[str, Floats] = {}
    for word, part in zip(words, parts, strict=False):
        sums[word] = sums[word] + part if word in sums else part
    return [Contribution(word, part[0], part[1]) for word, part in sums.items()]


def of_message(tenant: Tenant, runner: Runner, features: Features) -> list[Contribution]:
    """The scratch has the message's vector and suggestions."""
    hashes, scratch = _hashes(features), runner.work.scratch
    runner.fit_text(tenant, len(hashes))
    inputs = ["[vector]", *(f"[suggestion {name}]" for name in tenant.settings.suggestions)]
    is_given = [scratch.given.vector.is_given, *scratch.given.suggested[:]]
    values = np.array([value for _, value in features.values()], np.float32)[:MAX_BAG]
    of_words, of_inputs = explain.parts(tenant.model, scratch, hashes, values)
    given = [Contribution(name, *part) for name, part, on in zip(inputs, of_inputs, is_given, strict=False) if on]
    return _by_word((word for word, _ in features.values()), of_words) + given


def of_words(tenant: Tenant, runner: Runner, words: Iterable[str], rules: Rules) -> list[Contribution]:
    """What each word would add as a text of its own."""
    features = [(key, word) for word in dict.fromkeys(words) for key in features_of(word, rules) if not key[0]]
    parts = explain.word_parts(tenant.model, runner.work.scratch, _hashes(key for key, _ in features))
    return _by_word((word for _, word in features), parts)
