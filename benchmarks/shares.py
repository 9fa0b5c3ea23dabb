"""Class shares by period against the truth, beside QuaPy's quantifiers and labels alone."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from measuring import print_table
from streams import corpus, folder_argument

from streamadj import Engine, Settings, estimate_shares

DAY = 500
"""Messages, in a stream that is drawn."""
MOVES = [(0.5, 0.8), (0.3, 0.8), (0.7, 0.8), (0.7, 0.0), (0.3, 0.0), (0.5, -0.8), (0.2, -0.8), (0.8, -0.8)]
"""For each day after the labelled start: a class's share, and 2·p(z = y) − 1."""
HELD_OUT = 3000
"""KDEy's time grows with the labels that it fits its densities to."""
CUTS = [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
"""In a natural stream, the labels stop at the start of the period that has each of these quantiles of the times."""


def table(folder: Path, name: str, label: str, confounder: str) -> pd.DataFrame:
    frame = corpus(folder, name).to_pandas()
    kept = frame.filter(["time", "text", "author"])
    return kept.assign(label=frame[label].astype(str), z=frame[confounder].astype(str))


def moving(pool: pd.DataFrame, every: str) -> Iterator[pd.DataFrame]:
    """Eight labelled days with r = 0.8, then eight in which the shares and r move. No author has bursts."""
    share, tie = np.repeat([(0.5, 0.8)] * len(MOVES) + MOVES, DAY, axis=0).T
    cells, rows = 2 * (pool.label == pool.label.max()) + (pool.z == pool.z.min()), np.empty(len(share), int)
    time = pd.date_range("2020-01-01", periods=len(rows), freq=pd.Timedelta(days=1) / DAY, tz="UTC")
    for random in map(np.random.default_rng, range(3)):
        y = random.random(len(share)) < share
        drawn = 2 * y + (y ^ (random.random(len(y)) > (1 + tie) / 2))
        for cell in range(4):
            rows[drawn == cell] = random.choice(np.flatnonzero(cells == cell), np.sum(drawn == cell), replace=False)
        yield pool.iloc[rows].filter(["text", "label", "z"]).assign(time=time, scored=np.arange(len(y)) >= len(y) / 2)


def natural(frame: pd.DataFrame, every: str, since: str = "1970") -> Iterator[pd.DataFrame]:
    """As it was written, once for each of the CUTS that leaves a day's worth of labels."""
    periods = periods_of(frame := frame[frame.time >= since], every)
    cuts = periods.quantile(CUTS, interpolation="higher").unique()
    return (frame.assign(scored=periods >= cut) for cut in cuts if np.sum(periods < cut) >= DAY)


CASES = {
    "imdb-moving": (("imdb", "sentiment", "horror"), moving, "day", 0.1),
    "congress-moving": (("congress", "party", "gender"), moving, "day", 0.1),
    "congress": (("congress", "party", "healthcare"), natural, "month", 0.01),
    "lords": (("lords", "party", "governing"), partial(natural, since="2009"), "quarter", 0.05),
    "crisis": (("crisis", "type", "source"), natural, "month", 0.1),
    "airline": (("airline", "sentiment", "airline"), natural, "day", 0.05),
    "spam": (("spam", "kind", "mailing_list"), natural, "month", 0.1),
    "reddit": (("reddit", "forum", "kind"), partial(natural, since="2012"), "month", 0.1),
}
"""Each corpus with its label and confounder, its streams, its period, and the share that an audit labels."""


def periods_of(frame: pd.DataFrame, every: str) -> pd.Series:
    return frame.time.dt.tz_localize(None).dt.to_period(every[0].upper()).dt.start_time


def truth_of(frame: pd.DataFrame, every: str) -> pd.DataFrame:
    """The shares of the scored periods that have 100 messages or more."""
    counts = pd.crosstab(periods_of(frame[frame.scored], every), frame.label[frame.scored])
    counts = counts[counts.sum(axis=1) >= 100].reindex(columns=sorted(set(frame.label)), fill_value=0)
    return counts.div(counts.sum(axis=1), axis=0)


def judged(shares: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """For each period: the mean error, and the intervals' coverage and width, over the classes that have a share."""
    found = shares.assign(period=shares.period.dt.tz_localize(None)).pivot(index="period", columns="class")
    share, low, high = (found[name].reindex_like(truth).astype(float) for name in ("share", "low", "high"))
    figures = {"Error": abs(share - truth), "Coverage": 1.0 * (low <= truth) * (truth <= high), "Width": high - low}
    return pd.DataFrame({name: figure.where(share.notna()).mean(axis=1) for name, figure in figures.items()})


def given(frame: pd.DataFrame, rate: float) -> pd.DataFrame:
    """The stream with labels at its start, and after that only on a random sample, which differs with the cut."""
    audited = frame.scored & (np.random.default_rng(frame.scored.sum()).random(len(frame)) < rate)
    shown = ~frame.scored | audited
    return frame.assign(label=frame.label.where(shown), z=frame.z.where(shown), audited=audited)


def quapy_errors(frame: pd.DataFrame, every: str) -> Iterator[tuple[str, pd.Series]]:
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
        errors = pd.DataFrame(found, truth.index, classes).reindex_like(truth).fillna(0) - truth
        yield type(quantifier).__name__, errors.abs().mean(axis=1)


def text_alone(frame: pd.DataFrame, every: str, rate: float, peers: bool) -> pd.DataFrame:
    found = judged(estimate_shares(given(frame, 0), every, confounders="z"), truth_of(frame, every))
    return found.assign(**dict(quapy_errors(frame, every) if peers else ()))


def loaded(frame: pd.DataFrame, every: str, rate: float) -> pd.DataFrame:
    """From a model that has replayed the labelled start."""
    engine = Engine(Settings(confounders=("z",)))
    engine.process(frame[~frame.scored])
    return judged(estimate_shares(given(frame, 0)[frame.scored], every, model=engine), truth_of(frame, every))


def with_audit(frame: pd.DataFrame, every: str, rate: float) -> pd.DataFrame:
    stream = given(frame, rate)
    truth, sample = truth_of(frame, every), stream[stream.audited]
    alone = pd.crosstab(periods_of(sample, every), sample.label, normalize="index").reindex_like(truth).fillna(0)
    found = judged(estimate_shares(stream, every, confounders="z", audited="audited"), truth)
    return found.assign(**{"Error of labels alone": abs(alone - truth).mean(axis=1)})


@click.command(help=__doc__)
@folder_argument
@click.option("--case", "names", type=click.Choice(list(CASES)), multiple=True, default=list(CASES), help="Repeatable.")
@click.option("--peers/--no-peers", default=True, help="Run QuaPy, which takes some minutes.  [default: peers]")
def main(folder: Path, names: list[str], peers: bool) -> None:
    warnings.simplefilter("ignore")
    ways = {"Text alone": partial(text_alone, peers=peers), "From a loaded model": loaded, "With an audit": with_audit}
    for title, way in ways.items():
        rows = []
        for name in names:
            columns, streams, every, rate = CASES[name]
            runs = [way(frame, every, rate) for frame in streams(table(folder, *columns), every)]
            found = pd.concat(runs)
            rows.append([name, len(runs), len(found), found.Error.count(), *found.dropna().mean()])
        print_table([title, "Runs", "Periods", "With a share", *found], rows)


if __name__ == "__main__":
    main()
