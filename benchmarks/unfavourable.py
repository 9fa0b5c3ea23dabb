"""What does adjustment cost where z is noisy, where z is useless, and where the tie between y and z holds?

    uv run python benchmarks/unfavourable.py FOLDER

FOLDER holds imdb.parquet, yelp.parquet and congress.parquet.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import click
import numpy as np
from measuring import print_table
from shifting import congress, drawn, reversal, reviews
from streams import Replay, Stream, corpus, folder_argument, mean_accuracy, rearranged, replay, seeds_option, whole

COLUMNS = ["`track`", "`backdoor`", "`plain`", "`track` − `plain`"]
FLIPPED = 0.2
Rows = Iterator[list[object]]


def compared(streams: list[Stream]) -> tuple[list[object], list[Replay]]:
    """The cells under COLUMNS, and `track`'s runs."""
    runs = [replay(stream) for stream in streams]
    track = np.mean([run.accuracy for run in runs])
    backdoor, plain = (mean_accuracy(streams, strategy=strategy) for strategy in ("backdoor", "plain"))
    return [track, backdoor, plain, f"{track - plain:+.4f}"], runs


def flipped(stream: Stream, seed: int, share: float) -> Stream:
    """Flipping a half leaves z random. The seed is not the stream's own, whose draws decided y."""
    return replace(stream, z=stream.z ^ (np.random.default_rng([seed, 1]).random(len(stream.z)) < share))


def noisy_z(folder: Path, seeds: int) -> Rows:
    for labels in ("prompt", "late", "stop"):
        cells, _ = compared([flipped(reversal(folder, seed, labels), seed, FLIPPED) for seed in range(seeds)])
        yield [f"reversal-{labels}", *cells]


def useless_z(folder: Path, seeds: int) -> Rows:
    imdb, yelp = reviews(folder), corpus(folder, "yelp")
    shuffled = (rearranged(imdb, np.random.default_rng(seed).permutation(len(imdb.y))) for seed in range(seeds))
    cases = {
        "IMDb, random": [flipped(stream, seed, 0.5) for seed, stream in enumerate(shuffled)],
        "Congress, random": [flipped(congress(folder, 0), 0, 0.5)],
        "Yelp, `name_gender`": [whole(yelp, "sentiment", "name_gender")],
    }
    for name, streams in cases.items():
        early = np.arange(len(streams[0].y)) < len(streams[0].y) // 2
        stopped = [replace(stream, labelled=early, scored=~early) for stream in streams]
        for labels, each in (("prompt", streams), ("stop halfway", stopped)):
            cells, runs = compared(each)
            verdicts = {str(run.status.confounders[0].worth_adjusting).lower() for run in runs}
            yield [name, labels, *cells, " or ".join(sorted(verdicts))]


def lasting_tie(folder: Path, seeds: int) -> Rows:
    """p(z|y) never changes. p(y) is a half in the warm-up, and then stays or moves."""
    for p_y, r, labels in product((0.5, 0.8), (0.2, 0.6), ("prompt", "stop")):
        streams = [drawn(reviews(folder), labels, seed, [r] * 3, [0.5, p_y, p_y]) for seed in range(seeds)]
        cells, runs = compared(streams)
        called = [np.mean((run.hits == stream.y)[stream.scored]) for stream, run in zip(streams, runs, strict=True)]
        yield [str(p_y), str(r), labels, *cells, f"{np.mean(called):.2f}"]


PARTS = {
    "noisy-z": (["A fifth of z flipped", *COLUMNS], noisy_z),
    "useless-z": (["Corpus and z", "Labels", *COLUMNS, "`worth_adjusting`"], useless_z),
    "lasting-tie": (
        ["p(y) after the warm-up", "r", "Labels", *COLUMNS, "Share that `track` calls positive"],
        lasting_tie,
    ),
}


@click.command(help=__doc__)
@folder_argument
@click.option("--part", "parts", type=click.Choice(list(PARTS)), multiple=True, default=list(PARTS), help="Repeatable.")
@seeds_option
def main(folder: Path, parts: tuple[str, ...], seeds: int) -> None:
    for header, rows in map(PARTS.get, parts):
        print_table(header, rows(folder, seeds))


if __name__ == "__main__":
    main()
