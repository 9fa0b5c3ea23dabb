import re

import pytest

from streamadj.replay.parliament import generate
from streamadj.report.findings import findings
from streamadj.report.replay import write_replay_report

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
        (SPEECHES, {"confounders": []}, "adjusts for nothing"),
        (SPEECHES, {"holdout_authors": 0.3}, "authors that it never learned from"),
        (SPEECHES, {"confounders": ["author"]}, "The 24 largest of 100 cells"),
        ([row | {"governing": index % 2} for index, row in enumerate(SPEECHES)], {}, "not worth adjusting for"),
        (
            [
                row | {"party": row["party"] if "future" in row["text"] or "law" in row["text"] else None}
                for row in SPEECHES
            ],
            {"selection": "general", "horizon": 86_400},
            "depends on the text",
        ),
    ],
)
def test_every_kind_of_stream_gets_a_report_that_says_what_it_was(report, rows, settings, sentence):
    html = report(rows, **settings)
    assert sentence in html
    assert not re.search(r"\bnan\b|>None<", html)


@pytest.mark.parametrize(("r_before", "told"), [(-0.4, True), (0.0, False)])
def test_an_earlier_alarm_is_told_only_if_r_has_not_gone_back_since(replay, r_before, told):
    recorder = replay(SPEECHES[:200])
    shift = {"kind": "shift", "time": None, "confounder": "governing", "r_of": ["Upland", "opposition"]}
    alarms = [
        shift | {"messages": at, "source": source, "r_before": before, "r_after": before - fall}
        for at, (source, before, fall) in enumerate([("text", 0, 0.3), ("labels", 0, 0.4), ("labels", r_before, 0.5)])
    ]
    sentences = findings(recorder.engine.status(), "track", alarms, recorder.outcome())
    assert ("The text had shown a move that way" in " ".join(sentences)) == told


def test_the_size_does_not_grow_with_the_number_of_windows(report):
    assert len(report(SPEECHES, window=1)) < 1.2 * len(report(SPEECHES, window=7))
