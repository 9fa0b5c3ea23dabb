"""States and lanes give the same in compiled code as in Python."""

from typing import Annotated

import numpy as np
import pytest

from streamadj.compiled import Floats, Many, Record, State, Unsaved, copy, entry, resize, restore, saved
from streamadj.compiled.lanes import blocks, exp, find, largest, log, log_ratio, maximum, minimum, spread, sqrt, total


class Pair(Record):
    left: int
    right: float


class Part(State):
    on: bool
    cells: Annotated[Floats, "f4", 2, "outcomes"]


class Whole(State):
    count: int
    sum: float
    room: Unsaved[float]
    pairs: Annotated[Many[Pair], "pairs"]
    first: Annotated[Part, {"outcomes": "classes"}]
    parts: Annotated[list[Part], "parts"]


def compute(whole):
    row, sums = 1, spread(0)
    for k in blocks(whole.count):
        x = whole.first.cells[0, k]
        whole.first.cells[row, k] = (k < whole.count) * (exp(x - 3) + log(x + 1) / sqrt(x + 2)) + (k == 4)
        sums += minimum(maximum(2 * x, 1), 30) * (k + 1 < whole.count)
    whole.sum = total(sums) + largest(sums)
    for index in range(len(whole.parts)):
        whole.parts[index].on = not whole.parts[index].on
        whole.parts[index].cells[1, 2] += index
    whole.pairs[1].right = whole.sum


compiled = entry(compute)


@pytest.fixture
def whole():
    state = Whole(classes=16, outcomes=8, parts=2, pairs=3)
    state.count, state.first.cells[0, :11] = 11, np.linspace(0, 20, 11)
    return state


def test_compiled_code_agrees_with_python(whole):
    whole.parts = [*whole.parts[:1], Part(outcomes=3), Part(outcomes=4)]
    twin = copy(whole)
    compiled(whole)
    compute(twin)
    assert whole.sum == whole.pairs[1].right == 207
    assert [(part.on, part.cells[1, 2]) for part in whole.parts] == [(True, 0), (True, 1), (True, 2)]
    assert whole.first.cells == pytest.approx(twin.first.cells, rel=1e-5)


def test_resizing_follows_renamed_sizes_and_keeps_the_numbers(whole):
    resize(whole, classes=24)
    assert (whole.first.cells.shape, whole.parts[0].cells.shape, whole.first.cells[0, 10]) == ((2, 24), (2, 8), 20)


def test_what_is_saved_is_restored_into_a_larger_state(whole):
    whole.room, whole.parts[1].on = 2.0, True
    larger = Whole(classes=24, outcomes=8, parts=2, pairs=3)
    restore(larger, saved(whole))
    assert (larger.count, larger.room, larger.parts[1].on, larger.first.cells[0, 10]) == (11, 0, True, 20)
    with pytest.raises(ValueError, match="could not broadcast"):
        restore(whole, saved(larger))
    with pytest.raises(ValueError, match="not finite"):
        restore(whole, {"sum": np.array(np.nan)})


@entry
def _log_ratios(left, right, out):
    for k in blocks(len(out)):
        out[k] = log_ratio(left[k], right[k])


def test_the_quick_logarithm_is_within_its_bound_and_the_same_in_python():
    left, right = np.exp(np.random.default_rng(0).uniform(-2, 16, (2, 4096))).astype(np.float32)
    _log_ratios(left, right, found := np.zeros(4096, np.float32))
    assert found.tolist() == log_ratio(left, right).tolist()
    assert found == pytest.approx(np.log(left / right), abs=0.06)


@entry
def _find(keys, at, key):
    return find(keys, at, key)


@pytest.mark.parametrize(("at", "key", "place"), [(0, 2**32 - 1, 3), (0, 9, 8), (8, 9, 8), (8, 1, 10)])
def test_a_block_is_searched_for_a_key_or_a_free_place(at, key, place):
    keys = np.array([1, 2, 3, 2**32 - 1, 5, 6, 7, 8, 9, 10, *6 * [0]], np.uint32)
    assert _find(keys, at, key) == find(keys, at, key) == place
