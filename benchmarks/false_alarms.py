"""Does false_alarm_every keep its word?

    uv run python benchmarks/false_alarms.py

Shift events are counted on generated streams in which p(y,z) never changes, so that every one is false.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from measuring import print_table
from shifting import WARM_UP
from streams import MINUTE, Stream, replay

from streamadj.settings import Settings

EVERY = (1000, 10_000, 100_000, Settings().false_alarm_every)
KINDS = {
    "Independent, r = 0": (0.0, 1),
    "Independent, r = 0.6": (0.6, 1),
    "Bursts of 10, r = 0.3": (0.3, 10),
}
"""r(y,z), and the mean length of a run of messages that share their y and z."""
WORDS, TRUTHFUL = 20, 0.8
"""A text has two words about y and two about z, out of this many for each value. This share speak for the true one."""


def generated(messages: int, r: float, burst: int, seed: int) -> Stream:
    random = np.random.default_rng(seed)
    run = np.cumsum(random.random(messages) < 1 / burst)
    y = (random.random(messages + 1) < 0.5)[run]
    z = y ^ (random.random(messages + 1) > (1 + r) / 2)[run]
    words = []
    for letter, truth in [("y", y), ("z", z)] * 2:
        said = truth ^ (random.random(messages) > TRUTHFUL)
        vocabulary = pa.array(f"{letter}{number}" for number in range(2 * WORDS))
        words.append(vocabulary.take(said * WORDS + random.integers(WORDS, size=messages)))
    everything = np.ones(messages, bool)
    return Stream(pc.binary_join_element_wise(*words, " "), y, z, np.arange(messages) * MINUTE, everything, everything)


def rows(messages: int) -> Iterator[list[object]]:
    yield ["Allowed", "", *(f"{messages / every:,g}" for every in EVERY)]
    for seed, (kind, source) in enumerate(product(KINDS, ("labels", "text"))):
        stream = generated(messages, *KINDS[kind], seed)
        if source == "text":
            stream = replace(stream, labelled=np.arange(messages) < WARM_UP)
        runs = (replay(stream, false_alarm_every=every, table_mb=1, window=messages) for every in EVERY)
        yield [kind, source, *(f"{len(run.of_kind('shift')):,}" for run in runs)]


@click.command(help=__doc__)
@click.option("--messages", type=click.IntRange(1), default=2_000_000, show_default=True, help="In each stream.")
def main(messages: int) -> None:
    print_table(["Stream", "Watched by", *(f"Every {every:,}" for every in EVERY)], rows(messages))


if __name__ == "__main__":
    main()
