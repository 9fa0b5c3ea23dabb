"""Words whose tie to the label reversed. They hint at a confounder that the table has no column for."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.report.ledger import Array, Labelled
from streamadj.report.shifts import correlation
from streamadj.screen.tie import periods

SAMPLE = 20 << 20
"""Bytes of text that are counted. Of a larger stream, messages are taken at even steps."""
WORDS, LISTED = 5000, 30
"""How many of the most frequent words are tried, and the most that are given."""
FEW = 3
"""A period tells nothing of a word unless chance would put it in this many messages of the class, and of the rest."""
DEVIATIONS = 4.0
"""How clear both ties must be. It is high because so many words and stretches are tried."""


class Stretch(NamedTuple):
    rows: slice
    """Of the labelled messages."""
    r: float


class Lead(NamedTuple):
    """A word that went with a class in one stretch of the stream, and against it in another."""

    word: str
    label: str
    earlier: Stretch
    later: Stretch

    @property
    def swing(self) -> float:
        return abs(self.later.r - self.earlier.r)


def find_leads(labelled: Labelled, texts: Iterable[pa.Array], size: int) -> list[Lead]:
    """The largest swing first. `texts` are those of all messages in order, and `size` the bytes of them all."""
    spans, classes = periods(len(labelled)), labelled.classes.spellings
    if len(spans) < 2:
        return []
    step = max(1, -(-size * len(labelled) // (int(labelled.position[-1]) + 1) // SAMPLE))
    rows = np.arange(0, len(labelled), step)
    message, word, words = _bags(pa.chunked_array(_taken(texts, labelled.position[rows])).combine_chunks())
    period, y = np.searchsorted([span.stop for span in spans], rows, side="right"), labelled.y[rows]

    def by_period(chosen: Array) -> tuple[Array, Array]:
        """How many of the chosen messages each period has, and how many with each word."""
        cells = period[message[chosen[message]]] * len(words) + word[chosen[message]]
        having = np.bincount(cells, minlength=len(spans) * len(words)).reshape(len(spans), len(words))
        return np.bincount(period[chosen], minlength=len(spans))[:, None], having

    n, having = by_period(np.ones(len(rows), bool))
    found: dict[str, Lead] = {}
    for code, label in enumerate(classes[:1] if len(classes) == 2 else classes):
        own, both = by_period(y == code)
        r = np.where(having * np.minimum(own, n - own) >= FEW * n, np.nan_to_num(correlation(n, own, having, both)), 0)
        for at, ends in _reversals(r * np.sqrt(n)):
            stretches = [Stretch(slice(spans[a].start, spans[b - 1].stop), float(r[a:b, at].mean())) for a, b in ends]
            lead = Lead(words[at], label, *stretches)
            found[lead.word] = max(found.get(lead.word, lead), lead, key=lambda own: own.swing)
    return sorted(found.values(), key=lambda lead: -lead.swing)[:LISTED]


def _taken(texts: Iterable[pa.Array], positions: Array) -> Iterator[pa.Array]:
    start = 0
    for some in texts:
        yield some.take(positions[slice(*np.searchsorted(positions, [start, start + len(some)]))] - start)
        start += len(some)


def _bags(texts: pa.Array) -> tuple[Array, Array, list[str]]:
    """Each pair of a message and a frequent word that it has, once, and those words.

    A hashtag counts as its word, as it does for a keyword. Links are left out.

    >>> _bags(pa.array(["#ACA, aca!", "Stop ACA http://t.co/a"]))
    (array([0, 1, 1]), array([0, 0, 1]), ['aca', 'stop'])
    """
    pieces = pc.utf8_split_whitespace(texts)
    encoded = pieces.flatten().dictionary_encode()
    # The slow pattern runs only once on each distinct piece between spaces.
    bare = pc.replace_substring_regex(pc.utf8_lower(encoded.dictionary), r"https?://.*|&\w+;", " ")
    parts = pc.split_pattern_regex(bare, r"[^\pL\pM\pN_]+").take(encoded.indices)
    tokens = parts.flatten().dictionary_encode()
    message = np.asarray(pc.list_parent_indices(pieces))[np.asarray(pc.list_parent_indices(parts))]
    token, is_word = np.asarray(tokens.indices), np.asarray(pc.match_substring_regex(tokens.dictionary, r"\pL.|.\pL"))
    frequent = np.argsort(-np.bincount(token, minlength=len(is_word)) * is_word, kind="stable")[
        : min(WORDS, is_word.sum())
    ]
    ranks = np.full(len(is_word), -1)
    ranks[frequent] = np.arange(len(frequent))
    pairs = np.unique((message * WORDS + ranks[token])[ranks[token] >= 0])
    return pairs // WORDS, pairs % WORDS, tokens.dictionary.take(frequent).to_pylist()


def _reversals(scores: Array) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """Each word with a clearly positive and a clearly negative run of periods, and those two in order.

    `scores` are by period and word, and standard normal where there is no tie and messages are independent. They are
    not, so a word's noise is taken from how its scores differ from period to period. A step hardly adds to that.
    """
    noise = np.maximum(np.median(np.abs(np.diff(scores, axis=0)), axis=0) / 0.954, 1)  # The median of |N(0, 2)|.
    runs = list(combinations(range(len(scores) + 1), 2))
    clarity = np.array([scores[a:b].sum(axis=0) / np.sqrt(b - a) for a, b in runs]) / noise
    lesser = np.minimum(clarity.max(axis=0), -clarity.min(axis=0))
    for at in np.flatnonzero(lesser >= DEVIATIONS).tolist():
        yield at, sorted([runs[clarity[:, at].argmax()], runs[clarity[:, at].argmin()]])
