import numpy as np
import pyarrow as pa
import pytest

from streamadj.errors import StreamadjError
from streamadj.shares.ledger import Ledger
from streamadj.shares.periods import Periods
from tests.engine.streams import new_engine, replaced
from tests.shares.periods import against_truth, coverage, day, error, shares_of, start, width


def test_a_labelled_period_is_exact():
    rows = against_truth([start(3), day(1, 500, [0.2, 0.3, 0.5], labelled=1)])
    assert rows.share.tolist() == rows.low.tolist() == rows.high.tolist() == rows.true.tolist()
    assert (set(rows.basis), set(rows.messages), set(rows.labels)) == ({"labels"}, {500}, {500})


def test_shares_add_up_and_lie_in_their_intervals():
    kinds = [{}, {"audited": 0.02}, {"audited": 0.3}, {"labelled": 0.5}, {"labelled": 0.98}, {"labelled": [1, 0, 0]}]
    rows = against_truth([start(3), *(day(1 + n, 200, [0.9, 0.1, 0], **kind) for n, kind in enumerate(kinds))])
    assert rows.groupby("period").share.sum().tolist() == pytest.approx([1] * len(kinds))
    assert ((rows.low >= 0) & (rows.low <= rows.share) & (rows.share <= rows.high) & (rows.high <= 1)).all()


def test_labels_of_unknown_selection_are_not_taken_for_a_sample():
    rows = against_truth([start(), *(day(n, 1000, [0.3, 0.7], labelled=[0.6, 0.02]) for n in (1, 2, 3))])
    assert set(rows.basis) == {"text"}
    assert error(rows) < 0.04
    assert coverage(rows) == 1


def test_asks_that_only_get_other_peoples_labels_are_no_audit():
    rows = against_truth([start(), day(1, 2000, [0.5, 0.5], labelled=[1, 0])], ask=0.2)
    assert set(rows.basis) == {"text"}


def test_an_interval_from_text_widens_as_labels_age():
    rows = against_truth([start(), *(day(n, 2000, [0.5, 0.5]) for n in range(1, 16))])
    assert width(rows[-6:]) > 1.15 * width(rows[:2])


def test_bursts_by_one_author_widen_the_interval():
    def width_with(authors):
        return width(against_truth([start(), replaced(day(1, 1000, [0.5, 0.5]), "author", authors)]))

    distinct = width_with([f"a{row}" for row in range(1000)])
    assert distinct == pytest.approx(width_with(pa.nulls(1000, pa.string())), rel=0.02)
    assert width_with([f"a{min(row, 500)}" for row in range(1000)]) > 2 * distinct


def test_where_label_and_confounder_never_disagreed_the_text_claims_nothing():
    rows = against_truth([start(tie=1), day(1, 2000, [0.8, 0.2], tie=0)])
    assert (set(rows.low), set(rows.high)) == ({0}, {1})


def test_text_that_was_far_off_in_audited_periods_gets_wider_intervals_in_all():
    def last_width(misleading):
        audited = [day(n, 1000, [0.8, 0.2], audited=0.05, misleading=misleading) for n in (2, 3, 4)]
        return width(against_truth([start(), day(1, 1000, [0.5, 0.5]), *audited])[:2])

    assert last_width(True) > 3 * last_width(False)


def test_the_audits_of_neighbouring_periods_correct_the_text():
    days = [day(n, 1000, [0.8, 0.2], audited=0.03 * (n != 3), misleading=True) for n in range(1, 6)]
    beside, alone = against_truth([start(), *days]), against_truth([start(), days[2]])
    assert error(beside[beside.basis == "text"]) < error(alone) / 2


def test_groups_have_shares_of_their_own():
    north, south = (day(1, 1500, shares, seed=seed) for seed, shares in enumerate([[0.2, 0.8], [0.7, 0.3]]))
    spelled = [replaced(north, "z:area", ["North", " north "] * 750), replaced(south, "z:area", ["South"] * 1500)]
    rows = shares_of([start(), *spelled], by=["area"]).to_pylist()
    assert [(row["area"], row["messages"]) for row in rows[::2]] == [(None, 3000), ("North", 1500), ("South", 1500)]
    assert [row["share"] for row in rows[2::2]] == pytest.approx([0.2, 0.7], abs=0.05)


def test_a_late_label_counts_in_its_messages_period():
    first = day(1, 300, [0.3, 0.7])
    labels = pa.table({"id": first["id"], "label": first["truth"], "time": day(3, 300, [1, 0])["time"]})
    rows = shares_of([start(), first, day(2, 5000, [0.5, 0.5], labelled=1), labels, labels]).to_pylist()
    assert [(row["messages"], row["labels"]) for row in rows[::2]] == [(3000, 3000), (300, 300), (5000, 5000)]
    assert rows[2]["share"] == np.mean(np.array(first["truth"]) == "y0")


def test_a_class_that_comes_late_has_rows_from_the_start():
    rows = against_truth([start(), day(1, 400, [0.5, 0.5], audited=0.2), day(2, 400, [0.2, 0.2, 0.6], audited=0.2)])
    assert rows["class"].tolist() == ["y0", "y1", "y2"] * 2
    assert (rows.share.iloc[2], rows.low.iloc[2]) == (0, 0)
    assert coverage(rows) == 1


def test_a_period_before_any_model_has_only_bounds():
    first = shares_of([day(0, 50, [0.5, 0.5]), day(1, 100, [0.5, 0.5], labelled=1)]).to_pylist()[0]
    assert (first["share"], first["low"], first["high"]) == (None, 0, 1)


def test_the_table_does_not_depend_on_batches():
    days = [start(3, 700), day(1, 1300, [0.2, 0.3, 0.5], audited=0.1), day(2, 400, [0.6, 0.3, 0.1])]
    assert shares_of(days, batch_size=37, ask=0.1).equals(shares_of(days, ask=0.1))


def test_messages_that_come_back_to_a_closed_period_are_counted():
    one, two = day(1, 1000, [0.9, 0.1]), day(1, 3000, [0.1, 0.9], seed=1)
    row = shares_of([start(), one, day(2, 10, [0.5, 0.5]), two]).to_pylist()[2]
    assert (row["messages"], row["share"]) == (4000, pytest.approx(0.3, abs=0.04))


def test_memory_does_not_grow_with_messages():
    ledger, messages = Ledger(new_engine(horizon=0), Periods.parse("year")), day(0, 2000, [0.5, 0.5], labelled=0.5)
    batch, sizes = messages.drop_columns("id").to_batches()[0], []
    for _ in range(20):
        ledger.process(batch)
        parts = [*vars(ledger).values(), *vars(ledger._samples).values()]
        sizes.append(sum(part.nbytes for part in parts if isinstance(part, np.ndarray)))
    assert sizes[-1] == sizes[0]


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
