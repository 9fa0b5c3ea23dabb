import re
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamadj.replay.parliament import generate
from streamadj.report.classes import class_sections
from streamadj.report.replay import write_replay_report
from tests.report.test_shifts import outcomes_of

SPEECHES = generate(3000)


def without(*names):
    return [{name: value for name, value in row.items() if name not in names} for row in SPEECHES]


@pytest.fixture
def report(replay, tmp_path):
    def write(rows, **settings):
        write_replay_report(tmp_path / "report.html", replay(rows, **settings))
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


@pytest.mark.parametrize(
    ("rows", "settings", "sentence"),
    [
        ([], {}, "None of the 0 messages"),
        (SPEECHES[:1], {}, "ended within its first window"),
        (without("party"), {}, "accuracy is unknown"),
        (without("time"), {}, "came at message"),
        ([row | {"time": "2020-01-01"} for row in SPEECHES], {}, ">Messages</text>"),
        (without("governing"), {}, "governing is not known"),
        ([row | {"party": "Harbour"} for row in SPEECHES], {}, "governing is not known"),
        (SPEECHES[:1700], {}, "No shift was seen"),
        (SPEECHES, {"strategy": "plain"}, "adjusts for nothing"),
        (SPEECHES[:1700], {"confounders": []}, "adjusts for nothing"),
        (SPEECHES, {"confounders": []}, "Restarting after a drift"),
        (SPEECHES, {"holdout_authors": 0.3}, "authors that it never learned from"),
        (SPEECHES, {"confounders": ["author"]}, "The 24 largest of 100 cells"),
        ([row | {"governing": index % 2} for index, row in enumerate(SPEECHES)], {}, "not worth adjusting for"),
        (
            [
                row | {"party": row["party"] if "future" in row["text"] or "law" in row["text"] else None}
                for row in SPEECHES
            ],
            {"selection": "general", "horizon": 86_400},
            "depends on their text",
        ),
    ],
)
def test_every_kind_of_stream_gets_a_report_that_says_what_it_was(report, rows, settings, sentence):
    html = report(rows, **settings)
    assert sentence in html
    assert not re.search(r"\bnan\b|>None<", html)


def test_each_class_has_its_precision_and_recall_and_a_row_of_the_confusion_matrix():
    y, guess = np.array([0, 0, 0, 1, 1, 2, 0]), np.array([0, 0, 1, 1, 0, 0, -1])
    (classes,), (matrix,) = (part.blocks for part in class_sections(outcomes_of(y, guess=guess, classes=list("abc"))))
    assert [row[:4] for row in classes.rows] == [
        ["a", "3", "50.0%", "66.7%"],
        ["b", "2", "50.0%", "50.0%"],
        ["c", "1", "–", "0.0%"],
    ]
    assert [[int(cell.text) for cell in row[1:]] for row in matrix.rows] == [[2, 1, 0], [1, 1, 0], [1, 0, 0]]


def test_the_smallest_of_many_classes_share_a_row_of_the_matrix():
    y = np.arange(100)
    (matrix,) = list(class_sections(outcomes_of(y, guess=y, classes=list(map(str, y)))))[1].blocks
    assert (len(matrix.rows), matrix.rows[-1][0], matrix.rows[-1][-1].text, len(matrix.data)) == (
        12,
        "89 others",
        "89",
        100,
    )


def test_times_are_shown_in_the_zone(report):
    """The speeches are a second apart, from 22:00 on the last of February in New York."""
    rows = [row | {"time": f"2020-03-01T03:{at // 60:02}:{at % 60:02}Z"} for at, row in enumerate(SPEECHES)]
    html = report(rows, zone=ZoneInfo("America/New_York"))
    assert all(words in html for words in ("came on 29 February 2020", "29 Feb 2020 22:49 EST", ">22:30</text>"))
    assert not re.search(r"1 Mar(ch)? 2020|>03:30<", html)


def test_each_source_has_its_accuracy(report):
    rows = [row | {"guess": row["party"] if at % 4 else "Neither"} for at, row in enumerate(SPEECHES)]
    assert "with a suggestion from guess, that was right 75.0% of the time" in report(rows, suggestions=["guess"])


def test_tenants_are_listed_and_each_has_only_its_own_classes(report):
    rows = [row | {"house": house, "party": house + row["party"]} for row in SPEECHES[:400] for house in ("up", "down")]
    html = report(rows, model_per="house")
    assert "There are 2 models, one for each house" in html
    matrix = re.search(r"<h2>up: Confusion matrix.*?</section>", html, re.DOTALL)[0]
    assert set(re.findall(r"(up|down)Harbour", matrix)) == {"up"}


def test_the_size_does_not_grow_with_the_number_of_windows(report):
    assert len(report(SPEECHES, window=1)) < 1.2 * len(report(SPEECHES, window=7))
