"""Records that are sent again, and labels that are corrected."""

import numpy as np
import pyarrow as pa
import pytest

from streamadj.engine.loop.settled import REMEMBERED
from tests.engine.streams import new_engine, reloaded, replaced, stream, trained
from tests.engine.test_late_labels import counts, label, message

WRONG = {"label": "wrong"}


@pytest.mark.parametrize("selection", ["off", "general"])
@pytest.mark.parametrize("delay", [0, 5])
def test_a_stream_that_is_sent_twice_teaches_once(selection, delay):
    table = replaced(replaced(stream(400), "id", np.arange(400).astype(str)), "time", np.arange(400) * 10**6)
    settings = {"skip_repeats": True, "selection": selection, "label_delay": delay}
    once, twice = trained(table, **settings), reloaded(trained(table, **settings))
    assert len(twice.process(table).predictions) == 0
    assert counts(twice) == counts(once) | {"repeats": 400, "skipped_repeats": 400, "repeated_labels": 400}
    assert list(twice.score(table)) == list(once.score(table))


def test_without_the_setting_a_repeat_is_counted_and_learned_again():
    assert counts(trained([message("a", label="L")] * 2)) == {"messages": 2, "learned": 2, "repeats": 1}


@pytest.mark.parametrize("before", [[message("a")], [message("a"), message("b", 11)]], ids=["waiting", "expired"])
def test_a_repeat_that_brings_the_first_label_is_learned(before):
    engine = trained([*before, message("a", 11, label="L")], skip_repeats=True, horizon=10)
    assert (counts(engine)["learned"], counts(engine)["repeats"]) == (1, 1)


def test_skipping_keeps_predictions_with_their_rows_and_running_ids_apart():
    records = [{"id": 3, "text": "a"}, {"id": 3, "text": "a"}, {"text": "b"}, {"text": "c"}]
    whole, stepped = new_engine(skip_repeats=True).process(records).predictions, new_engine(skip_repeats=True)
    assert (whole.rows.tolist(), whole.ids.to_pylist(), len(whole.proba)) == ([0, 2, 3], ["3", "3", "4"], 3)
    assert [row for record in records for row in stepped.process([record]).predictions] == list(whole)


CORRECTIONS = {
    "held back": ([message("a", **WRONG), label("a"), message("b", 6)], {"label_delay": 5}, ["L"]),
    "early": ([label("a", **WRONG), label("a"), message("a")], {}, ["L"]),
    "early, by the message": ([label("a", **WRONG), message("a", label="L")], {}, ["L"]),
    "with the text": ([message("a", **WRONG), message("a", label="L")], {}, ["wrong", "L"]),
    "text kept for selection": ([message("a", **WRONG), label("a")], {"selection": "general"}, ["wrong", "L"]),
    "text gone": ([message("a", **WRONG), label("a")], {}, ["wrong"]),
}


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(("records", "settings", "learned"), CORRECTIONS.values(), ids=CORRECTIONS)
def test_a_correction_is_counted_apart_and_learned_where_the_text_is(records, settings, learned, skip):
    engine = reloaded(trained(records[:1], skip_repeats=skip, **settings))
    engine.process(records[1:])
    found = engine.status().counts
    assert engine.classes == learned
    assert (found.corrections, found.repeats, found.repeated_labels) == (1, 0, 0)
    assert found.unlearned_corrections == ("L" not in learned)


def test_ids_are_remembered_for_the_stated_window_and_none_by_mistake():
    table = pa.table({"id": np.arange(REMEMBERED), "text": pa.repeat("", REMEMBERED)})
    engine = trained(table, confounders=[], horizon=0, skip_repeats=True, window=10**6)
    assert engine.status().counts.repeats == 0
    assert len(engine.process(table).predictions) == 0
