"""Does memory hold on a large export of social media?

    uv run python benchmarks/reading.py congress.parquet

The corpus is written ten times over as nested JSON Lines under zstd, each copy with the same times, so that the whole
has to be sorted. It takes about 0.5 GB in the temporary folder, and the replay 4 GB more.
"""

import tempfile
from pathlib import Path

import click
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard
from measuring import command, print_table

COPIES = 10
FLAGS = "--id commit.cid --time commit.record.createdAt --text commit.record.title --text commit.record.text "
FLAGS += "--label labels --author author.handle --confounder topics.healthcare --label-delay 28d"


def nested(tweet: dict[str, object], copy: int) -> dict[str, object]:
    record = {"title": f"Copy {copy}", "text": tweet["text"], "createdAt": tweet["time"], "langs": ["en"]}
    return {
        "commit": {"cid": f"{copy}-{tweet['id']}", "record": record},
        "author": {"handle": tweet["author"], "profile": {"gender": tweet["gender"], "chamber": tweet["chamber"]}},
        "topics": {"healthcare": tweet["healthcare"]},
        "labels": [tweet["party"]],
    }


def write_export(tweets: pa.Table, path: Path) -> int:
    """Gives the bytes before compression."""
    encode = msgspec.json.Encoder().encode_lines
    size = 0
    with zstandard.open(path, "wb") as file:
        for copy in range(COPIES):
            for batch in tweets.to_batches(10_000):
                size += file.write(encode([nested(tweet, copy) for tweet in batch.to_pylist()]))
    return size


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True, dir_okay=False))
def main(corpus: str) -> None:
    output: list[bytes] = []
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "posts.jsonl.zst")
        size, packed = write_export(pq.read_table(corpus), export), export.stat().st_size
        outputs = ["--json", "--save", Path(folder, "model"), "--predictions", Path(folder, "predictions.parquet")]
        cost = command("replay", export, *FLAGS.split(), *outputs, on_line=output.append)
    summary = msgspec.json.decode(b"".join(output))
    print_table(
        ["Figure", "Measured", "Aim"],
        [
            ["Records read", f"{summary['records']:,}", ""],
            ["Rows skipped", f"{summary['skipped']['rows']:,}", "0"],
            ["The file, and unpacked", f"{packed / 1e6:,.0f} MB, {size / 1e6:,.0f} MB", ""],
            ["Peak memory, with saving and predictions as Parquet", f"{cost.peak_mb:,.0f} MB", "under 1,000 MB"],
            ["The whole command, and its processor time", f"{cost.seconds:.0f} s, {cost.cpu_seconds:.0f} s", ""],
        ],
    )


if __name__ == "__main__":
    main()
