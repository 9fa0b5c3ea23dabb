"""What 500 labels buy when --ask chooses them, against 500 drawn at a constant rate."""

import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from measuring import print_table
from shares import judged, natural, truth_of
from streams import folder_argument, seeds_option

from streamadj import Engine, Settings, estimate_shares

LABELS = 500
BATCH = 100
"""Messages, after which the labels that were asked for come."""
CASES = {
    "lords, over the 2010 election": ("lords", "party", "governing", ("2005", "2010", "2013")),
    "lords, 2012 to 2015": ("lords", "party", "governing", ("2005", "2012", "2016")),
    "congress, 2016 to 2017": ("congress", "party", "healthcare", ("2015-07", "2016", "2018")),
}


def records(frame: pd.DataFrame, *columns: str) -> pa.Table:
    return pa.Table.from_pandas(frame[["id", *columns]].rename(columns={"z": "z:z"}), preserve_index=False)


def run(frame: pd.DataFrame, seed: int, asking: bool) -> list[float]:
    """The labels, the accuracy, and the quarterly shares' error, coverage and width, after the labelled start."""
    frame = frame.assign(id=[f"{seed}-{row}" for row in range(len(frame))])
    start, rest = frame[~frame.scored], frame[frame.scored]
    rate, random = LABELS / len(rest), np.random.default_rng(seed)
    engine = Engine(Settings(confounders=("z",)))
    engine.process(records(start, "time", "text", "label", "z"))
    engine.reconfigure(engine.settings.changed({"ask": rate * asking}))
    trained, given, hits = Engine.from_bytes(engine.to_bytes()), [], 0
    for first in range(0, len(rest), BATCH):
        some = rest[first : first + BATCH]
        predictions = engine.process(records(some, "time", "text")).predictions
        hits += np.sum(np.array(predictions.labels) == some.label)
        chosen = some[predictions.asked if asking else random.random(len(some)) < rate].assign(audited=not asking)
        engine.process(records(chosen, "label", "z", "audited"))
        given += [some[["id", "time", "text"]], chosen[["id", "label", "z", "audited"]]]
    stream = pd.concat(given)
    with warnings.catch_warnings(action="ignore"):
        shares = estimate_shares(stream, "quarter", model=trained, audited="audited")
    return [stream.label.count(), hits / len(rest), *judged(shares, truth_of(frame, "quarter"))]


@click.command(help=__doc__)
@folder_argument
@seeds_option
def main(folder: Path, seeds: int) -> None:
    def rows():
        for name, case in CASES.items():
            frame = natural(folder, 0, *case)
            for way, asking in (("`--ask`", True), ("at random", False)):
                labels, *figures = np.mean([run(frame, seed, asking) for seed in range(seeds)], axis=0)
                yield [name, way, round(labels), *figures]

    print_table(["Stream", "Chosen", "Labels", "Accuracy", "Shares' error", "Coverage", "Width"], rows())


if __name__ == "__main__":
    main()
