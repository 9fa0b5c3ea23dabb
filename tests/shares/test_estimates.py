import numpy as np
import pandas as pd
import pytest

from streamadj import Engine, Settings, StreamadjError, Study, draw_sample, estimate_shares
from streamadj.shares.periods import Periods
from tests.shares.corpora import coverage, day, error, filled, joined, later_days, start, width, with_truth


def audited(corpus, rate, seed=0):
    drawn = corpus.label.isna() & (np.random.default_rng(seed).random(len(corpus)) < rate)
    return corpus.assign(audited=drawn, label=corpus.label.mask(drawn, corpus.truth))


def trained(rows, **settings):
    engine = Engine(Settings(**settings))
    engine.process(rows.drop(columns="truth"))
    return engine


def test_a_labelled_period_is_exact():
    rows = later_days(joined(start(3), day(1, 500, [0.2, 0.3, 0.5], labelled=1)))
    assert rows.share.tolist() == rows.low.tolist() == rows.high.tolist() == rows.true.tolist()
    assert (set(rows.basis), set(rows.messages), set(rows.labels)) == ({"labels"}, {500}, {500})


def test_shares_add_up_and_lie_in_their_intervals():
    kinds = [(0, 0), (0, 0.02), (0, 0.3), (0.5, 0), (0.98, 0), ([1, 0, 0], 0)]
    days = (audited(day(1 + n, 200, [0.9, 0.1, 0], labelled=known), rate) for n, (known, rate) in enumerate(kinds))
    rows = later_days(joined(start(3), *days), audited="audited")
    assert rows.groupby("period").share.sum().tolist() == pytest.approx([1] * len(kinds))
    assert ((rows.low >= 0) & (rows.low <= rows.share) & (rows.share <= rows.high) & (rows.high <= 1)).all()


def test_labels_of_unknown_selection_are_not_taken_for_a_sample():
    rows = later_days(joined(start(), *(day(n, 1000, [0.3, 0.7], labelled=[0.6, 0.02]) for n in (1, 2, 3))))
    assert set(rows.basis) == {"text"}
    assert error(rows) < 0.04
    assert coverage(rows) == 1


def test_answered_asks_are_an_audit_and_other_peoples_labels_are_not():
    corpus = joined(start(), day(1, 2000, [0.5, 0.5], labelled=[1, 0]), day(2, 1000, [0.5, 0.5]))
    asked = Engine(Settings(ask=0.1)).score(corpus[["id", "text"]]).asked & (corpus.time.dt.day == 3)
    rows = later_days(corpus.assign(label=corpus.label.mask(asked, corpus.truth)), ask=0.1)
    assert rows.basis.tolist() == ["text", "text", "audit", "audit"]


def test_later_labels_help_earlier_periods():
    corpus = joined(day(-1, 1000, [0.8, 0.2]), start())
    first = with_truth(estimate_shares(corpus, "day"), corpus)[:2]
    assert error(first) < 0.04
    assert width(first) < 0.2


@pytest.mark.parametrize("given", ["suggestions", "vectors"])
def test_another_models_work_narrows_the_intervals(given):
    corpus, random = day(0, 3000, [0.4, 0.6], fidelity=0), np.random.default_rng(0)
    right = (corpus.truth == "y0") ^ (random.random(3000) < 0.05)
    numbers = list(random.normal(size=(3000, 4)) + 2 * right.to_numpy()[:, None])
    corpus = corpus.assign(suggestions=np.where(right, "y0", "y1"), vectors=numbers)
    sheet = filled(draw_sample(corpus, 200), corpus)
    alone, helped = (with_truth(estimate_shares(corpus, labels=sheet, **more), corpus) for more in ({}, {given: given}))
    assert width(helped) < 0.7 * width(alone)
    assert coverage(helped) == 1


@pytest.mark.parametrize("ids", [{}, {"id": np.arange(2000) % 1000}])
def test_vectors_need_no_text_and_no_unique_id(ids):
    corpus, random = audited(day(0, 2000, [0.4, 0.6]), 0.1), np.random.default_rng(0)
    numbers = list(random.normal(size=(2000, 4)) + 2 * (corpus.truth == "y0").to_numpy()[:, None])
    given = corpus[["label", "audited"]].assign(numbers=numbers, **ids)
    rows = with_truth(estimate_shares(given, vectors="numbers", audited="audited"), corpus)
    assert (set(rows.messages), coverage(rows)) == ({2000}, 1)
    assert width(rows) < 0.07


def test_a_suggestion_that_is_no_class_does_not_become_one():
    corpus = day(0, 1000, [0.4, 0.6])
    corpus["answer"] = corpus.truth.mask(corpus.index % 10 == 0, "I cannot say")
    rows = estimate_shares(corpus, labels=filled(draw_sample(corpus, 100), corpus), suggestions="answer")
    assert (rows["class"].tolist(), coverage(with_truth(rows, corpus))) == (["y0", "y1"], 1)


def test_bursts_by_one_author_widen_an_interval_from_text():
    def width_with(authors):
        return width(later_days(joined(start(), day(1, 1000, [0.5, 0.5]).assign(author=authors))))

    distinct = width_with([f"a{row}" for row in range(1000)])
    assert distinct == pytest.approx(width_with(None), rel=0.02)
    assert width_with([f"a{min(row, 500)}" for row in range(1000)]) > 2 * distinct


def test_where_label_and_confounder_never_disagreed_the_text_claims_nothing():
    with pytest.warns(UserWarning, match="gives the class away.*streamadj sample"):
        rows = later_days(joined(start(agreement=1), day(1, 2000, [0.8, 0.2], agreement=0)), confounders="z")
    assert (set(rows.low), set(rows.high), rows.share.count()) == ({0}, {1}, 0)


@pytest.mark.parametrize("loaded", [False, True])
def test_where_known_authors_seem_to_have_changed_class_the_text_claims_nothing(loaded):
    corpus = joined(start(), day(1, 500, [0.8, 0.2]), day(2, 500, [0.8, 0.2], misleading=True))
    corpus["author"] = corpus.truth + (corpus.index % 200).astype(str)
    with pytest.warns(UserWarning, match="known authors seem to have changed class"):
        rows = later_days(corpus[2000 * loaded :], model=trained(corpus[:2000]) if loaded else None)
    assert error(rows[:2]) < 0.06
    assert (set(rows.low[2:]), set(rows.high[2:]), rows.share[2:].count()) == ({0}, {1}, 0)


@pytest.mark.parametrize("loaded", [False, True])
def test_a_group_that_the_text_gives_away_is_not_exaggerated(loaded):
    shares = {"north": [0.25, 0.75], "south": [0.7, 0.3]}
    days = (day(n, 2000, shares[area], area=area, labelled=1 - n, fidelity=0.25) for n in (0, 1) for area in shares)
    corpus = joined(*days).sample(frac=1, random_state=0).assign(text=lambda rows: rows.text + " " + rows.area)
    first = corpus.label.notna()
    rows = later_days(corpus[~first] if loaded else corpus, "area", model=trained(corpus[first]) if loaded else None)
    assert coverage(rows) == 1
    apart = (later_days(own, model=trained(corpus[first])) for _, own in corpus[~first].groupby("area"))
    assert error(rows) < (0.75 * error(pd.concat(apart)) if loaded else 0.04)


def test_audits_that_contradict_the_text_correct_and_widen_it_in_other_periods():
    days = [audited(day(n, 1000, [0.8, 0.2], misleading=True), 0.05 * (n != 3), n) for n in range(1, 6)]
    beside, alone = later_days(joined(start(), *days), audited="audited"), later_days(joined(start(), days[2]))
    assert coverage(beside) == 1
    assert error(beside[beside.basis == "text"]) < error(alone) / 2
    assert width(beside[beside.basis == "text"]) > 2 * width(alone)


def test_messages_of_a_new_kind_widen_an_interval_from_text():
    later = day(1, 1000, [0.95, 0.05], fidelity=0.9)
    strange = later.assign(text=later.text.mask(later.index % 4 == 0, "words that no label had"))
    usual, rows = (later_days(joined(start(fidelity=0.9), own)) for own in (later, strange))
    assert error(rows) > width(usual)
    assert coverage(rows) == 1


def test_a_class_that_was_rare_in_the_labels_may_become_common():
    rows = later_days(joined(day(0, 600, [0.99, 0.01], labelled=1), day(1, 1000, [0.7, 0.3])))
    assert coverage(rows) == 1


def test_a_new_value_of_a_confounder_that_the_text_gives_away_does_not_move_the_shares():
    corpus = joined(start(agreement=0.6), day(1, 1000, [0.5, 0.5]))
    named = corpus.z.fillna(pd.Series(["new", "v0"] * 1500))
    corpus["text"] = corpus.text.str.replace(r" z\dw\d", "", regex=True) + " " + named
    assert error(later_days(corpus, confounders="z")) < 0.02


def test_a_class_that_no_audited_label_has_may_be_absent():
    """Half of the messages read like the absent class, and the audit has few of them."""
    days = [audited(day(n, 1000, [0.5, 0.5]), 0.2) for n in (1, 2)]
    last = day(3, 1000, [0.5, 0.5])
    drawn = last.index % np.where(last.truth == "y0", 10, 20) == 0
    last = last.assign(truth="y0", audited=drawn, label=np.where(drawn, "y0", None))
    rows = later_days(joined(*days, last), audited="audited")[-2:]
    assert rows.share.iloc[1] > 0.05
    assert (rows.high.iloc[0], rows.low.iloc[1]) == (1, 0)


def test_text_that_agrees_with_an_audit_shortens_its_interval(monkeypatch):
    corpus = joined(start(), *(audited(day(n, 1000, [0.3, 0.7]), 0.05, n) for n in range(1, 6)))
    guided = later_days(corpus, audited="audited")
    monkeypatch.setattr("streamadj.shares.unlabelled.FromText.guide", lambda *_: None)
    assert width(guided) < 0.95 * width(later_days(corpus, audited="audited"))


def test_a_model_that_has_learned_the_sample_does_not_score_it():
    corpus = day(0, 2000, [0.5, 0.5], fidelity=0).assign(text=lambda rows: rows.text + " " + rows.id)
    sheet = filled(draw_sample(corpus, 200), corpus)
    with pytest.warns(UserWarning, match="has learned these labels"):
        found = estimate_shares(corpus, labels=sheet, model=trained(sheet.assign(truth=None)))
    assert found.equals(estimate_shares(corpus, labels=sheet))


def test_a_sheet_from_a_part_of_the_corpus_is_a_sample_only_there():
    corpus = joined(day(0, 500, [0.5, 0.5]), day(1, 500, [0.1, 0.9]))
    sheet = filled(draw_sample(corpus[:500], 100), corpus)
    with pytest.warns(UserWarning, match="only a part of this corpus"):
        daily, whole = (estimate_shares(corpus, every, labels=sheet) for every in ("day", None))
    assert (daily.basis.tolist(), set(whole.basis)) == (["audit", "audit", "text", "text"], {"text"})
    whole_sheet = filled(draw_sample(corpus, 100), corpus)
    with pytest.warns(UserWarning, match="match no message"):
        assert set(estimate_shares(corpus[:500], labels=whole_sheet).basis) == {"audit"}


def test_the_labels_that_are_said_to_be_needed_bring_the_width():
    corpus = joined(*(day(n, 3000, [0.3, 0.7]) for n in range(3)))
    first = filled(draw_sample(corpus, 150, "day"), corpus)
    needed = Study(corpus, "day", labels=first).labels_needed(0.1)
    second = filled(draw_sample(corpus, needed, "day", labels=first), corpus)
    assert not set(first.id) & set(second.id)
    assert 0.065 < width(estimate_shares(corpus, "day", labels=[first, second])) < 0.105


def test_late_labels_count_in_their_messages_period_and_repeats_do_not_count():
    first = day(1, 300, [0.3, 0.7])
    labels = pd.DataFrame({"id": first.id, "label": first.truth, "time": first.time + pd.Timedelta(days=400)})
    again = first.assign(time=first.time + pd.Timedelta(days=1))
    other = first[:10].assign(text="another message", label="y0", id=first.id[:10] + "x")
    with pytest.warns(UserWarning, match="Repeats of a message, by id and text, not counted: 300"):
        rows = estimate_shares(joined(labels, first, again, other, labels), "day")
    assert rows[["messages", "labels"]].to_numpy().tolist() == [[310, 310]] * 2
    assert rows.share[0] == ((first.truth == "y0").sum() + 10) / 310


def test_each_tenant_has_the_shares_of_its_messages_alone():
    north = joined(start(size=400), day(1, 300, [0.2, 0.8]))
    south = joined(start(3, 400, seed=1), day(1, 300, [0.6, 0.2, 0.2], seed=1)).assign(area="south")
    both = estimate_shares(joined(south, north), "day", model_per="area")
    for area, rows in (("north", north), ("south", south)):
        found = both[both.area == area].drop(columns="area").reset_index(drop=True)
        pd.testing.assert_frame_equal(found, estimate_shares(rows, "day"))


def test_a_loaded_file_of_tenants_gives_each_its_own_model():
    engine = trained(joined(start(), start(area="south", misleading=True)), model_per="area")
    later = joined(day(1, 1000, [0.8, 0.2]), day(1, 1000, [0.8, 0.2], area="south", misleading=True))
    with pytest.warns(UserWarning, match="Models with no label, such as 'west'"):
        rows = later_days(joined(later, day(1, 5, [1, 0], area="west")), model=engine)
    assert (len(rows), coverage(rows)) == (4, 1)
    assert error(rows) < 0.06


@pytest.mark.parametrize(
    ("every", "time", "first"),
    [
        ("Month", "1969-12-31T23:59", "1969-12-01"),
        ("quarter", "1969-02-01", "1969-01-01"),
        ("year", "2024-12-31T23:59", "2024-01-01"),
        ("week", "2024-05-19T23:59", "2024-05-13"),
        ("2w", "1970-01-18", "1970-01-05"),
        ("hour", "2024-05-19T23:59", "2024-05-19T23:00"),
    ],
)
def test_periods_start_where_the_calendar_has_them(every, time, first):
    time, first = (np.array([moment], "datetime64[us]").astype(np.int64) for moment in (time, first))
    assert Periods.parse(every).starts(time) == first


@pytest.mark.parametrize("every", ["", "0", "5", "3M", "1ms", "99999999999999999999d", "fortnight"])
def test_what_is_no_period_is_refused(every):
    with pytest.raises(StreamadjError, match="is no period"):
        Periods.parse(every)
