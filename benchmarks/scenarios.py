"""Accuracy on eight scenarios, beside Vowpal Wabbit and river, and how well `track` knows what is happening.

    uv run --group bench python benchmarks/scenarios.py FOLDER

FOLDER holds imdb.parquet, lords.parquet and congress.parquet. streamadj has the same settings everywhere. A peer tries
its variants on a scenario's first draw, and is shown with the best of them.
"""

from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from measuring import print_table
from peers import RIVER, VW, Tokenised, Variant
from streams import DAY, SCENARIOS, Replay, Stream, draws, folder_argument, replay, scenario_option, seeds_option

METHODS = {
    "track": "`track`",
    "backdoor": "`backdoor`",
    "plain": "`plain`",
    "vw": "Vowpal Wabbit",
    "river": "river",
}
PEERS = {"vw": VW, "river": RIVER}
PERIOD = 28 * DAY


def at_its_best(tried: dict[str, Variant], streams: list[Tokenised]) -> str:
    first, *others = streams
    trials = {name: first.stream.accuracy(variant(first)) for name, variant in tried.items()}
    click.echo("    " + "; ".join(f"{name}: {accuracy:.3f}" for name, accuracy in trials.items()), err=True)
    best = max(trials, key=trials.get)
    return f"{np.mean([trials[best], *(other.stream.accuracy(tried[best](other)) for other in others)]):.3f} ({best})"


def r_text_error(stream: Stream, run: Replay) -> float:
    """The mean distance of r_text from the true r(y,z), period by period. No estimate counts as 0."""
    windows, period = run.of_kind("window"), (stream.time - stream.time[0]) // PERIOD
    estimates = np.array([window["r_text"] or 0 for window in windows])
    estimated = period[[window["messages"] - 1 for window in windows]]
    true = {each: np.corrcoef(stream.y[period == each], stream.z[period == each])[0, 1] for each in set(estimated)}
    return np.mean([abs(estimates[estimated == each].mean() - r) for each, r in true.items()])


def accuracy_errors(stream: Stream, run: Replay) -> np.ndarray:
    """For each window of the scored stretch, how far its two accuracies are above the true one of its messages."""
    windows, start = run.of_kind("window"), stream.scored.argmax()
    return np.array(
        [
            np.array([window["estimated_accuracy"], window["accuracy"]], float)
            - run.hits[first : window["messages"]].mean()
            for before, window in pairwise(windows)
            if (first := before["messages"]) >= start
        ]
    )


def estimating(name: str, streams: list[Stream], runs: list[Replay]) -> list[object]:
    estimated, labelled = np.concatenate(list(map(accuracy_errors, streams, runs))).T
    return [name, f"{np.nanmean(estimated):+.3f}", np.nanmean(abs(estimated)), np.nanmean(abs(labelled))]


def noticing(name: str, streams: list[Stream], runs: list[Replay]) -> list[object]:
    alarms = [np.array([shift["messages"] for shift in run.of_kind("shift")], float) for run in runs]
    row = [name, f"{np.mean([len(each) for each in alarms]):.3g}"]
    if streams[0].change is None:
        return [*row, "", "", r_text_error(streams[0], runs[0])]
    waits = [each - stream.change for each, stream in zip(alarms, streams, strict=True)]
    first = [f"{min(each[each > 0]):,.0f}" if (each > 0).any() else "never" for each in waits]
    return [*row, f"{np.mean([(each <= 0).sum() for each in waits]):.2g}", "; ".join(first), ""]


@click.command(help=__doc__)
@folder_argument
@scenario_option(SCENARIOS)
@click.option(
    "--method", "methods", type=click.Choice(list(METHODS)), multiple=True, default=list(METHODS), help="Repeatable."
)
@click.option("--variants", type=click.IntRange(1), help="Try only the first N of each peer; all by default.")
@seeds_option
def main(folder: Path, names: tuple[str, ...], methods: tuple[str, ...], variants: int | None, seeds: int) -> None:
    noticed, estimated = [], []

    def row(name: str) -> list[object]:
        streams, cells = list(draws(folder, name, seeds)), [name]
        tokenised = [Tokenised(stream) for stream in streams]
        for method in methods:
            if method in PEERS:
                cells.append(at_its_best(dict(list(PEERS[method].items())[:variants]), tokenised))
                continue
            runs = [replay(stream, strategy=method) for stream in streams]
            cells.append(np.mean([run.accuracy for run in runs]))
            if method == "track":
                noticed.append(noticing(name, streams, runs))
                estimated.append(estimating(name, streams, runs))
        return cells

    print_table(["Scenario", *(METHODS[method] for method in methods)], map(row, names))
    if noticed:
        header = [
            "Scenario",
            "Shift events",
            "Before the change",
            "Messages to the first after it",
            "Error of `r_text`",
        ]
        print_table(header, noticed)
        print_table(["Scenario", "Bias of `estimated_accuracy`", "Its mean error", "That of `accuracy`"], estimated)


if __name__ == "__main__":
    main()
