"""What do an encoder's vectors and another model's answers gain, and what do they cost?

    uv run python benchmarks/other_models.py FOLDER --encoder minishlab/potion-base-8M

Accuracy is that on the rest of a shuffled corpus after its first few labels, as the mean of three orders. Speeds are of
scoring each tweet of congress.parquet and then learning its party.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import Cost, command, print_table, timed
from model2vec import StaticModel
from river import linear_model, preprocessing
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from streams import folder_argument

from streamadj import Engine, Settings

TASKS = [("banking", "intent", 500), ("airline", "sentiment", 500), ("tweeteval", "sentiment", 300)]
FOR_ENGINE, FOR_RIVER, WAITING_MB = 100_000, 3000, 32


def as_column(vectors: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(vectors.astype(np.float32).ravel(), vectors.shape[1])


def accuracies(folder: Path, encoder: StaticModel) -> Iterator[list[object]]:
    for name, label, labels in TASKS:
        corpus = pq.read_table(folder / f"{name}.parquet")
        truth, vectors = corpus[label].to_numpy(), encoder.encode(corpus["text"].to_pylist()).astype(np.float32)
        inputs = {"Words": {}, "Vectors": {"vectors": ("vector",)}}
        if has_answers := "roberta" in corpus.column_names:
            inputs |= {"Answers": {"suggestions": ("roberta",)}}
        scores = []
        for seed in range(3):
            order = np.random.default_rng(seed).permutation(len(corpus))
            known, rest = order[:labels], order[labels:]
            columns = {"text": corpus["text"].take(order), "label": pa.array([*truth[known], *[None] * len(rest)])}
            given = {"vector": as_column(vectors[order])} | (
                {"roberta": corpus["roberta"].take(order)} if has_answers else {}
            )
            guesses = []
            for settings in inputs.values():
                wanted = {column: given[column] for names in settings.values() for column in names}
                predictions = Engine(Settings(**settings)).process(pa.table(columns | wanted)).predictions
                guesses.append(np.array(predictions.labels.to_pylist()[labels:]))
            peer = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
            guesses.insert(2, peer.fit(vectors[known], truth[known]).predict(vectors[rest]))
            guesses += [corpus["roberta"].to_numpy()[rest]] if has_answers else []
            scores.append([np.mean(guess == truth[rest]) for guess in guesses])
        yield [f"{name}, {labels} labels", *np.mean(scores, axis=0).tolist(), *["n/a"] * 2 * (not has_answers)]


def speeds(corpus: Path, name: str, encoder: StaticModel) -> Iterator[list[object]]:
    tweets = pq.read_table(corpus, columns=["text", "party"]).rename_columns(["text", "label"])
    alone, _ = timed(lambda: [len(encoder.encode(some["text"].to_pylist())) for some in tweets.to_batches(8192)])
    lines: list[bytes] = []
    cost = command("replay", corpus, "--label", "party", "--encoder", name, "--json", on_line=lines.append)
    accuracy = json.loads(b"".join(lines))["status"]["scores"]["model"]["accuracy"]
    yield ["`replay --encoder`", "The encoder alone", *compared(cost, alone, len(tweets), len(tweets)), accuracy, "n/a"]

    tweets = tweets[:FOR_ENGINE]
    vectors, truth = encoder.encode(tweets["text"].to_pylist())[:, :256], tweets["label"].to_numpy()
    batches = pa.table({"vector": as_column(vectors), "label": tweets["label"]}).to_batches(8192)
    Engine(Settings(vectors=("vector",))).process(batches[0])
    engine = Engine(Settings(vectors=("vector",)))
    ours, labels = timed(lambda: [engine.process(batch).predictions.labels for batch in batches])
    rows = [dict(enumerate(vector)) for vector in vectors[:FOR_RIVER].tolist()]
    theirs, guesses = timed(lambda: list(river_loop(rows, (truth == truth[0]).tolist())))
    hits = (pa.chunked_array(labels).to_numpy() == truth)[:FOR_RIVER], np.equal(guesses, truth[:FOR_RIVER] == truth[0])
    rates = compared(ours, theirs, len(tweets), FOR_RIVER)
    peer = "river's `StandardScaler \\| LogisticRegression`"
    yield [f"`Engine.process`, {vectors.shape[1]} numbers", peer, *rates, *(some.mean() for some in hits)]


def compared(ours: Cost, theirs: Cost, our_messages: int, their_messages: int) -> list[str]:
    rate, other = our_messages / ours.seconds, their_messages / theirs.seconds
    by_cpu = our_messages / ours.cpu_seconds * theirs.cpu_seconds / their_messages
    return [f"{rate:,.0f}", f"{other:,.0f}", f"{rate / other:.2f}×", f"{by_cpu:.2f}×"]


def river_loop(rows: list[dict[int, float]], labels: list[bool]) -> Iterator[bool]:
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    for x, y in zip(rows, labels, strict=False):
        yield model.predict_proba_one(x)[True] > 0.5
        model.learn_one(x, y)


def memory(corpus: Path, name: str) -> Iterator[list[object]]:
    """No label comes, so every message would wait with its vector."""
    with tempfile.TemporaryDirectory() as scratch:
        pq.write_table(
            pq.read_table(corpus, columns=["id", "text"])[: 3 * FOR_ENGINE], path := Path(scratch, "a.parquet")
        )
        for megabytes in (1, WAITING_MB, 4 * WAITING_MB):
            lines: list[bytes] = []
            cost = command("replay", path, "--encoder", name, "--waiting-mb", megabytes, "--json", on_line=lines.append)
            waiting = json.loads(b"".join(lines))["status"]["waiting"]
            yield [megabytes, f"{waiting['messages']:,}", f"{waiting['bytes'] / 2**20:.0f}", f"{cost.peak_mb:.0f}"]


@click.command(help=__doc__)
@folder_argument
@click.option("--encoder", "name", required=True, help="A static model's name or folder.")
@click.option("--only", type=click.Choice(["accuracy", "speed", "memory"]), multiple=True, help="Repeatable.")
def main(folder: Path, name: str, only: tuple[str, ...]) -> None:
    encoder, congress = StaticModel.from_pretrained(name, force_download=False), folder / "congress.parquet"
    peers = ["scikit-learn on the vectors", "With RoBERTa's answers", "RoBERTa alone"]
    tables = {
        "accuracy": (["Task", "Words", "With vectors", *peers], accuracies(folder, encoder)),
        "speed": (
            ["Ours", "Against", "A second", "Theirs", "Speed", "By CPU time", "Our accuracy", "Theirs"],
            speeds(congress, name, encoder),
        ),
        "memory": (["`--waiting-mb`", "Messages waiting", "Their MB", "Peak MB"], memory(congress, name)),
    }
    for table in only or tables:
        print_table(*tables[table])


if __name__ == "__main__":
    main()
