"""Do selection weights give the whole stream's accuracy and r(y,z), when a rule on the text decides who gets labels?

    uv run python benchmarks/selection.py congress.parquet

Each rule keeps the labels of most tweets that match a pattern and of few others, and changes its pattern midway. The
engine runs with weights and without. Its window events are averaged over each eighth of the stream and compared with
the truth: the accuracy of that same run's predictions on all tweets, and the r of a run that has every label.
"""

from itertools import product

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamadj.engine import Engine
from streamadj.io import Source
from streamadj.records.columns import Columns
from streamadj.records.times import parse_duration
from streamadj.settings import Settings

RULES = {
    "topics": (r"\b(obamacare|tax|taxes|irs|spending|repeal)\b", r"\b(aca|women|gun|climate|families|immigration)\b"),
    "tags": (r"#(tcot|gop|obamacare|4jobs|pjnet|benghazi)\b", r"#(aca|getcovered|actonclimate|lgbt|nobillnobreak)\b"),
    "people": (r"\b(obama|president|administration)\b", r"\b(gop|republicans?|trump)\b"),
    "form": (r"#\w", r"@\w"),
}
MATCHING, OTHERS = 0.9, 0.1
"""The chances of keeping a label."""
PERIODS = 8
BAR = 2


def with_some_labels(tweets: pa.Table, rule: str, seed: int) -> pa.Table:
    before, after = (pc.match_substring_regex(tweets["text"], p, ignore_case=True).to_numpy() for p in RULES[rule])
    matches = np.where(np.arange(len(tweets)) < len(tweets) // 2, before, after)
    kept = np.random.default_rng(seed).random(len(tweets)) < np.where(matches, MATCHING, OTHERS)
    return tweets.set_column(tweets.column_names.index("label"), "label", pc.if_else(kept, tweets["label"], None))


def run(records: pa.Table, truth: pa.ChunkedArray, **settings: object) -> np.ndarray:
    """For each period: the accuracy that the engine reports, its real accuracy, and the r that it reports."""
    engine = Engine(Settings.parse({"confounders": ["healthcare"], "table_mb": 64, **settings}))
    periods = []
    for rows in np.array_split(np.arange(len(records)), PERIODS):
        out = engine.process(records.slice(rows[0], len(rows)))
        windows = [event for event in out.events if event["kind"] == "window"]
        accuracy, r = np.nanmean(np.array([[w["accuracy"], w["r_labels"]] for w in windows], dtype=float), axis=0)
        hits = pc.equal(out.predictions.labels, truth.slice(rows[0], len(rows)))
        periods.append([accuracy, pc.mean(hits).as_py(), r])
    return np.array(periods).T


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True))
@click.option("--seeds", default=1, show_default=True, help="Draws of the labels for each rule.")
@click.option("--horizon", default="1d", show_default=True, help="How long a tweet waits for its label.")
def main(corpus: str, seeds: int, horizon: str) -> None:
    tweets = Source([corpus], Columns(label="party", confounders=("healthcare",))).table()
    *_, whole_r = run(tweets, tweets["label"])
    click.echo("Mean distance from the whole stream's figure: unweighted, weighted, and how many times closer")
    click.echo(f"{'rule':8}{'seed':>5}{'labelled':>10}{'accuracy':>24}{'r(y,z)':>24}")
    ratios = []
    for rule, seed in product(RULES, range(seeds)):
        records, errors = with_some_labels(tweets, rule, seed), []
        for selection in ("off", "general"):
            reported, real, r = run(records, tweets["label"], selection=selection, horizon=parse_duration(horizon))
            errors.append([np.abs(reported - real).mean(), np.abs(r - whole_r).mean()])
        pairs = list(zip(*errors, strict=True))
        ratios.append([plain / weighted for plain, weighted in pairs])
        figures = "".join(f"{plain:10.4f}{weighted:8.4f}{plain / weighted:5.1f}×" for plain, weighted in pairs)
        click.echo(f"{rule:8}{seed:5}{1 - records['label'].null_count / len(records):10.1%}{figures}")
    for name, each in zip(("accuracy", "r(y,z)"), np.array(ratios).T, strict=True):
        click.echo(f"{name}: at least {BAR} times closer in {(each >= BAR).sum()} of {len(each)} runs")


if __name__ == "__main__":
    main()
