"""The quick way for a few records agrees with the general one, wherever it applies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamadj.records.columns import Columns
from streamadj.records.parse import parse_dicts
from streamadj.records.plain import FEW, plain_batch

COLUMNS = Columns(confounders=("side",), audited="audited")
NAMES = [
    None,
    "a",
    "R b",
    "é",
    7,
    -1,
    10**30,
    True,
    "at://did.x/1",
    "7.0",
    "1.5e+17",
    "1e+17",
    " a",
    "a\u00a0",
    "",
    2.0,
]
TIMES = [
    "2024-01-08",
    "2024-02-30",
    "2024-01-08T23:59:60",
    "2024-01-08T24:00:00",
    "2024-01-08T01:02:03.25Z",
    1700000000,
]
TIMES += ["2024-01-08T01:02:03-05:30", "1969-12-31T23:59:59.999999", "0001-01-01", "2024-01-08Z", "01/02/2024"]
ODD = {
    "id": NAMES,
    "label": NAMES,
    "side": [*NAMES, ["a"], "x" * 2000],
    "author": [*NAMES, {"name": "a"}],
    "time": TIMES,
    "text": [None, "", " words ", "\ud83d", 5, float("nan")],
    "audited": [True, False, None, "yes"],
    "Label": ["a"],
    "other": [{"a": 1}],
}
CHANGES = [{name: value} for name, values in ODD.items() for value in values]


def assert_agrees(rows):
    quick = plain_batch(rows, COLUMNS)
    if quick is not None:
        general = parse_dicts(rows + [{"text": ""}] * FEW, COLUMNS)
        assert (general.bad, general.batch[: len(rows)]) == ([], quick)
    return quick is not None


def test_each_odd_value():
    applies = [assert_agrees([{"text": "words"} | change]) for change in CHANGES]
    assert 30 < sum(applies) < len(CHANGES) - 30


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(CHANGES), max_size=3), min_size=1, max_size=3))
def test_mixtures(changes):
    assert_agrees([{"text": "a"} | {k: v for change in row for k, v in change.items()} for row in changes])


@pytest.mark.parametrize("more", [{"keep": ("a",)}, {"missing": "NA"}, {"text": ("text", "b")}, {"id": "a.b"}])
def test_columns_that_ask_for_more_go_the_general_way(more):
    assert plain_batch([{"text": "words"}], Columns(**more)) is None
