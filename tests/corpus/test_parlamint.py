import pytest

TEI = 'xmlns="http://www.tei-c.org/ns/1.0"'
PEOPLE = f"""<listPerson {TEI}>
<person xml:id="Añil"><affiliation role="member" ref="#party.Azul"/><affiliation role="member" ref="#group.Frío"/>
  <affiliation role="head" ref="#GOV" from="2011" to="2018-06-01"/></person>
<person xml:id="Grana"><affiliation role="member" ref="#party.Rojo"/>
  <affiliation role="minister" ref="#GOV" from="2018-06-02T10:00:00"/></person>
<person xml:id="Mudo"><affiliation role="member" ref="#party.Verde" to="2018-05"/>
  <affiliation role="head" ref="#HOUSE"/><affiliation role="member" ref="#party.Rojo" from="2018-06"/></person>
<person xml:id="Suelto"><affiliation role="member" ref="#HOUSE"/></person>
</listPerson>"""


@pytest.fixture
def sitting(folder):
    (folder / "ParlaMint-XX-listPerson.xml").write_text(PEOPLE, "utf-8")

    def write(day, *speeches, suffix=".xml"):
        body = "".join(f'<u xml:id="{day}.u{i}" {who}>{text}</u>' for i, (who, text) in enumerate(speeches))
        header = f'<profileDesc><settingDesc><setting><date when="{day}"/></setting></settingDesc></profileDesc>'
        published = '<fileDesc><publicationStmt><date when="2023-08-10"/></publicationStmt></fileDesc>'
        xml = f"<TEI {TEI}><teiHeader>{published}{header}</teiHeader><text><body>{body}</body></text></TEI>"
        (folder / day[:4]).mkdir(exist_ok=True)
        (folder / day[:4] / f"ParlaMint-XX_{day}{suffix}").write_text(xml, "utf-8")

    return write


def test_a_party_governs_while_it_has_a_minister(folder, sitting, convert):
    for day in ("2018-05-30", "2018-06-20"):
        sitting(day, *((f'who="#{who}"', "<seg>sí</seg>") for who in ("Añil", "Grana", "Mudo")))
    assert convert("parlamint", folder).columns("author", "party", "governing") == [
        ("Añil", "Frío", True),
        ("Grana", "Rojo", False),
        ("Mudo", "Verde", False),
        ("Añil", "Frío", False),
        ("Grana", "Rojo", True),
        ("Mudo", "Rojo", True),
    ]


def test_the_chair_and_the_transcribers_are_left_out(folder, sitting, convert):
    said = "<seg>Uno<kinesic><desc>Aplausos</desc></kinesic>dos.</seg><note>Pausa</note><seg>Tres</seg>"
    sitting(
        "2018-05-30",
        ('who="#Añil" ana="#regular"', said),
        ('who="#Grana" ana="#chair topic:other"', "<seg>Orden</seg>"),
        ('who="#Suelto"', "<seg>Hola</seg>"),
        ("", "<seg>Hola</seg>"),
    )
    sitting("2018-05-30", ('who="#Añil"', "<seg><w>Uno</w></seg>"), suffix=".ana.xml")
    (folder / "ParlaMint-taxonomy.xml").write_text(f"<taxonomy {TEI}/>")
    assert convert("parlamint", folder).columns("id", "text") == [("2018-05-30.u0", "Uno dos.\nTres")]


def test_the_list_of_organisations_tells_parties_whose_ids_do_not(folder, sitting, convert, refusal):
    sitting("2018-05-30", ('who="#Añil"', "<seg>sí</seg>"))
    plain = PEOPLE.replace("party.", "").replace("group.", "")
    (folder / "ParlaMint-XX-listPerson.xml").write_text(plain, "utf-8")
    assert "listOrg" in refusal("parlamint", folder)
    orgs = f'<listOrg {TEI}><org xml:id="Frío" role="parliamentaryGroup"/></listOrg>'
    (folder / "ParlaMint-XX-listOrg.xml").write_text(orgs, "utf-8")
    assert convert("parlamint", folder).columns("party", "governing") == [("Frío", True)]


def test_a_coalition_governs_while_it_has_a_minister_or_where_none_is_listed(folder, sitting, convert):
    for day in ("2018-05-30", "2018-06-20"):
        sitting(day, *((f'who="#{who}"', "<seg>sí</seg>") for who in ("Añil", "Grana", "Mudo")))
    coalition = '<relation name="coalition" mutual="#party.Azul #party.Verde" from="2016" to="2019"/>'
    (folder / "ParlaMint-XX-listOrg.xml").write_text(f"<listOrg><listRelation>{coalition}</listRelation></listOrg>")
    assert [int(row["governing"]) for row in convert("parlamint", folder).rows] == [1, 0, 1, 0, 1, 1]
    (folder / "ParlaMint-XX-listPerson.xml").write_text(PEOPLE.replace("minister", "member"), "utf-8")
    assert [int(row["governing"]) for row in convert("parlamint", folder).rows] == [1, 0, 1, 1, 0, 0]


def test_a_day_without_ministers_is_unknown_not_opposition(folder, sitting, convert):
    sitting("2009-01-01", ('who="#Añil"', "<seg>sí</seg>"))
    outcome = convert("parlamint", folder)
    assert outcome.columns("governing") == [(None,)]
    assert "--governments" in outcome.output


def test_a_sitting_needs_a_date(folder, sitting, refusal):
    (folder / "day.xml").write_text(f"<TEI {TEI}/>")
    assert "day.xml: the sitting has no <date>" in refusal("parlamint", folder)


def test_the_opposition_settles_a_day_without_ministers_or_coalition(folder, sitting, convert):
    for day in ("2007-01-01", "2009-01-01"):
        sitting(day, *((f'who="#{who}"', "<seg>sí</seg>") for who in ("Añil", "Grana")))
    relation = '<relation name="opposition" active="#party.Azul" passive="#GOV" from="2008" to="2010"/>'
    (folder / "ParlaMint-XX-listOrg.xml").write_text(f"<listOrg><listRelation>{relation}</listRelation></listOrg>")
    assert [row["governing"] for row in convert("parlamint", folder).rows] == [None, None, False, True]


def test_a_members_own_party_still_serves_to_choose_them(folder, sitting, convert):
    sitting("2018-05-30", *((f'who="#{who}"', "<seg>sí</seg>") for who in ("Añil", "Grana")))
    assert convert("parlamint", folder, "--party", "Azul").columns("author", "party") == [("Añil", "Frío")]
