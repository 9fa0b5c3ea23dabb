"""Do time per message and memory hold on a long stream?

    uv run python benchmarks/scale.py congress.parquet

The corpus is written ten times over. Each copy spells its words in a new way, and each message has one word that no
other has. Half of the labels never come, and time runs so slowly that their messages leave only when memory is full.
"""

import json
import tempfile
import time
from pathlib import Path
from string import ascii_lowercase

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measuring import command, print_table

from streamadj.engine import Engine
from streamadj.records.batch import TIME

COPIES = 10
PACE = 100_000
"""Microseconds of stream time from one message to the next."""


def copy_of(tweets: pa.Table, number: int, labelled: float) -> pa.Table:
    serial = np.arange(len(tweets)) + number * len(tweets)
    ids = pa.array(serial).cast(pa.string())
    respelled = pc.replace_substring(tweets["text"].cast(pa.string()), " ", f"{ascii_lowercase[number]} ")
    kept = np.random.default_rng(number).random(len(tweets)) < labelled
    return pa.table(
        {
            "id": ids,
            "time": pa.array(serial * PACE, TIME),
            "text": pc.binary_join_element_wise(respelled, ids, " new"),
            "label": pc.if_else(kept, tweets["party"], None),
            "z": tweets["healthcare"],
        }
    )


def write_stream(tweets: pa.Table, path: Path, labelled: float) -> None:
    with pq.ParquetWriter(path, copy_of(tweets[:1], 0, labelled).schema) as writer:
        for number in range(COPIES):
            writer.write_table(copy_of(tweets, number, labelled), row_group_size=100_000)


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True, dir_okay=False))
@click.option("--labelled", type=click.FloatRange(0, 1), default=0.5, help="The share of labels that come.")
def main(corpus: str, labelled: float) -> None:
    tweets = pq.read_table(corpus, columns=["text", "party", "healthcare"])
    seen: list[tuple[int, float]] = []

    def note(event: bytes) -> None:
        seen.append((json.loads(event)["messages"], time.perf_counter()))

    with tempfile.TemporaryDirectory() as folder:
        stream, model = Path(folder, "stream.parquet"), Path(folder, "model")
        write_stream(tweets, stream, labelled)
        cost = command("replay", stream, "--confounder", "z", "--save", model, "--events", "-", on_line=note)
        status, model_mb = Engine.load(model).status(), model.stat().st_size / 1e6

    # Events are written a batch at a time, so only the last of each burst tells where the engine was.
    messages, clock = np.array(seen).T
    last = np.append(np.diff(clock) > np.diff(clock).mean(), True)
    messages, clock = messages[last], clock[last]
    edges = np.clip(np.arange(COPIES + 1) * len(tweets), messages[0], messages[-1])
    each = np.diff(np.interp(edges, messages, clock)) / np.diff(edges) * 1e6
    print_table(["Tenth", *map(str, range(1, COPIES + 1))], [["µs a message", *(f"{one:.2f}" for one in each)]])
    print_table(
        ["Figure", "Measured", "Aim"],
        [
            ["Messages", f"{status.counts.messages:,}", ""],
            ["Still waiting at the end", f"{status.waiting.messages:,}", ""],
            ["Dropped from waiting to bound memory", f"{status.counts.evicted:,}", ""],
            ["Time per message, last tenth against first", f"{each[-1] / each[0] - 1:+.0%}", "within 20%"],
            ["Peak memory, saving included", f"{cost.peak_mb:,.0f} MB", "under 1,000 MB"],
            ["Model file", f"{model_mb:,.0f} MB", ""],
            ["The whole command", f"{cost.seconds:.1f} s", ""],
        ],
    )


if __name__ == "__main__":
    main()
