"""Shares, the estimated accuracy and the warnings on real corpora."""

import numpy as np
import pandas as pd
import pytest

from streamadj import Engine, Settings, estimate_shares
from tests.shares.periods import coverage, error, width

pytestmark = pytest.mark.filterwarnings("ignore:The newest label")


def read(folder, name, label, confounder):
    frame = pd.read_parquet(folder / f"{name}.parquet").rename(columns={label: "label", confounder: "z"})
    return frame.filter(["time", "text", "label", "z"]).astype({"label": "string", "z": "string"})


def monthly(tweets, audit, seed=0):
    """The rows of the months from June 2013, in which only an audit has labels, with the column `true`."""
    later = tweets.time >= "2013-06"
    audited = later & (np.random.default_rng(seed).random(len(tweets)) < audit)
    given = tweets.assign(audited=audited)
    given.loc[later & ~audited, ["label", "z"]] = None
    found = estimate_shares(given, "month", confounders="z", audited="audited")
    true = pd.crosstab(tweets.time[later].dt.month, tweets.label[later], normalize="index")
    return found[found.period >= "2013-06"].assign(true=true.stack().to_numpy())


def test_seven_classes_whose_shares_swing_from_one_crisis_to_the_next(data):
    tweets = read(data, "crisis", "type", "source")
    text, audit = monthly(tweets, 0), pd.concat(monthly(tweets, 0.1, seed) for seed in range(4))
    unmoved = text.assign(share=text["class"].map(tweets.label[tweets.time < "2013-06"].value_counts(normalize=True)))
    assert (set(text.basis), set(audit.basis), text["class"].nunique()) == ({"text"}, {"audit"}, 7)
    assert error(audit) < error(text) < 0.75 * error(unmoved)
    assert min(coverage(text), coverage(audit)) >= 0.9
    assert width(audit) < 0.1


def test_a_model_from_before_the_election_claims_nothing_after_it(data):
    speeches = read(data, "lords", "party", "governing")
    engine = Engine(Settings(confounders=("z",)))
    engine.process(speeches[speeches.time.between("2009-10", "2010-05")])
    after = speeches[speeches.time >= "2010-06"][:1500]
    assert np.mean(after.label == np.array(engine.process(after[["time", "text"]]).predictions.labels)) < 0.5
    status = engine.status()
    assert (status.estimated_accuracy, [warning.kind for warning in status.warnings]) == (None, ["inseparable"])
    assert {(share.low, share.high) for share in status.shares.classes.values()} == {(0, 1)}


@pytest.mark.parametrize(
    "corpus",
    [
        ("airline", "sentiment", "airline"),
        ("crisis", "type", "event"),
        ("reddit", "forum", "kind"),
        ("yelp", "sentiment", "city"),
    ],
    ids=lambda corpus: corpus[0],
)
def test_a_shuffled_corpus_is_never_warned_of(data, corpus):
    frame = read(data, *corpus).sample(3000, random_state=0)[["text", "label", "z"]]
    engine = Engine(Settings(confounders=("z",), table_mb=16))
    for first in range(0, len(frame), 100):
        engine.process(frame[first : first + 100])
        assert engine.status().warnings == []
