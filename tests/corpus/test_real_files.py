"""The readers on publishers' own files, against corpora that were prepared from the same sources by other means."""

import pyarrow.parquet as pq


def by_id(rows, names):
    return {row["id"]: [" ".join(row[name].split()) if name == "text" else row[name] for name in names] for row in rows}


def test_congress(data, convert):
    rows = convert("congress", data / "native/congress", "--since", "2013-01-01", "--until", "2017-03-31").rows
    known = pq.read_table(data / "congress.parquet", filters=[("author", "in", ["RepAbraham", "SenatorCollins"])])
    assert by_id(rows, known.column_names) == by_id(known.to_pylist(), known.column_names)


def test_lords(data, convert):
    options = ["--party", "Labour", "--party", "Conservative", "--min-words", "30"]
    rows = convert("theyworkforyou", data / "native/theyworkforyou", *options).rows
    lords = pq.read_table(data / "lords.parquet")
    days = {row["time"].date() for row in rows}
    known = lords.filter([time.date() in days for time in lords["time"].to_pylist()]).to_pylist()
    names = ["time", "party", "governing", "text"]
    assert len(days) == 2
    assert by_id(rows, names) == by_id(known, names)


def test_spain_changes_government_in_june_2018(data, convert):
    rows = convert("parlamint", data / "native/parlamint").rows
    governing = {(row["time"].month, row["party"]) for row in rows if row["governing"]}
    assert governing == {(5, "PP"), (6, "PSOE"), (6, "PSCPSOE")}


def test_the_canadian_chair_is_no_party_speaker(data, convert):
    outcome = convert("lipad", data / "native/lipad")
    assert "left out 62 speeches from the chair" in outcome.output
    assert not [row["text"] for row in outcome.rows if row["text"].startswith(("The hon. member for", "Order"))]
    assert {row["party"] for row in outcome.rows if row["governing"]} == {"Liberal"}
