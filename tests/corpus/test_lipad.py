"""LiPaD's reader, and through it the options that all readers share."""

import csv
import json
from unicodedata import normalize

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from streamadj.cli import main
from streamadj.limits import MAX_NAME_BYTES

HEADER = (
    "basepk,hid,speechdate,pid,opid,speakeroldname,speakerposition,maintopic,subtopic,subsubtopic,speechtext,"
    "speakerparty,speakerriding,speakername,speakerurl"
)


def write(folder, day, *speeches):
    year, month, date = map(int, day.split("-"))
    path = folder / f"lipad/{year}/{month}/{year}-{month}-{date}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, HEADER.split(","))
        writer.writeheader()
        for key, party, text in speeches:
            speaker = {"speakerparty": party, "speakername": f"a {party}"}
            writer.writerow({"basepk": key, "speechdate": day, "speechtext": text, **speaker})


@pytest.fixture
def days(folder):
    # By name, October's folder comes before February's.
    write(folder, "2006-02-03", (9, "Liberal", "one two"), (10, "Conservative", "one\ntwo, three"), (11, "", "Orders"))
    write(
        folder,
        "2006-10-02",
        (12, "Liberal", "un"),
        (13, "Conservative", "one two"),
        (14, "Bloc\xa0Québécois", "un deux"),
    )
    return folder


def test_days_come_in_order_with_their_government(days, convert):
    (days / "._2006-2-3.csv").write_bytes(b"\x00\x05\x16\x07")
    outcome = convert("lipad", days, days / "lipad/2006/2/2006-2-3.csv")
    assert outcome.columns("id", "party", "governing") == [
        ("9", "Liberal", True),
        ("10", "Conservative", False),
        ("12", "Liberal", False),
        ("13", "Conservative", True),
        ("14", "Bloc", False),
    ]
    assert outcome.columns("author", "text")[1] == ("a Conservative", "one\ntwo, three")
    assert "Wrote 5 messages" in outcome.output
    assert "came before" not in outcome.output


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        (["--party", "liberal", "--party", "Bloc"], [9, 12, 14]),
        (["--since", "2006-10-02"], [12, 13, 14]),
        (["--until", "2006-02-03"], [9, 10]),
        (["--min-words", "3"], [10]),
    ],
)
def test_filters(days, convert, options, ids):
    assert [int(row["id"]) for row in convert("lipad", days, *options).rows] == ids


def test_decomposed_accents_are_the_same_party(folder, convert):
    write(folder, "2006-02-03", (1, normalize("NFD", "Bloc Québécois"), "a"), (2, "Créditiste", "b"))
    outcome = convert("lipad", folder, "--party", "Bloc", "--party", normalize("NFD", "créditiste"))
    assert outcome.columns("party") == [("Bloc",), ("Créditiste",)]


def test_batches_and_row_groups_do_not_show(days, tmp_path, convert, monkeypatch):
    whole = convert("lipad", days).rows
    monkeypatch.setattr("streamadj.corpus.write.BLOCK_BYTES", 10)
    monkeypatch.setattr("streamadj.io.order.BLOCK_BYTES", 10)
    monkeypatch.setattr("streamadj.corpus.write.GROUP_BYTES", 10)
    assert convert("lipad", days).rows == whole
    assert pq.ParquetFile(tmp_path / "out.parquet").num_row_groups > 2


def test_a_misspelt_party_is_pointed_out(days, convert, refusal):
    assert "'Tory'; check its spelling" in convert("lipad", days, "--party", "Tory", "--party", "Liberal").output
    assert "other parties, such as Liberal" in refusal("lipad", days, "--party", "Tory")


def test_what_replay_could_not_take_is_left_out_and_counted(folder, convert):
    write(folder, "2006-02-03", (1, "Liberal", "a"), (1, "Liberal", "b"), (2, "Liberal", " "))
    write(folder, "2006-02-04", ("3" * (MAX_NAME_BYTES + 1), "Liberal", "c"))
    outcome = convert("lipad", folder)
    assert outcome.columns("text") == [("a",)]
    assert outcome.output.count("left out 1 ") == 3


def test_a_broken_row_is_counted_and_another_encoding_can_be_named(days, convert, refusal):
    day = days / "lipad/2006/10/2006-10-2.csv"
    day.write_bytes(day.read_text("utf-8").encode("cp1252") + b"15,cut short")
    assert "--encoding" in refusal("lipad", day)
    outcome = convert("lipad", day, "--encoding", "cp1252")
    assert outcome.columns("party") == [("Liberal",), ("Conservative",), ("Bloc",)]
    assert "1 rows that cannot be read" in outcome.output
    assert "2006-10-2.csv, line 5" in outcome.output


def test_users_own_governments(days, tmp_path, convert):
    (tmp_path / "mine.csv").write_text("party,from,to\nbloc,2006-10,\nLiberal ,13.03.2006,2 Oct 2006\n")
    outcome = convert("lipad", days, "--governments", tmp_path / "mine.csv")
    assert [row["governing"] for row in outcome.rows] == [None, None, True, False, True]
    assert "governing is empty in 2 messages" in outcome.output


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("Liberal,01/02/2006,", "'01/02/2006' is ambiguous"),
        ("Liberal,2006-00-00,", "not a date"),
        ("Liberal,38751,", "not a date"),
        ("Liberal,2007,2006", "ends before it begins"),
        (",2006,2007", "has no party"),
        ("", "lists no government"),
    ],
)
def test_bad_governments_are_refused(days, tmp_path, refusal, rows, cause):
    (tmp_path / "mine.csv").write_text(f"party,from,to\n{rows}")
    assert cause in refusal("lipad", days, "--governments", tmp_path / "mine.csv")


def test_other_files_are_refused(folder, refusal):
    assert "no *.csv file" in refusal("lipad", folder)
    (folder / "other.csv").write_text("a,b\n1,2\n")
    assert "basepk" in refusal("lipad", folder)


def test_an_input_cannot_be_the_output(days):
    day = days / "lipad/2006/2/2006-2-3.csv"
    result = CliRunner().invoke(main, ["corpus", "lipad", str(day), "--out", day])
    assert "must end in .parquet" in result.output
    assert day.read_text().startswith("basepk")


def test_the_output_replays(days, tmp_path, convert):
    convert("lipad", days)
    flags = ["--label", "party", "--confounder", "governing", "--predictions", tmp_path / "p.jsonl", "--table-mb", "1"]
    result = CliRunner().invoke(main, ["replay", str(tmp_path / "out.parquet"), *flags])
    assert result.exit_code == 0, result.output
    predictions = [json.loads(line) for line in (tmp_path / "p.jsonl").read_text().splitlines()]
    assert [prediction["id"] for prediction in predictions] == ["9", "10", "12", "13", "14"]
