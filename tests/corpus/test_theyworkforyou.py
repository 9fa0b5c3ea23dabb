import json

import pytest

LORDS = """<publicwhip>
<lord id="lord/1" affiliation="Lab" fromdate="1997"/> <lord id="lord/2" affiliation="Con"/>
<lord id="lord/3" affiliation="LDem"/> <member id="member/4" party="Lab/Co-op"/>
</publicwhip>"""


def seat(key, person, party, start, **rest):
    return {"id": key, "person_id": person, "on_behalf_of_id": party, "start_date": start, **rest}


PEOPLE = {
    "organizations": [{"id": "labour", "name": "Labour"}, {"id": "conservative", "name": "Conservative"}],
    "persons": [{"id": "person/1"}, {"id": "person/9", "redirect": "person/1"}],
    "memberships": [
        {"id": "member/0", "person_id": "person/1", "start_date": "1987-06-11", "end_date": "1992"},
        seat("member/1", "person/1", "conservative", "2005", end_date="2016-03-01"),
        seat("member/2", "person/1", "labour", "2016-03-01"),
        {"id": "member/8", "redirect": "member/1"},
    ],
}


@pytest.fixture
def sitting(folder):
    (folder / "peers-ucl.xml").write_text(LORDS)

    def write(name, *speeches, prolog="", root="", before=""):
        body = "".join(
            f'<speech id="debate/{name}.{i}" {attributes}>{text if "<p" in text else f"<p>{text}</p>"}</speech>'
            for i, (attributes, text) in enumerate(speeches)
        )
        xml = f'<?xml version="1.0" encoding="ISO-8859-1"?>\n{prolog}<publicwhip {root}>{before}{body}</publicwhip>'
        (folder / f"debates{name}.xml").write_bytes(xml.encode("latin-1"))

    return write


def test_government_changes_hands(folder, sitting, convert):
    for day in ("2010-05-10", "2010-05-11", "2015-06-01"):
        sitting(f"{day}a", *((f'speakerid="{who}"', "word") for who in ("lord/1", "lord/2", "lord/3", "member/4")))
    outcome = convert("theyworkforyou", folder)
    assert [row["party"] for row in outcome.rows[:4]] == ["Labour", "Conservative", "Liberal Democrat", "Labour"]
    assert [int(row["governing"]) for row in outcome.rows] == [1, 0, 0, 1, 0, 1, 1, 0, 0, 1, 0, 0]


def test_old_and_new_ids_lead_to_one_person_and_the_party_of_the_day(folder, sitting, convert):
    (folder / "people.json").write_text(json.dumps(PEOPLE))
    sitting("1990-01-10a", ('speakerid="member/0"', "a party is not guessed from later years"))
    sitting("2012-01-10a", ('speakerid="member/1"', "a"), ('speakerid="member/8"', "b"), ('person_id="person/9"', "c"))
    sitting("2016-03-01a", ('person_id="person/1"', "d"), ('speakerid="member/1"', "e"), ('person_id="person/5"', "f"))
    outcome = convert("theyworkforyou", folder)
    assert outcome.columns("author", "party") == 3 * [("person/1", "Conservative")] + 2 * [("person/1", "Labour")]
    assert "1 speeches by someone who has no party" in outcome.output
    assert "1 speeches from before May 1997" in outcome.output


def test_the_chair_and_the_clerks_are_left_out(folder, sitting, convert):
    (folder / "all-members.xml").write_text('<publicwhip><member id="member/5" party="SPK"/></publicwhip>')
    for day in ("2009-01-12a", "2012-01-10a"):
        sitting(day, ('speakerid="member/4" speakername="Lindsay Hoyle"', f"as of {day[:4]}"))
    sitting(
        "2013-01-10a",
        ('speakerid="member/5"', "I call the minister."),
        ('speakerid="member/4" speakeroffice="The Temporary Chair"', "With this we take new clause 2."),
        ('speakerid="member/4"', "Order. Be brief."),
        ('speakerid="member/4"', "<p>Order books are full.</p><p>Question put and agreed to.</p>"),
    )
    outcome = convert("theyworkforyou", folder)
    assert outcome.columns("text") == [("as of 2009",), ("Order books are full.",)]
    assert "4 speeches from the chair" in outcome.output
    assert "1 clerks' lines within speeches" in outcome.output


def test_only_what_was_said_is_text(folder, sitting, convert):
    said = '<p class="italic">Moved by</p><p>A\n  caf\xe9 <i>for</i> &pound;5 &amp; more</p><p>Next</p>'
    sitting(
        "2010-03-04a",
        ('speakerid="lord/1"', said),
        ('nospeaker="true"', "Prayers"),
        ('speakerid="unknown"', "Hear, hear"),
        prolog='<!DOCTYPE publicwhip [<!ENTITY pound "&#163;">]>',
    )
    assert convert("theyworkforyou", folder).columns("text") == [("A café for £5 & more\nNext",)]


def test_times_are_londons_and_a_late_sitting_keeps_its_government(folder, sitting, convert):
    times = ["", "011:07:00", "bad", "23:50", "00:10:00"]
    sitting("2010-05-10a", *((f'speakerid="lord/1" time="{time}"', "word") for time in times))
    rows = convert("theyworkforyou", folder).rows
    assert [f"{row['time']:%d %H:%M}" for row in rows] == ["10 00:00", "10 10:07", "10 10:07", "10 22:50", "10 23:10"]
    assert [row["id"][-1] for row in rows] == list("01234")
    assert all(row["governing"] for row in rows)


def test_only_the_latest_version_of_a_day_counts(folder, sitting, convert):
    sitting("2010-03-04a", ('speakerid="lord/1"', "first"), root='latest="no"')
    sitting("2010-03-04b", ('speakerid="lord/1"', "second"), before='<gidredirect oldgid="debate/2010-03-04b.0"/>')
    sitting("2010-03-04c", ('speakerid="lord/1"', "third"), root='latest="yes"')
    assert convert("theyworkforyou", folder).columns("text") == [("third",)]


@pytest.mark.parametrize(
    "doctype",
    [
        '[<!ENTITY e SYSTEM "{other}">]',
        '[<!ENTITY % p SYSTEM "{other}"> %p;]',
        'SYSTEM "{other}"',
        '[<!ENTITY a "x"><!ENTITY e "&a;&a;">]',
    ],
)
def test_entities_neither_open_files_nor_multiply(folder, tmp_path, sitting, refusal, doctype):
    other = tmp_path / "other.dtd"
    other.write_text('<!ENTITY e "x">')
    prolog = f"<!DOCTYPE publicwhip {doctype.format(other=other.as_uri())}>"
    sitting("2010-03-04a", ('speakerid="lord/1"', "&e;"), prolog=prolog)
    assert "line 2: the entity" in refusal("theyworkforyou", folder)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("day.xml", "", "cannot be read as XML"),
        ("day.xml", "<publicwhip><speech", "line 1"),
        ("day.xml", '<?xml version="1.0" encoding="none"?><a/>', "encoding"),
        ("day.xml", "<html/>", "not from TheyWorkForYou"),
        ("day.xml", "<publicwhip><speech/></publicwhip>", "has no id"),
        ("day.xml", '<publicwhip><speech id="2010-02-30a"/></publicwhip>', "not a date"),
        ("people.json", "{}", "memberships"),
        ("people.json", "<html>", "people.json"),
        ("peers-ucl.xml", "<publicwhip/>", "not a list of members"),
    ],
)
def test_a_damaged_file_is_named(folder, sitting, refusal, name, text, cause):
    sitting("2010-03-04a", ('speakerid="lord/1"', "word"))
    (folder / name).write_text(text)
    line = refusal("theyworkforyou", folder)
    assert name in line
    assert cause in line
