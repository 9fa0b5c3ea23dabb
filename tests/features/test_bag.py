"""The quick way of reading a text, against the plain statement of it that explanations use."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from streamadj.engine.explain import features_of
from streamadj.features import bag, bags
from streamadj.features.scanner import LONGEST_RUN
from streamadj.features.texts import Texts, utf8
from streamadj.limits import MAX_BAG

PIECES = [
    *"aZ7_ #@.&;\n\0éß中😀\u0301\u00ad\u00a0\ud83d",
    "&amp;",
    "&#233;",
    "&#35;",
    "vote",
    "한국어",
    "a.b " * 40,
    "w" * 250,
]


def bag_of(text, pairs):
    [(_, found)] = bags.read(Texts(data := utf8(text), np.array([0, len(data)])), bag.Rules(pairs, False, True))
    return found.hashes[: found.offsets[1]].tolist(), found.values[: found.offsets[1]].tolist()


@pytest.mark.filterwarnings("ignore:overflow")
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.booleans())
@example("." * (LONGEST_RUN - 2) + "#tag", True)
@example("." * (LONGEST_RUN - 1) + "#tag", True)
@example("a #café #", True)
def test_a_bag_has_the_features_of_the_tokens(text, pairs):
    expected = {
        bag.feature_hash(*key): value for key, (_, value) in features_of(text, bag.Rules(pairs, False, True)).items()
    }
    hashes, values = bag_of(text, pairs)
    assert len(hashes) == len(expected)
    assert dict(zip(hashes, values, strict=True)) == pytest.approx(expected)


def test_features_past_the_limit_are_not_read():
    hashes, values = bag_of(" ".join(map(str, range(MAX_BAG))), pairs=True)
    assert len(set(hashes)) == len(hashes) == MAX_BAG
    assert np.linalg.norm(values) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("one", "other"), [("Government", "governing"), ("выборами", "выборах"), ("영화는", "영화를")])
def test_forms_of_a_word_share_their_prefix(one, other):
    assert len(set(bag_of(one, pairs=True)[0]) & set(bag_of(other, pairs=True)[0])) == 1


def test_the_set_of_hashes_starts_again_when_its_stamps_run_out():
    reader, expected = bags.READERS.reader, bag_of("one two one", True)
    for _ in range(2):
        reader["stamp"][0] = bag._LAST_STAMP
        assert bag_of("one two one", True) == expected
