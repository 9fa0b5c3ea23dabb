"""The quick way of reading a text, against the plain statement of it that explanations use."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from streamadj.compiled import boxed, entry
from streamadj.engine.explain import features_of
from streamadj.features import bag
from streamadj.features.scanner import LONGEST_RUN
from streamadj.features.texts import utf8
from streamadj.limits import MAX_BAG

READER, BAG = bag.Reader(), bag.Bag()
PIECES = [*"aZ7_ #@.&;\n\0éß中😀\u0301\u00ad\u00a0\ud83d", "&amp;", "&#233;", "&#35;", "vote", "a.b " * 40, "w" * 250]


@entry
def _read(reader, filled, text, pairs):
    bag.read(reader[0], text, bag.Rules(pairs, False))
    bag.fill(filled[0], reader[0])


def bag_of(text, pairs):
    _read(boxed(READER), boxed(BAG), utf8(text), pairs)
    return BAG.hashes[: BAG.count].tolist(), BAG.values[: BAG.count].tolist()


@pytest.mark.filterwarnings("ignore:overflow")
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.booleans())
@example("." * (LONGEST_RUN - 2) + "#tag", True)
@example("." * (LONGEST_RUN - 1) + "#tag", True)
@example("a #café #", True)
def test_a_bag_has_the_features_of_the_tokens(text, pairs):
    expected = {bag.feature_hash(*key): value for key, (_, value) in features_of(text, pairs).items()}
    hashes, values = bag_of(text, pairs)
    assert len(hashes) == len(expected)
    assert dict(zip(hashes, values, strict=True)) == pytest.approx(expected)


def test_features_past_the_limit_are_not_read():
    hashes, values = bag_of(" ".join(map(str, range(MAX_BAG))), pairs=True)
    assert len(set(hashes)) == len(hashes) == MAX_BAG
    assert np.linalg.norm(values) == pytest.approx(1, abs=1e-3)
