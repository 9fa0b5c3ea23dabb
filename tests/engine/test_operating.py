"""A pause that holds labels, and settings that change on a model which has learned."""

import signal

import numpy as np
import pytest

from streamadj.errors import StreamadjError
from streamadj.monitors.watcher import Watcher
from tests.engine.streams import biased, new_engine, reloaded, replaced, stream, trained
from tests.engine.test_late_labels import counts, label, message

OF_EACH_KIND = [message("late"), label("early"), message("inline", label="L"), label("late"), message("early")]


def changed(engine, **settings):
    engine.reconfigure(engine.settings.changed(settings))
    return engine


def holding(**settings):
    engine = new_engine(horizon=10, **settings)
    engine.process([*OF_EACH_KIND, message("much later", 1000)], learn=False, hold=True)
    return reloaded(engine)


@pytest.mark.parametrize("delay", [0, 5])
def test_held_labels_outlast_the_horizon_and_are_learned_on_resuming(delay):
    engine = holding(label_delay=delay)
    assert (engine.classes, engine.status().waiting.held_labels) == ([], 3)
    engine.process([])
    assert counts(engine) == {"messages": 4, "learned": 3, "early_labels": 1}


@pytest.mark.parametrize("delay", [0, 5])
def test_a_pause_without_hold_drops_them(delay):
    engine = holding(label_delay=delay)
    engine.process([], learn=False)
    engine.process([])
    assert (engine.classes, counts(engine)["paused_labels"]) == ([], 3)


def test_the_cap_still_holds_and_what_it_costs_is_counted():
    engine = new_engine(waiting_mb=0.01)
    engine.process(stream(200), learn=False, hold=True)
    engine.process([])
    found = engine.status().counts
    assert 0 < found.evicted == found.overdue_labels == 200 - found.learned < 200


def test_held_labels_teach_the_plain_head_what_they_would_have():
    first, second, test = stream(200), stream(1500, 0.9, 1), stream(50, seed=2)
    held, prompt = trained(first), trained(first)
    held.process(second, learn=False, hold=True)
    held.process([])
    prompt.process(second)
    assert held.score(test).plain_proba == pytest.approx(prompt.score(test).plain_proba)
    assert held.status().scores.model.n == prompt.status().scores.model.n


@pytest.mark.parametrize(("horizon", "fate"), [(100, "learned"), (1, "overdue_labels")])
def test_a_new_horizon_applies_to_what_waits(horizon, fate):
    engine = reloaded(changed(trained([message("a")], horizon=10), horizon=horizon))
    engine.process([label("a", 50 if horizon > 10 else 5)])
    assert counts(engine)[fate] == 1


def test_ending_the_delay_releases_what_it_held():
    engine = changed(trained([message("a", label="L")], label_delay=5), label_delay=0)
    engine.process([])
    assert engine.classes == ["L"]


def test_a_changed_engine_goes_on_as_one_that_began_so():
    settings, table = {"window": 70, "false_alarm_every": 2000, "waiting_mb": 1}, stream(1200, 0.9)
    table = replaced(table, "time", np.arange(1200) * 10**6)
    late, early = changed(trained(table[:60]), **settings), trained(table[:60], **settings)
    assert late.process(table[60:]).events == early.process(table[60:]).events
    assert late.to_bytes() == early.to_bytes()


@pytest.mark.parametrize("ties", [{"z": biased(0.8)}, {"a": biased(0.5), "b": biased(0.5)}], ids=["one", "two"])
def test_track_can_become_backdoor(ties):
    table, test, settings = stream(1000, ties=ties), stream(50, seed=1, ties=ties), {"confounders": list(ties), "v": 10}
    switched = reloaded(changed(trained(table, **settings), strategy="backdoor"))
    expected = trained(table, strategy="backdoor", **settings).score(test).proba
    assert switched.score(test).proba == pytest.approx(expected, abs=0.02)  # track doubted a few labels.


@pytest.mark.parametrize(
    "given", [{"table_mb": 2}, {"strategy": "plain"}, {"confounders": ["other"]}, {"pairs": False}]
)
def test_what_shapes_the_model_cannot_change(given):
    engine = trained(stream(10))
    before = engine.to_bytes()
    with pytest.raises(StreamadjError, match=f"the setting {next(iter(given))} differs"):
        engine.reconfigure(new_engine(**given).settings)
    assert engine.to_bytes() == before


def test_keyword_confounders_keep_their_order_however_they_are_given_again():
    settings = new_engine(keywords={"a": ["x"], "b": ["y"]}).settings
    assert settings.changed({"keywords": {"b": ["y"], "a": ["x"]}}).names == settings.names


def test_ctrl_c_leaves_a_sound_model(monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts by ignoring it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    engine, table, follow = new_engine(), stream(3000), Watcher.follow

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return follow(*arguments)

    monkeypatch.setattr(Watcher, "follow", interrupted)
    with pytest.raises(KeyboardInterrupt):
        engine.process(table)
    monkeypatch.undo()
    assert engine.to_bytes() == trained(table).to_bytes()
