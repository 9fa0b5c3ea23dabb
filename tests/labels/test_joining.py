import json
from pathlib import Path

import openpyxl
import pytest

from streamadj import Study
from streamadj.errors import StreamadjError
from streamadj.io import Source
from streamadj.labels import account, with_labels
from streamadj.labels.coders import krippendorff_alpha

CORPUS = "id,time,text\n007,2024-01-01,one\n8,2024-01-02,two\n9,2024-01-03,three\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def joined(*sheets, corpus=CORPUS, suffix="csv"):
    """Each message's label, and what the user is told."""
    Path("corpus.csv").write_text(corpus)
    paths = [Path(f"{name}.{suffix}") for name in "abc"[: len(sheets)]]
    for path, content in zip(paths, sheets, strict=True):
        path.write_text(content)
    source = with_labels(Source(["corpus.csv"]), paths)
    return source.table()["label"].to_pylist(), " ".join(account(source))


@pytest.mark.parametrize(
    "sheet",
    [
        "id,label\n9,b\n007,a\n",
        "id,label,time\n9,b,2031-05-05\n007,a,1999-01-01\n",
        "id,text,label\n9,three,b\n007,one,a\n",
        "ID;Label\n9.0;b\n7;a\n;\n",
        "Coder,Ann\n\nid,label\n9,b\n007,a\n",
    ],
)
def test_labels_join_by_id_whatever_their_order_times_and_spelling(sheet):
    assert joined(sheet) == (["a", None, "b"], "a.csv labelled 2 messages.")


def test_blank_and_unmatched_rows_are_counted():
    labels, told = joined("id,label\n007,a\n8,\n5.70306E+17,b\n")
    assert labels == ["a", None, None]
    assert "Rows left blank: 1." in told
    assert "match no message: 1, such as '5.70306E+17', which a spreadsheet has rounded" in told


def test_a_coder_who_renamed_the_column_is_not_passed_over_in_silence():
    assert "b.csv has nothing in a column 'label'" in joined("id,label\n8,a\n", "id,code\n8,b\n")[1]


@pytest.mark.parametrize(
    ("sheet", "unread"),
    [
        ("id,label,Anna,probability,lead_time\n8,a,b,0.5,3\n", "'Anna'"),
        ("id,label,label10,notes\n8,a,b,hard\n", "'label10', 'notes'"),
        (",id,,label\n0,8,b,a\n", "a column without a name"),
    ],
)
def test_a_column_that_is_not_read_is_named_with_the_way_to_have_it_read(sheet, unread):
    labels, told = joined(sheet)
    assert labels == [None, "a", None]
    assert f"Not read in a.csv: {unread}. To count a column as a further coder, name it label2" in told


def test_a_frames_unread_columns_are_named_too():
    sheet = [{"id": 8, "label": "a", "party": "b", "Anna": "c"}]
    with pytest.warns(UserWarning, match="Not read in frame 1") as caught:
        Study([{"id": 8, "text": "two"}], labels=sheet, label="party")
    assert [str(warning.message).split()[5] for warning in caught] == ["'Anna'.", "'label',"]


def test_the_labels_of_the_corpus_that_count_beside_a_sheet_are_pointed_out():
    labels, told = joined("id,label\n8,a\n", corpus="id,text,label\n7,one,b\n8,two,b\n9,three,\n")
    assert labels == ["b", "a", None]
    assert "its own labels for 1 more" in told


def test_a_sheet_among_the_messages_is_refused_but_may_be_read_alone():
    Path("corpus.csv").write_text("id,text\n8,two\n")
    Path("sheet.csv").write_text("id,text,label,probability,draw\n8,two,a,1,r1-00beef-s1-of1-00000000000000ff\n")
    assert Source(["sheet.csv"]).table()["label"].to_pylist() == ["a"]
    with pytest.raises(StreamadjError, match=r"sheet\.csv is a sheet from sample.* --labels before each"):
        Source(["corpus.csv", "sheet.csv"]).table()


def test_an_id_of_two_messages_is_never_guessed_and_a_repeat_is_labelled_once():
    labels, told = joined("id,label\n8,a\n9,b\n", corpus=CORPUS + "8,2024-01-04,other\n9,2024-01-05,three\n")
    assert labels == [None, None, "b", None, None]
    assert "several messages have their id: 1" in told


@pytest.mark.parametrize(
    "sheets",
    [
        ["id,label\n007,a\n8,a\n9,a\n", "id,label\n007,A\n8,b\n9,b\n", "id,label\n8,b\n"],
        ["id,Label 1,label_2,label3\n007,a,A,\n8,a,b,b\n9,a,b,\n"],
        ["id,coder,label\n007,x,a\n8,x,a\n9,x,a\n007,y,A\n8,y,b\n9,y,b\n8,z,b\n"],
    ],
)
def test_several_coders_give_the_majority_without_ties(sheets):
    labels, told = joined(*sheets)
    assert labels == ["a", "b", None]
    assert "alpha is 0.00. The coders differ on 2. The majority counts, and ties are left out: 1." in told


def test_alpha_counts_each_pair_of_a_messages_labels_once():
    """Of 7 labels, 4 are a. The observed disagreement is 4 / 7, and the expected one 24 / 42."""
    assert krippendorff_alpha(["aa", "abb", "ab"]) == pytest.approx(0)
    assert krippendorff_alpha(["aa", "bbb"]) == 1
    assert krippendorff_alpha(["ab", "ab"]) == pytest.approx(-0.5)
    assert krippendorff_alpha(["aa", "b"]) is None


def test_a_misspelt_class_is_pointed_out():
    corpus = "id,text\n" + "".join(f"{n},words\n" for n in range(5))
    _, told = joined("id,label\n0,positive\n1,positive\n2,Positive\n3,postive\n4,negative\n", corpus=corpus)
    assert told.count("looks like") == 1
    assert "'postive' (1 label) looks like a misspelling of 'positive'" in told


def test_a_row_with_several_labels_is_counted():
    rows = [{"id": "007", "label": ["a"]}, {"id": 8, "label": ["a", "b"]}]
    labels, told = joined("\n".join(map(json.dumps, rows)), suffix="jsonl")
    assert labels == ["a", None, None]
    assert "cannot be read: 1, such as a.jsonl, line 2" in told


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("key,label\n8,a\n", "has no ids"),
        ("id,code\n8,a\n", "'label'"),
        ("id,label\n1,a\n", "match no message: 1"),
        ("id,label,draw\n8,a,r1-0\n", "is not as sample wrote it"),
    ],
)
def test_a_file_that_gives_no_label_is_refused_with_the_cause(sheet, cause):
    with pytest.raises(StreamadjError, match=cause):
        joined(sheet)


def test_a_workbook_may_have_a_codebook_beside_its_labels():
    book = openpyxl.Workbook()
    for row in (["label", "meaning"], ["a", "the first"]):
        book.active.append(row)
    for row in (["id", "label"], [8, "a"], [9, "NA"]):
        (book["coded"] if "coded" in book else book.create_sheet("coded")).append(row)
    book.save("a.xlsx")
    Path("corpus.csv").write_text(CORPUS)
    source = with_labels(Source(["corpus.csv"]), [Path("a.xlsx")])
    assert source.table()["label"].to_pylist() == [None, "a", None]
    assert "bare NA were taken as missing: 1 in 'label'" in " ".join(account(source))


def test_a_sheet_in_another_encoding_gets_a_remedy_that_works():
    Path("corpus.csv").write_text(CORPUS)
    Path("a.csv").write_bytes("id,label\n8,négatif\n".encode("cp1252"))
    with pytest.raises(StreamadjError, match="is not UTF-8; save the labels"):
        with_labels(Source(["corpus.csv"]), [Path("a.csv")])
