"""Labels as people give them: in runs, misspelt, for many classes, and with no confounder named."""

import numpy as np
import pyarrow as pa
import pytest

from tests.engine.streams import (
    accuracy,
    new_engine,
    of_kind,
    replaced,
    shuffled_labels,
    stream,
    strings,
    trained,
    unlabelled,
)


def messages(n, seed=0, classes=3, **how):
    return stream(n, seed=seed, ties={"z": np.full((classes, 2), 0.5)}, **how).drop_columns("z:z")


def of_class(records, name):
    return records.filter(strings(records, "label") == name)


def swapped(records):
    return replaced(records, "label", np.where(strings(records, "label") == "y0", "y1", "y0"))


RUNS = {
    "one class": of_class(messages(600, 2), "y0"),
    "typos": replaced(of_class(messages(300, 2), "y0")[:40], "label", ["y0x"] * 40),
    "junk": replaced(messages(60, 2), "label", [f"case-{n}" for n in range(60)]),
}


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_a_last_run_of_labels_hardly_changes_what_is_predicted(run):
    engine, test = trained(messages(4000), confounders=[]), messages(2000, 1)
    before = accuracy(engine.score(test), test)
    engine.process(run)
    assert accuracy(engine.score(test), test) > before - 0.03
    assert accuracy(engine.process(unlabelled(test)).predictions, test) > before - 0.03


@pytest.mark.parametrize("count", [20, 50, 200])
def test_a_new_class_with_no_words_of_its_own_does_not_take_the_stream(count):
    how = {"label_fidelity": 0.7}
    engine, test, last = trained(messages(4000, **how), confounders=[]), messages(2000, 1, **how), messages(count, 2)
    before = accuracy(engine.score(test), test)
    engine.process(replaced(last, "label", np.where(np.arange(count) % 3 == 0, "unsure", strings(last, "label"))))
    assert accuracy(engine.process(unlabelled(test)).predictions, test) > before - 0.05


def test_a_batch_that_outnumbers_a_small_sample_leaves_the_prior_to_the_sample():
    engine = trained(messages(150), confounders=[])
    engine.process(of_class(messages(900, 2), "y0"))
    assert engine.score_text("")["y0"] == pytest.approx(1 / 3, abs=0.12)


@pytest.mark.parametrize("label", ["y0", "y1"])
def test_labels_of_one_class_that_were_found_by_one_value_do_not_mislead_the_tracking(label):
    engine, test, found = trained(stream(3000)), stream(2000, seed=1), of_class(stream(1000, seed=2), label)
    engine.process(found.filter(strings(found, "z:z") == "v0")[:100])
    predictions = engine.process(unlabelled(test)).predictions
    assert accuracy(predictions, test) > accuracy(predictions, test, plain=True) - 0.015


@pytest.mark.parametrize("label", ["y0", "y1"])
def test_the_bias_from_a_long_last_run_is_not_taken_for_a_shift(label):
    engine, test = trained(messages(300, classes=2), confounders=[]), messages(2000, 1, 2)
    engine.process(of_class(messages(3000, 2, 2), label))
    predictions = engine.process(unlabelled(test)).predictions
    assert accuracy(predictions, test) > accuracy(predictions, test, plain=True) - 0.01


def mistakes(engine, records):
    return records.filter(np.array(engine.score(records).labels.to_pylist()) != strings(records, "label"))


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("count", [40, 200])
def test_corrections_do_not_turn_the_model_round(classes, count):
    engine, test = trained(messages(2000, classes=classes), confounders=[]), messages(2000, 1, classes)
    before = accuracy(engine.score(test), test)
    output = engine.process(mistakes(engine, messages(3000, 2, classes))[:count])
    assert accuracy(engine.score(test), test) > before - 0.03
    assert not of_kind(output.events, "drift")
    assert [warning.kind for warning in engine.status().warnings] == ["doubted_labels"]
    engine.process(messages(200, 3, classes))
    assert accuracy(engine.score(test), test) > before - 0.03
    assert engine.status().warnings == []


def test_nor_does_a_run_of_them_that_is_long_enough_to_be_learned():
    how = {"label_fidelity": 0.3}
    engine, test = trained(messages(500, **how), confounders=[]), messages(2000, 1, **how)
    before = accuracy(engine.score(test), test)
    engine.process(mistakes(engine, messages(8000, 2, **how))[:1500])
    assert accuracy(engine.score(test), test) > before - 0.03


@pytest.mark.parametrize("classes", [2, 30])
def test_nor_do_labels_of_the_wrong_messages(classes):
    how = {"classes": classes, "label_fidelity": 0.8}
    engine, test = trained(messages(3000, **how), confounders=[], table_mb=8), messages(2000, 1, **how)
    before = accuracy(engine.score(test), test)
    engine.process(shuffled_labels(messages(40, 2, **how)))
    assert accuracy(engine.score(test), test) > before - 0.03


def test_batches_that_are_sorted_by_class_teach_how_common_each_is():
    records = messages(9000)
    records = records.filter((strings(records, "label") == "y0") | (np.arange(9000) % 4 == 0))
    order = np.lexsort([strings(records, "label"), np.arange(len(records)) // 1000])
    assert trained(records.take(order), confounders=[]).score_text("")["y0"] == pytest.approx(2 / 3, abs=0.08)


def test_a_new_class_that_comes_as_a_run_is_learned_and_does_not_take_over():
    first, test = messages(4000), messages(2000, 1)
    engine = trained(first.filter(strings(first, "label") != "y2"), confounders=[])
    engine.process(of_class(messages(600, 2), "y2"))
    assert accuracy(engine.score(test), test) > accuracy(trained(first, confounders=[]).score(test), test) - 0.1


def test_classes_that_do_come_in_bursts_are_expected_to():
    records = messages(4000)
    order = np.argsort([f"{row // 100:03}{label}" for row, label in enumerate(strings(records, "label"))])
    even, bursty = (
        accuracy(new_engine(confounders=[]).process(each).predictions, each) for each in (records, records.take(order))
    )
    assert bursty > even + 0.1


def test_it_recovers_from_a_sudden_change_and_says_so():
    engine, after = trained(messages(20_000, classes=2), confounders=[]), swapped(messages(200, 1, classes=2))
    assert engine.status().counts.error_drifts == 0
    output = engine.process(after)
    [drift] = of_kind(output.events, "drift")
    assert drift["messages"] < 20_050
    assert accuracy(output.predictions, after, last=150) > 0.7 > 0.4 > accuracy(output.predictions, after, plain=True)


def test_the_first_labels_are_never_doubted():
    for seed in range(20):
        vectors = np.random.default_rng(seed).normal(size=(90, 256)).tolist()
        engine = new_engine(confounders=[], vectors=["vector"])
        for row, vector in zip(messages(90, seed, label_fidelity=0).to_pylist(), vectors, strict=True):
            engine.process([row | {"vector": vector}])
        assert engine.status().warnings == []


def test_a_model_that_never_erred_recovers_too():
    engine = trained(messages(300, classes=2, label_fidelity=1), confounders=[])
    after = swapped(messages(200, 1, classes=2, label_fidelity=1))
    assert accuracy(engine.process(after).predictions, after, last=150) > 0.95


def test_a_change_that_is_undone_costs_nothing_afterwards():
    engine, after = trained(messages(10_000, classes=2), confounders=[]), messages(3000, 2, classes=2)
    engine.process(swapped(messages(150, 1, classes=2)))
    predictions = engine.process(after).predictions
    assert accuracy(predictions, after, last=2500) > accuracy(predictions, after, plain=True, last=2500) - 0.005


def test_one_huge_record_does_not_harm_a_small_table():
    engine, test = trained(messages(3000), confounders=[], table_mb=0.25), messages(2000, 1)
    before, noise = accuracy(engine.score(test), test), np.random.default_rng(0).integers(10**9, size=100_000)
    engine.process(pa.table({"text": [" ".join(map(str, noise))], "label": ["y0"]}))
    assert accuracy(engine.score(test), test) > before - 0.01


def test_many_classes_are_learned_from_a_few_labels_each_and_no_surer_than_right():
    test = messages(1000, 1, classes=150, label_fidelity=0.8)
    engine = trained(messages(1500, classes=150, label_fidelity=0.8), confounders=[], table_mb=64)
    predictions = engine.score(test)
    assert accuracy(predictions, test) > 0.9
    assert predictions.proba.max(axis=1).mean() == pytest.approx(accuracy(predictions, test), abs=0.05)
