"""Real corpora laid out as streams in which the tie between label and confounder moves, and one in which it holds."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from streams import DAY, MINUTE, Layout, Stream, corpus, rearranged, whole

WARM_UP, PHASE = 4000, 1500
UNSEEN_SPEAKERS = 0.3
AIRLINE_GROUPS = {"United": 0, "Virgin America": 0, "Southwest": 1, "US Airways": 1, "Delta": 2, "American": 2}


def with_cells(pool: Stream, y: np.ndarray, z: np.ndarray, random: np.random.Generator) -> Stream:
    """Messages of those classes and values, none twice."""
    rows = np.empty(len(y), int)
    for label, value in sorted(set(zip(y, z, strict=True))):
        wanted, available = (y == label) & (z == value), np.flatnonzero((pool.y == label) & (pool.z == value))
        rows[wanted] = random.choice(available, wanted.sum(), replace=False)
    return rearranged(pool, rows)


def after_warm_up(stream: Stream, warm_up: int, labels: str, lag: int) -> Stream:
    """What follows the warm-up is scored. Labels are `prompt`, `late` by `lag` messages, or `stop` there."""
    warm = np.arange(len(stream.y)) >= warm_up
    changes = {"prompt": {}, "late": {"delay": lag * MINUTE}, "stop": {"labelled": ~warm}}[labels]
    return replace(stream, scored=warm, **changes)


def drawn(pool: Stream, labels: str, seed: int, r: list[float], p_y: list[float]) -> Stream:
    """A warm-up and scored phases, each with its own p(y), and z equal to y with a chance of (1 + r) / 2."""
    random = np.random.default_rng(seed)
    sizes = [WARM_UP] + [PHASE] * (len(r) - 1)
    y = random.random(sum(sizes)) < np.repeat(p_y, sizes)
    z = y ^ (random.random(len(y)) > np.repeat((1 + np.array(r)) / 2, sizes))
    stream = replace(with_cells(pool, y, z, random), change=WARM_UP + PHASE)
    return after_warm_up(stream, WARM_UP, labels, lag=PHASE)


def reviews(folder: Path) -> Stream:
    """z is true for films other than horror, so that a positive r draws on the corpus's larger cells."""
    stream = whole(corpus(folder, "imdb"), "sentiment", "horror")
    return replace(stream, z=~stream.z)


def reversal(folder: Path, seed: int, labels: str) -> Stream:
    """Horror films are first disliked, then neither, then liked."""
    return drawn(reviews(folder), labels, seed, r=[0.8, 0.8, 0, -0.8], p_y=[0.5] * 4)


def rotation(folder: Path, seed: int, labels: str, before: int = 1500, after: int = 900) -> Stream:
    """Each of three sentiments goes with one group of airlines four times in five, and then with the next group."""
    random, tweets = np.random.default_rng(seed), whole(corpus(folder, "airline"), "sentiment", "airline")
    tweets = replace(tweets, z=np.array([AIRLINE_GROUPS[name] for name in tweets.z]))
    y = random.integers(3, size=before + after)
    z = (y + (np.arange(len(y)) >= before) + random.choice(3, len(y), p=[0.8, 0.1, 0.1])) % 3
    return after_warm_up(replace(with_cells(tweets, y, z, random), change=before), before, labels, lag=300)


def election(folder: Path, seed: int, speeches: int, days_late: int = 0, labelled_after: float = 1) -> Stream:
    """The government changes. Scored are the next speeches, of those speakers who are never labelled."""
    random, table = np.random.default_rng(seed), corpus(folder, "lords")
    speakers = table["author"].combine_chunks().dictionary_encode()
    never = (random.random(len(speakers.dictionary)) < UNSEEN_SPEAKERS)[speakers.indices.to_numpy()]
    lords = whole(table, "party", "governing")
    change = int(np.flatnonzero(np.diff(lords.y == lords.z))[0]) + 1
    stream, never = whole(table[: change + speeches], "party", "governing"), never[: change + speeches]
    after = np.arange(len(never)) >= change
    labelled = ~never & (random.random(len(never)) < np.where(after, labelled_after, 1))
    return replace(stream, labelled=labelled, scored=never & after, delay=days_late * DAY, change=change)


def congress(folder: Path, seed: int, days_late: int = 0) -> Stream:
    """The tweets as they were written."""
    return replace(whole(corpus(folder, "congress"), "party", "healthcare"), delay=days_late * DAY)


def steady(folder: Path, seed: int) -> Stream:
    """The tweets with bursts but no shift: what one member wrote on one day stays together, at a random place."""
    tweets = congress(folder, seed)
    members = corpus(folder, "congress")["author"].combine_chunks().dictionary_encode().indices.to_numpy()
    bursts, burst = np.unique(tweets.time // DAY * (members.max() + 1) + members, return_inverse=True)
    return rearranged(tweets, np.argsort(np.random.default_rng(seed).random(len(bursts))[burst], kind="stable"))


SHIFTING = {
    "reversal-prompt": Layout(partial(reversal, labels="prompt")),
    "reversal-late": Layout(partial(reversal, labels="late")),
    "reversal-stop": Layout(partial(reversal, labels="stop")),
    "rotation-late": Layout(partial(rotation, labels="late")),
    "rotation-stop": Layout(partial(rotation, labels="stop")),
    "election-late": Layout(partial(election, speeches=5000, days_late=28)),
    "election-sparse": Layout(partial(election, speeches=20_000, labelled_after=0.05)),
}
CONGRESS = {
    "congress-prompt": Layout(congress, once=True),
    "congress-late": Layout(partial(congress, days_late=28), once=True),
    "steady": Layout(steady, once=True),
}
