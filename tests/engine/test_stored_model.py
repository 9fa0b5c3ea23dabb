"""What belongs to the model file's format: the stored models, and the hashes."""

import gzip
import json

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from streamadj.classifier import numeric
from streamadj.engine import Engine
from streamadj.engine.encoding import hashes
from streamadj.features.bag import feature_hash
from streamadj.features.texts import tokens, utf8
from streamadj.features.tokens import identity
from streamadj.records.batch import TIME
from streamadj.store import container, migrations
from tests.engine.stored_model import AFTER, FOLDER, SEQUEL, of_tenants
from tests.engine.streams import accuracy, replaced, stream

PATHS = sorted(FOLDER.glob("format-*.sadj"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_stored_model_opens_whole(path):
    stored = migrations.upgraded(container.unpack(path.read_bytes(), path.name)).arrays
    again = container.unpack(Engine.load(path).to_bytes(), path.name).arrays
    for name, array in stored.items():  # A file leaves out the zeros at the end of each axis.
        kept = again.get(name, np.zeros(0))
        np.testing.assert_equal(kept[kept != 0], array[array != 0], name)


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_stored_model_predicts_and_goes_on_as_recorded(path):
    engine, recorded = Engine.load(path), json.loads(path.with_suffix(".json").read_bytes())
    assert engine.classes == recorded["classes"]
    proba = engine.score([{"text": text} for text in recorded["texts"]]).proba
    assert proba == pytest.approx(
        np.array(recorded["proba"]), abs=0.02 if path.stem == f"format-{container.VERSION}" else 0.15
    )
    ids = engine.process(SEQUEL).predictions.ids.to_pylist()
    assert [name.rpartition("-")[2] for name in ids] == [name.rpartition("-")[2] for name in recorded["ids"]]
    counts = msgspec.structs.asdict(engine.status().counts) | {"duplicates": 0}
    assert counts.items() >= recorded["counts"].items()


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_stored_model_is_as_accurate_as_in_the_first_release_and_goes_on_learning(path):
    engine, same_words = Engine.load(path), stream(2000, seed=5, ties={"z": AFTER})
    assert accuracy(engine.score(same_words), same_words) >= 0.758
    new_words = replaced(stream(3000, seed=6, ties={"z": AFTER}, language="new"), "id", [f"n{k}" for k in range(3000)])
    new_words = replaced(new_words, "time", pa.array(np.arange(4000, 7000) * 10**6, TIME))
    assert accuracy(engine.process(new_words).predictions, new_words, last=2000) >= 0.734


@pytest.mark.parametrize(("strategy", "then"), [("backdoor", 0.7695), ("plain", 0.6885)])
def test_the_other_strategies_of_the_first_release_keep_their_accuracy(strategy, then):
    """Release 0.1 learned stream(1000, 0.9), for `backdoor` with a λ of 2."""
    engine = Engine.from_bytes(gzip.decompress((FOLDER / f"release-0.1-{strategy}.sadj.gz").read_bytes()))
    test = stream(2000, 0.5, 1)
    assert (engine.settings.strategy, engine.settings.tunes_by_f1) == (strategy, strategy == "backdoor")
    assert accuracy(engine.score(test), test) > then - 0.005
    engine.process(stream(1000, 0.5, 2))
    assert accuracy(engine.score(test), test) > then + 0.03


@pytest.mark.parametrize("path", sorted(FOLDER.glob("tenants-*.sadj.gz")), ids=lambda path: path.name)
def test_stored_tenants_keep_their_inputs_names_and_waiting_messages(path):
    engine, test = (
        Engine.from_bytes(gzip.decompress(path.read_bytes())),
        of_tenants(stream(400, seed=1, label_fidelity=0)),
    )
    for first, name in enumerate(["y0", "first"]):  # South has the even rows.
        own = test.take(np.arange(first, 400, 2))
        truth = replaced(own, "label", [label.replace("y0", name) for label in own["label"].to_pylist()])
        assert accuracy(engine.score(own.drop_columns("llm")), truth) > 0.85
        assert accuracy(engine.score(own.drop_columns("v")), truth) > 0.8
    engine.process([{"id": "399", "shop": "north", "label": "y0"}])
    status = engine.status("north")
    assert (status.counts.learned, status.waiting.messages, sorted(status.classes)) == (196, 4, ["first", "y1"])


def test_the_hashes_of_numeric_features_never_change():
    assert [numeric.feature_hash(name) for name in ("age", 7, "é")] == [3807611515, 270666299, 2504344771]


@pytest.mark.filterwarnings("ignore:overflow")
def test_the_hashes_never_change():
    vote, hashtag, *others = (identity(token) for token in tokens(utf8("Vote #vote café 😀 中 𠀀")))
    expected = [27005471, 1979161047, 3082508515, 2151182161, 1377136191, 2121475413]
    assert [feature_hash(0, token) for token in (vote, hashtag, *others)] == expected
    assert feature_hash(vote, hashtag) == 4088174727
    assert (
        hashes(pa.array(["a", "1234567890123456789", "1234567890123456789"])).tolist()[1:] == [1401958169687002561] * 2
    )
