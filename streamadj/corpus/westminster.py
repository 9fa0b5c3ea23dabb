"""ParlParse's lists of members: people.json, and the XML lists that came before it."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from pathlib import Path

import msgspec

from streamadj.corpus.markup import read_xml, required
from streamadj.corpus.spans import Span, party_on
from streamadj.corpus.tables import read_list
from streamadj.errors import StreamadjError

# One name for a party, whichever list is used. The Co-operative Party's members take the Labour whip.
NAMES = {
    "Bp": "Bishop",
    "CWM": "Deputy Speaker",
    "DCWM": "Deputy Speaker",
    "SPK": "Speaker",
    "Con": "Conservative",
    "Ind": "Independent",
    "Lab": "Labour",
    "Lab/Co-op": "Labour",
    "Labour/Co-operative": "Labour",
    "LDem": "Liberal Democrat",
    "PC": "Plaid Cymru",
    "SNP": "Scottish National Party",
    "XB": "Crossbench",
}
FIRST_PARTIES = date(1997, 5, 1)
"""people.json gives seats in the Commons a party from this election on."""
# They keep their party in the lists, but speak only from the chair. Each is here from election to leaving office.
_DEPUTY_SPEAKERS = [
    ("Alan Haselhurst", "1997-05-14", "2010-06-07"),
    ("Michael Lord", "1997-05-14", "2010-05-06"),
    ("Michael Martin", "1997-05-14", "2000-10-23"),
    ("Sylvia Heal", "2000-11-02", "2010-05-06"),
    ("Lindsay Hoyle", "2010-06-08", "2019-11-04"),
    ("Nigel Evans", "2010-06-08", "2013-09-10"),
    ("Dawn Primarolo", "2010-06-08", "2015-03-30"),
    ("Eleanor Laing", "2013-10-16", "2024-05-30"),
    ("Natascha Engel", "2015-06-03", "2017-05-03"),
    ("Rosie Winterton", "2017-06-28", "2024-05-30"),
    ("Nigel Evans", "2020-01-08", "2024-05-30"),
    ("Ghani", "2024-07-23", "9999"),
    ("Judith Cummins", "2024-07-23", "9999"),
    ("Caroline Nokes", "2024-07-23", "9999"),
]


def is_deputy_speaker(name: str, day: date) -> bool:
    return any(name.endswith(deputy) and first <= day.isoformat() <= last for deputy, first, last in _DEPUTY_SPEAKERS)


class Entry(msgspec.Struct):
    """A person, an organisation or a membership in people.json, or a redirect from an id that was merged away."""

    id: str
    redirect: str | None = None
    name: str | None = None
    person_id: str | None = None
    on_behalf_of_id: str | None = None
    start_date: str | None = None
    end_date: str | None = None


class People(msgspec.Struct):
    memberships: list[Entry]
    organizations: list[Entry] = []
    persons: list[Entry] = []


class Members:
    """Finds a speaker by ``person_id``, or by the older ``speakerid``, which names one membership of a person."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._redirects: dict[str, str] = {}
        self._persons: dict[str, str] = {}
        self._parties: dict[str, str] = {}
        self._careers: defaultdict[str, list[Span]] = defaultdict(list)
        for path in paths:
            (self._add_json if path.suffix.lower() == ".json" else self._add_xml)(path)

    def find(self, speaker: str, day: date) -> tuple[str, str | None]:
        """The person, and their party on that day."""
        speaker = self._redirects.get(speaker, speaker)
        person = self._persons.get(speaker, speaker)
        person = self._redirects.get(person, person)
        party = party_on(day, self._careers.get(person, ())) or self._parties.get(speaker)
        return person, party and NAMES.get(party, party)

    def knows(self, speaker: str) -> bool:
        """Whether people.json has the speaker, with a party or without."""
        speaker = self._redirects.get(speaker, speaker)
        return speaker in self._persons or speaker in self._careers

    def _add_json(self, path: Path) -> None:
        people = read_list(path, People, "ParlParse's people.json")
        names = {organization.id: organization.name for organization in people.organizations}
        self._redirects |= {one.id: one.redirect for one in people.persons + people.memberships if one.redirect}
        for seat in people.memberships:
            if seat.person_id:
                self._persons[seat.id] = seat.person_id
                self._careers.setdefault(seat.person_id, [])
            if seat.person_id and seat.on_behalf_of_id:
                party = self._parties[seat.id] = names.get(seat.on_behalf_of_id) or seat.on_behalf_of_id
                self._careers[seat.person_id].append(Span.parse(party, seat.start_date, seat.end_date, path))

    def _add_xml(self, path: Path) -> None:
        root = read_xml(path)
        seats = root.findall("lord") + root.findall("member")
        if not seats:
            raise StreamadjError(f"{path} is not a list of members: it has no <lord> and no <member>")
        for seat in seats:
            if party := (seat.get("affiliation") or seat.get("party", "")).strip():
                self._parties[required(seat, "id", path)] = party
