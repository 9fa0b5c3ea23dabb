import json
import shlex
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

from streamadj import Engine, Settings, StreamadjError, Study, draw_sample, estimate_shares
from streamadj.cli import main
from tests.report.conftest import browser, show  # noqa: F401
from tests.report.test_browser import MARKUP
from tests.shares.corpora import day, filled, joined, start

CORPUS = joined(start(size=600), day(1, 400, [0.2, 0.8]), day(2, 400, [0.7, 0.3])).assign(
    area=["=North", "South"] * 700
)
GIVEN = CORPUS.drop(columns="truth")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GIVEN.to_csv("in.csv", index=False)
    GIVEN.drop(columns=["label", "z"]).to_csv("bare.csv", index=False)


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def read(name="out.csv"):
    return pd.read_csv(name, dtype={"id": str})


def coded(flags="", name="sheet.csv"):
    run(f"sample bare.csv --n 120 --out {name} {flags}")
    (sheet := filled(read(name), CORPUS)).to_csv(name, index=False)
    return sheet


def test_a_sample_is_spread_evenly_and_follows_its_seed():
    sheet = coded("--every day --by area --seed 3")
    drawn = CORPUS.set_index("id").loc[sheet.id]
    assert list(sheet) == ["id", "text", "label", "probability", "draw"]
    assert set(drawn.groupby([drawn.time.dt.day, "area"]).size()) == {20}
    assert (1 / sheet.probability).sum() == pytest.approx(len(CORPUS))
    assert not drawn.time.dt.day.is_monotonic_increasing
    assert sheet.equals(coded("--every day --by area --seed 3", "same.csv"))
    assert sheet.id.tolist() == draw_sample(GIVEN, 120, "day", "area", seed=3).id.tolist()
    assert len(set(sheet.id) & set(coded("--every day --by area", "other.csv").id)) < 30


def test_every_message_of_a_stratum_is_as_likely():
    rows = [{"id": n, "text": "words", "area": "ab"[n % 4 == 0]} for n in range(12)]
    drawn = pd.Series(
        [own for seed in range(300) for own in draw_sample(rows, 4, by="area", seed=seed)["id"].to_pylist()]
    )
    expected = [300 * (2 / 3 if n % 4 == 0 else 2 / 9) for n in range(12)]
    assert drawn.astype(int).value_counts().sort_index().tolist() == pytest.approx(expected, abs=25)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--n 5 --out in.csv", "is not overwritten"),
        ("--n 5 --out sheet.parquet", "name it .xlsx"),
        ("--n 1401 --out sheet.csv", "there are 1,400 to draw from"),
        ("--n 5 --every day --by area --out sheet.csv", "cannot be spread over 6"),
        ("--n 5 --labels in.csv --out sheet.csv", "has the column 'draw'"),
    ],
)
def test_a_sample_that_cannot_be_drawn_is_refused(flags, cause):
    assert cause in run(f"sample bare.csv {flags}", status=1)
    assert (list(Path().glob("sheet*")), len(read("in.csv"))) == ([], len(CORPUS))


def test_a_workbook_survives_a_spreadsheet_though_the_corpus_has_no_ids_and_equal_texts():
    texts = ["=1+1", "bell\x07 _x0041_", *["same"] * 18]
    pd.DataFrame({"text": texts}).to_json("corpus.jsonl", orient="records", lines=True)
    run("sample corpus.jsonl --n 20 --out sheet.xlsx")
    book = openpyxl.load_workbook("sheet.xlsx")
    for name, text, label, *_ in book.active.iter_rows(min_row=2):
        assert text.data_type == "s"
        name.value, label.value = None, int(text.value == "same")
    book.save("sheet.xlsx")
    run("shares corpus.jsonl --labels sheet.xlsx --out out.csv")
    assert read()[["class", "labels", "low", "high"]].to_numpy().tolist() == [[0, 20, 0.1, 0.1], [1, 20, 0.9, 0.9]]


def test_a_sheet_names_its_messages_by_a_hash_that_never_changes():
    assert draw_sample([{"id": 7, "text": "a few words"}], 1)["draw"][0].as_py().endswith("-30a2e62fa6126070")


def test_labels_find_messages_by_the_ids_that_a_replay_invented():
    GIVEN[["text"]].to_csv("texts.csv", index=False)
    run("replay texts.csv --label= --predictions predictions.csv")
    read("predictions.csv")[["id"]].assign(label=CORPUS.truth)[::7].to_csv("answers.csv", index=False)
    assert "answers.csv labelled 200 messages." in run("shares texts.csv --labels answers.csv")


def test_label_studios_export_is_a_sheet_though_it_has_ids_of_its_own():
    sheet = coded()
    rows = [row | {"id": at, "annotator": coder} for at, row in enumerate(sheet.to_dict("records")) for coder in (1, 2)]
    rows[0]["label"] = "y1" if rows[0]["label"] == "y0" else "y0"
    Path("export.json").write_text(json.dumps(rows))
    told = run("shares bare.csv --labels export.json --disagreements out.csv")
    assert told.startswith("export.json labelled 119 messages, all drawn at random. 120 were labelled more than once")
    assert read().id.tolist() == [sheet.id[0]]


def test_a_sheet_of_which_only_some_columns_were_sorted_is_refused():
    sheet = coded()
    sheet.sort_values("text").assign(draw=sheet.draw.to_numpy()).to_csv("sheet.csv", index=False)
    assert "only some columns are sorted" in run("shares bare.csv --labels sheet.csv", status=1)


def test_a_sheet_whose_columns_were_renamed_or_deleted_can_give_the_same_shares():
    sheet = coded()
    expected = estimate_shares(read("bare.csv"), labels=sheet).share.tolist()
    (renamed := sheet.rename(columns={"label": "topic"})).drop(columns="draw").to_csv("sheet.csv", index=False)
    assert (
        estimate_shares(read("bare.csv"), labels=renamed.assign(label="draft"), label="topic").share.tolist()
        == expected
    )
    assert "give that empty sheet" in run("shares bare.csv --labels sheet.csv --label topic")
    run("sample bare.csv --n 120 --out empty.csv")
    run("shares bare.csv --labels sheet.csv --labels empty.csv --label topic --out out.csv")
    assert read().share.tolist() == pytest.approx(expected)


def test_a_models_answers_in_the_column_label_are_not_taken_for_the_truth():
    coded()
    assert "its own labels for" in run("shares in.csv --labels sheet.csv")
    GIVEN.assign(label="y0").to_csv("in.csv", index=False)
    assert "--suggestion" in run("shares in.csv --labels sheet.csv", status=1)
    run("shares in.csv --labels sheet.csv --label= --suggestion label --out out.csv")
    assert read().low[0] < (CORPUS.truth == "y0").mean() < read().high[0] < 0.7


def test_a_replays_audit_does_not_favour_the_small_groups_of_a_sheet():
    small = CORPUS.index % 10 == 0
    CORPUS[["id", "text"]].assign(area=small).to_csv("bare.csv", index=False)
    (sheet := coded("--by area")).assign(label=sheet.id.isin(CORPUS.id[small])).to_csv("sheet.csv", index=False)
    shares = json.loads(run("replay bare.csv --labels sheet.csv --json"))["status"]["shares"]
    assert shares["basis"] == "audit"
    assert min(own["low"] for own in shares["classes"].values()) < 0.1


def test_coders_in_the_corpus_itself_get_a_way_to_their_majority():
    Path("in.csv").write_text("id,text,label\n1,one,a\n1,one,a\n1,one,b\n")
    assert "the last counts" in run("shares in.csv")
    assert "100.0% are a" in run("shares in.csv --labels in.csv --label=")


def test_without_periods_no_time_is_needed_and_blank_rows_are_counted_first():
    sheet = coded()
    sheet.assign(label=sheet.label.mask(sheet.index >= 100)).to_csv("sheet.csv", index=False)
    GIVEN[["id", "text"]].to_csv("in.csv", index=False)
    told = run("shares in.csv --labels sheet.csv --out out.csv --width 0.05")
    assert told.startswith("sheet.csv labelled 100 messages, all drawn at random. Rows left blank: 20.")
    assert "more labels would bring every interval to a width of 5 points" in told
    assert (read().period.count(), set(read().basis), set(read().messages)) == (0, {"audit"}, {1400})
    assert "--time" in run("shares in.csv --labels sheet.csv --every day", status=1)


def test_the_table_has_a_row_for_each_period_group_and_class():
    run("shares in.csv --confounder z --every day --by area --out out.csv --differences differences.csv")
    rows, differences = read(), read("differences.csv").set_index(["within", "first", "second", "class"])
    assert list(rows) == ["period", "area", "class", "messages", "labels", "share", "low", "high", "basis"]
    assert rows[["period", "basis"]][::4].to_numpy().tolist() == [
        ["2024-01-01T00:00:00Z", "labels"],
        ["2024-01-02T00:00:00Z", "text"],
        ["2024-01-03T00:00:00Z", "text"],
    ]
    assert rows[["area", "class"]][1:3].to_numpy().tolist() == [["'=North", "y1"], ["South", "y0"]]
    change = differences.difference["South", "2 Jan 2024", "3 Jan 2024", "y0"]
    assert change == pytest.approx(rows.share[10] - rows.share[6])


def test_periods_are_cut_in_the_time_zone():
    times = ["2024-03-31T03:59Z", "2024-03-31T04:00Z", "2024-01-01T04:30Z"]
    rows = pd.DataFrame({"time": times, "text": "words", "label": "a"})
    rows.to_csv("in.csv", index=False)
    run("shares in.csv --every day --time-zone America/New_York --out out.csv")
    expected = ["2023-12-31T00:00:00-05:00", "2024-03-30T00:00:00-04:00", "2024-03-31T00:00:00-04:00"]
    assert read().period.tolist() == expected
    assert [own.isoformat() for own in estimate_shares(rows, "day", time_zone="America/New_York").period] == expected


@pytest.mark.parametrize("bad", [{"label": ["a", "b"]}, {"time": "soon"}])
def test_a_share_is_not_exact_if_a_row_could_not_be_used(bad):
    rows = [{"time": "2024-01-01", "text": "words", "label": label} for label in "aaab"]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, [*rows, rows[0] | bad])))
    assert "exact" not in run("shares in.jsonl --every day --out out.csv")
    assert read()[["low", "high"]].to_numpy().ravel().tolist() == pytest.approx([0.6, 0.8, 0.2, 0.4])


def test_the_function_gives_the_commands_table_in_any_order_of_rows():
    sheet = coded("--every day")
    run("shares bare.csv --labels sheet.csv --every day --by area --out out.parquet")
    shuffled = GIVEN.drop(columns="label").sample(frac=1, random_state=0).rename(columns={"text": "body"})
    found = estimate_shares(shuffled, "day", "area", text="body", labels=sheet[::-1])
    pd.testing.assert_frame_equal(found, pd.read_parquet("out.parquet"))


def test_a_frame_is_read_in_slices_whatever_its_kind_and_index(monkeypatch):
    expected = estimate_shares(GIVEN, "day")
    monkeypatch.setattr("streamadj.shares.frame.SLICE", 500)
    for other in (GIVEN.set_axis(GIVEN.index / -7), pl.DataFrame(GIVEN), pa.table(GIVEN), GIVEN.to_dict("records")):
        found = estimate_shares(other, "day")
        assert isinstance(found, pa.Table if isinstance(other, list) else type(other))
        assert list(found["share"].to_numpy()) == pytest.approx(expected.share.tolist())
    with pytest.raises(StreamadjError, match="row 1200: bad time"):
        estimate_shares(GIVEN.assign(time=GIVEN.time.astype(str).mask(GIVEN.index == 1200, "soon")), "day")
    with pytest.raises(StreamadjError, match="no rows"):
        estimate_shares(GIVEN[:0])


def test_standard_output_gets_only_the_table():
    lines = CliRunner().invoke(main, ["shares", "in.csv", "--out", "-", "--label-delay", "1d"])
    assert [json.loads(line)["class"] for line in lines.stdout.splitlines()] == ["y0", "y1"]
    assert "shares makes no use of --label-delay" in lines.stderr
    assert "--label-delay" not in run("shares --help-all")


def test_a_loaded_model_needs_no_labels_and_is_not_changed():
    engine, last = Engine(Settings()), GIVEN[-400:][["time", "text"]]
    engine.process(start()[["text", "label"]])
    engine.save("model")
    last.to_csv("new.csv", index=False)
    run("shares new.csv --load model --every day --out out.csv")
    assert read().share[0] == pytest.approx(0.7, abs=0.08)
    assert estimate_shares(last, "day", model=engine).share[0] == pytest.approx(read().share[0])
    assert engine.to_bytes() == Path("model").read_bytes()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--every 3M", "--every: '3M' is no period"),
        ("--by shop", "--by"),
        ("--by label", "other than the label"),
        ("--by share", "has a column of that name"),
        ("--every day --time=", "need the column of times"),
        ("--since 2024-01-03", "streamadj sample"),
        ("--label id", "1,400 classes"),
        ("--report in.csv", "would overwrite"),
        ("--labels bare.csv --differences bare.csv", "would overwrite"),
        ("--labels bare.csv", "no message gets a label"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(flags, cause):
    assert cause in run(f"shares in.csv --out out.csv {flags}", status=1)
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "shop"}, "no column 'shop'"),
        ({"suggestions": "guess"}, "no column 'guess'"),
        ({"time": "text"}, "row 0: bad time"),
        ({"tabel_mb": 1}, "tabel_mb"),
    ],
)
def test_the_function_refuses_likewise(options, cause):
    with pytest.raises(StreamadjError, match=cause):
        estimate_shares(GIVEN, "day", **options)


def test_the_page_opens_with_its_finding_ends_with_its_methods_and_keeps_markup_as_text(show, tmp_path):  # noqa: F811
    corpus = CORPUS.drop(columns="label").assign(area=[MARKUP, "_south", None, "west"] * 350)
    corpus["truth"] = corpus.truth.replace("y0", MARKUP)
    study = Study(corpus, "day", "area", labels=filled(draw_sample(corpus, 360, "day", "area"), corpus))
    study.write_report("shares.html")
    page = show(tmp_path / "shares.html")

    assert " in 1 Jan 2024 to " in page.locator("header p:not(.brand)").first.inner_text()
    assert page.locator("img, script").count() == 0
    overall, groups, _ = page.locator("figure").all()
    assert (overall.locator("[id^=axes]").count(), groups.locator("[id^=axes]").count()) == (1, 4)
    assert all(
        groups.get_by_text(name, exact=True).first.is_visible() for name in ("_south", "(missing)", "2 Jan 2024")
    )
    assert page.locator("section", has_text="The table").locator("tbody tr").count() == len(study.shares) == 24
    assert page.locator("section").last.inner_text().split() == ["Methods", *study.methods.split()]
    assert all(words in study.methods for words in ("frame 1 labelled 360", "regression estimator", "10 folds"))
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
