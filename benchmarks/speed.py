"""How fast is streamadj beside river and Vowpal Wabbit?

    uv run --group bench python benchmarks/speed.py FOLDER

Each contender scores a message and then learns its label: a tweet of congress.parquet and its party, a title of
reddit.parquet and its forum, or a subject of commits.parquet and its area. All start from raw text in memory, but for
the commands, which also start Python, read the file and write predictions, and Vowpal Wabbit's driver, which is given
its tokens. The tenants' tweets are dealt to them at random.
"""

import os
import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import click
import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq
import vowpalwabbit
from measuring import Cost, command, print_table, timed
from peers import VW_OPTIONS, vw_driver, vw_line, with_pairs, words
from river import feature_extraction, linear_model
from streams import folder_argument

import streamadj
from streamadj.engine import Engine
from streamadj.io import Source
from streamadj.records.columns import Columns
from streamadj.settings import Settings

LABEL, CONFOUNDER = "party", "healthcare"
WARM_UP = 2000
"""Messages that each contender runs before it is timed, so that imports and compilation don't count."""
TENANTS, TWEETS_OF_TENANT = 1000, 300

NAMES = {
    "batch": "`Engine.process`, defaults",
    "plain": "`Engine.process`, `plain`, single words",
    "command": "`streamadj replay --predictions`",
    "single": "`predict_proba_one`, `learn_one`",
    "river": "river, `BagOfWords \\| LogisticRegression`",
    "vw": "Vowpal Wabbit from Python",
    "vw-driver": "Vowpal Wabbit's driver, ready tokens, no output",
    "forums": "`Engine.process`, 24 classes",
    "vw-forums": "Vowpal Wabbit from Python, `--oaa 24`, word pairs",
    "areas": "`Engine.process`, 150 classes",
    "vw-areas": "Vowpal Wabbit from Python, `--oaa 150`, word pairs",
    "tenants": "`replay --model-per`, 1,000 models",
    "no-tenants": "`replay`, one model on the same records",
}
COMMANDS = ("command", "tenants", "no-tenants")
PAIRS = [
    ("batch", "river"),
    ("batch", "vw"),
    ("plain", "vw-driver"),
    ("command", "river"),
    ("single", "river"),
    ("forums", "vw-forums"),
    ("areas", "vw-areas"),
    ("tenants", "no-tenants"),
]


class Run(NamedTuple):
    cost: Cost
    hits: np.ndarray

    @property
    def rate(self) -> float:
        return len(self.hits) / self.cost.seconds

    @property
    def cores(self) -> float:
        return self.cost.cpu_seconds / self.cost.seconds


def signs(tweets: pa.Table) -> np.ndarray:
    """The peers are given the label as true or false."""
    labels = tweets["label"].to_numpy()
    return labels == labels[0]


def batches(tweets: pa.Table, **settings: Any) -> Run:
    def work() -> list[pa.Array]:
        engine = Engine(Settings(**settings))
        return [engine.process(batch).predictions.labels for batch in tweets.to_batches()]

    cost, labels = timed(work)
    return Run(cost, pa.chunked_array(labels).to_numpy() == tweets["label"].to_numpy())


def whole_command(corpus: Path, folder: Path, tweets: pa.Table, flags: tuple[str, ...] = ()) -> Run:
    predictions = folder / "predictions.jsonl"
    predictions.unlink(missing_ok=True)
    cost = command("replay", corpus, "--label", LABEL, "--confounder", CONFOUNDER, "--predictions", predictions, *flags)
    return Run(cost, pyarrow.json.read_json(predictions)["label"].to_numpy() == tweets["label"].to_numpy())


def with_tenants(corpus: Path, path: Path) -> Path:
    tenants = np.random.default_rng(0).permutation(np.arange(TENANTS).repeat(TWEETS_OF_TENANT))
    pq.write_table(pq.read_table(corpus)[: len(tenants)].append_column("tenant", pa.array(tenants)), path)
    return path


def starting_times() -> list[list[str]]:
    """The first demo has an empty cache, and so compiles the engine."""
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        first, *later = (command("demo", "--report", Path(empty, "demo.html")) for _ in range(4))
    runs = {"The first `demo`": [first], "A later `demo`": later, "`--help`": [command("--help") for _ in range(5)]}
    return [[name, f"{statistics.median(cost.seconds for cost in costs):.2f}"] for name, costs in runs.items()]


def one_at_a_time(tweets: pa.Table) -> Run:
    texts, labels, values = (tweets[name].to_pylist() for name in ("text", "label", f"z:{CONFOUNDER}"))

    def work() -> list[str | None]:
        model, guesses = streamadj.Classifier(), []
        for x, y, z in zip(texts, labels, values, strict=True):
            proba = model.predict_proba_one(x)
            guesses.append(max(proba, key=proba.get, default=None))
            model.learn_one(x, y, z=z)
        return guesses

    cost, guesses = timed(work)
    return Run(cost, np.array(guesses) == np.array(labels))


def river_loop(tweets: pa.Table) -> Run:
    texts, labels = tweets["text"].to_pylist(), signs(tweets).tolist()

    def work() -> list[bool]:
        model, guesses = feature_extraction.BagOfWords() | linear_model.LogisticRegression(), []
        for x, y in zip(texts, labels, strict=True):
            guesses.append(model.predict_proba_one(x)[True] > 0.5)
            model.learn_one(x, y)
        return guesses

    cost, guesses = timed(work)
    return Run(cost, np.equal(guesses, labels))


def vw_loop(tweets: pa.Table) -> Run:
    texts, labels = tweets["text"].to_pylist(), signs(tweets).tolist()

    def work() -> list[bool]:
        model, guesses = vowpalwabbit.Workspace(arg_list=VW_OPTIONS), []
        for x, y in zip(texts, labels, strict=True):
            example = model.parse(vw_line(words(x), y))
            model.learn(example)  # It predicts before it learns, so one call does both.
            guesses.append(example.get_simplelabel_prediction() > 0)
            model.finish_example(example)
        model.finish()
        return guesses

    cost, guesses = timed(work)
    return Run(cost, np.equal(guesses, labels))


def vw_one_against_all(titles: pa.Table) -> Run:
    names, labels = np.unique(titles["label"].to_numpy(), return_inverse=True)
    texts, numbers = titles["text"].to_pylist(), labels.tolist()
    options = [*VW_OPTIONS, "--oaa", str(len(names)), "--learning_rate", "2", "--bit_precision", "24"]

    def work() -> list[int]:
        model, guesses = vowpalwabbit.Workspace(arg_list=options), []
        for x, y in zip(texts, numbers, strict=True):
            example = model.parse(vw_line(with_pairs(words(x)), y, len(names)))
            model.learn(example)
            guesses.append(example.get_multiclass_prediction() - 1)
            model.finish_example(example)
        model.finish()
        return guesses

    cost, guesses = timed(work)
    return Run(cost, np.equal(guesses, labels))


def vw_on_file(folder: Path, tweets: pa.Table) -> Run:
    tokens, scores, labels = folder / f"{len(tweets)}.vw", folder / f"{len(tweets)}.scores", signs(tweets)
    if not tokens.exists():
        with tokens.open("w", encoding="utf-8") as file:
            file.writelines(
                vw_line(words(x), y) + "\n" for x, y in zip(tweets["text"].to_pylist(), labels, strict=True)
            )
        vw_driver(tokens, scores)  # The timed run writes nothing, so this one gives the accuracy.
    cost, _ = timed(partial(vw_driver, tokens))
    return Run(cost, (np.loadtxt(scores) > 0) == labels)


def report(runs: dict[str, Run]) -> None:
    print_table(
        ["Contender", "Messages", "A second", "Cores busy", "Accuracy"],
        (
            [NAMES[name], f"{len(run.hits):,}", f"{run.rate:,.0f}", f"{run.cores:.1f}", run.hits.mean()]
            for name, run in runs.items()
        ),
    )
    rows = []
    for ours, peer in PAIRS:
        if ours in runs and peer in runs:
            ratio, shared = runs[ours].rate / runs[peer].rate, min(len(runs[ours].hits), len(runs[peer].hits))
            accuracies = [runs[name].hits[:shared].mean() for name in (ours, peer)]
            by_cpu = ratio * runs[peer].cores / runs[ours].cores
            rows.append([NAMES[ours], NAMES[peer], f"{ratio:.2f}×", f"{by_cpu:.2f}×", *accuracies, f"{shared:,}"])
    print_table(["Ours", "Against", "Speed", "By CPU time", "Our accuracy", "Theirs", "On the first"], rows)


@click.command(help=__doc__)
@folder_argument
@click.option("--only", type=click.Choice(list(NAMES)), multiple=True, help="Run just this contender. Repeatable.")
@click.option("--prefix", type=click.IntRange(1), help="Run the loops in Python on only the first N tweets.")
@click.option(
    "--repeats", type=click.IntRange(1), default=3, show_default=True, help="Runs of each; the median counts."
)
def main(folder: Path, only: tuple[str, ...], prefix: int | None, repeats: int) -> None:
    congress = folder / "congress.parquet"
    tweets = Source([congress], Columns(label=LABEL, confounders=(CONFOUNDER,))).table()
    titles = Source([folder / "reddit.parquet"], Columns(label="forum", confounders=("kind",))).table()
    subjects = Source([folder / "commits.parquet"], Columns(label="area")).table()
    with tempfile.TemporaryDirectory() as scratch:
        of_tenants = partial(whole_command, with_tenants(congress, Path(scratch, "tenants.parquet")), Path(scratch))
        contenders = {
            "batch": (partial(batches, confounders=(CONFOUNDER,)), tweets),
            "plain": (partial(batches, strategy="plain", pairs=False), tweets),
            "command": (partial(whole_command, congress, Path(scratch)), tweets),
            "single": (one_at_a_time, tweets[:prefix]),
            "river": (river_loop, tweets[:prefix]),
            "vw": (vw_loop, tweets[:prefix]),
            "vw-driver": (partial(vw_on_file, Path(scratch)), tweets),
            "forums": (partial(batches, confounders=("kind",)), titles),
            "vw-forums": (vw_one_against_all, titles),
            "areas": (batches, subjects),
            "vw-areas": (vw_one_against_all, subjects),
            "tenants": (partial(of_tenants, flags=("--model-per", "tenant")), tweets[: TENANTS * TWEETS_OF_TENANT]),
            "no-tenants": (of_tenants, tweets[: TENANTS * TWEETS_OF_TENANT]),
        }
        rounds: dict[str, list[Run]] = {name: [] for name in only or NAMES}
        for name in rounds:
            run, messages = contenders["batch" if name in COMMANDS else name]
            run(messages[:WARM_UP])
        for _ in range(repeats):  # In turns, so that a slow spell of the machine falls on all alike.
            for name, each in rounds.items():
                run, messages = contenders[name]
                each.append(run(messages))
    runs = {name: sorted(each, key=lambda run: run.rate)[repeats // 2] for name, each in rounds.items()}
    report(runs)
    peaks = ([NAMES[name], f"{runs[name].cost.peak_mb:,.0f}"] for name in COMMANDS if name in runs)
    print_table(["Command", "Peak memory, MB"], peaks)
    if not only:
        print_table(["Command", "Seconds"], starting_times())


if __name__ == "__main__":
    main()
