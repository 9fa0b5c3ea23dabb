import json
from datetime import UTC, datetime

import pytest

ACCOUNTS = """
- id: {bioguide: A1}
  social: {twitter: RepAlpha, twitter_id: 7}
- id: {bioguide: B2}
  social: {twitter: No}
- id: {bioguide: C3}
  social: {facebook: gamma}
"""
TERMS = """
- id: {bioguide: A1, govtrack: 1}
  bio: {gender: F}
  terms:
  - {type: rep, start: '2011-01-05', end: '2015-01-03', party: Democrat}
  - type: Sen.
    start: 2015-01-06
    end: 2021-01-03
    party: Republican
    party_affiliations:
    - {start: '2015-01-06', end: '2016-06-01', party: Democrat}
    - {start: '2016-06-01', end: '2021-01-03', party: Republican}
- id: {bioguide: B2}
  terms: [{type: sen, start: '2011-01-05', end: '2017-01-03', party: Independent}]
"""


@pytest.fixture
def crawl(folder):
    (folder / "legislators-social-media.yaml").write_text(ACCOUNTS)
    (folder / "legislators-current.yaml").write_text(TERMS)

    def write(handle, *tweets):
        rows = "".join(f"{key},{time},{handle},{text}\r\n" for key, time, text in tweets)
        (folder / f"{handle}_tweets.csv").write_bytes(f"id,created_at,user,text\r\n{rows}".encode())

    return write


def test_party_chamber_and_government_are_those_of_the_day(folder, crawl, convert):
    days = ["2022-01-01", "2017-01-20", "2017-01-19", "2016-06-01", "2016-05-31", "2013-01-01", "2010-01-01"]
    crawl("repALPHA", *((i, f"{day} 12:00:00", f"on {day}") for i, day in enumerate(days)))
    assert convert("congress", folder).columns("party", "chamber", "governing", "gender") == [
        ("D", "house", True, "F"),
        ("D", "house", True, "F"),
        ("D", "senate", True, "F"),
        ("R", "senate", False, "F"),
        ("R", "senate", False, "F"),
        ("R", "senate", True, "F"),
        ("R", "senate", False, "F"),
    ]


def test_members_are_merged_by_time_without_retweets_repeats_or_strangers(folder, crawl, convert):
    crawl(
        "RepAlpha",
        (900000000000000004, "2014-01-04 00:00:00", "Good morning"),
        (900000000000000003, "2014-01-03 00:00:00", "RT @someone: hello"),
        (900000000000000001, "2014-01-01 00:00:00", "Good morning"),
    )
    crawl("No", (2, "2014-01-02 00:00:00", "Good morning"), (5, "2014-01-05 00:00:00", '"a, ""b""\nc 🙂"'))
    crawl("Stranger", (6, "2014-01-06 00:00:00", "who"))
    crawl("Silent")
    outcome = convert("congress", folder)
    assert outcome.columns("id", "author", "party", "text") == [
        ("900000000000000001", "RepAlpha", "D", "Good morning"),
        ("2", "No", "I", "Good morning"),
        ("5", "No", "I", 'a, "b"\nc 🙂'),
    ]
    assert "1 retweets" in outcome.output
    assert "1 texts that their author had posted before" in outcome.output
    assert "no party in the lists, such as Stranger" in outcome.output


def test_healthcare_is_a_whole_word(folder, crawl, convert):
    texts = {"#ACA now": True, "Health Care costs": True, "an academy in Ithaca": False, "healthy care": False}
    crawl("RepAlpha", *((i, "2014-01-01 00:00:00", text) for i, text in enumerate(texts)))
    assert dict(convert("congress", folder).columns("text", "healthcare")) == texts


def test_another_crawl_with_a_table_of_handles(folder, tmp_path, convert):
    (folder / "RepDelta.csv").write_text("id|user|created_at|text\n1|1234|Fri Apr 29 16:21:35 +0000 2022|yes, well\n")
    (tmp_path / "mine.csv").write_text("party,twitter\nrepublican,@repdelta\nDemocrat,\n")
    outcome = convert("congress", folder, "--people", tmp_path / "mine.csv")
    assert outcome.columns("time", "author", "party", "gender", "chamber", "text") == [
        (datetime(2022, 4, 29, 16, 21, 35, tzinfo=UTC), "RepDelta", "R", None, None, "yes, well")
    ]


def test_a_crawls_own_label_stands_in_only_for_an_account_not_in_the_lists(folder, crawl, convert):
    for key, (handle, label) in enumerate([("RepAlpha", "R"), ("RepNew", "R"), ("RepOther", "positive")]):
        (folder / f"{handle}.csv").write_text(f"id,created_at,text,label\n{key},2014-01-01,a,{label}\n")
    assert convert("congress", folder).columns("author", "party") == [("RepAlpha", "D"), ("RepNew", "R")]


def test_a_later_edition_of_the_lists_wins_and_an_earlier_one_fills_in(folder, crawl, convert):
    (folder / "legislators-current.yaml").rename(folder / "legislators-current-1.yaml")
    later = "- id: {bioguide: B2}\n  terms: [{type: sen, start: '2011-01-05', party: Republican}]"
    (folder / "legislators-current-2.yaml").write_text(later)
    crawl("RepAlpha", (1, "2014-01-01 00:00:00", "a"))
    crawl("No", (2, "2014-01-02 00:00:00", "b"))
    assert convert("congress", folder).columns("party") == [("D",), ("R",)]


@pytest.mark.parametrize(
    ("key", "time", "cause"),
    [
        ("8.50379E+17", "2014-01-01 00:00:00", "spreadsheet may have rounded"),
        ("1", "soon", "the time 'soon'"),
        ("1", "", "the time ''"),
        ("1", "01/02/2014 10:00", "the time '01/02/2014 10:00' is ambiguous"),
    ],
)
def test_a_damaged_tweet_is_named(folder, crawl, refusal, key, time, cause):
    crawl("RepAlpha", (key, time, "a"))
    assert cause in refusal("congress", folder)


@pytest.mark.parametrize("text", ["- [", "a: b", "- id: 3", "[" * 1000, "\x00"])
def test_a_damaged_list_is_named(folder, crawl, refusal, text):
    crawl("RepAlpha", (1, "2014-01-01 00:00:00", "a"))
    (folder / "legislators-current.yaml").write_text(text)
    assert "legislators-current.yaml cannot be read" in refusal("congress", folder)


def test_missing_lists_are_asked_for(folder, crawl, refusal):
    crawl("RepAlpha", (1, "2014-01-01 00:00:00", "a"))
    (folder / "legislators-current.yaml").unlink()
    assert "both needed" in refusal("congress", folder)
    assert "--people" in refusal("congress", folder / "RepAlpha_tweets.csv")


def test_the_daily_archive_continues_the_crawl(folder, crawl, convert):
    crawl("RepAlpha", (1, "2017-03-01 12:00:00", "before"))
    users = [
        {"type": "member", "id": {"bioguide": "A1"}, "party": "D", "accounts": [{"screen_name": "Alpha4US"}]},
        {"type": "member", "party": "D", "chamber": "house", "accounts": [{"screen_name": "x", "prev_names": ["New"]}]},
        {"type": "caucus", "party": "R", "accounts": [{"screen_name": "Caucus"}]},
    ]
    (folder / "historical-users-filtered.json").write_text(json.dumps(users))
    said = [("Alpha4US", "Medicare QT @other their words"), ("new", "hello"), ("Caucus", "a"), ("new", "RT @other b")]
    tweets = [
        {"id": str(10**18 + i), "screen_name": name, "time": "2017-06-24T21:30:00-04:00", "text": text}
        for i, (name, text) in enumerate(said)
    ]
    (folder / "2017-06-24.json").write_text(json.dumps(tweets))
    (folder / "2017-06-25.json").write_text("[]")
    outcome = convert("congress", folder)
    assert outcome.columns("id", "party", "chamber", "healthcare", "text") == [
        ("1", "R", "senate", False, "before"),
        ("1000000000000000000", "R", "senate", True, "Medicare"),
        ("1000000000000000001", "D", "house", False, "hello"),
    ]
    assert outcome.rows[1]["time"] == datetime(2017, 6, 25, 1, 30, tzinfo=UTC)
