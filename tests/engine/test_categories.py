"""Classes and confounders' values: their spellings, their limits, and the pair that r is of."""

import numpy as np
import pyarrow as pa
import pytest

from streamadj.errors import StreamadjError
from streamadj.limits import MAX_CLASSES, MAX_CONFOUNDERS, MAX_VALUES
from tests.engine.streams import accuracy, new_engine, of_kind, reloaded, replaced, stream, strings, trained


def spelled(spellings):
    return pa.table({"text": ["words"] * len(spellings), "label": spellings, "z:z": spellings})


@pytest.mark.parametrize(
    "spellings",
    [["R", "r", " R", "R\u00a0"], ["1", "1.0", "1.00"], ["TRUE", "true"], ["Québec", "Que\u0301bec"], ["NA"], ["None"]],
)
def test_spellings_are_one_category_shown_as_first_spelled(spellings):
    status = trained(spelled(spellings)).status()
    assert status.classes == spellings[:1]
    assert status.confounders[0].shares == {spellings[0]: 1}


def test_different_categories_stay_apart():
    spellings = ["1", "10", "1.5", "1.05", "100", "-1", "e", "é"]
    assert trained(spelled(spellings)).classes == spellings


def test_python_values_are_spelled_as_in_files():
    records = [{"text": "a", "label": label, "z": z} for label, z in [(1, True), (1.0, "TRUE"), ("1", float("nan"))]]
    status = trained(records).status()
    assert (status.classes, status.counts.learned, len(status.confounders[0].shares)) == (["1"], 3, 1)


def test_a_prediction_lists_only_the_classes_known_by_then():
    predictions = list(new_engine().process(spelled(["b", "a", "c", "a"])).predictions)
    assert [list(prediction["proba"]) for prediction in predictions] == [[], ["b"], ["b", "a"], ["b", "a", "c"]]
    assert [prediction["label"] for prediction in predictions[:2]] == [None, "b"]


@pytest.mark.parametrize(("name", "limit"), [("label", MAX_CLASSES), ("z:z", MAX_VALUES)])
def test_a_row_past_a_limit_is_rejected_and_the_rest_go_on(name, limit):
    engine = new_engine()
    output = engine.process(replaced(stream(limit + 3), name, [*map(str, range(limit + 2)), "0"]))
    assert [row for row, _ in output.rejected] == [limit, limit + 1]
    assert f"more than {limit}" in output.rejected[0][1]
    assert output.predictions.rows.tolist() == [*range(limit), limit + 2]
    assert reloaded(engine).status().counts.learned == limit + 1


def test_a_pause_uses_up_no_classes():
    engine = new_engine()
    assert engine.process(replaced(stream(100), "label", np.arange(100).astype(str)), learn=False).rejected == []
    assert engine.process(stream(100)).rejected == []


def test_every_limit_at_once_fits_the_smallest_table():
    names, rows = [f"c{m}" for m in range(MAX_CONFOUNDERS)], np.arange(MAX_VALUES + 20)
    table = replaced(stream(len(rows)), "label", (rows % MAX_CLASSES).astype(str))
    for name in names:
        table = replaced(table, f"z:{name}", (rows % MAX_VALUES).astype(str))
    engine = new_engine(confounders=names, table_mb=0.125)
    output = engine.process(table)
    assert output.rejected == []
    assert output.predictions.proba[1:].sum(axis=1) == pytest.approx(1)
    assert list(reloaded(engine).score(table[:3])) == list(engine.score(table[:3]))


def test_what_was_learned_survives_the_merging_of_rows():
    engine, test = trained(stream(2000), table_mb=8), stream(1000, seed=1)
    before, halves = accuracy(engine.score(test), test, plain=True), engine._model.learner.table.halves
    blocks = halves["row_blocks"].copy()
    engine.process(replaced(stream(40, seed=2), "label", np.arange(40).astype(str)))
    engine.process(stream(100, seed=3))
    assert (halves["row_blocks"] >= 8 * blocks).all()
    assert accuracy(engine.score(test), test, plain=True) > before - 0.03 > 0.7


@pytest.mark.parametrize("first", range(4))
@pytest.mark.parametrize("sign", [1, -1])
def test_r_is_of_the_last_class_and_value_whichever_came_first(first, sign):
    opening = [{"text": "", "label": f"y{first % 2}", "z": f"v{first // 2}"}]
    engine = trained(opening)
    engine.process(stream(2000, 0.5 + 0.4 * sign))
    confounder = engine.status().confounders[0]
    assert confounder.r_of == ("y1", "v1")
    assert (confounder.r_labels, confounder.r_text) == pytest.approx((0.8 * sign, 0.8 * sign), abs=0.12)
    shift = of_kind(engine.process(stream(1000, 0.5 - 0.4 * sign, 1)).events, "shift")[0]
    assert shift["r_of"] == ["y1", "v1"]
    assert sign * shift["r_before"] > 0.7
    assert sign * shift["r_after"] < 0.3


def test_a_keyword_confounder_is_a_column_made_from_the_text():
    table, keywords = stream(600, 0.8), [f"z1w{word}" for word in range(5)]
    found = [str(bool(set(keywords) & set(text.split()))).lower() for text in strings(table, "text")]
    by_keywords, by_column = new_engine(confounders=[], keywords={"z": keywords}), new_engine()
    expected = by_column.process(replaced(table, "z:z", found))
    assert list(by_keywords.process(table).predictions) == list(expected.predictions)
    assert by_keywords.status().confounders == by_column.status().confounders


def test_a_late_label_keeps_its_message_s_keyword_confounder():
    engine = trained([{"id": 1, "text": "#ACA"}, {"id": 1, "label": "L"}], confounders=[], keywords={"care": ["aca"]})
    assert engine.status().confounders[0].shares == {"true": 1}


def test_a_confounder_s_column_without_its_prefix_is_refused():
    with pytest.raises(StreamadjError, match="'z:z'"):
        new_engine().process(pa.table({"text": ["a"], "z": ["b"]}))
