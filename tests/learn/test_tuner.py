"""The score by which v is chosen, against worked cases."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from streamadj.learn.retuning import FOLLOW_UP
from streamadj.learn.strength import FIRST_V
from streamadj.learn.tuner import f1_by_bias, robust_scores
from tests.engine.streams import of_kind, stream, trained

LABELS = np.full((2, 2), 100.0)
HITS = np.stack([[[95.0, 60.0], [50.0, 100.0]], [[75.0, 75.0], [75.0, 75.0]]], axis=-1)
"""Of a head that leans on z, and of one that does not."""
MISTAKES = np.zeros((2, 2, 2))
OBSERVED = np.array([[90.0, 10.0], [10.0, 90.0]])


def test_reweighted_cells_give_the_f1_of_a_test_set_with_each_bias():
    for bias, f1 in zip(np.arange(1, 10) / 10, f1_by_bias(LABELS, HITS, MISTAKES, OBSERVED)[0], strict=True):
        cells = np.array([[bias, 1 - bias], [1 - bias, bias]])
        right, wrong = (cells * HITS[..., 0]).sum(axis=0), (cells * (LABELS - HITS[..., 0])).sum(axis=0)
        assert f1 == pytest.approx(
            f1_score([0, 1, 0, 1], [0, 1, 1, 0], sample_weight=[*right, *wrong], average="macro")
        )


def test_the_tradeoff_sets_the_mean_against_the_deviation():
    f1 = f1_by_bias(LABELS, HITS, MISTAKES, OBSERVED)
    assert robust_scores(f1, 1) == pytest.approx([0.7625 - 0.425 * np.sqrt(1 / 15), 0.75], abs=1e-3)
    assert robust_scores(f1, 100).argmax() == 0


@pytest.mark.parametrize("filled", [[[1, 0], [0, 1]], [[1, 1], [0, 1]], [[0, 0], [0, 0]]])
def test_nothing_is_scored_while_a_cell_is_empty(filled):
    assert f1_by_bias(LABELS * filled, HITS * np.array(filled)[..., None], MISTAKES, OBSERVED) is None


@pytest.mark.parametrize("strategy", ["backdoor", "track"])
def test_v_is_retuned_on_a_shift_and_once_more_after_it(strategy):
    engine = trained(stream(3000, 0.9), strategy=strategy, candidates=[0.01, FIRST_V], tuning="f1")
    assert (engine.status().counts.retunes, engine.status().confounders[0].v) == (0, FIRST_V)
    events = engine.process(stream(2500, 0.1, 1)).events
    [shift], retunes = of_kind(events, "shift"), of_kind(events, "retune")
    assert [retune["messages"] - shift["messages"] for retune in retunes] == [0, FOLLOW_UP]
    assert retunes[0]["scores"][f"{FIRST_V:g}"] > retunes[0]["scores"]["0.01"]


@pytest.mark.parametrize("settings", [{"v": 3}, {"strategy": "plain"}])
def test_a_shift_is_told_even_where_there_is_no_v_to_choose(settings):
    events = trained(stream(2000, 0.9), **settings).process(stream(500, 0.1, 1)).events
    assert of_kind(events, "shift", source="labels")
    assert of_kind(events, "retune") == []
