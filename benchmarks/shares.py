"""Class shares by period against the truth, beside QuaPy's quantifiers and labels alone, and the estimated accuracy."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from measuring import print_table
from streams import corpus, folder_argument, seeds_option

from streamadj import Engine, Settings, estimate_shares

DAY = 500
"""Messages, in a stream that is drawn."""
MOVES = [(0.5, 0.8), (0.3, 0.8), (0.7, 0.8), (0.7, 0.0), (0.3, 0.0), (0.5, -0.8), (0.2, -0.8), (0.8, -0.8)]
"""For each day after the labelled start: a class's share, and 2·p(z = y) − 1."""
HELD_OUT = 3000
"""KDEy's time grows with the labels that it fits its densities to."""
RECENT = 1000
"""The messages that `estimated_accuracy` is of."""


def table(folder: Path, name: str, label: str, confounder: str) -> pd.DataFrame:
    frame = corpus(folder, name).to_pandas()
    kept = frame.filter(["time", "text", "author"])
    return kept.assign(label=frame[label].astype(str), z=frame[confounder].astype(str))


def moving(folder: Path, seed: int, name: str, label: str, confounder: str) -> pd.DataFrame:
    """Eight labelled days with r = 0.8, then eight in which the shares and r move. No author has bursts."""
    pool, random = table(folder, name, label, confounder), np.random.default_rng(seed)
    share, tie = np.repeat([(0.5, 0.8)] * len(MOVES) + MOVES, DAY, axis=0).T
    y = random.random(len(share)) < share
    z = y ^ (random.random(len(y)) > (1 + tie) / 2)
    cells, rows = 2 * (pool.label == pool.label.max()) + (pool.z == pool.z.min()), np.empty(len(y), int)
    for cell in range(4):
        rows[2 * y + z == cell] = random.choice(np.flatnonzero(cells == cell), np.sum(2 * y + z == cell), replace=False)
    time = pd.date_range("2020-01-01", periods=len(y), freq=pd.Timedelta(days=1) / DAY, tz="UTC")
    return pool.iloc[rows].filter(["text", "label", "z"]).assign(time=time, scored=np.arange(len(y)) >= len(y) / 2)


def natural(
    folder: Path, seed: int, name: str, label: str, confounder: str, span: tuple[str, str, str]
) -> pd.DataFrame:
    """As it was written, from the first time of `span` to its last. Labels stop at the second."""
    frame = table(folder, name, label, confounder)
    return frame.assign(scored=frame.time >= span[1])[(frame.time >= span[0]) & (frame.time < span[2])]


def _natural(*columns: str, span: tuple[str, str, str]) -> Callable[[Path, int], pd.DataFrame]:
    return lambda folder, seed: natural(folder, seed, *columns, span)


CASES = {
    "imdb-moving": (partial(moving, name="imdb", label="sentiment", confounder="horror"), "day", 0.1),
    "congress-moving": (partial(moving, name="congress", label="party", confounder="gender"), "day", 0.1),
    "congress": (_natural("congress", "party", "healthcare", span=("2013", "2015", "2018")), "month", 0.01),
    "lords": (_natural("lords", "party", "governing", span=("2009", "2012", "2016")), "quarter", 0.05),
    "lords-election": (_natural("lords", "party", "governing", span=("2008", "2010-04", "2013")), "quarter", 0.05),
    "crisis": (_natural("crisis", "type", "source", span=("2012", "2013-06", "2014")), "month", 0.1),
    "airline": (_natural("airline", "sentiment", "airline", span=("2015", "2015-02-20", "2016")), "day", 0.05),
    "spam": (_natural("spam", "kind", "mailing_list", span=("2001", "2002-08", "2003")), "month", 0.1),
    "reddit": (_natural("reddit", "forum", "kind", span=("2008", "2013", "2014")), "month", 0.1),
}
"""Each stream with its period, and the share of messages that an audit labels."""


def periods_of(frame: pd.DataFrame, every: str) -> pd.Series:
    return frame.time.dt.tz_localize(None).dt.to_period(every[0].upper()).dt.start_time


def truth_of(frame: pd.DataFrame, every: str) -> pd.DataFrame:
    """The shares of the scored periods that have 100 messages or more."""
    counts = pd.crosstab(periods_of(frame[frame.scored], every), frame.label[frame.scored])
    counts = counts[counts.sum(axis=1) >= 100].reindex(columns=sorted(set(frame.label)), fill_value=0)
    return counts.div(counts.sum(axis=1), axis=0)


def judged(shares: pd.DataFrame, truth: pd.DataFrame) -> list[float]:
    """The mean error, the intervals' coverage and their mean width."""
    found = shares.assign(period=shares.period.dt.tz_localize(None)).pivot(index="period", columns="class")
    share, low, high = (found[name].reindex_like(truth).to_numpy(float) for name in ("share", "low", "high"))
    true = truth.to_numpy()
    return [np.abs(share - true).mean(), np.mean((low <= true) & (true <= high)), np.mean(high - low)]


def given(frame: pd.DataFrame, rate: float, seed: int) -> pd.DataFrame:
    """The stream with labels at its start, and after that only on a random sample."""
    audited = frame.scored & (np.random.default_rng([1, seed]).random(len(frame)) < rate)
    shown = ~frame.scored | audited
    return frame.assign(label=frame.label.where(shown), z=frame.z.where(shown), audited=audited)


def ours(frame: pd.DataFrame, every: str, stream: pd.DataFrame) -> list[float]:
    with warnings.catch_warnings(action="ignore"):
        return judged(estimate_shares(stream, every, confounders="z", audited="audited"), truth_of(frame, every))


def loaded(frame: pd.DataFrame, every: str) -> list[float]:
    """From a model that has replayed the labelled start."""
    engine = Engine(Settings(confounders=("z",)))
    engine.process(frame[~frame.scored])
    with warnings.catch_warnings(action="ignore"):
        return judged(estimate_shares(given(frame, 0, 0)[frame.scored], every, model=engine), truth_of(frame, every))


def quapy_errors(frame: pd.DataFrame, every: str) -> Iterator[float]:
    """EMQ and KDEy, on TF-IDF of words and pairs and a logistic regression that are fitted to the labelled start."""
    from quapy.method.aggregative import EMQ, KDEyML
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    start, rest, truth = frame[~frame.scored], frame[frame.scored], truth_of(frame, every)
    tfidf = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    known, new, periods = tfidf.fit_transform(start.text), tfidf.transform(rest.text), periods_of(rest, every)
    y, classes = pd.factorize(start.label, sort=True)
    held_out = 5 if len(y) <= 4 * HELD_OUT else HELD_OUT / len(y)
    for quantifier in (EMQ(LogisticRegression(C=10)), KDEyML(LogisticRegression(C=10), val_split=held_out)):
        quantifier.fit(known, y)
        found = [quantifier.predict(new[(periods == period).to_numpy()]) for period in truth.index]
        yield np.abs(pd.DataFrame(found, truth.index, classes).reindex_like(truth).fillna(0) - truth).mean(axis=None)


def text_alone(frame: pd.DataFrame, every: str, peers: bool) -> list[float]:
    truth, start = truth_of(frame, every), frame[~frame.scored]
    last = start.label[periods_of(start, every) == periods_of(start, every).max()].value_counts(normalize=True)
    stale = (truth - last.reindex(truth.columns, fill_value=0)).abs().mean(axis=None)
    return [*ours(frame, every, given(frame, 0, 0)), stale, *(quapy_errors(frame, every) if peers else [])]


def with_audit(frame: pd.DataFrame, every: str, rate: float, seed: int) -> list[float]:
    stream = given(frame, rate, seed)
    truth, sample = truth_of(frame, every), stream[stream.audited]
    counts = pd.crosstab(periods_of(sample, every), sample.label).reindex_like(truth).fillna(0)
    size = counts.sum(axis=1).to_numpy()[:, None]
    share, effective = counts.to_numpy() / size, size / (1 - rate)
    wilson = 3.92 * np.sqrt(share * (1 - share) / effective + 0.96 / effective**2) / (1 + 3.84 / effective)
    return [*ours(frame, every, stream), np.abs(share - truth.to_numpy()).mean(), wilson.mean()]


def estimated_accuracy(frame: pd.DataFrame, rate: float) -> list[object]:
    """Read after each RECENT scored messages: how often it is given, and its error, coverage and width there."""
    stream, engine, readings = given(frame, rate, 0), Engine(Settings(confounders=("z",))), []
    engine.process(stream[~stream.scored])
    for end in range(np.sum(~stream.scored) + RECENT, len(stream) + 1, RECENT):
        guesses = np.array(engine.process(stream[end - RECENT : end]).predictions.labels)
        true, status = np.mean(frame.label[end - RECENT : end] == guesses), engine.status()
        if status.estimated_accuracy is None:
            readings.append([0, np.nan, np.nan, np.nan])
        else:
            low, high = status.estimated_accuracy_interval
            readings.append([1, abs(status.estimated_accuracy - true), low <= true <= high, high - low])
    means = pd.DataFrame(readings, dtype=float).mean()
    return [*means.astype(object).fillna("n/a"), ", ".join(warning.kind for warning in status.warnings)]


@click.command(help=__doc__)
@folder_argument
@seeds_option
@click.option("--case", "names", type=click.Choice(list(CASES)), multiple=True, default=list(CASES), help="Repeatable.")
@click.option("--peers/--no-peers", default=True, help="Run QuaPy, which takes some minutes.  [default: peers]")
def main(folder: Path, seeds: int, names: list[str], peers: bool) -> None:
    def alone(name: str) -> list[object]:
        build, every, _ = CASES[name]
        draws = range(seeds if name.endswith("moving") else 1)
        return [name, *np.mean([text_alone(build(folder, seed), every, peers) for seed in draws], axis=0)]

    def from_model(name: str) -> list[object]:
        build, every, _ = CASES[name]
        return [name, *loaded(build(folder, 0), every)]

    def audited(name: str) -> list[object]:
        build, every, rate = CASES[name]
        figures = [with_audit(build(folder, seed), every, rate, seed) for seed in range(seeds)]
        return [name, f"{rate:.0%}", *np.mean(figures, axis=0)]

    def accuracy(name: str) -> Iterator[list[object]]:
        build, _, audit = CASES[name]
        return ([name, f"{rate:.0%}", *estimated_accuracy(build(folder, 0), rate)] for rate in (0, audit))

    own = ["Error", "Coverage", "Width"]
    print_table(["Text alone", *own, "Error of the last labelled period", *["EMQ", "KDEy"] * peers], map(alone, names))
    print_table(["From a loaded model", *own], map(from_model, names))
    print_table(["With an audit", "Audited", *own, "Error of labels alone", "Their width"], map(audited, names))
    rows = (row for name in names for row in accuracy(name))
    print_table(["Estimated accuracy", "Audited", "Given", *own, "Warnings at the end"], rows)


if __name__ == "__main__":
    main()
