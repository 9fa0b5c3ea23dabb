"""Real corpora laid out as streams: which message comes when, whose label comes and how late, and which are scored."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streamadj.engine import Engine
from streamadj.records.batch import TIME
from streamadj.settings import Settings
from streamadj.status import Event, Status

MINUTE = 60_000_000
DAY = 24 * 60 * MINUTE
WARM_UP, PHASE = 4000, 1500
UNSEEN_SPEAKERS = 0.3


@dataclass(frozen=True)
class Stream:
    """Each array has an entry for each message. Times are in microseconds."""

    text: pa.Array
    y: np.ndarray
    z: np.ndarray
    time: np.ndarray
    labelled: np.ndarray
    scored: np.ndarray
    delay: int = 0
    change: int | None = None
    """The first message after r(y,z) has changed, where that is known."""

    def arrivals(self) -> tuple[np.ndarray, np.ndarray]:
        """The records in order: the message that each is about, and whether it is the label rather than the text."""
        messages = np.arange(len(self.y))
        labels = np.flatnonzero(self.labelled & (self.time + self.delay <= self.time[-1]))
        behind = np.searchsorted(self.time, self.time[labels] + self.delay, side="right") if self.delay else labels + 1
        return np.insert(messages, behind, labels), np.insert(np.zeros(len(messages), bool), behind, True)

    def records(self) -> pa.Table:
        """What the engine is given. A label that is not late shares its message's record."""
        about, is_label = self.arrivals() if self.delay else (np.arange(len(self.y)), np.zeros(len(self.y), bool))
        hidden = ~is_label if self.delay else ~self.labelled
        return pa.table(
            {
                "id": pa.array(about).cast(pa.string()),
                "time": pa.array(self.time[about] + is_label * self.delay, TIME),
                "text": self.text.take(pa.array(about, mask=is_label)),
                "label": pa.array(self.y[about], mask=hidden).cast(pa.string()),
                "z:z": pa.array(self.z[about], mask=hidden).cast(pa.string()),
            }
        )

    def accuracy(self, guesses: np.ndarray) -> float:
        return float(np.mean((guesses == self.y)[self.scored]))


class Replay(NamedTuple):
    accuracy: float
    hits: np.ndarray
    events: list[Event]
    status: Status

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event["kind"] == kind]


def replay(stream: Stream, engine: type[Engine] = Engine, batch_size: int = 1 << 15, **settings: Any) -> Replay:
    """streamadj's run, with the default settings but for those given."""
    model = engine(Settings(confounders=("z",), **settings))
    outputs = [model.process(batch) for batch in stream.records().to_batches(batch_size)]
    labels = pa.chunked_array([output.predictions.labels for output in outputs])
    hits = pc.equal(labels, pa.array(stream.y).cast(pa.string())).fill_null(False).to_numpy()
    events = [event for output in outputs for event in output.events]
    return Replay(hits[stream.scored].mean(), hits, events, model.status())


def mean_accuracy(streams: Iterable[Stream], **settings: Any) -> float:
    return np.mean([replay(stream, **settings).accuracy for stream in streams])


@cache
def corpus(folder: Path, name: str) -> pa.Table:
    return pq.read_table(folder / f"{name}.parquet").combine_chunks()


def whole(table: pa.Table, label: str, confounder: str) -> Stream:
    """A table in its own order, all labelled at once and all scored. y is true for the last class in sort order."""
    labels, everything = table[label].to_numpy(), np.ones(len(table), bool)
    time = table["time"].cast(pa.int64()).to_numpy() if "time" in table.column_names else np.arange(len(table)) * MINUTE
    text = table["text"].combine_chunks()
    return Stream(text, labels == labels.max(), table[confounder].to_numpy(), time, everything, everything)


def rearranged(stream: Stream, rows: np.ndarray) -> Stream:
    """Those of the messages, a minute apart."""
    everything = np.ones(len(rows), bool)
    text, time = stream.text.take(rows), np.arange(len(rows)) * MINUTE
    return Stream(text, stream.y[rows], stream.z[rows], time, everything, everything)


def drawn(pool: Stream, labels: str, seed: int, r: list[float], p_y: list[float]) -> Stream:
    """A warm-up and scored phases, each with its own p(y), and z equal to y with a chance of (1 + r) / 2."""
    random = np.random.default_rng(seed)
    sizes = [WARM_UP] + [PHASE] * (len(r) - 1)
    y = random.random(sum(sizes)) < np.repeat(p_y, sizes)
    z = y ^ (random.random(len(y)) > np.repeat((1 + np.array(r)) / 2, sizes))
    rows = np.empty(len(y), int)
    for cell in range(4):
        wanted, available = 2 * y + z == cell, np.flatnonzero(2 * pool.y + pool.z == cell)
        rows[wanted] = random.choice(available, wanted.sum(), replace=False)
    warm = np.arange(len(y)) >= WARM_UP
    stream = replace(rearranged(pool, rows), scored=warm, change=WARM_UP + PHASE)
    return {
        "prompt": stream,
        "late": replace(stream, delay=PHASE * MINUTE),
        "stop": replace(stream, labelled=~warm),
    }[labels]


def reviews(folder: Path) -> Stream:
    """z is true for films other than horror, so that a positive r draws on the corpus's larger cells."""
    stream = whole(corpus(folder, "imdb"), "sentiment", "horror")
    return replace(stream, z=~stream.z)


def reversal(folder: Path, seed: int, labels: str) -> Stream:
    """Horror films are first disliked, then neither, then liked."""
    return drawn(reviews(folder), labels, seed, r=[0.8, 0.8, 0, -0.8], p_y=[0.5] * 4)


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


SCENARIOS: dict[str, Callable[[Path, int], Stream]] = {
    "reversal-prompt": partial(reversal, labels="prompt"),
    "reversal-late": partial(reversal, labels="late"),
    "reversal-stop": partial(reversal, labels="stop"),
    "election-late": partial(election, speeches=5000, days_late=28),
    "election-sparse": partial(election, speeches=20_000, labelled_after=0.05),
    "congress-prompt": congress,
    "congress-late": partial(congress, days_late=28),
    "steady": steady,
}
LONG = ("congress-prompt", "congress-late", "steady")
"""These run once, whatever the number of seeds."""


def draws(folder: Path, name: str, seeds: int) -> Iterator[Stream]:
    return (SCENARIOS[name](folder, seed) for seed in range(1 if name in LONG else seeds))


folder_argument = click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
seeds_option = click.option("--seeds", type=click.IntRange(1), default=3, help="Draws of each stream.  [default: 3]")


def scenario_option(default: Iterable[str]) -> Callable[..., Any]:
    choice = click.Choice(list(SCENARIOS))
    return click.option("--scenario", "names", type=choice, multiple=True, default=list(default), help="Repeatable.")
