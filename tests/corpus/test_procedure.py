import pytest

from streamadj.corpus.procedure import is_chair, spoken


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("The Speaker", True),
        ("Mr. SPEAKER:", True),
        ("Madam Deputy Speaker", True),
        ("The Acting Speaker (Mr. Poe)", True),
        ("The Assistant Deputy Chair", True),
        ("The CHAIRMAN", True),
        ("Deputy Speaker and Chair of Committees of the Whole of the House of Commons", True),
        ("The First Deputy Chairman of Ways and Means", True),
        ("Le vice-président", True),
        ("Ms Poe (in the Chair)", True),
        ("Mr. Speaker (Lethbridge)", False),
        ("Mr. Ray Speaker", False),
        ("Chair of the Treasury Committee", False),
        ("Hon. Ann Poe (President of the Treasury Board, Lib.)", False),
        ("", False),
    ],
)
def test_titles_of_the_chair(title, expected):
    assert is_chair(title) == expected


@pytest.mark.parametrize(
    "line",
    [
        "Question put and agreed to.",
        "Question put, and agreed to.",
        "Question accordingly negatived.",
        "Main Question, as amended, put and agreed to.",
        "Motion made, and Question proposed, That this House do now adjourn.",
        "The House divided: Ayes 210, Noes 190.",
        "Amendment, by leave, withdrawn.",
        "Amendments Nos. 3 to 7A not moved.",
        "Clause 4, as amended, ordered to stand part of the Bill.",
        "Bill accordingly read a Second time.",
        "(Motions deemed adopted, bill read the first time and printed)",
        " moved that Bill C-1 be read the second time.",
        "[Translation]",
        "rose—",
    ],
)
def test_a_clerks_line(line):
    text, skip = spoken(["I beg to move.", line])
    assert (text, skip.times) == ("I beg to move.", 1)


@pytest.mark.parametrize(
    "line",
    [
        "Amendment 4 was withdrawn for good reason.",
        "Questions put to us go unanswered.",
        "Moved by this, I wrote back.",
    ],
)
def test_a_members_line(line):
    assert spoken([line])[0] == line
