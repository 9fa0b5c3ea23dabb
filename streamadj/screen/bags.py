"""Which frequent words a sample of the labelled messages has, and how well those show a column."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import log_softmax

from streamadj.report.ledger import Array, Labelled

SAMPLE = 20 << 20
"""Bytes of text that are counted. Of a larger stream, messages are taken at even steps."""
WORDS = 5000
TESTED = 5000
"""The most messages on which `predictability` is measured."""
FEW = 50
"""Messages, below which it is not."""


class Bags(NamedTuple):
    """`matrix` has a row for each of these `rows` of the labelled messages, with a 1 for each of the `words` in it."""

    rows: Array
    matrix: Any
    words: list[str]


def sample_bags(labelled: Labelled, texts: Iterable[pa.Array], size: int) -> Bags:
    """`texts` are those of all messages in order, and `size` is the bytes of the labelled ones, roughly."""
    rows = np.arange(0, len(labelled), size // SAMPLE + 1)
    return Bags(rows, *_count(pa.chunked_array(_taken(texts, labelled.position[rows])).combine_chunks()))


def _taken(texts: Iterable[pa.Array], positions: Array) -> Iterator[pa.Array]:
    start = 0
    for some in texts:
        yield some.take(positions[slice(*np.searchsorted(positions, [start, start + len(some)]))] - start)
        start += len(some)


def _count(texts: pa.Array) -> tuple[Any, list[str]]:
    """A hashtag counts as its word, as it does for a keyword. Links and single characters are left out.

    >>> matrix, words = _count(pa.array(["#ACA, aca!", "Stop ACA http://t.co/a"]))
    >>> matrix.toarray().tolist(), words
    ([[1, 0], [1, 1]], ['aca', 'stop'])
    """
    pieces = pc.utf8_split_whitespace(texts)
    encoded = pieces.flatten().dictionary_encode()
    # The slow patterns run only once on each distinct piece between spaces.
    bare = pc.replace_substring_regex(pc.utf8_lower(encoded.dictionary), r"https?://.*|&\w+;", " ")
    parts = pc.split_pattern_regex(bare, r"[^\pL\pM\pN_]+")
    tokens = parts.flatten().dictionary_encode()
    has = _incidence(pieces, encoded) @ _incidence(parts, tokens) > 0
    counts = has.sum(axis=0) * np.asarray(pc.match_substring_regex(tokens.dictionary, r"\pL.|.\pL"))
    frequent = np.argsort(-counts, kind="stable")[: min(WORDS, np.count_nonzero(counts))]
    return has[:, frequent].astype(np.int32), tokens.dictionary.take(frequent).to_pylist()


def _incidence(lists: pa.Array, items: pa.DictionaryArray) -> Any:
    """A row for each list, and a column for each distinct item."""
    cells = np.ones(len(items), np.int32), np.asarray(items.indices), np.asarray(lists.offsets)
    return sparse.csr_array(cells, shape=(len(lists), len(items.dictionary)))


def predictability(bags: Bags, y: Array, z: Array) -> float | None:
    """The share of the uncertainty about z, given y, that the words remove; None if there is next to none to remove.

    Naive Bayes learns from every other message, and is tested on the rest: p(z|x,y) ∝ p(z|y)·p(x|z)^β. It is far too
    sure of itself, so β is the best of a few.
    """
    y, z = y[bags.rows], z[bags.rows]
    known = np.flatnonzero(z >= 0)
    learned, tested = known[::2], known[1 :: 2 * (len(known) // (2 * TESTED) + 1)]
    if len(known) < FEW or not bags.words:
        return None
    cells = np.full((y.max() + 1, z.max() + 1), 0.1)
    np.add.at(cells, (y[learned], z[learned]), 1)
    counts = (sparse.eye_array(z.max() + 1, format="csr")[z[learned]].T @ bags.matrix[learned]).toarray() + 0.1
    prior, evidence = np.log(cells)[y[tested]], bags.matrix[tested] @ np.log(counts / counts.sum(axis=1)[:, None]).T
    blind, *losses = (
        -log_softmax(prior + beta * evidence, axis=1)[np.arange(len(tested)), z[tested]].mean()
        for beta in (0, *2.0 ** np.arange(-7, 2))
    )
    return float(max(1 - min(losses) / blind, 0)) if blind > 0.01 else None
