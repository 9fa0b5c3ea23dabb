"""Vectors and suggestions on their way through the engine."""

import numpy as np
import pyarrow as pa
import pytest

from streamadj.errors import StreamadjError
from tests.engine.streams import accuracy, new_engine, reloaded, replaced, stream, strings, trained
from tests.engine.test_determinism import ROWS, run, untidy


def with_inputs(table, seed=0, length=6, right=0.9):
    """The vector's first number tells the class, in units far from the others'. The source is right so often."""
    rng, is_first = np.random.default_rng(seed), strings(table, "label") == "y0"
    vectors = rng.normal(size=(len(table), length)) * np.geomspace(1e-3, 1e3, length)
    vectors[:, 0] += 3e-3 * is_first
    table = replaced(table, "v", vectors.tolist())
    return replaced(table, "llm", np.where(is_first == (rng.random(len(table)) < right), "y0", "y1"))


@pytest.mark.parametrize("given", [{"vectors": ["v"]}, {"suggestions": ["llm"]}])
@pytest.mark.parametrize("columns", [["text"], []], ids=["beside words", "alone"])
def test_an_input_is_learned(given, columns):
    train, test = (
        with_inputs(stream(500, seed=n, label_fidelity=0), n).select(["label", "v", "llm", *columns]) for n in (0, 1)
    )
    assert accuracy(trained(train, confounders=[], **given).score(test), test) > 0.85


def test_a_late_label_teaches_what_an_inline_one_does():
    table = replaced(with_inputs(stream(200)), "id", np.arange(200).astype(str)).rename_columns({"z:z": "z"})
    late = [
        half for row in table.to_pylist() for half in (row | {"label": None}, {"id": row["id"], "label": row["label"]})
    ]
    first, second = (new_engine(vectors=["v"], suggestions=["llm"]) for _ in range(2))
    assert list(first.process(late).predictions) == list(second.process(table.to_pylist()).predictions)
    assert first.status().sources == second.status().sources


def test_batch_sizes_and_loading_change_nothing():
    table, settings = untidy(3), {"vectors": ["vector"], "suggestions": ["s"], "label_delay": 5}
    rng, is_label = np.random.default_rng(0), table["text"].is_null().to_numpy()
    table = replaced(
        table, "vector", pa.array(rng.normal(size=(ROWS, 5)).tolist(), mask=is_label | (rng.random(ROWS) < 0.2))
    )
    table = replaced(
        table, "s", pa.array(rng.choice(["y1", "Y4", "Y9"], ROWS), mask=is_label | (rng.random(ROWS) < 0.2))
    )
    assert run(new_engine(**settings), table, range(0, ROWS, 83), reloaded) == run(new_engine(**settings), table)


def test_before_any_label_the_prediction_is_the_suggestion():
    engine = new_engine(suggestions=["llm"])
    records = [{"text": "a", "llm": answer} for answer in ("x", "y", {"x": 0.2, "w": 0.8}, "x")]
    before = engine.to_bytes()
    assert engine.score(records).labels.to_pylist() == ["x", "y", "w", "x"]
    assert engine.to_bytes() == before
    assert engine.process(records).predictions.labels.to_pylist() == ["x", "y", "w", "x"]


def test_a_source_s_accuracy_is_reported_and_an_answer_outside_the_classes_is_wrong():
    table = with_inputs(stream(400), right=0.7)
    table = replaced(table, "llm", ["no idea"] * 40 + [None] * 60 + table["llm"].to_pylist()[100:])
    engine = trained(table, suggestions=["llm"], classes=["y0", "y1"])
    (source,), right = engine.status().sources, np.sum(strings(table, "llm") == strings(table, "label"))
    assert (source.n, source.accuracy) == (339, pytest.approx(right / 339))
    assert sorted(engine.classes) == ["y0", "y1"]


def test_a_vector_of_another_length_is_a_bad_row():
    engine, records = new_engine(vectors=["v"]), [{"v": [1, 2], "label": "L"}, {"v": [1, 2, 3]}, {"text": "none"}]
    output = engine.process(records)
    assert output.rejected == [(1, "bad vector: it has 3 numbers, and the model's have 2")]
    assert output.predictions.rows.tolist() == [0, 2]
    with pytest.raises(StreamadjError, match="record 1: bad vector"):
        reloaded(engine).score(records)


def test_waiting_vectors_stay_within_the_cap():
    table = with_inputs(stream(300), length=256).select(["text", "v"])
    waiting = trained(table, vectors=["v"], waiting_mb=0.1).status().waiting
    assert 4 * 256 * waiting.messages < waiting.bytes <= 0.1 * 2**20


def test_messages_that_have_only_a_vector_are_told_apart_by_it():
    counts = trained([{"id": 1, "v": [n % 2, 1]} for n in range(3)], vectors=["v"]).status().counts
    assert (counts.messages, counts.repeats) == (2, 1)


def test_explain_shows_what_each_input_added():
    engine = trained(with_inputs(stream(500)), vectors=["v"], suggestions=["llm"])
    parts = {
        word: plain for word, plain, _ in engine.explain({"text": "y1w1", "v": [4e-3, 0, 0, 0, 0, 0], "llm": "y0"})
    }
    for_y0 = {word: bool(plain[engine.classes.index("y0")] > 0) for word, plain in parts.items()}
    assert for_y0 == {"y1w1": False, "[vector]": True, "[suggestion llm]": True}
    assert [part.word for part in engine.explain("y1w1")] == ["y1w1"]


def test_once_there_are_labels_only_an_answer_that_recurs_becomes_a_class():
    engine = trained(with_inputs(stream(200)).drop_columns("v"), suggestions=["llm"])
    engine.process([{"text": "a", "llm": answer} for n in range(30) for answer in (f"I cannot say {n}", "y2")])
    assert sorted(engine.classes) == ["y0", "y1", "y2"]


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_class_is_spelled_as_its_first_label_has_it(size):
    labels, engine = [None, None, "spam", "SPAM", None], new_engine(suggestions=["llm"])
    records, said = [{"text": "buy", "llm": "Spam", "label": label} for label in labels], []
    for first in range(0, 5, size):
        said += [list(each["proba"]) for each in engine.process(records[first : first + size]).predictions]
        engine = reloaded(engine)
    assert said == 2 * [["Spam"]] + 3 * [["spam"]]


def test_a_source_s_recent_accuracy_shows_a_swap_within_100_labels():
    engine = trained(with_inputs(stream(300), right=1).drop_columns("v"), suggestions=["llm"])
    engine.process(with_inputs(stream(100, seed=1), right=0).drop_columns("v"))
    assert [(source.accuracy, source.recent_accuracy) for source in engine.status().sources] == [(0.75, 0)]


def test_an_answer_that_quotes_its_message_is_not_kept():
    text = "Zed Quill of 4 Elm Street has still not paid"
    engine = trained([{"text": text, "llm": f"I would say that '{text}' is a complaint"}], suggestions=["llm"])
    assert b"Quill" not in engine.to_bytes()


@pytest.mark.parametrize("folds", [False, True])
def test_a_model_with_many_vectors_goes_on_alike_after_a_load(folds):
    table = with_inputs(stream(3000, ties={"z": [[0.8, 0.2], [0.2, 0.8], [0.5, 0.5]]})).drop_columns("llm")
    engine = trained(table[:2500], vectors=["v"])
    if folds:
        engine.rename("y2", "y1")
    copy = reloaded(engine)
    assert list(copy.process(table[2500:]).predictions) == list(engine.process(table[2500:]).predictions)
