import json
import random

import pandas as pd
import pytest
from click.testing import CliRunner

from streamadj.cli import main
from streamadj.replay.parliament import _SIDE_WORDS, generate


def screen(*arguments, stdin=None):
    return CliRunner().invoke(main, ["screen", *map(str, arguments)], input=stdin, catch_exceptions=False)


def found_in(*arguments, **more):
    result = screen(*arguments, "--json", **more)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def verdicts(found):
    return {column["name"]: column["verdict"] for column in found["columns"]}


FLAGS = ("--label", "party", "--table-mb", 1)


@pytest.fixture(scope="module")
def speeches():
    """A parliament, with decoys beside `governing`."""
    rng, rows = random.Random(0), generate(5000)
    for at, row in enumerate(rows):
        row["coin"] = rng.choice("ht")
        row["long"] = len(row["text"]) > 300
        row["unseen"] = (row["party"] == "Harbour") ^ (at // 500 % 2 == 0) ^ (rng.random() < 0.2)
        row["echo"] = row["governing"] if rng.random() < 0.85 else rng.choice(["government", "opposition"])
        row |= {"code": row["party"][0], "house": "lower", "serial": at, "tags": ["a", "b"], "notes": "x" * 2000}
    return rows


@pytest.fixture
def write(tmp_path):
    def write(rows, name="in.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


def test_only_the_confounder_is_advised_and_each_decoy_has_its_reason(speeches, write):
    found = found_in(write(speeches), *FLAGS, "--label-delay", "14d")
    best, *others = found["columns"]
    assert (best["name"], best["verdict"], best["r_of"]) == ("governing", "adjust", ["Upland", "opposition"])
    assert best["after_shifts"]["gain_low"] > best["overall"]["gain_high"] > best["overall"]["gain_low"] > 0
    assert best["predictability"] > 0.9
    assert best["shifts"][0]["time"].startswith("2020-03-16")
    assert {column["verdict"] for column in others} == {"ignore"}
    reasons = {column["name"]: column["reason"] for column in [*others, *found["not_tried"]]}
    expected = {
        "coin": "no more than chance",
        "long": "no more than chance",
        "unseen": "the text hardly shows it",
        "echo": "adds nothing to governing",
        "code": "gone with one class",
        "author": "gone with one class",
        "house": "one value",
        "serial": "more than 255 values",
        "tags": "no value",
        "notes": "no value",
    }
    assert set(reasons) == set(expected)
    assert {name: reason for name, reason in reasons.items() if expected[name] not in reason} == {}
    assert (found["messages"], found["skipped"]["rows"]) == (5000, 0)
    assert {lead["word"] for lead in found["reversed_words"]} <= set(" ".join(_SIDE_WORDS.values()).split())


def test_two_confounders_that_shift_apart_are_both_advised(write):
    rng, rows = random.Random(1), []
    for at in range(9000):
        y = rng.random() < 0.5
        z = {name: y ^ (at > change) ^ (rng.random() < 0.1) for name, change in (("first", 3000), ("second", 6000))}
        words = [f"{name}{value ^ (rng.random() < 0.1)}{rng.randrange(9)}" for name, value in 3 * [*z.items()]]
        words += [f"class{y ^ (rng.random() < 0.25)}{rng.randrange(9)}" for _ in range(4)]
        rows.append({"time": 1_600_000_000 + 60 * at, "text": " ".join(words), "party": y, **z})
    assert set(verdicts(found_in(write(rows), *FLAGS, "--label-delay", "15h")).values()) == {"adjust"}


def test_the_gain_is_that_of_a_replay_and_late_labels_may_be_in_another_file(speeches, write):
    messages = [{name: row[name] for name in ("id", "time", "text")} for row in speeches]
    labels = [
        {name: row[name] for name in ("id", "party", "governing")} | {"time": later["time"]}
        for row, later in zip(speeches, speeches[500:], strict=False)
    ]
    files = [str(write(messages, "messages.jsonl")), str(write(labels, "labels.jsonl"))]
    found = found_in(*files, *FLAGS)
    for name, flags in (("accuracy", ["--confounder", "governing"]), ("plain_accuracy", [])):
        replayed = json.loads(CliRunner().invoke(main, ["replay", *files, *map(str, FLAGS), *flags, "--json"]).stdout)
        assert found["columns"][0]["overall"][name] == replayed["status"]["scores"]["model"]["accuracy"]
    assert (verdicts(found), found["cautions"]) == ({"governing": "adjust"}, [])


def test_the_leads_make_a_confounder_that_no_column_holds(speeches, write, tmp_path):
    marked = {"government": " hurrah", "opposition": ""}
    file = write(
        {name: row[name] for name in ("time", "party")} | {"text": row["text"] + marked[row["governing"]]}
        for row in speeches
    )
    found = found_in(file, *FLAGS)
    lead = found["reversed_words"][0]
    assert (found["columns"], lead["word"], lead["label"]) == ([], "hurrah", "Upland")
    assert lead["earlier"]["r"] < -0.8 < 0.8 < lead["later"]["r"]
    (tmp_path / "words.txt").write_text(lead["word"])
    flags = "--confounder-keywords", f"cheers={tmp_path / 'words.txt'}", "--label-delay", "14d"
    assert verdicts(found_in(file, *FLAGS, *flags)) == {"cheers": "adjust"}


def test_labels_may_come_in_a_file_and_suggestions_are_no_candidates(speeches, write):
    rows = [
        {name: row[name] for name in ("id", "time", "text", "governing")} | {"guess": row["party"]} for row in speeches
    ]
    labels = write(({"id": row["id"], "label": row["party"]} for row in speeches[::-2]), "labels.jsonl")
    found = found_in(write(rows), "--labels", labels, "--suggestion", "guess")
    assert (found["labelled"], list(verdicts(found))) == (2500, ["governing"])
    assert found["columns"][0]["overall"]["plain_accuracy"] > 0.99


def test_dates_are_shown_in_the_time_zone_and_data_stays_in_utc(speeches, write, tmp_path):
    path = write(speeches)
    flags = *FLAGS, "--label-delay", "14d", "--column", "governing", "--report", tmp_path / "screen.html"
    (shift,) = found_in(path, *flags)["columns"][0]["shifts"]
    zone = "+14:00" if pd.Timestamp(shift["time"]).hour >= 10 else "-12:00"
    local = pd.Timestamp(shift["time"]).tz_convert(zone)
    assert local.day != pd.Timestamp(shift["time"]).day
    assert found_in(path, *flags, "--time-zone", zone)["columns"][0]["shifts"] == [shift]
    assert f" on {local.day} {local:%B %Y}</caption>" in (tmp_path / "screen.html").read_text(encoding="utf-8")
    assert f"{local.day} {local:%b %Y} to " in screen(path, *flags, "--time-zone", zone).stdout


def test_a_shuffled_file_has_nothing_to_find(speeches, write):
    rows = random.Random(0).sample(speeches, len(speeches))
    found = found_in(write(rows), *FLAGS, "--time", "", "--column", "governing", "--confounder", "unseen")
    assert (verdicts(found), found["reversed_words"]) == ({"governing": "ignore", "unseen": "ignore"}, [])
    assert "no time" in found["cautions"][0]


def test_a_file_that_is_sorted_by_label_gets_the_warning(speeches, write):
    rows = sorted(speeches[:1000], key=lambda row: row["party"])
    assert screen(write(rows), *FLAGS, "--time", "", "--column", "coin").stdout.startswith("Warning: The order")


def test_texts_without_words(speeches, write):
    found = found_in(write(row | {"text": "?"} for row in speeches[:400]), *FLAGS, "--column", "coin")
    assert (found["columns"][0]["predictability"], found["reversed_words"]) == (0, [])


@pytest.mark.parametrize("size", [4, 40, 320])
def test_a_short_file_gets_a_summary_and_a_page(speeches, write, tmp_path, size):
    result = screen(write(speeches[:size]), *FLAGS, "--report", tmp_path / "page.html")
    assert "Adjusting pays for none" in result.stdout
    assert "nan" not in result.stdout.split()
    assert "Adjusting pays for none" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_pipe_is_read_if_its_columns_are_named(speeches, write):
    lines = write(speeches[:400]).read_text()
    assert list(verdicts(found_in("-", *FLAGS, "--column", "coin", stdin=lines))) == ["coin"]
    assert "name the columns to try" in screen("-", *FLAGS, stdin=lines).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--column govern", "name the right one with --column"),
        ("--column serial", "'serial' has more than 255 values"),
        ("--column Party", "is the label or the text"),
        ("--label house", "fewer than two classes"),
        ("--strategy plain", "nothing to compare"),
        ("--v typo=3", "not among the columns"),
        ("--label-delay 1d --time ''", "--label-delay needs"),
    ],
)
def test_refusals(speeches, write, flags, message):
    label = () if "--label " in flags else FLAGS
    result = screen(write(speeches[:400]), *label, *(word.strip("'") for word in flags.split()))
    assert result.exit_code == 1
    assert message.lower() in result.stderr.lower()


def test_on_the_lords_only_governing_is_advised(data, tmp_path):
    speeches = pd.read_parquet(data / "lords.parquet")
    speeches.assign(weekday=speeches.time.dt.day_of_week, initial=speeches.author.str[-1]).to_parquet(
        tmp_path / "a.parquet"
    )
    found = found_in(
        tmp_path / "a.parquet", "--label", "party", "--label-delay", "28d", "--since", 2008, "--until", 2011
    )
    assert [name for name, verdict in verdicts(found).items() if verdict == "adjust"] == ["governing"]
    assert found["reversed_words"][0]["word"] == "minister"
