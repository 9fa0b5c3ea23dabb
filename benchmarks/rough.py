"""Real corpora laid out as users have them: no confounder is named, labels come in runs, and classes are many."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from ordinary import AIRLINE, CRISIS, FORUMS, SCORED, Columns, as_written, few_labels, learned_then_scored, shuffled
from shifting import SHIFTING
from streams import Layout, Stream, replay

INTENTS: Columns = ("banking", "intent", None)


def unnamed(layout: Layout) -> Layout:
    return layout._replace(draw=lambda folder, seed: replace(layout.draw(folder, seed), z=None))


def ending_in(folder: Path, seed: int, of: Columns, labels: int, last: Callable[..., Stream]) -> Stream:
    """Labels at random, then those that `last` takes from the spare rows, and then messages without labels."""
    stream, rows = shuffled(folder, seed, of)
    return last(replace(stream, z=None), *np.split(rows, [labels, -SCORED]))


def relabelled(stream: Stream, rows: np.ndarray, classes: np.ndarray | int) -> Stream:
    y = stream.y.copy()
    y[rows] = y.max() + 1 + classes
    return replace(stream, y=y)


def typos(stream: Stream, first: np.ndarray, spare: np.ndarray, scored: np.ndarray) -> Stream:
    """Forty labels of the commonest class, misspelt."""
    misspelt = spare[stream.y[spare] == np.bincount(stream.y).argmax()][:40]
    return learned_then_scored(relabelled(stream, misspelt, 0), np.append(first, misspelt), scored)


def junk(stream: Stream, first: np.ndarray, spare: np.ndarray, scored: np.ndarray) -> Stream:
    """Sixty labels, each a class of its own, as when ids slip into the column."""
    return learned_then_scored(relabelled(stream, spare[:60], np.arange(60)), np.append(first, spare[:60]), scored)


def new_class(stream: Stream, first: np.ndarray, spare: np.ndarray, scored: np.ndarray) -> Stream:
    """The second commonest class was left out, and is added with 200 examples in a row."""
    is_new = stream.y == np.bincount(stream.y).argsort()[-2]
    return learned_then_scored(stream, np.append(first[~is_new[first]], spare[is_new[spare]][:200]), scored)


def one_class(stream: Stream, first: np.ndarray, spare: np.ndarray, scored: np.ndarray) -> Stream:
    """A hundred labels of one class."""
    return learned_then_scored(stream, np.append(first, spare[stream.y[spare] == stream.y.max()][:100]), scored)


def corrections(stream: Stream, first: np.ndarray, spare: np.ndarray, scored: np.ndarray) -> Stream:
    """The labels of sixty messages that streamadj, after the first labels, gets wrong."""
    is_wrong = ~replay(learned_then_scored(stream, first, spare)).hits[len(first) :]
    return learned_then_scored(stream, np.append(first, spare[is_wrong][:60]), scored)


def misaligned(stream: Stream, first: np.ndarray, spare: np.ndarray, scored: np.ndarray) -> Stream:
    """Forty labels that have slipped by a row."""
    y = stream.y.copy()
    y[spare[:40]] = y[spare[1:41]]
    return learned_then_scored(replace(stream, y=y), np.append(first, spare[:40]), scored)


def unsure(stream: Stream, first: np.ndarray, spare: np.ndarray, scored: np.ndarray) -> Stream:
    """Of the last 200 labels, every fourth is a new class that has nothing to do with the text."""
    return learned_then_scored(relabelled(stream, spare[:200:4], 0), np.append(first, spare[:200]), scored)


def sorted_batches(stream: Stream, first: np.ndarray, spare: np.ndarray, scored: np.ndarray) -> Stream:
    """Each 500 labels are sorted by class."""
    return learned_then_scored(stream, first[np.lexsort([stream.y[first], np.arange(len(first)) // 500])], scored)


ROUGH = {
    **{f"unnamed-{name}": unnamed(SHIFTING[name]) for name in ("election-late", "election-sparse", "rotation-late")},
    "typos": Layout(partial(ending_in, of=AIRLINE, labels=8000, last=typos)),
    "junk": Layout(partial(ending_in, of=AIRLINE, labels=3000, last=junk)),
    "new-class": Layout(partial(ending_in, of=CRISIS, labels=8000, last=new_class)),
    "one-class": Layout(partial(ending_in, of=FORUMS, labels=16_000, last=one_class)),
    "corrections": Layout(partial(ending_in, of=AIRLINE, labels=3000, last=corrections)),
    "misaligned": Layout(partial(ending_in, of=AIRLINE, labels=3000, last=misaligned)),
    "unsure": Layout(partial(ending_in, of=AIRLINE, labels=3000, last=unsure)),
    "sorted-batches": Layout(partial(ending_in, of=AIRLINE, labels=3000, last=sorted_batches)),
    "intents-few": Layout(partial(few_labels, of=INTENTS)),
    "intents": Layout(partial(few_labels, of=INTENTS, labels=4000)),
    "commits": Layout(partial(as_written, of=("commits", "area", None)), once=True),
    "spam-late": Layout(partial(as_written, of=("spam", "kind", "mailing_list"), days_late=7), once=True),
}
