import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from streamadj.experiments import baselines
from streamadj.monitors.estimates import LARGEST_R_ERROR
from tests.engine.streams import accuracy, new_engine, of_kind, strings, trained


def reviews(path, confounder):
    table = pq.read_table(path, columns=["text", "sentiment", confounder]).rename_columns(["text", "label", "z:z"])
    return table.cast(pa.schema(dict.fromkeys(table.column_names, pa.string())))


def test_backdoor_is_level_with_the_batch_method_under_reversal(data):
    table, rng = reviews(data / "imdb.parquet", "horror"), np.random.default_rng(0)
    y, z = (np.unique(strings(table, name), return_inverse=True)[1] for name in ("label", "z:z"))
    cells, sizes = [rng.permutation(np.flatnonzero(2 * z + y == cell)) for cell in range(4)], [900, 100, 100, 900]
    train = rng.permutation(np.concatenate([rows[:size] for rows, size in zip(cells, sizes, strict=True)]))
    test = np.concatenate([rows[size:1000] for rows, size in zip(cells, sizes, strict=True)])
    words = CountVectorizer(binary=True)
    batch = baselines.backdoor(words.fit_transform(table["text"].take(train).to_pylist()), y[train], z[train], v=10)
    expected = np.mean((batch.proba(words.transform(table["text"].take(test).to_pylist())) > 0.5) == y[test])
    predictions = trained(table.take(train), strategy="backdoor", v=10, table_mb=64).score(table.take(test))
    assert accuracy(predictions, table.take(test)) > expected - 0.02
    assert accuracy(predictions, table.take(test), plain=True) < expected - 0.02


def test_a_reviewer_s_gender_is_not_adjusted_for_at_a_cost(data):
    status = trained(reviews(data / "yelp.parquet", "name_gender"), table_mb=64).status()
    assert status.scores.model.accuracy > status.scores.plain.accuracy - 0.003
    assert status.confounders[0].r_labels == pytest.approx(0, abs=0.15)
    assert status.confounders[0].worth_adjusting is False


def test_r_text_is_within_its_stated_error_where_the_text_shows_the_confounder_faintly(data):
    events = new_engine(table_mb=64).process(reviews(data / "yelp.parquet", "name_gender")).events
    errors = [each["r_text"] - each["r_labels"] for each in of_kind(events, "window") if each["r_text"] is not None]
    assert np.sqrt(np.mean(np.square(errors))) < LARGEST_R_ERROR


def test_r_text_agrees_with_the_labels_where_the_text_shows_the_confounder(data):
    table = reviews(data / "imdb.parquet", "horror")
    engine = new_engine(table_mb=64)
    windows = of_kind(engine.process(table.take(np.random.default_rng(0).permutation(len(table)))).events, "window")
    assert np.mean([window["r_text"] - window["r_labels"] for window in windows[20:]]) == pytest.approx(0, abs=0.03)


def test_a_large_v_does_no_harm_where_most_cells_are_empty(data):
    table = pq.read_table(data / "crisis.parquet", columns=["text", "type", "event"]).to_pandas()
    table = table.sample(1500, random_state=0).set_axis(["text", "label", "z:z"], axis=1)
    learned, later = (pa.Table.from_pandas(rows, preserve_index=False) for rows in (table[:500], table[500:]))
    predictions = trained(learned, v=1000, table_mb=16).process(later.select(["text"])).predictions
    assert accuracy(predictions, later) > accuracy(predictions, later, plain=True) - 0.01


@pytest.mark.parametrize("column", ["city", "price"])
def test_no_other_column_of_the_reviews_is_worth_adjusting_for(data, column):
    assert trained(reviews(data / "yelp.parquet", column), table_mb=64).status().confounders[0].worth_adjusting is False
