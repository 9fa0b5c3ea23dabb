"""Draws a stratified random sample of a corpus."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from streamadj.errors import StreamadjError
from streamadj.estimates.intervals import Array
from streamadj.labels.joining import Labels
from streamadj.labels.keys import Address, Draw, strings
from streamadj.shares.corpus import Corpus


class Sample(NamedTuple):
    sheet: pa.Table
    round: int
    sizes: Array
    """For each stratum, the messages that could be drawn."""
    counts: Array
    """Those that were."""


def draw(corpus: Corpus, n: int, seed: int, earlier: Labels | None = None) -> Sample:
    """A simple random sample within each period and group, of the messages that no earlier sheet has."""
    taken, number = _earlier(corpus, earlier) if earlier else (np.zeros(0, np.int64), 0)
    sizes, random = np.zeros(len(corpus.cells), np.int64), np.random.default_rng([seed, number])

    def free(batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(~np.isin(batch["place"], taken)) if len(taken) else batch

    for batch in map(free, corpus.batches()):
        sizes += np.bincount(batch["cell"], minlength=len(sizes))
    counts = spread(n, sizes, random)
    # A message's number is its rank in its stratum, after all messages of the strata before.
    seen = np.cumsum(sizes) - sizes
    ranks = [random.choice(size, count, replace=False) for size, count in zip(sizes, counts, strict=True)]
    chosen = np.repeat(seen, counts) + np.concatenate(ranks)
    rows: list[tuple[Any, ...]] = []
    for batch in map(free, corpus.batches()):
        order = np.argsort(batch["cell"], kind="stable")
        cells = np.asarray(batch["cell"])[order]
        found = batch.take(order[np.isin(seen[cells] + np.arange(len(cells)) - np.searchsorted(cells, cells), chosen)])
        rows += zip(*(strings(found, name).to_pylist() for name in ("id", "text", "key", "place", "cell")), strict=True)
        seen += np.bincount(cells, minlength=len(sizes))
    name, sheet = blake2b(repr(rows).encode(errors="replace"), digest_size=3).hexdigest(), []
    for given, text, key, place, cell in (rows[row] for row in random.permutation(len(rows))):
        address = Address(key, None if given else place)
        drawn = Draw(number + 1, name, cell + 1, sizes[cell], address)
        shown = {"id": given or address.invented_id, "text": text or "", "label": ""}
        sheet.append(shown | {"probability": counts[cell] / sizes[cell], "draw": str(drawn)})
    return Sample(pa.Table.from_pylist(sheet), number + 1, sizes, counts)


def told(sample: Sample, corpus: Corpus) -> Iterator[str]:
    counts = sample.counts[sample.sizes > 0]
    left = " that no earlier sheet has" * (sample.round > 1)
    yield f"Drew {counts.sum():,} of the {sample.sizes.sum():,} messages{left}."
    if len(counts) > 1:
        each = " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
        unit = " and ".join(["periods"] * bool(corpus.periods) + ["groups"] * bool(corpus.by))
        yield f"Each of {len(counts):,} {unit} has {each} of them."
    if corpus.repeats:
        yield f"Repeats of a message, by id and text, were left out: {corpus.repeats:,}."


def _earlier(corpus: Corpus, sheets: Labels) -> tuple[Array, int]:
    """The places of the messages that were drawn before, and the last round's number."""
    joined = corpus.join(sheets)
    if not joined.draws:
        cause = "has a message of this corpus" if joined.drawn else "has the column 'draw' that sample writes"
        raise StreamadjError(f"none of the earlier sheets ({', '.join(sheets.files)}) {cause}")
    return np.array(list(joined.draws)), max(earlier.round for earlier in joined.drawn)


def spread(n: int, sizes: Array, random: np.random.Generator) -> Array:
    """How many to draw from each stratum: equal numbers, but all of a stratum that is too small for that.

    >>> spread(20, np.array([100, 4, 50]), np.random.default_rng(0)).tolist()
    [8, 4, 8]
    """
    if not 0 < n <= sizes.sum():
        raise StreamadjError(f"{n:,} messages cannot be drawn: there are {sizes.sum():,} to draw from")
    if n < np.count_nonzero(sizes):
        raise StreamadjError(
            f"{n:,} messages cannot be spread over {np.count_nonzero(sizes):,} periods and groups; "
            "draw more, or take longer periods or fewer groups"
        )
    counts = np.zeros_like(sizes)
    while left := n - counts.sum():
        unfilled = np.flatnonzero(counts < sizes)
        if left < len(unfilled):
            counts[random.choice(unfilled, left, replace=False)] += 1
        else:
            counts = np.minimum(counts + left // len(unfilled), sizes)
    return counts
